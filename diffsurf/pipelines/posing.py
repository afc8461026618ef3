"""From joints in a caller's frame to coarse surfaces in that frame. Every task that has joints comes here."""

from typing import NamedTuple

import torch
from torch import Tensor

from diffsurf.geometry.frames import Frame
from diffsurf.geometry.skinning import ancestry
from diffsurf.models.conditions import ABSENT, EXACT, Attributes, Conditions
from diffsurf.models.rig import DiffSurfRig
from diffsurf.models.schedule import PURE_NOISE
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.pipelines.coarse import CoarseSurfaces, chunks_of, rows_of
from diffsurf.pipelines.sampling import make_denoiser

# The long bones of an answer may differ this much from its own body's before the input counts as impossible.
_MOST_STRETCH = 0.1
_LONG_BONE = 0.4  # of the longest
_ROUNDS_OF_YIELDING = 5
_LARGEST_CODE = 3.5


class Targets(NamedTuple):
    """Apart from `joints`, each part may have one row that stands for all."""

    joints: Tensor  # (B, J, 3), with any finite value where not given
    tolerances: Tensor  # (B, J) in metres, infinite where not given
    up: Tensor | None = None  # (B, 3)
    body: Tensor | None = None  # (B, K)

    def take(self, rows: slice | Tensor) -> "Targets":
        return Targets(self.joints[rows], *(None if part is None else rows_of(part, rows) for part in self[1:]))


def place(transformer: DiffSurfTransformer, targets: Targets) -> tuple[Conditions, Frame]:
    """The denoiser's conditions, and the way from its frame back to the caller's."""
    layout, (joints, tolerances, up, body) = transformer.layout, targets
    count = len(joints)
    if up is None and bool((tolerances.isfinite().sum(1) < 3).all()):
        up = joints.new_tensor([[0, 1, 0]])  # one or two joints cannot tell
    sigmas = layout.join_sigmas(
        (tolerances / transformer.config.unit).clamp(EXACT, ABSENT), up is not None, body is not None
    )
    given = Attributes(
        joints,
        (joints.new_zeros(1, 3) if up is None else up)[:, None].expand(count, 1, 3)[:, : int(layout.has_up)],
        (joints.new_zeros(1, layout.body_size) if body is None else body).expand(count, -1),
    )
    conditions, to_model = transformer.place(given, sigmas)
    return conditions, to_model.inverse()


def steady_pose(transformer: DiffSurfTransformer, targets: Targets) -> CoarseSurfaces:
    """The one-call answer: the mean of all surfaces that fit, with bones kept at their length."""

    def solve(chunk: Targets) -> CoarseSurfaces:
        conditions, to_world = place(transformer, chunk)
        nothing = chunk.joints.new_zeros(len(chunk.joints), *transformer.vertex_shape)
        return CoarseSurfaces.decode(transformer, make_denoiser(transformer, conditions)(nothing, PURE_NOISE)).moved(
            to_world
        )

    return CoarseSurfaces.join(solve(targets.take(rows)) for rows in chunks_of(len(targets.joints)))


