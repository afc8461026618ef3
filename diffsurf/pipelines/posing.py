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

# An answer's long bones, over those of its own body. Outside the first range they are evened out, and outside the
# second the input is impossible and has to yield.
_EVEN, _POSSIBLE = (0.94, 1.05), (0.75, 1.15)
# The same for a given body, whose short bones are always restored.
_LIMITS_FOR_A_BODY = (0.0, 1.05), (0.0, 1.12)
_LONG_BONE = 0.4  # of the longest
_ROUNDS_OF_YIELDING = 6
_LARGEST_CODE = 3.2


class Targets(NamedTuple):
    """Apart from `joints`, each part may have one row that stands for all."""

    joints: Tensor  # (B, J, 3), with any finite value where not given
    tolerances: Tensor  # (B, J) in metres, infinite where not given
    up: Tensor | None = None  # (B, 3)
    body: Tensor | None = None  # (B, K)

    def take(self, rows: slice | Tensor) -> "Targets":
        up, body = (None if part is None else rows_of(part, rows) for part in (self.up, self.body))
        return Targets(self.joints[rows], rows_of(self.tolerances, rows), up, body)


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
    asked = targets = targets if targets.body is None else _suit_body(transformer, rig, targets)

    def strain(rows: Tensor, limits: tuple[float, float]) -> tuple[Tensor, Tensor]:
        """Those of the rows whose long bones are outside the limits, and their bodies."""
        joints, _, found = surfaces.take(rows).attributes
        body = plausible_body(found) if asked.body is None else rows_of(asked.body, rows).expand_as(found)
        lengths = bone_lengths(transformer, rig(body).joints)
        ratios = bone_lengths(transformer, joints) / lengths
        long = lengths > _LONG_BONE * lengths.amax(1, keepdim=True)
        strained = (long & ((ratios < limits[0]) | (ratios > limits[1]))).any(1)
        return rows[strained], body[strained]

    surfaces = steady_pose(transformer, targets)
    uneven = rows = strain(torch.arange(len(targets.joints), device=targets.joints.device), _EVEN)[0]
    even, possible = (_EVEN, _POSSIBLE) if targets.body is None else _LIMITS_FOR_A_BODY
    for remaining in reversed(range(_ROUNDS_OF_YIELDING if len(rows) else 0)):
        rows, body = strain(rows, even if 0 < remaining < _ROUNDS_OF_YIELDING - 1 else possible)
        if not len(rows):
            break
        reachable = with_bone_lengths(
            transformer, surfaces.attributes.joints[rows], bone_lengths(transformer, rig(body).joints)
        )
        moved = _give_way(asked.take(rows), targets.joints[rows], reachable, all_at_once=not remaining)
        targets = targets._replace(joints=targets.joints.index_copy(0, rows, moved))
        surfaces.put(rows, steady_pose(transformer, targets.take(rows)))

    def loosened() -> Tensor:
        return torch.where((targets.joints != asked.joints).any(-1), torch.inf, targets.tolerances)

    if targets.body is not None:
        return targets, hold_body(transformer, rig, surfaces, targets.body, loosened())
    if len(uneven) and len((strained := strain(uneven, _EVEN))[0]):
        rows, body = strained
        joints = _restore_lengths(transformer, surfaces.attributes.joints[rows], rig(body).joints, loosened()[rows])
        surfaces.put(rows, _through_all_joints(transformer, joints, None))
    return targets, surfaces


def _give_way(asked: Targets, present: Tensor, reachable: Tensor, *, all_at_once: bool) -> Tensor:
    """Move the worst offenders onto the `reachable` skeleton, so that the other joints can still be met."""
    given = asked.tolerances.isfinite().expand(len(reachable), -1)
    reachable = reachable + _median_shift(reachable, asked.joints, given)
    misses = (reachable - asked.joints).norm(dim=-1) * given
    yields = misses >= (0 if all_at_once else 0.5) * misses.amax(1, keepdim=True)
    return torch.where(yields[..., None], reachable, present)


def hold_body(
    transformer: DiffSurfTransformer, rig: DiffSurfRig, surfaces: CoarseSurfaces, body: Tensor, tolerances: Tensor
) -> CoarseSurfaces:
    """The same poses with the body's bone lengths, which the network alone keeps only to a percent or two."""
    joints = _restore_lengths(transformer, surfaces.attributes.joints, rig(body).joints, tolerances)
    return _through_all_joints(transformer, joints, body)


def _through_all_joints(transformer: DiffSurfTransformer, joints: Tensor, body: Tensor | None) -> CoarseSurfaces:
    return steady_pose(transformer, Targets(joints, torch.zeros_like(joints[:1, :, 0]), body=body))


def _restore_lengths(transformer: DiffSurfTransformer, joints: Tensor, rest: Tensor, tolerances: Tensor) -> Tensor:
    """The least move, for each joint's tolerance, that gives all bones the lengths that they have at `rest`."""
    unit, identity = transformer.config.unit, torch.eye(joints.shape[1]).to(joints)
    ends = identity - identity[transformer.bone_starts]
    freedom = tolerances.clamp(max=0.03 * unit).square()
    coupling = (ends * freedom[:, None]) @ ends.T
    for _ in range(3):
        directions = torch.nn.functional.normalize(ends @ joints, dim=-1)
        excess = bone_lengths(transformer, joints) - bone_lengths(transformer, rest)
        pulls = torch.linalg.solve(
            coupling * (directions @ directions.mT) + (1e-3 * unit) ** 2 * identity, excess[..., None]
        )
        joints = joints - freedom[..., None] * (ends.T @ (pulls * directions))
    return joints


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
