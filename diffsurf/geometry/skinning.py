"""Forward kinematics and linear blend skinning.

A bone's rotation is in world space and relative to the rest pose. Parents come before their children.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from diffsurf.geometry.rotations import rotate


def chain_rotations(local: Tensor, parents: Sequence[int]) -> Tensor:
    """World rotations (..., K, 3, 3) from rotations relative to each parent."""
    world: list[Tensor] = []
    for rotation, parent in zip(local.unbind(-3), parents, strict=True):
        world.append(rotation if parent < 0 else world[parent] @ rotation)
    return torch.stack(world, dim=-3)


def ancestry(parents: Sequence[int]) -> Tensor:
    """A (K, K) matrix with a one where the column's bone is the row's bone or lies above it."""
    matrix = torch.eye(len(parents))
    for bone, parent in enumerate(parents):
        if parent >= 0:
            matrix[bone] += matrix[parent]
    return matrix


def pose_heads(rotations: Tensor, rest_heads: Tensor, parents: Sequence[int]) -> Tensor:
    """Where the bones' heads (..., K, 3) go when the root's head stays where it is."""
    above = [max(parent, 0) for parent in parents]
    offsets = rotate(rotations[..., above, :, :], rest_heads - rest_heads[..., above, :])
    return rest_heads[..., :1, :] + ancestry(parents).to(offsets) @ offsets


def bone_transforms(rotations: Tensor, rest_heads: Tensor, heads: Tensor) -> Tensor:
    """The (..., K, 3, 4) maps that carry each bone from its rest place to `heads`."""
    return torch.cat([rotations, (heads - rotate(rotations, rest_heads)).unsqueeze(-1)], dim=-1)


def blend_transforms(transforms: Tensor, weights: Tensor) -> Tensor:
    """Each point's own (..., V, 3, 4) map, under skin `weights` (V, K)."""
    return (weights @ transforms.flatten(-2)).unflatten(-1, (3, 4))


def skin(rest_points: Tensor, transforms: Tensor, weights: Tensor) -> Tensor:
    """Pose (..., V, 3) points."""
    blended = blend_transforms(transforms, weights)
    return torch.einsum("...ij,...j->...i", blended[..., :3], rest_points) + blended[..., 3]
