"""How far a move takes a point off its surface. It may slide over a flat face, or along an edge, but not at a corner.

A quadric is a symmetric matrix Q, kept as six factors of xx, yy, zz, xy, yz and zx. A move m costs `m @ Q @ m`.
"""

import torch
from torch import Tensor

_REACH = 0.03  # of the longest side
_OWN_PLANE = 0.5
_SLIDING = 0.03  # a little cost keeps points spread over their faces


def quadrics_of(points: Tensor, normals: Tensor) -> Tensor:
    """(6, N) factors, from the tangent planes around each of (N, 3) points."""
    # Without a floor, most weights would be denormal numbers, which processors multiply slowly.
    weights = (-torch.cdist(points, points).square() / (2 * _REACH**2)).clamp(min=-30).softmax(1)
    planes = torch.cat([normals.square(), 2 * normals * normals.roll(-1, 1)], dim=1)
    return (weights @ planes + _OWN_PLANE * planes + planes.new_tensor([_SLIDING] * 3 + [0] * 3)).T


def squared_error(quadrics: Tensor, moves: Tensor) -> Tensor:
    """(..., N), from quadrics (..., 6, N) and moves (..., 3, N)."""
    squares, products = quadrics.split(3, dim=-2)
    return (moves * torch.addcmul(squares * moves, products, moves.roll(-1, -2))).sum(-2)
