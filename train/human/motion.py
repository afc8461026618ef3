"""CMU motion capture, from per-subject archives or from the public BVH files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import roma
import torch
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.geometry.skinning import chain_rotations

Split = Literal["train", "validation", "test"]

TEST_SUBJECTS = frozenset({2, 5, 15, 32, 40, 55, 86, 106, 113, 126, 133, 143})
VALIDATION_SUBJECTS = frozenset({6, 26, 42, 49, 76, 115, 131})
# CMU lists these recordings under two or three numbers, which must not fall in different splits.
_SAME_SUBJECT = {64: 63, 73: 70, 123: 70, 102: 78, 122: 83, 117: 85, 121: 90, 105: 91, 103: 93, 141: 106}
_CMU_UNIT = 0.0254 / 0.45
FPS = 10


class Clip(NamedTuple):
    """Consecutive frames, at `FPS`."""

    rotations: dict[str, Tensor]  # (F, 3, 3) in the world, relative to CMU's zero pose
    root_positions: Tensor  # (F, 3) in metres
    subject: int


def split_of(subject: int) -> Split:
    subject = _SAME_SUBJECT.get(subject, subject)
    return "test" if subject in TEST_SUBJECTS else "validation" if subject in VALIDATION_SUBJECTS else "train"


def read_clips(folder: Path, split: Split) -> list[Clip]:
    """All clips of a split, from `cmu_<subject>.npz` and `<subject>_<take>.bvh` files anywhere below `folder`."""
    clips: list[Clip] = []
    for path in sorted(folder.rglob("*")):
        match = re.fullmatch(r"cmu_(\d+)\.npz|(\d+)_\d+\.bvh", path.name.lower())
        if match and split_of(subject := int(match[1] or match[2])) == split:
            clips.extend(_read_archive(path, subject) if match[1] else [_read_bvh(path, subject)])
    if not clips:
        raise InputError(f"{folder} has no CMU files (such as 01_01.bvh or cmu_01.npz) of the {split} subjects")
    return clips


def _read_archive(path: Path, subject: int) -> Iterator[Clip]:
    with np.load(path) as archive:
        local = roma.rotvec_to_rotmat(torch.from_numpy(archive["rotations"]).float())
        world = chain_rotations(local, archive["parents"].tolist())
        roots = torch.from_numpy(archive["root_positions"]).float()
        breaks = np.flatnonzero((np.diff(archive["clip"]) != 0) | (np.diff(archive["frame"]) != 1)) + 1
        names = archive["joint_names"].tolist()
    for rotations, root in zip(world.tensor_split(breaks.tolist()), roots.tensor_split(breaks.tolist()), strict=True):
        yield Clip(dict(zip(names, rotations.unbind(1), strict=True)), root, subject)


def _read_bvh(path: Path, subject: int) -> Clip:
    from diffsurf.formats.motion import read_skeleton

    skeleton = read_skeleton(path)
    if "LeftFingerBase" not in skeleton.names:
        raise InputError(f"{path} does not have the skeleton of CMU's MotionBuilder-friendly release")
    if skeleton.fps is None:
        raise InputError(f"{path} gives no frame time")
    frames = slice(1, None, max(1, round(skeleton.fps / FPS)))  # frame 0 is an added T-pose
    world = chain_rotations(torch.tensor(skeleton.rotations[frames]).float(), list(skeleton.parents))
    roots = torch.tensor(skeleton.root_positions[frames]).float() * _CMU_UNIT
    return Clip(dict(zip(skeleton.names, world.unbind(1), strict=True)), roots, subject)
