import numpy as np
import pytest

from diffsurf import DiffSurfPosePipeline, InputError
from tests.support import asymmetry, degrees_between, distance, elsewhere, limb_lengths, limbs, named, seeded
from train.human.skeleton import FIVE_POINTS, JOINT_NAMES, THIRTEEN_JOINTS


@pytest.fixture(scope="module")
def pose(human):
    return DiffSurfPosePipeline.from_pipe(human)


@pytest.mark.parametrize(("names", "error"), [(JOINT_NAMES, 0.006), (THIRTEEN_JOINTS, 0.025), (FIVE_POINTS, 0.055)])
def test_joints_in_any_frame_are_met_and_give_the_mesh(pose, people, names, error):
    vertices, joints = elsewhere(people.vertices, people.joints)
    result = pose(named(joints, names), tolerance=0)
    assert distance(result.vertices, vertices) < error
    assert list(result.misses) == [name for name in JOINT_NAMES if name in names]
    assert np.quantile(list(result.misses.values()), 0.99) < 0.003


def test_the_answer_moves_with_its_frame(pose, people):
    here = pose(named(people.joints, THIRTEEN_JOINTS)).vertices
    expected, joints = elsewhere(here, people.joints)
    assert distance(pose(named(joints, THIRTEEN_JOINTS)).vertices, expected) < 0.001


def test_a_loose_joint_gives_way_and_a_tight_one_does_not(pose, people):
    joints = named(people.joints[0], THIRTEEN_JOINTS)
    truth, joints["left_knee"] = joints["left_knee"], joints["left_knee"] + [0, 0.04, 0]
    result = pose(joints, tolerance=dict.fromkeys(joints, 0) | {"left_knee": 0.05})
    assert distance(named(result.joints[0], ["left_knee"])["left_knee"], truth) < 0.025
    assert result.misses["left_ankle"] < 0.003


@pytest.mark.parametrize("guidance_scale", [0, 1])
def test_samples_vary_and_meet_the_joints(pose, people, guidance_scale):
    options = {"tolerance": 0, "num_samples": 6, "guidance_scale": guidance_scale}
    result = pose(named(people.joints[:2], FIVE_POINTS), generator=seeded(), **options)
    assert len(result) == 12
    assert np.mean(list(result.misses.values())) < 0.003
    assert distance(result.vertices[:5], result.vertices[1:6]) > 0.02
    assert asymmetry(result.joints) < 0.03
    again = pose(named(people.joints[:2], FIVE_POINTS), latents=result.latents, **options)
    np.testing.assert_array_equal(again.vertices, result.vertices)


@pytest.mark.parametrize("names", [FIVE_POINTS, THIRTEEN_JOINTS, JOINT_NAMES])
def test_a_body_keeps_its_limbs_in_other_peoples_poses(pose, people, names):
    result = pose(named(people.joints, names), body=people.body[0])
    assert np.abs(limb_lengths(result.joints) / limb_lengths(people.joints[0]) - 1).mean() < 0.015
    if names != FIVE_POINTS:
        assert degrees_between(limbs(result.joints), limbs(people.joints)).mean() < 3


def test_a_mesh_serves_as_a_body(pose, people):
    from_code, from_mesh = (
        pose(named(people.joints[1], THIRTEEN_JOINTS), body=body)
        for body in (people.body[0], elsewhere(people.vertices[:1])[0][0])
    )
    assert distance(from_mesh.vertices, from_code.vertices) < 0.012


def test_body_variation_keeps_the_pose_and_changes_the_size(pose, people):
    result = pose.vary_body(named(people.joints[0], THIRTEEN_JOINTS), 12, generator=seeded())
    assert degrees_between(limbs(result.joints), limbs(people.joints[0])).mean() < 3
    assert limb_lengths(result.joints).sum(1).std() > 0.08
    assert asymmetry(result.joints) < 0.01


@pytest.mark.parametrize("scale", [0.5, 1.6])
def test_a_skeleton_of_no_human_size_gives_a_plausible_body_and_says_so(pose, people, scale):
    result = pose(named(scale * people.joints[0], THIRTEEN_JOINTS))
    assert 0.55 < limb_lengths(result.joints)[0, 2:4].sum() < 1.12
    assert max(result.misses.values()) > 0.05


@pytest.mark.parametrize("wrist", [[1.1, 1.4, 0], [0.3, 2.4, 0]])
def test_a_given_body_does_not_swell_to_reach(pose, human, people, wrist):
    standing = {"head": [0, 1.55, 0], "left_ankle": [0.12, 0.07, 0], "right_ankle": [-0.12, 0.07, 0]}
    near, far = (pose(standing | {"left_wrist": each}, body=people.body[0]) for each in ([0.5, 1.3, 0], wrist))
    assert far.misses["left_wrist"] > 0.05
    assert far.meshes[0].area == pytest.approx(near.meshes[0].area, rel=0.08)


def test_one_joint_gives_an_upright_person(pose):
    joints = named(pose({"head": [5, 1.6, -2]}).joints[0], ["head", "left_ankle"])
    np.testing.assert_allclose(joints["head"], [5, 1.6, -2], atol=0.003)
    assert joints["left_ankle"][1] < 0.4


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda joints: joints | {"left_writs": [0, 0, 0]},
            {},
            "unknown joint 'left_writs'. Did you mean 'left_wrist'",
        ),
        (lambda joints: joints | {"head": [0, np.nan, 0]}, {}, r"joints\['head'\] holds NaN"),
        (lambda joints: joints | {"head": [0, 1]}, {}, r"joints\['head'\] must have shape"),
        (lambda joints: joints | {"head": np.zeros((2, 3)), "nose": np.zeros((3, 3))}, {}, "2 rows"),
        (lambda joints: {name: 1000 * point for name, point in joints.items()}, {}, "millimetres"),
        (lambda joints: {name: 0 * point for name, point in joints.items()}, {}, "metres"),
        (lambda joints: np.stack(list(joints.values())), {}, "mapping"),
        (lambda joints: {}, {}, "at least one"),
        (dict, {"tolerance": -1}, "tolerance"),
        (dict, {"tolerance": 10}, "tolerance in metres"),
        (dict, {"tolerance": {"nose": 0}}, "tolerance names 'nose'"),
        (dict, {"up": [0, 0, 0]}, "up must be a direction"),
    ],
)
def test_bad_joints_are_named(pose, people, change, options, message):
    with pytest.raises(InputError, match=message):
        pose(change(named(people.joints[0], FIVE_POINTS)), **options)
