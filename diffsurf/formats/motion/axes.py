"""Directions: the body's own axes, which of the file's axes is up, and whether they are left-handed."""

import numpy as np

from diffsurf.errors import InputError

from .names import SIDES
from .proportions import Joints, finite_median

X, Y, Z = np.eye(3)
AXES = {"+Y": Y, "+Z": Z, "-Y": -Y, "-Z": -Z, "+X": X, "-X": -X}
# Rows are the new X, Y and Z. Z up turns as Blender's glTF exporter does.
_TURNS = {
    "+Y": (X, Y, Z),
    "+Z": (X, Z, -Y),
    "-Y": (X, -Y, -Z),
    "-Z": (X, -Z, Y),
    "+X": (-Y, X, Z),
    "-X": (Y, -X, Z),
}
MIRROR = np.diag([-1.0, 1.0, 1.0])
MIRROR_NOTE = "Mirrored in X: left and right are the wrong way round for the way the body faces."


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def rejection(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The part of each vector at right angles to a unit direction."""
    return vectors - np.vecdot(vectors, direction)[..., None] * direction


def nearest_axis(vector: np.ndarray) -> np.ndarray:
    return AXES[_axis_name(vector)]


def frame_from(up: np.ndarray, forward: np.ndarray) -> np.ndarray:
    """The rotation with columns left, up and forward, where forward is kept exactly."""
    forward = unit(forward)
    up = unit(rejection(up, forward))
    return np.stack([np.cross(up, forward), up, forward], axis=-1)


def body_axes(joints: Joints) -> np.ndarray | None:
    """(..., 3, 3): the trunk's left, up and forward as columns. None without both shoulders."""
    shoulders, hips, head = _centre(joints, "shoulder"), _centre(joints, "hip"), joints.get("head")
    if shoulders is None:
        return None
    if hips is None and head is None:
        return None
    up = shoulders - hips if hips is not None else head - shoulders
    return frame_from(up, np.cross(joints["left_shoulder"] - joints["right_shoulder"], up))


def has_crossed_sides(joints: Joints) -> bool:
    """Whether the left hip is usually under the right shoulder."""
    hips, shoulders = _across(joints, "hip"), _across(joints, "shoulder")
    return hips is not None and shoulders is not None and (finite_median(np.vecdot(hips, shoulders)) or 0) < 0


def is_left_handed(joints: Joints) -> bool:
    """True if the feet, knees and face, at least two of them and none against, all point backwards."""
    axes, across = body_axes(joints), _across(joints, "hip")
    if axes is None or across is None:
        return False
    votes = []
    for side in SIDES:
        hip, knee, ankle = (joints.get(f"{side}_{part}") for part in ("hip", "knee", "ankle"))
        toe = joints.get(f"{side}_toe", joints.get(f"{side}_ball"))
        if hip is None or knee is None or ankle is None:
            continue
        thigh, shin = unit(knee - hip), unit(ankle - knee)
        votes.append(finite_median(np.vecdot(np.cross(thigh, shin), across)))
        if toe is not None:
            votes.append(finite_median(np.vecdot(np.cross(unit(toe - ankle), shin), across)))
    if "nose" in joints and (skull := _first(_centre(joints, "ear"), joints.get("head"))) is not None:
        votes.append(finite_median(np.vecdot(unit(joints["nose"] - skull), axes[..., 2])))
    clear = [vote for vote in votes if vote is not None and abs(vote) > 0.2]
    return len(clear) >= 2 and max(clear) < 0


def choose_up(
    joints: Joints, given: np.ndarray | None, *, rest_up: np.ndarray | None = None, may_stay: bool = False
) -> tuple[np.ndarray, str]:
    """The rotation that brings the up axis to +Y, and a note. `joints` are in metres.

    Where the data does not tell, a rig's `rest_up` decides; a single frame, or a clip that `may_stay`, is
    left as it is; and anything else is an error.
    """
    if given is not None:
        return _chosen(_axis_name(given), "as given")
    upright, rest = _upright_axis(joints), None if rest_up is None else _axis_name(rest_up)
    floors = [name for name in ("+Y", "+Z") if _rests_on_floor(joints, name, margin=0.06)]
    lies_down = rest in floors and rest != upright
    if upright and not lies_down and _rests_on_floor(joints, upright, margin=0.2):
        return _chosen(upright, "as the body stands on the floor along it")
    if rest:
        return _chosen(rest, "as in the rig's rest pose")
    if upright and (not floors or upright in ("+Y", "-Y")):
        return _chosen(upright, "as the body is upright along it")
    if len(floors) == 1:
        return _chosen(floors[0], "as the body rests on the floor at zero")
    if may_stay or len(next(iter(joints.values()))) == 1:
        return _chosen("+Y", "assumed, as the joints do not tell; --up changes it")
    raise InputError("cannot tell which axis is up from how the body stands. Pass --up, such as y, z or -y.")


def _chosen(name: str, reason: str) -> tuple[np.ndarray, str]:
    return np.array(_TURNS[name]), f"Up axis: {name}, {reason}."


def _axis_name(vector: np.ndarray) -> str:
    return max(AXES, key=lambda name: AXES[name] @ vector)


def _upright_axis(joints: Joints) -> str | None:
    """The axis that the body mostly points along, from its lowest known level to its highest."""
    levels = [_centre(joints, part) for part in ("ankle", "knee", "hip")]
    levels += [joints.get("pelvis"), _centre(joints, "shoulder"), _centre(joints, "ear"), joints.get("head")]
    known = [level for level in levels if level is not None and np.isfinite(level).all(axis=-1).mean() > 0.3]
    if len(known) < 2:
        return None
    directions = unit(known[-1] - known[0])
    directions = directions[np.isfinite(directions).all(axis=-1)]
    mean = directions.sum(axis=0) / max(len(directions), 1)
    return _axis_name(mean) if nearest_axis(mean) @ mean > 0.7 else None


def _rests_on_floor(joints: Joints, axis: str, margin: float) -> bool:
    """Whether the lowest joint is usually just above zero, and the body as a whole is above it."""
    heights = np.stack(list(joints.values())) @ AXES[axis]
    lowest = np.fmin.reduce(heights)
    low, high = np.nanpercentile(lowest, [10, 60])
    return bool(low > -margin and high < 0.07 + margin and np.nanmedian(heights) > 0.06)


def _centre(joints: Joints, part: str) -> np.ndarray | None:
    left, right = joints.get(f"left_{part}"), joints.get(f"right_{part}")
    return None if left is None or right is None else (left + right) / 2


def _across(joints: Joints, part: str) -> np.ndarray | None:
    centre = _centre(joints, part)
    return None if centre is None else unit(joints[f"left_{part}"] - centre)


def _first(*options: np.ndarray | None) -> np.ndarray | None:
    return next((option for option in options if option is not None), None)
