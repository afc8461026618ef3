"""A folder's joints: their names, their tree, and how they follow from the vertices."""

import numpy as np
import torch
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.geometry.partition import farthest_points
from diffsurf.models.upsampler import DiffSurfUpsampler
from train.folder.files import Arrays


def given_regressor(shared: Arrays, num_vertices: int) -> Tensor | None:
    if (regressor := shared.get("joint_regressor")) is None:
        return None
    if regressor.dtype.kind not in "fiu" or regressor.ndim != 2 or regressor.shape[1] != num_vertices:
        raise InputError(f"joint_regressor must be numbers of shape (J, {num_vertices}), not {regressor.shape}")
    if not np.allclose(regressor.sum(1), 1, atol=0.01):
        raise InputError("each row of joint_regressor must sum to one, or joints would not move with their mesh")
    return torch.from_numpy(regressor / regressor.sum(1, keepdims=True)).float()


def fitted_regressor(vertices: Tensor, joints: Tensor) -> Tensor:
    """The (J, V) mixes of nearby vertices that best give the (B, J, 3) joints."""
    ids = farthest_points(vertices[0], min(512, vertices.shape[1]))
    points = torch.cat([vertices[:, ids], joints], dim=1)
    mixes = DiffSurfUpsampler.fit(points, torch.arange(len(ids)), torch.zeros(0, 3))
    rows = mixes.rows(torch.arange(len(ids), points.shape[1]))
    return torch.zeros(joints.shape[1], vertices.shape[1]).index_add(1, ids, rows)


def joint_names(shared: Arrays, count: int) -> list[str]:
    given = shared.get("joint_names", np.array([f"joint_{joint}" for joint in range(count)], str)) if count else None
    names = [] if given is None else given.astype(str).ravel().tolist()
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"joint_names must hold {count} different names, one for each joint, and holds {names}")
    return names


def joint_parents(shared: Arrays, joints: Tensor) -> list[int]:
    """The given tree, or else for each joint the earlier one that is near and at the steadiest distance."""
    count = joints.shape[1]
    if not count:
        return []
    if "joint_parents" not in shared:
        distances = torch.cdist(joints, joints)
        cost = distances.std(0) + 0.05 * distances.mean(0)
        return [-1, *(int(cost[joint, :joint].argmin()) for joint in range(1, count))]
    parents = shared["joint_parents"].ravel().tolist()
    if (
        len(parents) != count
        or parents[0] != -1
        or any(parents[joint] not in range(joint) for joint in range(1, count))
    ):
        raise InputError(f"joint_parents must be -1 and then an earlier joint for each of the other {count - 1} joints")
    return [int(parent) for parent in parents]


def joint_subsets(names: list[str], parents: list[int]) -> dict[tuple[str, ...], float]:
    """All joints, and the root with the ends of the limbs."""
    ends = tuple(name for joint, name in enumerate(names) if joint == 0 or joint not in parents)
    return {ends: 1.0, tuple(names): 2.0}
