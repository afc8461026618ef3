"""Rotations built from directions. Matrices act on column vectors, and every function takes any batch shape."""

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize


def rotate(rotations: Tensor, vectors: Tensor) -> Tensor:
    """Apply (..., 3, 3) to (..., 3)."""
    return (rotations * vectors.unsqueeze(-2)).sum(-1)


def frame_from(primary: Tensor, secondary: Tensor) -> Tensor:
    """The rotation whose first column is along `primary` and whose second is nearest to `secondary`."""
    return roma.special_gramschmidt(torch.stack(torch.broadcast_tensors(primary, secondary), dim=-1))


def shortest_arc(source: Tensor, target: Tensor) -> Tensor:
    """The smallest rotation that turns the direction of `source` into that of `target`."""
    source, target = torch.broadcast_tensors(normalize(source, dim=-1), normalize(target, dim=-1))
    axis = torch.linalg.cross(source, target)
    sine = axis.norm(dim=-1, keepdim=True)
    angle = torch.atan2(sine, (source * target).sum(-1, keepdim=True))
    # Between opposite directions the cross product vanishes, and any perpendicular axis serves.
    least_aligned = torch.zeros_like(source).scatter(-1, source.abs().argmin(-1, keepdim=True), 1.0)
    axis = torch.where(sine < 1e-6, torch.linalg.cross(source, least_aligned), axis)
    return roma.rotvec_to_rotmat(normalize(axis, dim=-1) * angle)


def twist_angle(rotations: Tensor, axis: Tensor) -> Tensor:
    """How far, in [-pi, pi], the rotations turn about the unit `axis` once their swing is taken out."""
    quaternions = roma.rotmat_to_unitquat(rotations)
    quaternions = torch.where(quaternions[..., 3:] < 0, -quaternions, quaternions)
    return 2 * torch.atan2((quaternions[..., :3] * axis).sum(-1), quaternions[..., 3])
