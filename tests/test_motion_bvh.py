import json

import numpy as np
import pytest

from diffsurf.errors import InputError
from diffsurf.formats.motion import read_motion, read_skeleton
from tests.motion_files import MIXAMO, REST, Z_UP, assert_walks, bvh_text, rig_names, save, walk

WORDS = ("Left", "Right")
SEGMENTS = ("Metacarpal", "Proximal", "Medial", "Distal")
RIGS = {
    "mixamo": MIXAMO,
    "xsens": rig_names("{side}{part}", WORDS, "Collar Shoulder - Elbow - Wrist Hip - Knee Ankle Toe"),
    "motive": rig_names(
        "Rolland_{side}{part}",
        WORDS,
        "Shoulder Arm ArmRoll ForeArm ForeArmRoll Hand UpLeg UpLegRoll Leg Foot ToeBase",
        centre="Rolland_Hips Rolland_Spine Rolland_Spine1 Rolland_Neck Rolland_Head",
    ),
    "rokoko": rig_names(
        "{side}{part}",
        WORDS,
        "Shoulder Arm - ForeArm - Hand Thigh - Shin Foot Toe",
        lambda _, place, n: f"Finger{place + 1}{SEGMENTS[n if place else (0, 0, 1, 3)[n]]}",
    ),
    "biped": rig_names(
        "Bip01 {side} {part}",
        "LR",
        "Clavicle UpperArm - Forearm - Hand Thigh - Calf Foot Toe0",
        lambda _, place, n: n and f"Finger{place}{n - 1 or ''}",
    ),
    "unreal": rig_names(
        "{part}_{side}",
        "lr",
        "clavicle upperarm - lowerarm - hand thigh - calf foot ball",
        lambda finger, _, n: f"{finger}_0{n}" if n else "index_metacarpal",
    ),
    "genesis": rig_names(
        "{side}{part}",
        "lr",
        "Collar ShldrBend ShldrTwist ForearmBend ForearmTwist Hand ThighBend ThighTwist Shin Foot Toe",
        lambda finger, _, n: f"{finger.title().replace('Middle', 'Mid')}{n}" if n else "Carpal1",
    ),
    "rigify": rig_names(
        "DEF-{part}.{side}",
        "LR",
        "shoulder upper_arm upper_arm.001 forearm forearm.001 hand thigh thigh.001 shin foot toe",
        lambda finger, _, n: f"f_{finger}.0{n}" if n else "palm.01",
    ),
    "acclaim": rig_names("{side}{part}", "lr", "clavicle humerus - radius - hand femur - tibia foot toes"),
    "smpl": rig_names("{side}_{part}", "LR", "Collar Shoulder - Elbow - Wrist Hip - Knee Ankle Foot"),
    "mocopi": rig_names("{side}_{part}", "lr", "shoulder up_arm - low_arm - hand up_leg - low_leg foot toes"),
    "no toes": rig_names("{side}{part}", WORDS, "- UpArm - LowArm - Hand UpLeg - LowLeg Foot -"),
}


def read(tmp_path, text, **options):
    return read_motion(save(tmp_path, "walk.bvh", text), **options)


def assert_oriented(motion):
    _, rotations = walk()
    expected = {"head": rotations["head"]}
    for side, sign in (("left", 1), ("right", -1)):
        expected[f"{side}_foot"] = rotations[f"{side}_ankle"]
        expected[f"{side}_hand"] = rotations[f"{side}_wrist"] @ [[0, 0, sign], [0, 1, 0], [-sign, 0, 0]]
    assert motion.orientations.keys() == expected.keys()
    for name, rotation in expected.items():
        np.testing.assert_allclose(motion.orientations[name], rotation, atol=0.01, err_msg=name)


@pytest.mark.parametrize("tool", RIGS)
def test_rigs_give_the_same_body_whatever_their_names(tmp_path, tool):
    motion = read(tmp_path, bvh_text(RIGS[tool]))
    assert_walks(motion)
    assert motion.from_rig and motion.fps == 30 and {"pelvis", "neck", "head"} <= motion.joints.keys()
    if tool != "no toes":
        assert_oriented(motion)
    assert len(motion.fingers) == (30 if "left_index1" in RIGS[tool] else 0)
    positions, _ = walk()
    for name, direction in motion.fingers.items():
        finger, number = name.rsplit("_", 1)
        bone = positions[f"{finger}{int(number) + 1}"] - positions[finger + number]
        np.testing.assert_allclose(direction, bone / 0.03, atol=1e-3, err_msg=name)


@pytest.mark.parametrize(
    ("style", "note"),
    [
        ({"scale": 1, "axes": Z_UP, "order": "XYZ"}, "+Z"),
        ({"scale": 1 / 0.0254, "order": "YXZ"}, "inches"),
        ({"scale": 1000, "positions": "absolute"}, "millimetres"),
        ({"scale": 10, "positions": "relative"}, "decimetres"),
        ({"along_x": True}, "centimetres"),
        ({"axes": np.diag([-1, 1, 1])}, "Mirrored"),
    ],
)
def test_units_axes_and_channels_do_not_change_the_result(tmp_path, style, note):
    motion = read(tmp_path, bvh_text(**style))
    assert_walks(motion)
    assert_oriented(motion)
    assert note in " ".join(motion.notes)


