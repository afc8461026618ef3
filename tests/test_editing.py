import numpy as np
import pytest
import torch

from diffsurf import DiffSurfFitPipeline, DiffSurfMorphPipeline, InputError, LossWeights, metrics
from tests.support import asymmetry, distance, elsewhere, limb_lengths, named, seeded
from train.human.skeleton import COCO_JOINTS, FIVE_POINTS, JOINT_NAMES, THIRTEEN_JOINTS

INTRINSICS = np.array([[900, 0, 640], [0, 900, 360], [0, 0, 1.0]])


@pytest.fixture(scope="module")
def fit(human):
    return DiffSurfFitPipeline.from_pipe(human)


@pytest.fixture(scope="module")
def morph(human):
    return DiffSurfMorphPipeline.from_pipe(human)


def test_a_morph_joins_two_meshes_in_any_frames_and_keeps_limb_lengths(morph, people):
    vertices, joints = elsewhere(people.vertices[:2], people.joints[:2])
    result = morph(*vertices, num_frames=9)
    assert distance(result.vertices[[0, -1]], vertices) < 0.005
    blend = np.linspace(*limb_lengths(joints), 9)
    assert np.abs(limb_lengths(result.joints) / blend - 1).mean() < 0.03
    steps = np.linalg.norm(np.diff(result.vertices, axis=0), axis=-1).mean(1)
    assert steps.max() < 2 * steps.mean()


def test_a_morph_of_noises_passes_through_their_samples_and_extrapolates(morph, people):
    result = morph(*people.latents[:2], weights=[-0.25, 0, 0.5, 1, 1.25])
    assert distance(result.vertices[[1, 3]], people.vertices[:2]) < 0.003
    assert distance(result.vertices[0], result.vertices[1]) > 0.01
    assert asymmetry(result.joints) < 0.03


@pytest.mark.parametrize(("method", "moved"), [("direct", 0.003), ("sds", 0.005)])
def test_refinement_removes_noise_and_leaves_a_clean_mesh(fit, people, method, moved):
    (clean,) = elsewhere(people.vertices[:4])
    noisy = clean + 0.02 * np.random.default_rng(0).standard_normal(clean.shape)
    assert distance(fit(noisy, method=method, generator=seeded()).vertices, clean) < 0.005
    assert distance(fit(clean, method=method, generator=seeded()).vertices, clean) < moved


@pytest.mark.parametrize(("method", "count"), [("direct", 48), ("sds", 4)])
def test_control_points_are_met_by_a_symmetric_body(fit, people, method, count):
    (joints,) = elsewhere(people.joints[:count])
    result = fit(control_points=named(joints, FIVE_POINTS), method=method, generator=seeded())
    assert np.mean(list(result.misses.values())) < 0.005
    assert asymmetry(result.joints) < (0.02 if method == "direct" else 0.04)
    assert distance(result.joints, joints) < 0.08


def test_without_the_consistency_loss_joints_leave_the_skin_behind(fit, people):
    def error(weights):
        points = named(people.joints[:2], FIVE_POINTS)
        result = fit(control_points=points, method="sds", weights=weights, generator=seeded(), num_inference_steps=20)
        return distance(named(fit(result.vertices).joints, FIVE_POINTS)["left_wrist"], points["left_wrist"])

    assert error(LossWeights()) < 0.5 * error(LossWeights(consistency=0))


def test_any_vertex_is_a_control_point(fit, human, people):
    (vertices,) = elsewhere(people.vertices[:4])
    result = fit(control_points={index: vertices[:, index] for index in human.upsampler.coarse_ids[::20].tolist()})
    assert np.max(list(result.misses.values())) < 0.005
    assert distance(result.vertices, vertices) < 0.04
    assert asymmetry(result.joints) < 0.04


def test_an_edit_of_a_mesh_stays_local_and_keeps_the_body(fit, people):
    vertices, joints = elsewhere(people.vertices[:8], people.joints[:8])
    places = named(joints, ["left_wrist", "left_shoulder"])
    result = fit(vertices, control_points={"left_wrist": 0.7 * places["left_wrist"] + 0.3 * places["left_shoulder"]})
    assert result.misses["left_wrist"].max() < 0.005
    assert np.median(np.linalg.norm(result.vertices - vertices, axis=-1)) < 0.01
    assert np.abs(limb_lengths(result.joints) / limb_lengths(joints) - 1).mean() < 0.02


def test_an_unreachable_point_is_missed_and_the_others_met(fit, people):
    points = named(people.joints[0], FIVE_POINTS)
    result = fit(control_points=points | {"left_wrist": points["head"] + [2.5, 0, 0]})
    assert result.misses.pop("left_wrist") > 1
    assert max(result.misses.values()) < 0.03
    assert asymmetry(result.joints) < 0.04


