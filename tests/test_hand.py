"""The bundled hand model, and the parts of its training set that need no Anny."""

import numpy as np
import pytest
import torch
import trimesh

from diffsurf import DiffSurfFitPipeline, DiffSurfMorphPipeline, DiffSurfPipeline, DiffSurfPosePipeline
from diffsurf.errors import InputError
from diffsurf.pipelines.loading import BUNDLED
from train.hand.fitting import Fitter
from train.hand.gestures import GESTURES, gestures_of
from train.hand.kinematics import BEND, MIDDLE_BEND, SPREAD, within_limits
from train.hand.recordings import Recordings, read_recordings, split_of
from train.hand.skeleton import JOINT_NAMES, JOINT_PARENTS, WRIST_AND_TIPS

TURN = trimesh.transformations.euler_matrix(2.0, -0.7, 1.1)[:3, :3].astype(np.float32)


def seeded():
    return torch.Generator().manual_seed(0)


def millimetres(points, truth):
    return 1000 * np.linalg.norm(points - truth, axis=-1).mean()


def named(joints, names=JOINT_NAMES):
    return {name: joints[:, JOINT_NAMES.index(name)] for name in names}


def bone_lengths(joints):
    return np.linalg.norm(joints[:, 1:] - joints[:, JOINT_PARENTS[1:]], axis=-1)


@pytest.fixture(scope="module")
def pipe():
    return DiffSurfPipeline.from_pretrained("hand")


@pytest.fixture(scope="module")
def hands(pipe):
    return pipe(64, generator=seeded())


@pytest.fixture(scope="module")
def fitter(pipe):
    rest = pipe.rig(torch.zeros(1, pipe.rig.config.body_size))
    return Fitter(pipe.upsampler(rest.coarse_vertices)[0], rest.joints[0], pipe.rig.tables.skin_weights / 255)


def test_the_model_is_small():
    assert sum(path.stat().st_size for path in (BUNDLED / "hand").rglob("*.*")) < 4e6


def test_samples_are_closed_right_hands_with_whole_fingers(pipe, hands):
    assert hands.joint_names == list(JOINT_NAMES)
    assert hands.meshes[0].is_volume
    assert len(hands.uv_faces) == len(hands.faces)
    assert (hands.joints[:, 5, 0] > hands.joints[:, 17, 0] + 0.04).all()
    rest = pipe.rig(torch.from_numpy(hands.body)).joints.numpy()
    assert np.quantile(np.abs(bone_lengths(hands.joints) / bone_lengths(rest) - 1), 0.99) < 0.12


@pytest.mark.parametrize("label", GESTURES)
def test_a_label_gives_its_gesture(pipe, label):
    joints = torch.from_numpy(pipe(32, class_label=label, generator=seeded()).joints)
    # A pinch counts only if the tips are within 18 mm, and some samples stop short of that.
    assert (gestures_of(joints) == GESTURES.index(label)).float().mean() > (0.4 if label == "pinch" else 0.65)


@pytest.mark.parametrize(("names", "limit"), [(JOINT_NAMES, 1.5), (WRIST_AND_TIPS, 6)])
@pytest.mark.parametrize("side", [1, -1])
def test_either_hand_is_rebuilt_from_joints_in_any_frame(pipe, hands, names, limit, side):
    vertices, joints = (each * np.float32([side, 1, 1]) @ TURN + 1 for each in (hands.vertices, hands.joints))
    pose = DiffSurfPosePipeline.from_pipe(pipe if side == 1 else pipe.mirrored())
    assert millimetres(pose(named(joints, names), tolerance=0).vertices, vertices) < limit


def test_a_fist_opens_without_its_fingers_shrinking(pipe):
    fist = pipe(class_label="fist", generator=seeded())
    flat = pipe(class_label="open", body=fist.body, generator=seeded())
    frames = DiffSurfMorphPipeline.from_pipe(pipe)(fist.vertices[0], flat.vertices[0], num_frames=5)
    assert millimetres(frames.vertices[-1], flat.vertices[0]) < 1
    assert np.abs(bone_lengths(frames.joints) / bone_lengths(fist.joints) - 1).max() < 0.15


def test_refinement_removes_noise_and_control_points_are_met(pipe, hands):
    fit, clean = DiffSurfFitPipeline.from_pipe(pipe), hands.vertices[:4]
    noisy = clean + np.random.default_rng(0).normal(0, 0.002, clean.shape).astype(np.float32)
    assert millimetres(fit(noisy).vertices, clean) < 1
    targets = named(hands.joints[:4], WRIST_AND_TIPS)
    assert millimetres(fit(control_points=targets).joints[:, 8], targets["index_tip"]) < 1


def test_the_rigged_hand_matches_the_sample(pipe, hands):
    assert max(millimetres(pipe.to_character(hands, row).vertices()[0], hands.vertices[row]) for row in range(4)) < 1.5


def test_fitting_recovers_a_pose_at_another_size_and_in_another_frame(fitter):
    angles = torch.zeros(1, 5, 6)
    angles[0, 1:, SPREAD] = torch.tensor([-0.15, 0, 0.1, 0.25])
    angles[0, 1:, BEND], angles[0, 1:, MIDDLE_BEND], angles[0, 1:, -1] = 0.4, 0.8, 0.5
    joints = fitter.posed(angles)
    found = fitter.fit(Recordings(7 * joints @ torch.from_numpy(TURN), torch.tensor([True]), torch.ones(1), ["claw"]))
    assert torch.equal(found, within_limits(found))
    assert millimetres(fitter.posed(found), joints) < 1.5


def test_crossed_fingers_are_parted(fitter):
    angles = torch.zeros(1, 5, 6)
    angles[0, 1:, SPREAD] = torch.tensor([0.2, -0.1, 0.1, 0.3])
    assert not fitter.is_clear(angles)
    assert fitter.is_clear(fitter.untangle(angles))


def test_recordings_are_right_hands_split_by_hand_shape(shared_data):
    joints, has_wrist, _, labels = read_recordings(shared_data / "hands")
    palms = torch.linalg.cross(joints[:, 5] - joints[:, 0], joints[:, 17] - joints[:, 0])
    assert ((palms * (joints[:, 4] - joints[:, 0])).sum(1) > 0)[has_wrist].float().mean() > 0.9
    assert {split_of(label) for label in labels} == {"train", "validation", "test"}
    assert split_of("asl p") == split_of("asl k") == "test"


def test_missing_recordings_are_named(tmp_path):
    with pytest.raises(InputError, match="webxr_poses"):
        read_recordings(tmp_path)
