import numpy as np
import torch
from scipy.spatial.transform import Rotation

from train.human.skeleton import JOINT_NAMES, JOINT_PARENTS, both_sides

LIMB_ENDS = [JOINT_NAMES.index(name) for name in both_sides("elbow", "wrist", "knee", "ankle")]


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def named(joints, names):
    return {name: joints[..., JOINT_NAMES.index(name), :] for name in names}


def limbs(joints):
    """(..., 8, 3): the left arm and leg, then the right."""
    return joints[..., LIMB_ENDS, :] - joints[..., [JOINT_PARENTS[end] for end in LIMB_ENDS], :]


def limb_lengths(joints):
    return np.linalg.norm(limbs(joints), axis=-1)


def asymmetry(joints):
    left, right = np.split(limb_lengths(joints), 2, axis=-1)
    return (2 * np.abs(left - right) / (left + right)).mean()


def degrees_between(first, second):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(-1)))


def distance(points, truth):
    return np.linalg.norm(points - truth, axis=-1).mean()


def elsewhere(*arrays, seed=0):
    """The same random rigid move for row i of each array."""
    count = len(arrays[0])
    rotations = Rotation.random(count, rng=seed).as_matrix()
    shifts = 3 * np.random.default_rng(seed).standard_normal((count, 1, 3))
    return [(each @ rotations.transpose(0, 2, 1) + shifts).astype(np.float32) for each in arrays]
