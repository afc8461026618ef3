"""Where a fit begins. Conditioning the model on what is known usually lands close to the answer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from diffsurf.geometry.frames import Frame
from diffsurf.models.rig import DiffSurfRig
from diffsurf.models.transformer import Denoised, DiffSurfTransformer
from diffsurf.pipelines import lifting, posing
from diffsurf.pipelines.coarse import CoarseSurfaces
from diffsurf.pipelines.constraints import Handles
from diffsurf.pipelines.locating import find_frame, frame_of_points
from diffsurf.pipelines.posing import Targets
from diffsurf.pipelines.refinement import Start
from diffsurf.pipelines.targets import check_span, read_targets

# How far off another method's joints are taken to be, in model units.
_FOREIGN_TOLERANCE = 0.025
# The network was trained on tolerances up to about this. A joint known less well is left out.
_WIDEST_TOLERANCE = 0.1


def from_surfaces(transformer: DiffSurfTransformer, surfaces: CoarseSurfaces) -> Start:
    to_model = find_frame(transformer, surfaces.vertices)
    return Start(surfaces.moved(to_model), to_model.inverse())


def from_joints(
    transformer: DiffSurfTransformer, rig: DiffSurfRig | None, joints: dict[str, Any], body: Tensor | None
) -> Start:
    targets = read_targets(
        transformer, "initial_joints", joints, _FOREIGN_TOLERANCE * transformer.config.unit, body=body
    )
    return from_surfaces(transformer, posing.plausible_pose(transformer, rig, targets)[1])


def from_lifter(
    transformer: DiffSurfTransformer,
    rig: DiffSurfRig | None,
    lifted: tuple[Tensor, Tensor],
    keypoints: lifting.Keypoints,
    camera: Tensor | None,
    body: Tensor | None,
) -> Start:
    joints, errors = lifted
    if body is not None and rig is not None:  # the lifter can only guess the size, and so the distance
        wanted, found = (posing.bone_lengths(transformer, each).sum(1) for each in (rig(body).joints, joints))
        joints = joints * (wanted / found)[:, None, None]
        if camera is not None:
            joints = joints + lifting.onto_sight_lines(camera, joints, keypoints)[:, None]
    # The lifter's joints are an estimate already. Their errors say which should give way, not how far.
    targets = Targets(joints, (0.4 * errors).clamp(max=_WIDEST_TOLERANCE * transformer.config.unit), body=body)
    return from_surfaces(transformer, posing.steady_pose(transformer, targets))


def from_examples(examples: CoarseSurfaces, keypoints: lifting.Keypoints, camera: Tensor | None) -> Start:
    chosen, to_world = lifting.best_match(examples.attributes.joints, keypoints, camera)
    return Start(examples.take(chosen), to_world)


def from_mean(transformer: DiffSurfTransformer, handles: Handles, points: Tensor) -> Start:
    """The mean surface, laid where the points are most likely."""
    mean = Denoised(
        points.new_zeros(len(points), *transformer.vertex_shape),
        points.new_zeros(len(points), transformer.layout.size),
    )
    return Start(
        CoarseSurfaces.decode(transformer, mean),
        frame_of_points(*handles, points, transformer.config.unit).inverse(),
    )


def checked_controls(transformer: DiffSurfTransformer, handles: Handles, controls: dict[Any, Tensor]) -> Tensor:
    points = torch.stack(list(controls.values()), dim=1)
    whole = transformer.decode_vertices(points.new_zeros(1, *transformer.vertex_shape))
    check_span("the set of control_points", points, handles.mean[None] * transformer.config.unit, whole[:, ::8])
    return points


def at_controls(
    transformer: DiffSurfTransformer,
    rig: DiffSurfRig | None,
    keys: Sequence[Any],
    handles: Handles,
    points: Tensor,
    start: Start | None,
    body: Tensor | None,
) -> tuple[CoarseSurfaces, Tensor]:
    """The steady answer for control points, and those points after any out of reach have yielded.

    The network takes only joints, so a vertex stands in for the joint that moves most like it.
    """
    layout, gaussian, unit = transformer.layout, transformer.gaussian, transformer.config.unit
    joints = Handles.of_joints(transformer)
    of_handles, of_joints = (torch.cat([each.mean, each.loadings.flatten(1)], dim=1) for each in (handles, joints))
    apart = torch.cdist(of_handles, of_joints)
    is_vertex = points.new_tensor([not isinstance(key, str) for key in keys])
    nearest = apart.argmin(1)
    # (J, P): each joint follows its own control point if it has one, and else the mean of its vertices.
    shares = torch.nn.functional.one_hot(nearest, layout.num_joints).T * (1 - 0.999 * is_vertex)
    held, shares = shares.sum(1) > 0, shares / shares.sum(1, keepdim=True).clamp(min=1e-9)
    tolerances = torch.where(held, shares @ (0.15 * unit * apart.amin(1) * is_vertex), torch.inf)[None]

    free = points[:, :1].expand(-1, layout.num_joints, -1)
    if start is not None:
        free, looseness = _drag(transformer, start, handles, joints, points)
        tolerances = torch.where(held, tolerances, looseness)
    elif is_vertex.any():
        start = from_mean(transformer, handles, points)
    for _ in range(3 if is_vertex.any() else 1):
        offsets = torch.zeros_like(points)
        if start is not None and is_vertex.any():
            latents = gaussian.encode(transformer.encode_vertices(start.surfaces.vertices).flatten(1))
            offsets = start.to_world.turn(joints.at(latents)[:, nearest] - handles.at(latents)) * unit
        wanted = torch.where(held[:, None], shares @ (points + offsets), free)
        reached, surfaces = posing.plausible_pose(transformer, rig, Targets(wanted, tolerances, body=body))
        if is_vertex.any():
            start = from_surfaces(transformer, surfaces)
    return surfaces, points + (reached.joints - wanted)[:, nearest]


def _drag(
    transformer: DiffSurfTransformer, start: Start, handles: Handles, joints: Handles, points: Tensor
) -> tuple[Tensor, Tensor]:
    """Where the Gaussian expects the start's joints to follow the control points, and how loosely to hold them.

    A joint that has no reason to move is held where it is, so that an edit stays local.
    """
    gaussian, unit = transformer.gaussian, transformer.config.unit
    latents = gaussian.encode(transformer.encode_vertices(start.surfaces.vertices).flatten(1))
    to_model: Frame = start.to_world.inverse()
    pulls = (to_model.apply(points) / unit - handles.at(latents)).flatten(1)
    # At this level the broad motions are all about as free, which leaves out habits such as swinging both arms.
    spread = gaussian.variance(0.3).sqrt()
    pulled, moved = (each.loadings.flatten(0, 1) * spread for each in (handles, joints))
    covariance = pulled @ pulled.T + 1e-6 * torch.eye(len(pulled)).to(pulled)
    shifts = (pulls @ torch.linalg.solve(covariance, pulled @ moved.T)).unflatten(1, (-1, 3))
    looseness = 0.002 + 0.5 * shifts.norm(dim=-1)
    places = start.to_world.apply(start.surfaces.attributes.joints + shifts * unit)
    return places, torch.where(looseness < _WIDEST_TOLERANCE / 2, looseness * unit, torch.inf)
