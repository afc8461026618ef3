"""The hand model's joints, in MediaPipe's order, and the bones that move them."""

FINGERS = ("thumb", "index", "middle", "ring", "pinky")

JOINT_NAMES = (
    "wrist",
    *(f"thumb_{part}" for part in ("cmc", "mcp", "ip", "tip")),
    *(f"{finger}_{part}" for finger in FINGERS[1:] for part in ("mcp", "pip", "dip", "tip")),
)
JOINT_PARENTS = (-1, *(0 if joint % 4 == 0 else joint for joint in range(20)))
TIPS = tuple(name for name in JOINT_NAMES if name.endswith("_tip"))

# A bone is named after the joint that it turns about.
BONE_NAMES = tuple(name for name in JOINT_NAMES if name not in TIPS)
BONE_JOINTS = [JOINT_NAMES.index(name) for name in BONE_NAMES]
BONE_PARENTS = (-1, *(0 if bone % 3 == 0 else bone for bone in range(15)))
JOINT_BONES = tuple(BONE_JOINTS.index(joint - (name in TIPS)) for joint, name in enumerate(JOINT_NAMES))

WRIST_AND_TIPS = ("wrist", *TIPS)
JOINT_SUBSETS = {
    JOINT_NAMES: 2.5,
    WRIST_AND_TIPS: 6.5,
    BONE_NAMES: 0.5,  # a rig without end bones
    JOINT_NAMES[1:]: 0.3,  # a tracker that reports the palm's centre in place of the wrist
    ("wrist", "thumb_tip", "index_tip"): 0.2,
}
