"""Builders of synthetic motion files, all from one invented person who walks along +Z."""

import numpy as np
from scipy.spatial.transform import Rotation

CENTRAL = {
    "pelvis": (0, 0.92, 0),
    "spine": (0, 1.06, 0),
    "chest": (0, 1.25, 0),
    "neck": (0, 1.48, -0.01),
    "head": (0, 1.59, 0),
    "head_top": (0, 1.74, 0.01),
    "nose": (0, 1.6, 0.11),
}
LEFT = {
    "eye": (0.03, 1.63, 0.085),
    "ear": (0.075, 1.61, 0),
    "collar": (0.025, 1.43, 0.01),
    "shoulder": (0.18, 1.41, 0),
    "elbow": (0.46, 1.41, 0),
    "wrist": (0.71, 1.41, 0),
    "hip": (0.09, 0.92, 0),
    "knee": (0.09, 0.5, 0),
    "ankle": (0.09, 0.08, 0),
    "heel": (0.09, 0.02, -0.06),
    "ball": (0.09, 0.02, 0.13),
    "toe": (0.09, 0.02, 0.2),
}
FINGER_DEPTHS = {"thumb": 0.05, "index": 0.03, "middle": 0, "ring": -0.015, "pinky": -0.03}
for finger, depth in FINGER_DEPTHS.items():
    LEFT |= {f"{finger}{n}": (0.77 + 0.03 * n, 1.41, depth) for n in (1, 2, 3, 4)}
LEFT |= {"index": LEFT["index1"], "pinky": LEFT["pinky1"], "palm": (0.74, 1.41, 0.01)}
LEFT |= {"arm_twist": (0.32, 1.41, 0), "forearm_twist": (0.6, 1.41, 0), "thigh_twist": (0.09, 0.7, 0)}
REST = {name: np.array(point, float) for name, point in CENTRAL.items()}
for part, (x, y, z) in LEFT.items():
    REST |= {f"left_{part}": np.array([x, y, z]), f"right_{part}": np.array([-x, y, z])}

Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
CAMERA = np.diag([1, -1, -1])
_COCO_PAIRS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_NAMES = ["nose", *(f"{side}_{part}" for part in _COCO_PAIRS for side in ("left", "right"))]
ARM = ("collar", "shoulder", "arm_twist", "elbow", "forearm_twist", "wrist")
LEG = ("hip", "thigh_twist", "knee", "ankle", "ball")


def _parents():
    parents = {"pelvis": None, "spine": "pelvis", "chest": "spine", "neck": "chest", "head": "neck"}
    parents |= {"head_top": "head", "nose": "head"}
    for side in ("left", "right"):
        chains = [
            ("chest", *ARM),
            ("pelvis", *LEG, "toe"),
            ("ankle", "heel"),
            ("head", "eye"),
            ("head", "ear"),
        ]
        chains += [("wrist", "index"), ("wrist", "pinky"), ("wrist", "palm", "index1")]
        for finger in FINGER_DEPTHS:
            start = "palm" if finger == "index" else "wrist"
            chains.append((start, *(f"{finger}{n}" for n in (1, 2, 3, 4))))
        for chain in chains:
            names = [part if part in CENTRAL else f"{side}_{part}" for part in chain]
            parents |= dict(zip(names[1:], names, strict=False))
    return parents


PARENTS = _parents()


def walk(frames=12):
    """World positions and world rotations of every joint, by name."""
    phase = np.linspace(0, 2 * np.pi, frames, endpoint=False)
    swing, one = np.sin(phase), np.ones(frames)
    turns = {"pelvis": ("y", 20 * one), "head": ("y", 15 * swing)}
    for side, sign in (("left", 1), ("right", -1)):
        turns[f"{side}_hip"] = ("x", 20 * sign * swing - 10)
        turns[f"{side}_knee"] = ("x", 25 + 10 * swing)
        turns[f"{side}_ankle"] = ("x", -15 * one)
        turns[f"{side}_shoulder"] = ("z", -65 * sign * one)
        turns[f"{side}_elbow"] = ("y", -sign * (30 + 10 * swing))
        turns[f"{side}_wrist"] = ("x", 20 * swing)
        turns[f"{side}_index2"] = ("z", -40 * sign * one)
    positions, rotations = {}, {}
    for name, parent in PARENTS.items():
        axis, degrees = turns.get(name, ("x", 0 * one))
        local = Rotation.from_euler(axis, degrees[:, None], degrees=True).as_matrix()
        if parent is None:
            positions[name], rotations[name] = REST[name] + np.outer(phase, (0.05, 0, 0.15)), local
        else:
            positions[name] = positions[parent] + rotations[parent] @ (REST[name] - REST[parent])
            rotations[name] = rotations[parent] @ local
    return positions, rotations


