import numpy as np
import pytest

from diffsurf.errors import InputError
from diffsurf.formats.motion import HUMAN_JOINT_NAMES, motion_from_array, read_motion
from tests.motion_files import CAMERA, Z_UP, assert_walks, save, stack

COCO = "nose l_eye r_eye l_ear r_ear l_shoulder r_shoulder l_elbow r_elbow l_wrist r_wrist l_hip r_hip"
COCO += " l_knee r_knee l_ankle r_ankle"
SMPL = "spine l_hip r_hip spine l_knee r_knee chest l_ankle r_ankle chest l_ball r_ball neck l_collar r_collar"
SMPL += " head l_shoulder r_shoulder l_elbow r_elbow l_wrist r_wrist"
ORDERS = {
    "coco17": COCO,
    "smpl22": SMPL,
    "smpl24": f"{SMPL} l_palm r_palm",
    "h36m17": """pelvis r_hip r_knee r_ankle l_hip l_knee l_ankle chest neck nose head_top l_shoulder l_elbow
        l_wrist r_shoulder r_elbow r_wrist""",
    "body25": """nose neck r_shoulder r_elbow r_wrist l_shoulder l_elbow l_wrist pelvis r_hip r_knee r_ankle
        l_hip l_knee l_ankle r_eye l_eye r_ear l_ear l_toe l_ball l_heel r_toe r_ball r_heel""",
    "body25b": f"{COCO} head head_top l_toe l_ball l_heel r_toe r_ball r_heel",
    "halpe26": f"{COCO} head_top neck pelvis l_toe r_toe l_ball r_ball l_heel r_heel",
    "mediapipe33": """nose l_eye l_eye l_eye r_eye r_eye r_eye l_ear r_ear nose nose l_shoulder r_shoulder
        l_elbow r_elbow l_wrist r_wrist l_pinky r_pinky l_index r_index l_thumb2 r_thumb2 l_hip r_hip l_knee
        r_knee l_ankle r_ankle l_heel r_heel l_toe r_toe""",
    "kinect25": """pelvis chest neck head l_shoulder l_elbow l_wrist l_palm r_shoulder r_elbow r_wrist r_palm
        l_hip l_knee l_ankle l_ball r_hip r_knee r_ankle r_ball neck l_middle4 l_thumb4 r_middle4 r_thumb4""",
    "kinect32": """pelvis spine chest neck l_collar l_shoulder l_elbow l_wrist l_palm l_middle4 l_thumb4
        r_collar r_shoulder r_elbow r_wrist r_palm r_middle4 r_thumb4 l_hip l_knee l_ankle l_ball r_hip r_knee
        r_ankle r_ball head nose l_eye l_ear r_eye r_ear""",
}


@pytest.mark.parametrize("layout", ORDERS)
@pytest.mark.parametrize(("scale", "axes"), [(1, np.eye(3)), (1000, Z_UP), (100, CAMERA)])
def test_layout_units_and_up_axis_are_worked_out(layout, scale, axes):
    motion = motion_from_array(scale * stack(ORDERS[layout]) @ axes.T)
    assert_walks(motion)
    assert layout in motion.notes[0].split(",")[0] and motion.fps is None and not motion.from_rig


@pytest.mark.parametrize("layout", ORDERS)
def test_noise_does_not_change_the_layout(layout):
    array = stack(ORDERS[layout])
    motion = motion_from_array(array + np.random.default_rng(0).normal(0, 0.02, array.shape))
    assert layout in motion.notes[0].split(",")[0] and len(motion.notes) == 3


@pytest.mark.parametrize(
    "arrange",
    [
        lambda a: a[None],
        lambda a: a.reshape(12, -1),
        lambda a: a.transpose(1, 2, 0),
        lambda a: a.swapaxes(1, 2),
    ],
)
def test_other_arrangements_of_an_array(arrange):
    assert_walks(motion_from_array(arrange(stack(SMPL))))


def test_missing_joints_become_nan():
    array = np.concatenate([stack(COCO), np.ones((12, 17, 1))], axis=-1)
    array[:, 13:, 3] = 0
    array[2, 9, :3] = 0
    array[5] = np.nan
    motion = motion_from_array(array)
    assert "left_knee" not in motion.joints
    assert np.flatnonzero(np.isnan(motion.joints["left_wrist"][:, 0])).tolist() == [2, 5]


def test_a_pelvis_at_the_origin_is_not_missing():
    array = stack(ORDERS["h36m17"])
    np.testing.assert_array_equal(motion_from_array(array - array[:, :1]).joints["pelvis"], np.zeros((12, 3)))


