"""From a BVH skeleton to a Motion."""

from itertools import pairwise

import numpy as np

from diffsurf.errors import InputError
from diffsurf.motion import Motion

from .axes import MIRROR, MIRROR_NOTE, choose_up, is_left_handed, unit
from .names import HUMAN_JOINT_NAMES, SIDES, resolve_name_map
from .options import Options
from .rig_fingers import find_fingers
from .rig_joints import find_joints, find_landmarks
from .rig_orientations import Part, find_parts, rest_axes
from .rig_tree import RigTree
from .skeleton import Skeleton
from .units import choose_rig_units

JOINT_FRAMES_PER_BLOCK = 100_000  # bounds the memory of forward kinematics


def motion_from_skeleton(skeleton: Skeleton, options: Options) -> Motion:
    if options.layout:
        raise InputError("--layout is for arrays. To name the joints of a BVH file, pass --name-map.")
    tree = RigTree(skeleton)
    chosen = resolve_name_map(options.name_map, skeleton.names, HUMAN_JOINT_NAMES)
    nodes = find_joints(tree, chosen)
    _check_limbs(tree, nodes, chosen)
    notes = [_describe(tree, nodes)]

    if mirrored := is_left_handed(_sampled(tree, _foot_ends(tree, nodes) | nodes)):
        tree = RigTree(skeleton.mirrored())
    rest = rest_axes(tree, nodes)
    landmarks = find_landmarks(tree, nodes, tree.positions[0] if rest is None else tree.rest)
    nodes = {name: node for name, node in landmarks.items() if node not in chosen} | nodes
    fingers = {side: find_fingers(tree, nodes[f"{side}_wrist"]) for side in SIDES if f"{side}_wrist" in nodes}
    parts = find_parts(tree, nodes, fingers, rest)
    finger_bones: dict[str, tuple[int, int]] = {}
    for side, hand in fingers.items():
        chains = {finger: chain for finger, chain in hand.items() if len(chain) >= 3}
        for finger, chain in chains.items() if len(chains) > 1 else ():
            finger_bones |= {f"{side}_{finger}_{n}": bone for n, bone in enumerate(pairwise(chain), 1)}
            if finger in ("index", "pinky") and chain[0] not in chosen:
                nodes.setdefault(f"{side}_{finger}", chain[0])

    sample = _sampled(tree, nodes)
    scale, units_note = choose_rig_units(sample, options.units)
    in_metres = {name: track * scale for name, track in sample.items()}
    up = MIRROR @ options.up if mirrored and options.up is not None else options.up
    turn, up_note = choose_up(in_metres, up, rest_up=None if rest is None else rest[:, 1])
    notes += [units_note, up_note, *([MIRROR_NOTE] if mirrored else [])]

    joints, orientations, directions = _play(tree, nodes, parts, finger_bones, scale, turn)
    if "left_hip" in joints and "right_hip" in joints:
        joints.setdefault("pelvis", (joints["left_hip"] + joints["right_hip"]) / 2)
    fps = options.fps or skeleton.fps
    return Motion(joints, fps, orientations, directions, from_rig=True, notes=tuple(notes))


def _sampled(tree: RigTree, nodes: dict[str, int]) -> dict[str, np.ndarray]:
    return {name: tree.positions[:, node] for name, node in nodes.items()}


def _foot_ends(tree: RigTree, nodes: dict[str, int]) -> dict[str, int]:
    """Stand-ins for the toes of a rig that has none: not ours, but they show which way it faces."""
    ankles = {side: nodes[f"{side}_ankle"] for side in SIDES if f"{side}_ankle" in nodes}
    return {f"{side}_ball": child for side, ankle in ankles.items() for child in tree.children[ankle][:1]}


def _check_limbs(tree: RigTree, nodes: dict[str, int], chosen: dict[int, str | None]) -> None:
    if not chosen and not any(name.endswith(("elbow", "knee")) for name in nodes):
        raise InputError(
            f"no arm or leg is recognisable among the joints ({', '.join(tree.skeleton.names[:6])}, ...). "
            "Name the wrists, ankles and head with --name-map."
        )
    if not nodes:
        raise InputError("--name-map leaves no joints.")


def _describe(tree: RigTree, nodes: dict[str, int]) -> str:
    shown = [f"{tree.names[nodes[name]]} is {name}" for name in ("left_shoulder", "left_hip") if name in nodes]
    note = f"Layout: a rig of {len(tree.skeleton.names)} joints, matched by its hierarchy"
    note += f" ({', '.join(shown)})." if shown else "."
    expected = ("head", *(f"{side}_{end}" for side in SIDES for end in ("wrist", "ankle")))
    if missing := [name for name in expected if name not in nodes]:
        note += f" Not found: {', '.join(missing)}; --name-map can name them."
    return note


def _play(
    tree: RigTree,
    nodes: dict[str, int],
    parts: dict[str, Part],
    finger_bones: dict[str, tuple[int, int]],
    scale: float,
    turn: np.ndarray,
) -> tuple[dict[str, np.ndarray], ...]:
    """Joint positions, part orientations and finger directions over the whole clip."""
    count = tree.skeleton.num_frames
    joints = {name: np.empty((count, 3), np.float32) for name in nodes}
    directions = {name: np.empty((count, 3), np.float32) for name in finger_bones}
    orientations = {name: np.empty((count, 3, 3), np.float32) for name in parts}
    step = JOINT_FRAMES_PER_BLOCK // len(tree.names)
    for start in range(0, count, step):
        block = slice(start, start + step)
        positions, rotations = tree.pose(block)
        positions = positions @ (scale * turn.T)
        for name, node in nodes.items():
            joints[name][block] = positions[:, node]
        for name, part in parts.items():
            orientations[name][block] = turn @ rotations[:, part.bone] @ part.axes
        for name, (base, tip) in finger_bones.items():
            directions[name][block] = unit(positions[:, tip] - positions[:, base])
    return joints, orientations, directions
