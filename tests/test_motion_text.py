import json

import numpy as np
import pytest

from diffsurf.errors import InputError
from diffsurf.formats.motion import LAYOUTS, read_motion
from tests.motion_files import MIXAMO, Z_UP, assert_walks, row, save, stack, trc_text, walk
from tests.test_motion_arrays import COCO, ORDERS

WALK, _ = walk()
COCO_NAMES = LAYOUTS["coco17"].source_names
FLAT = stack(COCO).reshape(12, -1)


def read_json(tmp_path, document, **options):
    return read_motion(save(tmp_path, "joints.json", json.dumps(document, default=np.ndarray.tolist)), **options)


def test_a_pose_in_our_names_is_never_turned_unless_asked(tmp_path):
    pose = {name: Z_UP @ WALK[name][0] for name in COCO_NAMES}
    np.testing.assert_allclose(read_json(tmp_path, pose).joints["nose"][0], pose["nose"], atol=1e-6)
    assert_walks(read_json(tmp_path, pose, up="z"))


@pytest.mark.parametrize("name", ["Left Wrist", "LeftWrist", "LEFT-WRIST", "leftwrist", "wrist.L", "LWrist"])
def test_one_joint_in_any_spelling(tmp_path, name):
    assert read_json(tmp_path, {name: [0, 0, 0]}).joints["left_wrist"].tolist() == [[0, 0, 0]]


def test_another_models_names(tmp_path):
    motion = read_json(tmp_path, {"Tail Tip": [0, 0.4, -0.5]}, known_names=["nose", "tail_tip"])
    assert list(motion.joints) == ["tail_tip"]


def landmark(point, **extra):
    return dict(zip("xyz", point, strict=True)) | extra


@pytest.mark.parametrize(
    "document",
    [
        {name: 100 * WALK[name] @ Z_UP.T for name in COCO_NAMES},
        [{name: WALK[name][index] for name in COCO_NAMES} for index in range(12)],
        {"fps": 30, "frames": [{"time": 0, "joints": frame} for frame in stack(COCO)]},
        {"joint_names": COCO_NAMES[::-1], "joints": stack(COCO)[:, ::-1]},
        {name: WALK[joint] for joint, name in MIXAMO.items()},
        dict(zip(LAYOUTS["smpl22"].source_names, stack(ORDERS["smpl22"]).swapaxes(0, 1), strict=True)),
        [[landmark(point, visibility=0.9) for point in frame] for frame in stack(ORDERS["mediapipe33"])],
        [[landmark(WALK[name][index], name=name) for name in COCO_NAMES] for index in range(12)],
        {"people": [{"pose_keypoints_3d": np.insert(stack(ORDERS["body25"])[0], 3, 1, axis=1).ravel()}]},
    ],
)
def test_json_shapes(tmp_path, document):
    assert_walks(read_json(tmp_path, document))


def test_null_joints_and_frames_are_missing(tmp_path):
    frames = stack(COCO).tolist()
    frames[0][0], frames[3], frames[4] = None, None, []
    nose = read_json(tmp_path, frames).joints["nose"]
    assert np.flatnonzero(np.isnan(nose[:, 0])).tolist() == [0, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"left_wirst": [0, 1, 0]}', "unknown joint 'left_wirst'. Close matches: left_wrist"),
        ('{"left_hand": [0, 1, 0]}', "Close matches: left_wrist"),
        ('{"head": [0, NaN, 0]}', "head has no position"),
        ('{"head": [null, null, null], "neck": [0, 1, 0]}', "head has no position"),
        ('{"head": [0, 1]}', r"head must be \[x, y, z\]"),
        ('{"head": [0, "a", 1]}', "head must hold finite numbers"),
        ('{"head": [0, 1, 0], "head": [0, 2, 0]}', "'head' appears twice"),
        ('{"head": [0, 1, 0], "Head": [0, 2, 0]}', "both head"),
        ('{"head": [[0, 1, 0], [0, 1, 0]], "neck": [0, 2, 0]}', "neck has 1 frames, but head has 2"),
        ('{"head": [0, 160, 0], "left_wrist": [30, 90, 0]}', "--units"),
        ('{\n"head": [0, 1', "line 2"),
        ("{}", "no joints"),
        ("[]", "no joints"),
        ("3", "no joints"),
    ],
)
def test_bad_json_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_motion(save(tmp_path, "joints.json", text))


def wide_csv(label="{name}_{axis}", separator=","):
    labels = [label.format(name=name, index=i, axis=axis) for i, name in enumerate(COCO_NAMES) for axis in "xyz"]
    rows = [f"{i}{separator}{row([i / 25, *values], separator)}" for i, values in enumerate(FLAT)]
    return "\n".join([separator.join(["frame", "Time (s)", *labels]), *rows]) + "\n"


LONG_CSV = "frame,time,joint,x,y,z\n" + "".join(
    f"{index},{index / 25},{name},{row(WALK[name][index], ',')}\n" for index in range(12) for name in COCO_NAMES
)


