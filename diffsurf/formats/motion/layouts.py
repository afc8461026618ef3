"""The joint orders of common tools.

A layout is written as the tool's names in order. "name=ours" maps a joint to one of ours, "name=" leaves it
out because it is not where ours is, and a bare name is the same in both. "L_" and "R_" stand for the sides.
"""

import re
from typing import NamedTuple

from diffsurf.errors import InputError


class Layout(NamedTuple):
    name: str
    source_names: tuple[str, ...]
    targets: tuple[str | None, ...]
    sizes: tuple[int, ...]  # joint counts of the arrays that start with these joints


def _layout(name: str, text: str, sizes: tuple[int, ...] | None = None) -> Layout:
    entries = [entry.partition("=") for entry in text.replace("L_", "left_").replace("R_", "right_").split()]
    targets = tuple((ours or None) if mapped else theirs for theirs, mapped, ours in entries)
    return Layout(name, tuple(entry[0] for entry in entries), targets, (len(entries),) if sizes is None else sizes)


def _pairs(text: str) -> str:
    """Each joint on the left, and then on the right."""
    return " ".join(_side("L", entry) + " " + _side("R", entry) for entry in text.split())


def _side(side: str, text: str) -> str:
    return " ".join(f"{side}_" + re.sub(r"=(?=\w)", f"={side}_", entry) for entry in text.split())


def _sides(text: str, order: str = "LR") -> str:
    """All the joints of one side, and then of the other."""
    return " ".join(_side(side, text) for side in order)


_ARM, _LEG, _FOOT = "shoulder elbow wrist", "hip knee ankle", "big_toe=toe small_toe= heel"
_COCO = f"nose {_pairs(f'eye ear {_ARM} {_LEG}')}"
_OPENPOSE_FACE = "R_eye L_eye R_ear L_ear"
_OPENPOSE_TOP = f"nose neck= {_sides(_ARM, 'RL')}"  # its neck is the midpoint of the shoulders
# SMPL's pelvis is well above its hips, and its collars are halfway to the shoulders.
_SMPL = f"""pelvis= {_pairs("hip")} spine1= {_pairs("knee")} spine2= {_pairs("ankle")} spine3=
    {_pairs("foot=ball")} neck {_pairs("collar=")} head {_pairs(_ARM)}"""
_KINECT_LIMBS = f"{_sides(f'{_ARM} hand=')} {_sides(f'{_LEG} foot=')}"

_LAYOUTS = (
    _layout("smpl22", _SMPL),
    _layout("smpl24", f"{_SMPL} {_pairs('hand=')}", sizes=(24, 45)),
    _layout("smplx", _SMPL, sizes=(52, 55, 73, 127, 144)),
    _layout("coco17", _COCO),
    _layout(
        "h36m17",
        f"hip=pelvis {_sides('hip knee foot=ankle', 'RL')} spine= thorax=neck neck= head= {_sides(_ARM)}",
    ),
    _layout(
        "body25",
        f"{_OPENPOSE_TOP} mid_hip=pelvis {_sides(_LEG, 'RL')} {_OPENPOSE_FACE} {_sides(_FOOT)}",
    ),
    _layout("openpose18", f"{_OPENPOSE_TOP} {_sides(_LEG, 'RL')} {_OPENPOSE_FACE}"),
    _layout("halpe26", f"{_COCO} head= neck= hip=pelvis {_pairs(_FOOT)}", sizes=(26, 136)),
    _layout("body25b", f"{_COCO} upper_neck= head_top {_sides(_FOOT)}"),
    _layout("wholebody133", f"{_COCO} {_sides(_FOOT)}", sizes=(23, 133)),
    _layout(
        "mediapipe33",
        f"""nose {_sides("eye_inner= eye eye_outer=")} {_pairs("ear mouth=")}
        {_pairs(f"{_ARM} pinky index thumb= {_LEG} heel foot_index=toe")}""",
    ),
    _layout("kinect20", f"hip_center= spine= shoulder_center= head= {_KINECT_LIMBS}"),
    _layout(
        "kinect25",
        f"spine_base= spine_mid= neck= head= {_KINECT_LIMBS} spine_shoulder= {_sides('hand_tip= thumb=')}",
    ),
    _layout(
        "kinect32",
        f"""pelvis spine_navel= spine_chest= neck {_sides(f"clavicle= {_ARM} hand= handtip= thumb=")}
        {_sides(f"{_LEG} foot=ball")} head= nose {_sides("eye ear")}""",
    ),
    # Rigs have no fixed order, so these two only read joints that come with names.
    _layout(
        "mixamo",
        f"""hips= spine= spine1= spine2= neck= head
        {_sides("shoulder= arm=shoulder fore_arm=elbow hand=wrist")}
        {_sides("up_leg=hip leg=knee foot=ankle toe_base=ball")}""",
        sizes=(),
    ),
    _layout(
        "humanoid",
        f"""hips= spine= chest= neck= head
        {_sides("shoulder= upper_arm=shoulder lower_arm=elbow hand=wrist")}
        {_sides("upper_leg=hip lower_leg=knee foot=ankle toes=ball")}""",
        sizes=(),
    ),
)
LAYOUTS = {layout.name: layout for layout in _LAYOUTS}
_ALIASES = {
    "smpl": "smpl24",
    "smplh": "smplx",
    "humanml3d": "smpl22",
    "coco": "coco17",
    "h36m": "h36m17",
    "human36m": "h36m17",
    "human36m17": "h36m17",
    "openpose": "body25",
    "openposebody25": "body25",
    "halpe": "halpe26",
    "mediapipe": "mediapipe33",
    "blazepose": "mediapipe33",
    "kinect": "kinect25",
    "kinectv1": "kinect20",
    "kinectv2": "kinect25",
    "azurekinect": "kinect32",
}


def find_layout(name: str) -> Layout:
    key = re.sub(r"[\W_]", "", name.lower())
    if (layout := LAYOUTS.get(_ALIASES.get(key, key))) is None:
        raise InputError(f"--layout must be one of {', '.join(LAYOUTS)}, not {name!r}.")
    return layout
