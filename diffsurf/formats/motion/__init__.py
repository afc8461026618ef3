"""Readers of joints and motion: BVH, TRC, NPY, NPZ, JSON and CSV. See docs/motion-files.md."""

from .layouts import LAYOUTS
from .names import HUMAN_JOINT_NAMES
from .reader import MOTION_SUFFIXES, motion_from_array, read_motion, read_skeleton
from .skeleton import Skeleton

__all__ = [
    "HUMAN_JOINT_NAMES",
    "LAYOUTS",
    "MOTION_SUFFIXES",
    "Skeleton",
    "motion_from_array",
    "read_motion",
    "read_skeleton",
]
