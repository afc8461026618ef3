"""The human model's joints."""

SIDES = ("left", "right")


def both_sides(*names: str) -> tuple[str, ...]:
    return tuple(f"{side}_{name}" for side in SIDES for name in names)


# Each joint's parent, and the Mixamo bone that carries it.
_CENTRE = {
    "pelvis": (None, "Hips"),
    "spine": ("pelvis", "Spine"),
    "chest": ("spine", "Spine2"),
    "neck": ("chest", "Neck"),
    "head": ("neck", "Head"),
    "head_top": ("head", "Head"),
    "nose": ("head", "Head"),
}
_SIDE = {
    "eye": ("head", "Head"),
    "ear": ("head", "Head"),
    "collar": ("chest", "{Side}Shoulder"),
    "shoulder": ("{side}_collar", "{Side}Arm"),
    "elbow": ("{side}_shoulder", "{Side}ForeArm"),
    "wrist": ("{side}_elbow", "{Side}Hand"),
    "index": ("{side}_wrist", "{Side}Hand"),
    "pinky": ("{side}_wrist", "{Side}Hand"),
    "hip": ("pelvis", "{Side}UpLeg"),
    "knee": ("{side}_hip", "{Side}Leg"),
    "ankle": ("{side}_knee", "{Side}Foot"),
    "heel": ("{side}_ankle", "{Side}Foot"),
    "ball": ("{side}_ankle", "{Side}ToeBase"),
    "toe": ("{side}_ball", "{Side}ToeBase"),
}
_JOINTS = _CENTRE | {
    f"{side}_{name}": (parent.format(side=side), bone.format(Side=side.title()))
    for side in SIDES
    for name, (parent, bone) in _SIDE.items()
}

JOINT_NAMES = tuple(_JOINTS)
JOINT_PARENTS = tuple(JOINT_NAMES.index(parent) if parent else -1 for parent, _ in _JOINTS.values())
JOINT_BONES = {name: bone for name, (_, bone) in _JOINTS.items()}

LIMB_JOINTS = both_sides("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
THIRTEEN_JOINTS = (*LIMB_JOINTS, "head")
FIVE_POINTS = ("head", *both_sides("wrist", "ankle"))
_FACE = ("nose", *both_sides("eye", "ear"))
COCO_JOINTS = (*_FACE, *LIMB_JOINTS)

JOINT_SUBSETS = {
    JOINT_NAMES: 1.2,
    THIRTEEN_JOINTS: 4.0,
    FIVE_POINTS: 6.0,
    LIMB_JOINTS: 0.5,
    COCO_JOINTS: 1.0,
    (*COCO_JOINTS, *both_sides("heel", "toe")): 0.7,  # OpenPose, Halpe
    (*COCO_JOINTS, *both_sides("heel", "toe", "index", "pinky")): 1.5,  # MediaPipe, and rigs with rotations
    (*THIRTEEN_JOINTS, "pelvis", "neck", *both_sides("ball")): 0.7,  # SMPL, Kinect
    (*_FACE, *both_sides("shoulder", "elbow", "wrist")): 0.4,  # an upper body
    ("head", *both_sides("wrist")): 0.4,  # a headset and its controllers
}
KEYPOINT_SUBSETS = {
    COCO_JOINTS: 4.0,
    (*COCO_JOINTS, *both_sides("heel", "toe")): 2.0,
    (*COCO_JOINTS, *both_sides("heel", "toe", "index", "pinky")): 2.5,
    THIRTEEN_JOINTS: 0.4,
    LIMB_JOINTS: 0.5,
    (*LIMB_JOINTS, "nose"): 0.3,
    JOINT_NAMES: 0.3,
}