def test_line_ends_blank_lines_and_braces_do_not_matter(tmp_path):
    text = "\ufeff" + bvh_text().replace("\n{", " {").replace("Frames: ", "frames:\t").replace("\n", " \r\n\r\n")
    assert_walks(read(tmp_path, text))


def test_arbitrary_units_are_scaled_to_a_human_leg(tmp_path):
    motion = read(tmp_path, bvh_text(scale=300))
    thigh = np.linalg.norm(motion.joints["left_hip"] - motion.joints["left_knee"], axis=1)
    np.testing.assert_allclose(thigh, 0.42, atol=0.01)
    assert "arbitrary" in motion.notes[1]
    assert_walks(read(tmp_path, bvh_text(scale=300), units=1 / 300))


def test_unknown_names_need_a_name_map_of_the_limb_ends_only(tmp_path):
    names = {joint: f"bone{index}" for index, joint in enumerate(RIGS["xsens"])}
    with pytest.raises(InputError, match="--name-map"):
        read(tmp_path, bvh_text(names))
    ends = {names[joint]: joint for joint in names if joint.endswith(("wrist", "ankle", "head"))}
    assert_walks(read(tmp_path, bvh_text(names), name_map=save(tmp_path, "map.json", json.dumps(ends))))


def test_read_skeleton_keeps_the_files_own_units(tmp_path):
    skeleton = read_skeleton(save(tmp_path, "walk.bvh", bvh_text()))
    positions, rotations = walk()
    knee = skeleton.names.index("mixamorig:LeftLeg")
    assert skeleton.names[skeleton.parents[knee]] == "mixamorig:LeftUpLeg"
    np.testing.assert_allclose(skeleton.offsets[knee], 100 * (REST["left_knee"] - REST["left_hip"]))
    np.testing.assert_allclose(skeleton.root_positions, 100 * positions["pelvis"], atol=1e-3)
    local = rotations["left_hip"].swapaxes(1, 2) @ rotations["left_knee"]
    np.testing.assert_allclose(skeleton.rotations[:, knee], local, atol=1e-5)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[: text.index("JOINT Neck")], r"ends at line \d+, before its MOTION"),
        (lambda text: text[:-200], r"line \d+ has \d+ values.*truncated"),
        (lambda text: text.replace("Frames: 12", "Frames: 20"), r"line \d+, after 12 of 20 frames"),
        (lambda text: text.replace("Frames: 12", "Frames: 0"), "no frames"),
        (lambda text: text.replace("Frames: 12", "Frames: 9999999999"), "limit"),
        (lambda text: text.replace("92.000000", "nan", 1), r"line \d+: 'nan' is not a finite"),
        (lambda text: text.replace("OFFSET 0.000000", "OFFSET x", 1), "line 4: 'x' is not a number"),
        (lambda text: text.replace("Zrotation", "Wrotation", 1), "line 5: CHANNELS"),
        (lambda text: text.replace("}\nMOTION", "MOTION"), "before the hierarchy is complete"),
        (lambda text: "<html>", "line 1"),
    ],
)
def test_broken_files_name_the_line_or_cause(tmp_path, spoil, message):
    with pytest.raises(InputError, match=f"walk.bvh: .*{message}"):
        read(tmp_path, spoil(bvh_text()))


def test_a_long_clip_is_the_same_across_blocks(tmp_path):
    header, rows = bvh_text().replace("Frames: 12", "Frames: 2400").split("0.0333333\n")
    motion = read(tmp_path, f"{header}0.0333333\n{rows * 200}")
    np.testing.assert_array_equal(motion.joints["left_toe"][-12:], motion.joints["left_toe"][:12])
    np.testing.assert_array_equal(motion.frame(2399).fingers["left_index_2"], motion.fingers["left_index_2"][11:12])
    with pytest.raises(InputError, match="0 to 2399"):
        motion.frame(2400)


@pytest.mark.parametrize(
    ("name", "units", "up", "num_fingers"),
    [
        ("02_01", "CMU", "+Y", 0),
        ("90_28_excerpt", "CMU", "+Y", 0),
        ("3dsmax_cmu_131_01", "CMU", "+Y", 0),
        ("daz_cmu_10_03", "centimetres", "+Y", 20),
        ("fair_dab", "arbitrary", "+Z", 0),
        ("makehuman_walk1", "decimetres", "+Z", 30),
        ("makehuman_benchmark", "decimetres", "+Z", 30),
    ],
)
def test_real_files(shared_data, name, units, up, num_fingers):
    motion = read_motion(shared_data / "bvh" / f"{name}.bvh")
    assert units in motion.notes[1] and up in motion.notes[2] and len(motion.notes) == 3
    assert len(motion.fingers) == num_fingers and len(motion.orientations) == 5
    for start, end, shortest, longest in [
        ("left_hip", "right_hip", 0.13, 0.23),
        ("left_shoulder", "right_shoulder", 0.2, 0.45),
        ("left_hip", "left_knee", 0.35, 0.46),
        ("right_shoulder", "right_elbow", 0.19, 0.32),
    ]:
        assert shortest < np.linalg.norm(motion.joints[start][0] - motion.joints[end][0]) < longest


def test_cmu_t_pose_has_level_feet_and_palms_down(shared_data):
    pose = read_motion(shared_data / "bvh" / "02_01.bvh").frame(0)
    for name in ("left_foot", "right_foot", "left_hand", "right_hand"):
        assert pose.orientations[name][0, 1, 1] > 0.98
    assert not {"neck", "left_collar"} & pose.joints.keys()
