"""An object's proportions as nine landmarks: the corners of a box around it, and a middle that its parts slide with.

In a cage's own coordinates, the box runs from -0.5 to 0.5 on each axis.
"""

from itertools import product

import torch
from torch import Tensor

_SIDES = (("right", "left"), ("bottom", "top"), ("back", "front"))
LANDMARKS = (*(f"{y}_{z}_{x}" for x, y, z in product(*_SIDES)), "middle")
_UNIT_CAGE = torch.tensor([*product((-0.5, 0.5), repeat=3), (0.0, 0.0, 0.0)])
_RAISED = torch.tensor([0, 0.5, 0])
_MOST_SLIDE = 0.22  # a little farther, and parts would be squeezed flat


def box_cage(sizes: Tensor) -> Tensor:
    """The (B, 9, 3) cages of boxes of (B, 3) sizes that stand on the origin."""
    return (_UNIT_CAGE + _RAISED).to(sizes) * sizes[:, None]


def into_box(points: Tensor, sizes: Tensor) -> Tensor:
    """(B, N, 6) points and unit normals, in the coordinates of `box_cage(sizes)`."""
    normals = torch.nn.functional.normalize(points[..., 3:] * sizes[:, None], dim=-1)
    return torch.cat([points[..., :3] / sizes[:, None] - _RAISED, normals], dim=-1)


def out_of_cage(points: Tensor, cages: Tensor) -> Tensor:
    """Place (B, N, 6) points and normals in (B, 9, 3) cages. A box keeps level and upright faces flat."""
    signs, corners = 2 * _UNIT_CAGE[:8].to(cages), cages[:, :8]
    axes = signs.T @ corners / 4
    slide = ((cages[:, 8:] - corners.mean(1, keepdim=True)) @ torch.linalg.pinv(axes)).clamp(-_MOST_SLIDE, _MOST_SLIDE)
    angles = torch.pi * points[..., :3]
    slid, rates = points[..., :3] + slide * angles.cos(), 1 - torch.pi * slide * angles.sin()

    x, y, z = (0.5 + slid[..., axis, None] * signs[:, axis] for axis in range(3))
    slopes = [(signs[:, axis] * others) @ corners for axis, others in enumerate((y * z, x * z, x * y))]
    across, upward, along = (slope * rate[..., None] for slope, rate in zip(slopes, rates.unbind(-1), strict=True))
    # Normals go by the cofactors of the Jacobian.
    cofactors = [torch.linalg.cross(*pair) for pair in ((upward, along), (along, across), (across, upward))]
    normals = (torch.stack(cofactors, dim=-2) * points[..., 3:, None]).sum(-2)
    return torch.cat([(x * y * z) @ corners, torch.nn.functional.normalize(normals, dim=-1)], dim=-1)