def procrustes_error(result, joints):
    ids = [JOINT_NAMES.index(name) for name in COCO_JOINTS]
    return metrics.procrustes_distance(torch.tensor(result.joints[:, ids]), torch.tensor(joints[:, ids]).float())


def photographed(people):
    joints = people.joints + np.array([0.8, -1, -4])
    image = joints * [1, -1, -1] @ INTRINSICS.T
    return joints, named(image[..., :2] / image[..., 2:], COCO_JOINTS)


def test_keypoints_alone_give_the_pose_and_a_camera_that_explains_them(fit, people):
    (joints,) = elsewhere(people.joints)
    pixels = named(joints[..., :2] * [250, -250], COCO_JOINTS)
    result = fit(keypoints_2d=pixels)
    assert procrustes_error(result, joints) < 0.045
    nose = (
        np.einsum("bij,bj->bi", result.camera[:, :2, :3], named(result.joints, ["nose"])["nose"])
        + result.camera[:, :2, 3]
    )
    assert distance(nose, pixels["nose"]) == pytest.approx(result.misses["nose"].mean(), abs=0.01)
    assert np.mean(list(result.misses.values())) < 1


def test_a_given_camera_places_the_body_and_a_start_is_improved(fit, people):
    joints, pixels = photographed(people)
    assert distance(fit(keypoints_2d=pixels, camera=INTRINSICS).joints, joints) < 0.3
    rough = joints + 0.035 * np.random.default_rng(0).standard_normal(joints.shape)
    result = fit(keypoints_2d=pixels, camera=INTRINSICS, initial_joints=named(rough, THIRTEEN_JOINTS))
    assert distance(result.joints, joints) < 0.03


def test_a_keypoint_with_no_confidence_is_ignored_and_a_doubtful_one_counts_for_little(fit, people):
    _, pixels = photographed(people)
    pixels = {name: np.append(points[0], 1) for name, points in pixels.items()}
    x, y, _ = pixels.pop("left_knee")
    without, ignored, doubted, trusted = (
        fit(keypoints_2d=pixels | knee, camera=INTRINSICS)
        for knee in ({}, *({"left_knee": [x + 40, y, confidence]} for confidence in (0, 0.1, 1)))
    )
    np.testing.assert_array_equal(ignored.vertices, without.vertices)
    assert doubted.misses["left_knee"] > 5 * trusted.misses["left_knee"]


def test_a_model_with_no_lifter_fits_keypoints_too(human, people):
    joints, pixels = photographed(people)
    fit = DiffSurfFitPipeline.from_pipe(human, lifter=None)
    result = fit(keypoints_2d={name: points[:8] for name, points in pixels.items()}, camera=INTRINSICS)
    assert procrustes_error(result, joints[:8]) < 0.07


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda mesh: {"vertices": mesh[:6890]}, "6,890 vertices.*13,492"),
        (lambda mesh: {"vertices": 100 * mesh}, "centimetres"),
        (lambda mesh: {"vertices": mesh[::-1]}, "vertex order|metres"),
        (lambda mesh: {"vertices": mesh * [-1, 1, 1]}, "mirrored"),
        (lambda mesh: {}, "nothing to fit"),
        (lambda mesh: {"control_points": {10**6: [0, 0, 0]}}, "vertex from 0 to"),
        (lambda mesh: {"keypoints_2d": {"nose": [1, 2]}}, "needs 4 keypoints"),
        (lambda mesh: {"keypoints_2d": {"nose": [1, 2, 80]}}, "confidence runs from 0 to 1"),
        (lambda mesh: {"keypoints_2d": dict.fromkeys(COCO_JOINTS, (1, 2))}, "one place"),
        (lambda mesh: {"keypoints_2d": {"nose": [1, 2]}, "camera": np.zeros((3, 4))}, "singular"),
        (lambda mesh: {"vertices": mesh, "method": "adam"}, "method"),
    ],
)
def test_bad_fits_are_named(fit, people, arguments, message):
    with pytest.raises(InputError, match=message):
        fit(**arguments(people.vertices[0]))


def test_bad_morphs_are_named(morph, people):
    with pytest.raises(InputError, match="both be meshes or both be latents"):
        morph(people.vertices[0], people.latents[0])
    with pytest.raises(InputError, match="b has 100 vertices"):
        morph(people.vertices[0], people.vertices[0, :100])
    with pytest.raises(InputError, match="each weight"):
        morph(*people.latents[:2], weights=[0, 50])
