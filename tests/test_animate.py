import dataclasses

import numpy as np
import pytest

from diffsurf import DiffSurfAnimatePipeline, DiffSurfPosePipeline, InputError
from diffsurf.formats import write_character
from diffsurf.formats.motion import read_motion
from tests import gltf_check
from tests.support import degrees_between, distance, limb_lengths, limbs, named, seeded
from train.human.skeleton import COCO_JOINTS, JOINT_NAMES, THIRTEEN_JOINTS, both_sides

REAL_FILES = [
    "bvh/02_01.bvh",
    "bvh/90_28_excerpt.bvh",
    "bvh/daz_cmu_10_03.bvh",
    "bvh/fair_dab.bvh",
    "bvh/makehuman_walk1.bvh",
]


@pytest.fixture(scope="module")
def animate(human):
    return DiffSurfAnimatePipeline.from_pipe(human)


@pytest.fixture(scope="module")
def clip(human, people):
    """Three seconds of true joints: one body easing from one pose into another as it drifts sideways."""
    first, last = (human.to_character(human(body=people.body[0], generator=seeded(seed))) for seed in (1, 2))
    share = (1 - np.cos(np.linspace(0, np.pi, 90)))[:, None] / 2
    end = last.rotations * np.sign((first.rotations * last.rotations).sum(-1, keepdims=True))
    rotations = first.rotations + share[..., None] * (end - first.rotations)
    roots = first.root_positions + share * np.array([1.0, 0, 0.3])
    return dataclasses.replace(first, rotations=rotations, root_positions=roots).joints()


def largest_step(joints):
    return np.linalg.norm(np.diff(joints, axis=0), axis=-1).max()


def test_clean_joints_are_followed_by_one_body_and_play_back_from_the_glb(animate, clip, tmp_path):
    character = animate(named(clip, THIRTEEN_JOINTS), fps=24)
    joints = character.joints()
    assert (len(character), character.fps) == (90, 24)
    assert degrees_between(limbs(joints), limbs(clip)).mean() < 1
    assert distance(named(joints, ["left_ankle"])["left_ankle"], named(clip, ["left_ankle"])["left_ankle"]) < 0.005
    assert limb_lengths(joints).std(0).max() < 1e-4
    (path,) = write_character(character, tmp_path / "clip.glb")
    played = gltf_check.play(path, 45)[: len(character.skin_weights)]
    assert distance(played, character.vertices(slice(45, 46))[0]) < 1e-3
    gltf_check.validate(path)


def test_noise_is_removed(animate, clip):
    ids = [JOINT_NAMES.index(name) for name in COCO_JOINTS]
    noisy = clip + 0.02 * np.random.default_rng(0).standard_normal(clip.shape)
    joints = animate(named(noisy, COCO_JOINTS), fps=30).joints()
    assert distance(joints[:, ids], clip[:, ids]) < 0.014
    ours, theirs = (distance(np.diff((each - clip)[:, ids], 2, axis=0), 0) for each in (joints, noisy))
    assert ours < theirs / 5


def test_missing_joints_and_frames_are_filled_without_jumps(animate, clip):
    holed = clip.copy()
    holed[20:60, [JOINT_NAMES.index(name) for name in ("left_elbow", "left_wrist")]] = np.nan
    holed[70:75] = holed[:2] = np.nan
    joints = animate(named(holed, THIRTEEN_JOINTS)).joints()
    assert distance(joints, clip) < 0.05
    assert largest_step(joints) < 3 * largest_step(clip) + 0.02


def test_an_upper_body_gets_legs(animate, clip):
    upper = ("nose", *both_sides("eye", "ear", "shoulder", "elbow", "wrist"))
    joints = named(animate(named(clip, upper)).joints(), JOINT_NAMES)
    assert distance(joints["left_wrist"], named(clip, upper)["left_wrist"]) < 0.02
    assert (joints["left_shoulder"][:, 1] - joints["left_ankle"][:, 1]).mean() > 0.8


def test_a_cartoons_directions_go_onto_a_plausible_body(animate, clip):
    joints = named(clip, THIRTEEN_JOINTS)
    for side in ("left", "right"):
        joints[f"{side}_wrist"] = joints[f"{side}_elbow"] + 2.5 * (joints[f"{side}_wrist"] - joints[f"{side}_elbow"])
    result = animate(joints).joints()
    assert degrees_between(limbs(result), limbs(clip)).mean() < 2
    assert limb_lengths(result)[0, 1] < 0.33


def test_a_chosen_height_scales_the_motion_with_the_legs(animate, clip):
    character = animate(named(clip, THIRTEEN_JOINTS), height=1.5)
    assert np.ptp(character.rest.vertices[0, :, 1]) == pytest.approx(1.5, abs=0.015)
    ratio = limb_lengths(character.joints())[0, 2:4].sum() / limb_lengths(clip)[0, 2:4].sum()
    assert np.ptp(character.joints()[:, 0, 0]) == pytest.approx(ratio * np.ptp(clip[:, 0, 0]), rel=0.04)


@pytest.mark.parametrize("name", [*REAL_FILES, "keypoints/trc/pose2sim_BalancingTrial_0-100.trc"])
def test_real_files_keep_their_limb_directions_and_no_limb_flips(animate, shared_data, name):
    motion = read_motion(shared_data / name)
    character = animate(motion)
    given = np.stack([motion.joints.get(joint, motion.joints["left_hip"]) for joint in JOINT_NAMES], axis=1)
    assert degrees_between(limbs(character.joints()), limbs(given)).mean() < 4
    turns = 2 * np.degrees(np.arccos(np.abs((character.rotations[2:] * character.rotations[1:-1]).sum(-1)).clip(max=1)))
    assert turns.max() < 60


def test_walking_feet_stay_on_the_floor_and_where_the_input_has_them(animate, shared_data):
    motion = read_motion(shared_data / "bvh/02_01.bvh")
    character = animate(motion)
    lowest = character.vertices(slice(1, None, 8))[..., 1].min(1)
    assert abs(lowest.min()) < 0.01
    given, found = (each["left_ankle"][1:, [0, 2]] for each in (motion.joints, named(character.joints(), JOINT_NAMES)))
    assert distance(found, given) < 0.005


def test_a_rigs_rotations_turn_the_head_and_drive_the_fingers(animate, human, shared_data):
    motion = read_motion(shared_data / "bvh/makehuman_benchmark.bvh")
    pose = DiffSurfPosePipeline.from_pipe(human)
    for character in (animate(motion), pose.to_character(pose(motion), fingers=motion.fingers)):
        joints = named(character.joints()[0], JOINT_NAMES)
        assert degrees_between(joints["left_ear"] - joints["right_ear"], motion.orientations["head"][0, :, 0]) < 5
        heads = dict(zip(character.bone_names, character.posed_bone_heads()[0], strict=True))
        finger = heads["mixamorig:LeftHandRing3"] - heads["mixamorig:LeftHandRing2"]
        assert degrees_between(finger, motion.fingers["left_ring_2"][0]) < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda joints: {name: 1000 * track for name, track in joints.items()}, "millimetres"),
        (lambda joints: {name: np.nan * track for name, track in joints.items()}, "no frame"),
        (lambda joints: joints | {"head": joints["head"][:5]}, r"motion\['head'\] must have shape"),
        (lambda joints: joints | {"tail": joints["head"]}, "unknown joint 'tail'"),
    ],
)
def test_bad_motions_are_named(animate, clip, change, message):
    with pytest.raises(InputError, match=message):
        animate(change(named(clip, THIRTEEN_JOINTS)))
