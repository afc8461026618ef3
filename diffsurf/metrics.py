"""Measures of generated and reconstructed surfaces. Lengths are in the unit of their input."""

from collections.abc import Sequence
from typing import NamedTuple

import roma
import torch
from torch import Tensor

# A limb is a paired bone at least this long beside the longest: arms and legs, not collarbones or toes.
_LIMB_SHARE = 0.5


class NearestNeighbourAccuracy(NamedTuple):
    """How often a mesh's nearest neighbour is of its own set. One half each means indistinguishable."""

    overall: float
    generated: float
    real: float


def mean_distance(points: Tensor, truth: Tensor) -> float:
    return float((points - truth).norm(dim=-1).mean())


def procrustes_distance(points: Tensor, truth: Tensor) -> float:
    """PA-MPJPE: the mean distance of (B, P, 3) points after the best rotation, shift and scale."""
    rotation, shift, scale = roma.rigid_points_registration(points, truth, compute_scaling=True)
    return mean_distance(scale[:, None, None] * points @ rotation.mT + shift[:, None], truth)


def limbs(joints: Tensor, names: Sequence[str], parents: Sequence[int]) -> Tensor:
    """The (2, L, 2) ends of the left and the right limbs, judged from (B, J, 3) examples."""
    lengths = (joints - joints[:, list(parents)]).norm(dim=-1).mean(0)
    left = [joint for joint, name in enumerate(names) if name.startswith("left_") and f"right_{name[5:]}" in names]
    left = [joint for joint in left if lengths[joint] >= _LIMB_SHARE * lengths[left].max()]
    right = [names.index(names[joint].replace("left_", "right_", 1)) for joint in left]
    return torch.tensor([[(parents[joint], joint) for joint in side] for side in (left, right)]).view(2, -1, 2).long()


def limb_lengths(joints: Tensor, ends: Tensor) -> Tensor:
    """(B, 2, L)."""
    return (joints[:, ends[..., 0]] - joints[:, ends[..., 1]]).norm(dim=-1)


def asymmetry(lengths: Tensor) -> float:
    """The mean left/right difference of limb lengths, over their mean."""
    return float(((lengths[:, 0] - lengths[:, 1]).abs() / lengths.mean(1)).mean())


def spread(meshes: Tensor) -> float:
    """The root-mean-square distance of (B, V, 3) vertices from the mean mesh's."""
    return float(meshes.var(0).sum(-1).mean().sqrt())


def nearest_neighbour_accuracy(generated: Tensor, real: Tensor, *, rigid: bool = False) -> NearestNeighbourAccuracy:
    """1-NNA by vertex distance. With `rigid`, each pair is aligned first: the paper's RA-1-NNA."""
    meshes = torch.cat([generated, real])
    distances = _aligned_distances(meshes) if rigid else torch.cdist(meshes.flatten(1), meshes.flatten(1))
    return accuracy_from(distances, len(generated))


def accuracy_from(distances: Tensor, generated: int) -> NearestNeighbourAccuracy:
    """1-NNA from the distances between all pairs, where the generated come first."""
    is_generated = torch.arange(len(distances)) < generated
    same = (is_generated[distances.fill_diagonal_(torch.inf).argmin(1)] == is_generated).float()
    return NearestNeighbourAccuracy(*(float(part.mean()) for part in (same, same[is_generated], same[~is_generated])))


def _aligned_distances(meshes: Tensor) -> Tensor:
    """Squared distances between all pairs under their best rigid alignment (Kabsch, without the rotation)."""
    centred = meshes - meshes.mean(1, keepdim=True)
    sizes = centred.square().sum((1, 2))
    rows = []
    for block in centred.split(128):
        covariance = torch.einsum("avi,bvj->abij", block, centred)
        values = torch.linalg.svdvals(covariance)
        rows.append(values[..., :2].sum(-1) + values[..., 2] * torch.det(covariance).sign())
    return sizes[:, None] + sizes - 2 * torch.cat(rows)
