"""Rigid frames: between a caller's world and the model's own."""

import itertools
from functools import cache
from typing import NamedTuple

import roma
import torch
from torch import Tensor

from diffsurf.geometry.rotations import rotate

# Settles rotations that the points leave open, and is too weak to disturb the others.
_PULL_TO_IDENTITY = 1e-4
_CONVERGED = 1e-3  # radians


class Frame(NamedTuple):
    """The map `p -> rotation @ p + translation`, for each of a batch."""

    rotation: Tensor  # (B, 3, 3)
    translation: Tensor  # (B, 3)

    def turn(self, directions: Tensor) -> Tensor:
        """Rotate (B, P, 3) directions."""
        return directions @ self.rotation.mT

    def apply(self, points: Tensor) -> Tensor:
        """Move (B, P, 3) points."""
        return self.turn(points) + self.translation.unsqueeze(-2)

    def inverse(self) -> "Frame":
        return Frame(self.rotation.mT, -rotate(self.rotation.mT, self.translation))


def align(source: Tensor, target: Tensor, weights: Tensor | None = None) -> Frame:
    """The frame that brings (B, P, 3) `source` nearest to `target`."""
    return Frame(*roma.rigid_points_registration(source, target, weights=weights))


@cache
def cube_rotations() -> Tensor:
    """The 24 rotations of a cube, the identity first. No rotation is more than 63 degrees from one of them."""
    signed_permutations = [
        torch.eye(3, dtype=torch.float64)[list(order)] * torch.tensor(signs)
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
    ]
    return torch.stack([matrix for matrix in signed_permutations if torch.det(matrix) > 0])


def most_likely_frame(
    vectors: Tensor, is_point: Tensor, mean: Tensor, whitener: Tensor, *, search: bool = True
) -> Frame:
    """The frame under which `vectors` are most likely for a Gaussian.

    It minimises `|whitener @ (moved - mean)|`, with `moved` the flattened vectors in the new frame.

    Args:
        vectors: (B, P, 3) points and directions.
        is_point: (P,) false for a direction, which turns but does not shift.
        mean: (B, C), with C >= 3P. Entries past 3P belong to values that no frame changes, and hold
            the mean less the value.
        whitener: (G, C, C), each shared by B / G consecutive rows, with zero columns for absent values.
        search: start from every side. Without it, the optimum nearest to the present frame is returned.
    """
    batch, count, _ = vectors.shape
    groups, size, _ = whitener.shape
    dtype, whitener = vectors.dtype, whitener.double()
    by_vector = whitener[..., : 3 * count].unflatten(-1, (count, 3))
    turning = torch.einsum("gcpi,gnpj->gncij", by_vector, vectors.double().view(groups, -1, count, 3))
    target = (mean.double().view(groups, -1, size) @ whitener.mT).unsqueeze(-1)
    system = torch.cat([turning.flatten(-2), target], dim=-1)  # (G, n, C, 10)

    # The best translation is linear in the rotation, so it can be projected out.
    shifting = by_vector[:, :, is_point].sum(2).unsqueeze(1)
    ridge = 1e-9 * torch.eye(3).to(whitener)
    shift = (torch.linalg.inv(shifting.mT @ shifting + ridge) @ shifting.mT) @ system
    system = (system - shifting @ shift).flatten(0, 1)
    normal = system.mT @ system
    pull = normal[:, :9, 9] + _PULL_TO_IDENTITY * torch.eye(3).to(normal).flatten()

    starts = cube_rotations().to(normal)[: None if search else 1].expand(batch, -1, 3, 3)
    candidates, costs = _descend(normal[:, :9, :9], pull, starts, iterations=4)
    best = candidates[torch.arange(batch), costs.argmin(1)].unsqueeze(1)
    rotation = _descend(normal[:, :9, :9], pull, best, iterations=8)[0][:, 0]
    shift = shift.flatten(0, 1)
    translation = shift[..., 9] - rotate(shift[..., :9], rotation.flatten(1))
    return Frame(rotation.to(dtype), translation.to(dtype))


def _descend(quadratic: Tensor, linear: Tensor, rotations: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
    """Gauss-Newton on `r' quadratic r / 2 - linear' r` over the entries `r` of (B, S, 3, 3) rotations."""
    identity = torch.eye(3).to(quadratic)
    to_cross = torch.linalg.cross(identity[:, None], identity[None]).mT.contiguous()  # axis k's cross matrix
    to_tangents = torch.kron(to_cross.view(9, 3), identity).T
    linear, damping = linear.unsqueeze(1), 2 * _PULL_TO_IDENTITY * identity
    for _ in range(iterations):
        entries = rotations.flatten(-2)
        tangents = (entries @ to_tangents).unflatten(-1, (3, 9))
        curvature = (tangents.flatten(1, 2) @ quadratic).view_as(tangents) @ tangents.mT + damping
        step = torch.linalg.solve_ex(curvature, rotate(tangents, linear - entries @ quadratic)).result
        # The Cayley map agrees with the exponential on short steps, never passes a half turn, and is cheaper.
        cross, squared = (step @ to_cross.view(3, 9)).view_as(rotations), step.square().sum(-1)[..., None, None]
        turned = cross @ rotations
        rotations = rotations + (turned + cross @ turned / 2) / (1 + squared / 4)
        if squared.max() < _CONVERGED**2:
            break
    entries = rotations.flatten(-2)
    return rotations, (entries * (entries @ quadratic / 2 - linear)).sum(-1)