@pytest.mark.parametrize(
    "text",
    [
        wide_csv(),
        wide_csv("{axis}{index}", "\t"),
        wide_csv("{name}.{axis} (m)").upper(),
        wide_csv(separator=";").replace(".", ","),
        "\ufeffTrial 3\r\n\r\n" + wide_csv().replace("\n", ",\r\n") + ",,,\r\n",
        LONG_CSV,
    ],
)
def test_csv_with_a_header(tmp_path, text):
    motion = read_motion(save(tmp_path, "walk.csv", text))
    assert_walks(motion)
    assert motion.fps == 25


@pytest.mark.parametrize(
    "lines",
    [
        [row(values, ",") for values in FLAT],
        [row(values) for values in FLAT],
        [row([index, index / 30, *values], ",") for index, values in enumerate(FLAT)],
        [",".join(map(str, range(51))), *(row(values, ",") for values in FLAT)],
    ],
)
def test_csv_of_numbers_alone(tmp_path, lines):
    assert_walks(read_motion(save(tmp_path, "walk.csv", "\n".join(lines))))


def test_a_row_of_empty_cells_is_a_lost_frame(tmp_path):
    lines = [row(values, ",") for values in FLAT]
    lines[4] = "," * 50
    nose = read_motion(save(tmp_path, "walk.csv", "\n".join(lines))).joints["nose"]
    assert len(nose) == 12 and np.isnan(nose[4]).all()


MARKERS = {name.replace("left_", "L").replace("right_", "R"): 1000 * WALK[name] @ Z_UP.T for name in COCO_NAMES}


def test_trc_with_lost_markers(tmp_path):
    assert_walks(read_motion(save(tmp_path, "walk.trc", trc_text(MARKERS))))
    lost = MARKERS["Lknee"].copy()
    lost[3] = np.nan
    motion = read_motion(save(tmp_path, "walk.trc", trc_text(MARKERS | {"Lknee": lost})))
    assert motion.fps == 60 and np.isnan(motion.joints["left_knee"][3]).all()
    np.testing.assert_allclose(motion.joints["right_knee"], WALK["right_knee"], atol=1e-5)


def test_skin_markers_give_joint_centres(tmp_path):
    _, rotations = walk()
    places = {
        "ASI": ("hip", 0.03, 0.07, 0.05),
        "PSI": ("hip", -0.04, 0.07, -0.12),
        "KNE": ("knee", 0.05, 0, 0),
    }
    places |= {"ANK": ("ankle", 0.04, 0, 0), "MED": ("ankle", -0.04, 0, 0), "SHO": ("shoulder", 0, 0.04, 0)}
    markers = {
        f"Anna:{side[0].upper()}{marker}": WALK[f"{side}_{part}"] + rotations["pelvis"] @ (sign * x, y, z)
        for side, sign in (("left", 1), ("right", -1))
        for marker, (part, x, y, z) in places.items()
    }
    motion = read_motion(save(tmp_path, "gait.trc", trc_text(markers, units="m")))
    assert len(motion.joints) == 8
    for name, track in motion.joints.items():
        np.testing.assert_allclose(track, WALK[name], atol=0.015, err_msg=name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("walk.csv", wide_csv()[:-60], "line 13 has .* truncated"),
        ("walk.csv", wide_csv().replace("0.040000", "soon"), "line 3: 'soon' is not a number"),
        ("walk.csv", wide_csv().replace("nose_z", "depth"), "no z column for 'nose'"),
        ("walk.csv", wide_csv().splitlines()[0], "no rows of numbers"),
        ("walk.csv", "name,age,height\n1,2,3\n", "line 1: expected columns"),
        ("walk.trc", trc_text(MARKERS)[:-60], "line 18 has .* truncated"),
        ("walk.trc", trc_text(MARKERS)[:60], "header"),
        ("walk.trc", trc_text(MARKERS).replace("\t12\t17", "\t30\t17"), "12 of 30 frames"),
        ("walk.trc", trc_text(MARKERS, units="m"), "says metres.*--units"),
        ("walk.trc", trc_text({"M1": WALK["nose"], "M2": WALK["head"]}), r"\(M1, M2, ...\).*--name-map"),
    ],
)
def test_bad_tables_name_the_line_or_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_motion(save(tmp_path, name, text))


def test_real_3d_files(shared_data):
    trc = read_motion(shared_data / "keypoints/trc/pose2sim_BalancingTrial_0-100.trc")
    assert (trc.num_frames, trc.fps, len(trc.joints)) == (100, 60, 17) and "neck" not in trc.joints
    squats = read_motion(shared_data / "keypoints/mediapipe/pose_squats_3d.full.json")
    assert (squats.joints["nose"][:, 1] > squats.joints["left_ankle"][:, 1] + 0.5).all()
    assert len(trc.notes) == len(squats.notes) == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("openpose_body25/im1010_openpose.json", "2D keypoints"),
        ("alphapose/alphapose-results_halpe26.json", "2D keypoints"),
        ("mediapipe/pose_squats.full.json", "world landmarks"),
    ],
)
def test_real_image_keypoints_are_refused(shared_data, name, message):
    with pytest.raises(InputError, match=message):
        read_motion(shared_data / "keypoints" / name)