def plausible_pose(
    transformer: DiffSurfTransformer, rig: DiffSurfRig | None, targets: Targets
) -> tuple[Targets, CoarseSurfaces]:
    """The steady answer, and its targets, after moving those that no plausible body can meet."""
    if rig is None:
        return targets, steady_pose(transformer, targets)
    if targets.body is not None:
        targets = _suit_body(transformer, rig, targets)
    surfaces = steady_pose(transformer, targets)
    for remaining in reversed(range(_ROUNDS_OF_YIELDING)):
        body = plausible_body(surfaces.attributes.body) if targets.body is None else targets.body
        lengths = bone_lengths(transformer, rig(body).joints).expand(len(targets.joints), -1)
        long = lengths > _LONG_BONE * lengths.amax(1, keepdim=True)
        stretch = (bone_lengths(transformer, surfaces.attributes.joints) - lengths).abs() / lengths.clamp(min=1e-6)
        rows = ((stretch * long).amax(1) > _MOST_STRETCH).nonzero()[:, 0]
        if not len(rows):
            break
        chunk = targets.take(rows)
        given = chunk.tolerances.isfinite().expand(len(rows), -1)
        reachable = with_bone_lengths(transformer, surfaces.attributes.joints[rows], lengths[rows])
        reachable = reachable + _median_shift(reachable, chunk.joints, given)
        misses = (reachable - chunk.joints).norm(dim=-1) * given
        # The worst offenders yield first, so that the other joints can still be met.
        yields = misses >= 0.5 * misses.amax(1, keepdim=True) * (remaining > 0)
        targets = targets._replace(
            joints=targets.joints.index_copy(0, rows, torch.where(yields[..., None], reachable, chunk.joints))
        )
        solved = steady_pose(transformer, targets.take(rows))
        for old, new in zip(
            (surfaces.vertices, *surfaces.attributes), (solved.vertices, *solved.attributes), strict=True
        ):
            old[rows] = new
    return targets, surfaces


def plausible_body(body: Tensor) -> Tensor:
    """Codes are in standard deviations, and beyond a few of those bodies turn grotesque."""
    body = body.clamp(-_LARGEST_CODE, _LARGEST_CODE)
    return body / (body.square().mean(1, keepdim=True).sqrt() / 1.6).clamp(min=1)


def bone_lengths(transformer: DiffSurfTransformer, joints: Tensor) -> Tensor:
    """(B, J): from each joint to its parent."""
    return (joints - joints[:, transformer.bone_starts]).norm(dim=-1)


def with_bone_lengths(transformer: DiffSurfTransformer, joints: Tensor, lengths: Tensor) -> Tensor:
    """The same root and bone directions with other lengths."""
    directions = torch.nn.functional.normalize(joints - joints[:, transformer.bone_starts], dim=-1)
    return joints[:, :1] + ancestry(transformer.config.joint_parents).to(joints) @ (directions * lengths[..., None])


def on_other_skeleton(transformer: DiffSurfTransformer, pose: Attributes, lengths: Tensor) -> Tensor:
    """The pose's joints with other bone lengths, standing on the same ground."""
    joints = with_bone_lengths(transformer, pose.joints, lengths)
    if not transformer.layout.has_up:
        return joints
    up = torch.nn.functional.normalize(pose.up, dim=-1)
    before, after = ((each * up).sum(-1, keepdim=True).amin(1, keepdim=True) for each in (pose.joints, joints))
    return joints + (before - after) * up


def _suit_body(transformer: DiffSurfTransformer, rig: DiffSurfRig, targets: Targets) -> Targets:
    """Where the given bones are plainly someone else's, keep their directions and take the body's lengths."""
    lengths = bone_lengths(transformer, rig(targets.body).joints)
    slack = (
        torch.maximum(targets.tolerances, targets.tolerances[:, transformer.bone_starts])
        + 0.002 * transformer.config.unit
    )
    measured = slack.isfinite() & (lengths > 0)
    surprise = ((bone_lengths(transformer, targets.joints) - lengths) / slack).square().sum(1) / measured.sum(1).clamp(
        min=1
    )
    rows = (surprise > 1).nonzero()[:, 0]
    if not len(rows):
        return targets
    pose = steady_pose(transformer, targets.take(rows)._replace(body=None)).attributes
    return targets._replace(
        joints=targets.joints.index_copy(0, rows, on_other_skeleton(transformer, pose, rows_of(lengths, rows)))
    )


def _median_shift(points: Tensor, targets: Tensor, given: Tensor) -> Tensor:
    """The (B, 1, 3) shift with the least total distance, which a few far targets do not sway."""
    gaps, shift = targets - points, torch.zeros_like(points[:, :1])
    for _ in range(12):
        weights = given[..., None] / (gaps - shift).norm(dim=-1, keepdim=True).clamp(min=1e-3)
        shift = (weights * gaps).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
    return shift