def test_someone_lying_on_the_floor_stays_there():
    lying = stack(SMPL) @ Z_UP.T
    lying[..., 1] -= lying[..., 1].min(axis=1, keepdims=True) - 0.03
    lying[..., 2] -= 0.9
    np.testing.assert_allclose(motion_from_array(lying).joints["head"], lying[:, 15], atol=1e-6)


def test_left_handed_data_is_mirrored_and_said_so():
    motion = motion_from_array(stack(SMPL) * (-1, 1, 1))
    assert_walks(motion)
    assert "Mirrored" in motion.notes[-1]


def test_options_override_what_is_worked_out():
    array = stack(SMPL)
    motion = motion_from_array(array, layout="SMPL-22", units="Centimeters", up="z", fps=25)
    np.testing.assert_allclose(motion.joints["head"], array[:, 15] @ Z_UP / 100, atol=1e-6)
    assert motion.fps == 25


def test_name_maps_name_any_order():
    array = stack("l_ankle nose head l_wrist r_wrist")
    as_list = motion_from_array(array, up="y", name_map=["left_ankle", None, "head", "Left Wrist", "right_wrist"])
    assert_walks(as_list, expected=["wrist"])
    assert list(motion_from_array(array, up="y", name_map={"head": 2}).joints) == ["head"]


TUMBLING = stack(SMPL) + 5
TUMBLING[::2] *= (1, -1, -1)


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (np.random.default_rng(0).normal(size=(12, 17, 3)), {}, "proportions.*--layout"),
        (stack(COCO)[:, :11], {}, "no known layout has 11 joints.*--name-map"),
        (stack(COCO), {"layout": "smpl24"}, "does not fit an array of 17"),
        (stack(COCO), {"layout": "mine"}, "--layout must be one of"),
        (stack(COCO), {"name_map": {0: "noze"}}, "Close matches: nose"),
        (stack(COCO), {"up": "w"}, "--up must be"),
        (stack(COCO), {"fps": 0}, "--fps must be"),
        (stack(COCO) * 300, {}, "--units"),
        (TUMBLING, {}, "--up"),
        (stack(COCO)[..., :2], {}, "2D keypoints"),
        (stack(COCO) * (300, 300, 0) + (0, 0, 0.9), {}, "2D keypoints"),
        (np.full((3, 17, 3), np.nan), {}, "every joint is missing"),
        (np.full((3, 17, 3), np.inf), {}, "infinite in frame 0"),
        (np.zeros((0, 17, 3)), {}, "no frames"),
        (np.zeros((12, 263)), {}, r"shape \(12, 263\)"),
    ],
)
def test_what_cannot_be_settled_names_the_cause_or_option(array, options, message):
    with pytest.raises(InputError, match=message):
        motion_from_array(array, **options)


def test_our_own_npz_reads_back_untouched(tmp_path):
    joints = (stack(" ".join(HUMAN_JOINT_NAMES)) @ CAMERA).astype(np.float32)
    mesh = {"vertices": np.zeros((12, 4, 3)), "faces": np.zeros((1, 3), int)}
    np.savez(tmp_path / "out.npz", joints=joints, joint_names=HUMAN_JOINT_NAMES, fps=24.0, **mesh)
    motion = read_motion(tmp_path / "out.npz")
    assert tuple(motion.joints) == HUMAN_JOINT_NAMES and motion.fps == 24
    np.testing.assert_array_equal(np.stack(list(motion.joints.values()), axis=1), joints)


def test_numpy_files(tmp_path):
    np.save(tmp_path / "walk.npy", stack(COCO))
    np.savez_compressed(tmp_path / "walk.npz", stack(COCO))
    for name in ("walk.npy", "walk.npz"):
        assert_walks(read_motion(tmp_path / name))
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
        with pytest.raises(InputError, match="truncated"):
            read_motion(tmp_path / name)


def test_files_that_hold_no_joints(tmp_path):
    np.save(tmp_path / "objects.npy", {"joints": stack(COCO)})
    np.savez(tmp_path / "angles.npz", poses=np.zeros((5, 156)), betas=np.zeros(10))
    save(tmp_path, "walk.fbx", "Kaydara")
    for name, message in [
        ("objects.npy", "Python objects"),
        ("angles.npz", "among: poses, betas"),
        ("walk.fbx", r"\.bvh"),
        ("absent.npy", "No such file"),
    ]:
        with pytest.raises(InputError, match=message):
            read_motion(tmp_path / name)
