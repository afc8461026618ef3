"""Choosing coarse vertices and grouping them into patches."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def farthest_points(features: Tensor, count: int, importance: Tensor | None = None) -> Tensor:
    """Indices of `count` well-spread rows of (V, D). They lie closer together where `importance` is high."""
    # NumPy's calls cost less than PyTorch's, and there are thousands of them.
    columns = (features - features.mean(0)).T.contiguous().numpy()
    weights = 1.0 if importance is None else importance.square().numpy()
    squared = np.einsum("dv,dv->v", columns, columns)
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(int((squared * weights).argmax()))
        offsets = columns - columns[:, chosen[-1], None]
        to_newest = np.einsum("dv,dv->v", offsets, offsets)
        squared = to_newest if len(chosen) == 1 else np.minimum(squared, to_newest)
    return torch.tensor(chosen)


def patch_order(features: Tensor, num_patches: int, iterations: int = 20) -> Tensor:
    """An order of the (N, D) rows in which each run of N / `num_patches` is a cluster (balanced k-means)."""
    size = len(features) // num_patches
    centres = features[farthest_points(features, num_patches)]
    order = torch.arange(len(features))
    for _ in range(iterations):
        seats = torch.cdist(centres, features).square().repeat_interleave(size, dim=0)
        order = torch.from_numpy(linear_sum_assignment(seats.numpy())[1])
        centres = features[order].unflatten(0, (num_patches, size)).mean(1)
    return order