def rig_names(template, sides, limbs, fingers=None, centre="Hips Spine Chest Neck Head"):
    """Our joints to a tool's names. `limbs` follows ARM and LEG, with "-" for a joint that the rig lacks."""
    names = dict(zip(("pelvis", "spine", "chest", "neck", "head"), centre.split(), strict=True))
    parts = {part: name for part, name in zip((*ARM, *LEG), limbs.split(), strict=True) if name != "-"}
    if fingers:
        for place, finger in enumerate(FINGER_DEPTHS):
            parts |= {f"{finger}{n}": fingers(finger, place, n) for n in (1, 2, 3)}
        parts |= {"palm": palm} if (palm := fingers("index", 1, 0)) else {}
    for side, label in zip(("left", "right"), sides, strict=True):
        names |= {f"{side}_{part}": template.format(side=label, part=name) for part, name in parts.items()}
    return names


MIXAMO = rig_names(
    "mixamorig:{side}{part}",
    ("Left", "Right"),
    "Shoulder Arm - ForeArm - Hand UpLeg - Leg Foot ToeBase",
    lambda finger, _, n: n and f"Hand{finger.title()}{n}",
)


def bvh_text(names=MIXAMO, frames=12, scale=100, axes=None, order="ZXY", positions=None, along_x=False):
    """The walk as BVH. `positions` is "absolute" or "relative" for position channels on every joint.

    With `along_x`, each bone has its own axes, with X along it, so that the rest pose is no pose at all.
    """
    axes = np.eye(3) if axes is None else axes
    points, turns = walk(frames)
    lines, columns = ["HIERARCHY"], []

    def children(joint):
        direct = [name for name, parent in PARENTS.items() if parent == joint]
        return [found for name in direct for found in ([name] if name in names else children(name))]

    def own_axes(joint):
        if not along_x:
            return np.eye(3)
        if joint.endswith(("hip", "knee", "ankle")) or joint in CENTRAL:
            return np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]) @ np.diag([1, 1, 1] if joint in CENTRAL else [-1, -1, 1])
        return np.diag([1, 1, 1] if joint.startswith("left") else [-1, -1, 1])

    def offset(point, joint):
        return scale * axes @ own_axes(joint).T @ (REST[point] - REST[joint])

    def write(joint, parent):
        rest = np.zeros(3) if parent is None else offset(joint, parent)
        local = turns[joint] @ own_axes(joint)
        if parent is None:
            columns.append(scale * points[joint] @ axes.T)
        else:
            local = (turns[parent] @ own_axes(parent)).swapaxes(1, 2) @ local
            if positions:
                columns.append(np.tile(rest * (positions == "absolute"), (frames, 1)))
        columns.append(
            Rotation.from_matrix(axes @ local @ axes.T).as_euler(order, degrees=True, suppress_warnings=True)
        )
        channels = [f"{axis}position" for axis in "XYZ" if positions or parent is None]
        channels += [f"{axis}rotation" for axis in order]
        lines.extend([f"{'JOINT' if parent else 'ROOT'} {names[joint]}", "{", f"OFFSET {row(rest)}"])
        lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        for child in children(joint):
            write(child, joint)
        if not children(joint):
            below = next(name for name, above in PARENTS.items() if above == joint)
            tip = joint.replace("wrist", "middle1") if joint.endswith("wrist") else below
            lines.extend(["End Site", "{", f"OFFSET {row(offset(tip, joint))}", "}"])
        lines.append("}")

    write("pelvis", None)
    lines += ["MOTION", f"Frames: {frames}", "Frame Time: 0.0333333", *map(row, np.hstack(columns))]
    return "\n".join(lines) + "\n"


def row(values, separator=" "):
    return separator.join(f"{value:.6f}" for value in values)


def stack(order, frames=12):
    """(F, J, 3) from names in which "l_" and "r_" stand for the sides."""
    positions, _ = walk(frames)
    names = [
        name.replace("l_", "left_", name[0] == "l").replace("r_", "right_", name[0] == "r") for name in order.split()
    ]
    return np.stack([positions[name] for name in names], axis=1)


def coco_walk(frames):
    return stack(" ".join(COCO_NAMES), frames)


def trc_text(tracks, units="mm", fps=60):
    frames = len(next(iter(tracks.values())))
    lines = ["PathFileType\t4\t(X/Y/Z)\twalk.trc", "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits"]
    lines.append(f"{fps}\t{fps}\t{frames}\t{len(tracks)}\t{units}")
    lines.append("Frame#\tTime\t" + "".join(f"{name}\t\t\t" for name in tracks))
    lines += ["\t\t" + "\t".join(f"{axis}{n + 1}" for n in range(len(tracks)) for axis in "XYZ"), ""]
    for index, values in enumerate(np.hstack(list(tracks.values()))):
        lines.append(f"{index + 1}\t{index / fps:.5f}\t" + row(values, "\t").replace("nan", ""))
    return "\n".join(lines) + "\n"


def save(folder, name, text):
    path = folder / name
    path.write_text(text, encoding="utf-8", newline="")
    return path


def assert_walks(motion, expected=("shoulder", "elbow", "wrist", "hip", "knee", "ankle")):
    """Every joint of the motion is where the walk has it, and the expected ones are there."""
    positions, _ = walk(motion.num_frames)
    assert {f"{side}_{part}" for side in ("left", "right") for part in expected} <= motion.joints.keys()
    for name, track in motion.joints.items():
        assert track.dtype == np.float32
        np.testing.assert_allclose(track, positions[name], atol=1e-3, err_msg=name)
