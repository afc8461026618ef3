"""Keeping a rigged person's feet where the input has them, and on the floor."""

import torch
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from torch import Tensor

from diffsurf.geometry.rotations import rotate, shortest_arc
from diffsurf.geometry.skinning import pose_heads
from diffsurf.pipelines.rigging import Rigger

# A foot this much higher than the other, in metres, counts for a third as much.
_LIFTED = 0.03
# Soles that come this near Y = 0 are taken to be meant to stand on it.
_NEAR_FLOOR = 0.08


def _bones(rigger: Rigger, part: str) -> list[int]:
    return [rigger.rig.config.bone_names.index(f"mixamorig:{side}{part}") for side in ("Left", "Right")]


def _heads(rigger: Rigger, rotations: Tensor, roots: Tensor) -> Tensor:
    return pose_heads(rotations, rigger.heads, rigger.parents) + (roots - rigger.heads[0])[:, None]


def pin_ankles(rigger: Rigger, rotations: Tensor, roots: Tensor, ankles: Tensor) -> Tensor:
    """Return roots that put the lower ankle on its (F, 2, 3) place, and swing each leg toward its own in place."""
    heads = _heads(rigger, rotations, roots)
    hips, reached = heads[:, _bones(rigger, "UpLeg")], heads[:, _bones(rigger, "Foot")]
    ankles = torch.where(ankles.isnan(), reached, ankles)
    shift = ((-ankles[..., 1:2] / _LIFTED).softmax(1) * (ankles - reached)).sum(1, keepdim=True)
    swing = shortest_arc(reached - hips, ankles - hips - shift)
    for part in ("UpLeg", "Leg"):
        rotations[:, _bones(rigger, part)] = swing @ rotations[:, _bones(rigger, part)]
    return roots + shift[:, 0]


def sole_heights(rigger: Rigger, rotations: Tensor, roots: Tensor) -> Tensor:
    """(F,) the height of the lowest point of either sole."""
    bones = _bones(rigger, "Foot") + _bones(rigger, "ToeBase")
    sole = (rigger.vertices[:, 1] < 0.01).nonzero()[::8, 0]
    carriers = torch.tensor(bones, device=roots.device)[rigger.skin[sole][:, bones].argmax(1)]
    heights = rotate(rotations[:, carriers, 1:2], rigger.vertices[sole] - rigger.heads[carriers])[..., 0]
    return (heights + _heads(rigger, rotations, roots)[:, carriers, 1]).amin(1)


def lift_onto_floor(soles: Tensor, fps: float) -> Tensor:
    """(F,) how far to raise a body whose feet are not the input's, so that it stands on Y = 0 if the input did."""
    standing = soles.quantile(0.25)
    if standing.abs() > _NEAR_FLOOR:
        return torch.zeros_like(soles)
    # What still dips below, such as a longer toe, is eased out. Deeper dips are the clip's own, like a stair down.
    depth = standing - soles
    dips = (depth.clamp(min=0) * (depth < _NEAR_FLOOR)).cpu().numpy()
    width = 2 * round(0.06 * fps) + 1
    return torch.from_numpy(uniform_filter1d(maximum_filter1d(dips, width), width)).to(soles) - standing
