"""Tracked hand poses, as right hands, grouped by label."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffsurf.errors import InputError
from train.human.motion import Split

# tfjs_asl.npz is left out: it spells with no labels, and so would leak held-out letters into training.
_LETTERS, _LEAP, _WEBXR, _UNLABELLED = FILES = (
    "asl_alphabet_graudt.npz",
    "leap_motion_palm_centre.npz",
    "webxr_poses.npz",
    "dex_retargeting.npz",
)
_FRAMES_PER_LABEL = 24
# Names for one hand shape, which must not fall in different splits.
_SAME_SHAPE = {
    "asl j": "asl i",
    "asl u": "asl h",
    "asl p": "asl k",
    "asl q": "asl g",
    "asl 6": "asl w",
    "asl 9": "asl f",
    "shaka": "asl y",
    "devil": "horns",
    "confidence2": "confidence-demo",
}
_HELD_OUT: dict[str, Split] = {
    **dict.fromkeys(("asl 7", "asl c", "asl k", "asl x", "asl y", "crook only middle", "vulcan", "flapping"), "test"),
    **dict.fromkeys(("asl 8", "asl e", "asl w", "love", "crook only pinky", "walk index down", "wave"), "validation"),
}


class Recordings(NamedTuple):
    joints: Tensor  # (B, 21, 3), at any scale and in any frame
    has_wrist: Tensor  # (B,) false where joint 0 is the palm's centre
    weights: Tensor  # (B,) equal in sum for each label of each file
    labels: list[str]


def split_of(label: str) -> Split:
    return _HELD_OUT.get(_SAME_SHAPE.get(label, label), "train")


def recording_files(folder: Path) -> list[Path]:
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise InputError(f"{folder} lacks the hand poses {', '.join(missing)}: see docs/hands.md, and give --data")
    return [folder / name for name in FILES]


def read_recordings(folder: Path) -> Recordings:
    """Evenly spaced frames of each label."""
    joints, has_wrist, weights, labels = [], [], [], []
    for path in recording_files(folder):
        with np.load(path) as archive:
            poses = torch.from_numpy(archive["joints"])
            names = archive.get("label", np.full(len(poses), "unlabelled")).tolist()
            is_left = archive.get("hand", np.full(len(poses), "left" if path.name == _LETTERS else "right")) == "left"
            doubtful = archive.get("confidence", np.ones(len(poses))) < 0.5
        poses[torch.from_numpy(is_left), :, 0] *= -1
        frames = defaultdict(list)
        for frame in np.flatnonzero(~doubtful):
            frames[f"asl {names[frame].lower()}" if path.name == _LETTERS else names[frame]].append(frame)
        for label, rows in frames.items():
            count = min(len(rows), _FRAMES_PER_LABEL * (4 if path.name == _UNLABELLED else 1))
            joints.append(poses[np.array(rows)[np.linspace(0, len(rows) - 1, count).astype(int)]])
            has_wrist += [path.name != _LEAP] * count
            weights += [1 / min(count, _FRAMES_PER_LABEL)] * count
            labels += [label] * count
    return Recordings(torch.cat(joints), torch.tensor(has_wrist), torch.tensor(weights), labels)
