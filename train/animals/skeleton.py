"""The skeleton that all animals share, and where its bones lie in each family of source rigs."""

from typing import NamedTuple

_CENTRE = {
    "pelvis": "",
    "spine": "pelvis",
    "neck": "spine",
    "upper_neck": "neck",
    "head": "upper_neck",
    "tail_base": "pelvis",
    "tail_middle": "tail_base",
    "tail_end": "tail_middle",
}
_SIDE = {
    "ear": "head",
    "shoulder": "spine",
    "elbow": "shoulder",
    "wrist": "elbow",
    "front_paw": "wrist",
    "hip": "pelvis",
    "knee": "hip",
    "hock": "knee",
    "hind_paw": "hock",
}
_TIPS = {"nose": "head", "tail_tip": "tail_end"}
_PARENTS = {
    **_CENTRE,
    **{
        side + name: side + parent if parent in _SIDE else parent
        for side in ("left_", "right_")
        for name, parent in _SIDE.items()
    },
    **_TIPS,
}

# Every joint but the two tips is the head of the bone of the same name and index.
JOINT_NAMES = tuple(_PARENTS)
JOINT_PARENTS = tuple(JOINT_NAMES.index(parent) if parent else -1 for parent in _PARENTS.values())
BONE_COUNT = len(JOINT_NAMES) - len(_TIPS)
BONE_NAMES, BONE_PARENTS = JOINT_NAMES[:BONE_COUNT], JOINT_PARENTS[:BONE_COUNT]
JOINT_BONES = (*range(BONE_COUNT), *JOINT_PARENTS[BONE_COUNT:])
# The joint that each bone points at: its first child, or for ears and paws itself.
BONE_AIMS = tuple(
    JOINT_NAMES.index("nose") if name == "head" else JOINT_PARENTS.index(bone) if bone in JOINT_PARENTS else bone
    for bone, name in enumerate(BONE_NAMES)
)
MIRRORED_BONES = tuple(
    BONE_NAMES.index(name.replace("left_", "right_") if name.startswith("left_") else name.replace("right_", "left_"))
    for name in BONE_NAMES
)


def indices(*names: str) -> list[int]:
    """The joints or bones of these names. A name without a side stands for both sides."""
    return [
        index
        for name in names
        for index, full in enumerate(JOINT_NAMES)
        if full in (name, "left_" + name, "right_" + name)
    ]


PELVIS, SPINE, NECK, HEAD, NOSE = indices("pelvis", "spine", "neck", "head", "nose")
EARS, TAIL = indices("ear"), indices("tail_base", "tail_middle", "tail_end")
PAWS = indices("front_paw", "hind_paw")
LEGS = indices("shoulder", "elbow", "wrist", "hip", "knee", "hock") + PAWS


def _subset(*names: str) -> tuple[str, ...]:
    return tuple(JOINT_NAMES[index] for index in indices(*names))


JOINT_SUBSETS = {
    JOINT_NAMES: 3.0,
    _subset("head", "front_paw", "hind_paw"): 3.0,
    _subset("nose", "front_paw", "hind_paw", "tail_tip"): 1.0,
    # What keypoint detectors for animals report.
    _subset("nose", "neck", "tail_base", "shoulder", "elbow", "front_paw", "hip", "knee", "hind_paw"): 1.5,
}


class Place(NamedTuple):
    """A bone moves with the source bone `follows`. Its head lies `share` of the way from that one's to `toward`'s."""

    follows: str
    toward: str | None = None
    share: float = 0.0


class Convention(NamedTuple):
    """`{}` in a source bone's name stands for the side."""

    sides: tuple[str, str]
    places: dict[str, Place]


_QUATERNIUS = {
    "pelvis": Place("Back"),
    "spine": Place("Torso2"),
    "neck": Place("Neck1"),
    "upper_neck": Place("Neck3"),
    "head": Place("Head"),
    "ear": Place("Ear2.{}"),
    "front_paw": Place("IKFrontLeg.{}"),
    "hip": Place("BackLeg.{}"),
    "knee": Place("BackUpperLeg.{}"),
    "hock": Place("BackLowerLeg.{}"),
    "hind_paw": Place("IKBackLeg.{}"),
}
# These rigs give a front leg one joint: the elbow of a dog, and the wrist of a horse.
QUATERNIUS_PAWS = Convention(
    ("L", "R"),
    {
        **_QUATERNIUS,
        "tail_base": Place("Tail1", "Tail2", 0.6),
        "shoulder": Place("FrontUpperLeg.{}"),
        "elbow": Place("FrontLowerLeg.{}"),
        "wrist": Place("FrontLowerLeg.{}", "IKFrontLeg.{}", 0.65),
    },
)
QUATERNIUS_HOOVES = Convention(
    ("L", "R"),
    {
        **_QUATERNIUS,
        "tail_base": Place("Tail2"),
        "shoulder": Place("FrontShoulder.{}"),
        "elbow": Place("FrontUpperLeg.{}", "FrontLowerLeg.{}", 0.1),
        "wrist": Place("FrontLowerLeg.{}"),
    },
)
MESH2MOTION_FOX = Convention(
    ("L", "R"),
    {
        "pelvis": Place("Hips"),
        "spine": Place("Spine_2"),
        "neck": Place("Spine_3"),
        "upper_neck": Place("Spine_4"),
        "head": Place("Head"),
        "tail_base": Place("Tail_Base", "Tail_Mid", 0.3),
        "ear": Place("Ear_{}"),
        "shoulder": Place("Front_Leg_Upper_{}"),
        "elbow": Place("Front_Leg_Lower_{}"),
        "wrist": Place("Front_Leg_Lower_{}", "Front_Leg_Ankle_{}", 0.65),
        "front_paw": Place("Front_Leg_Ankle_{}"),
        "hip": Place("Back_Leg_Upper_{}"),
        "knee": Place("Back_Leg_Lower_{}"),
        "hock": Place("Back_Leg_Ankle_{}"),
        "hind_paw": Place("Back_Leg_Foot_{}"),
    },
)
MESH2MOTION_HORSE = Convention(
    ("l", "r"),
    {
        "pelvis": Place("hips"),
        "spine": Place("spine_2"),
        "neck": Place("spine_4"),
        "upper_neck": Place("spine_6"),
        "head": Place("head"),
        "tail_base": Place("tail_1", "tail_2", 0.4),
        "ear": Place("ear_1_{}"),
        "shoulder": Place("front_humerus_{}"),
        "elbow": Place("front_leg_upper_{}"),
        "wrist": Place("front_leg_lower_{}"),
        "front_paw": Place("front_leg_ankle_{}"),
        "hip": Place("back_leg_upper_{}"),
        "knee": Place("back_leg_lower_{}"),
        "hock": Place("back_leg_ankle_{}"),
        "hind_paw": Place("back_leg_foot_{}"),
    },
)
