"""The bundled dog and mammal models, and the builder of their training sets."""

from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree

import diffsurf
from diffsurf import DiffSurfFitPipeline, DiffSurfMorphPipeline, DiffSurfPipeline, DiffSurfPosePipeline, metrics
from diffsurf.errors import InputError
from tests.support import distance, seeded
from train.animals import skeleton
from train.animals.catalogue import load_catalogue
from train.animals.recipe import SURFACES

PAWS = [skeleton.JOINT_NAMES[paw] for paw in skeleton.PAWS]


def trunk_lengths(result):
    return np.linalg.norm(result.joints[:, skeleton.NECK] - result.joints[:, skeleton.PELVIS], axis=-1)


@pytest.fixture(scope="module")
def pipelines():
    return {name: DiffSurfPipeline.from_pretrained(name) for name in SURFACES}


@pytest.fixture(scope="module", params=list(SURFACES))
def model(request, pipelines):
    """A pipeline, four of its samples, and their mean trunk length, which errors are measured against."""
    pipe = pipelines[request.param]
    animals = pipe(4, generator=seeded())
    return pipe, animals, trunk_lengths(animals).mean()


@pytest.mark.parametrize("name", SURFACES)
def test_weights_fit_in_four_megabytes(name):
    folder = Path(diffsurf.__file__).parent / "weights" / name
    assert 0 < sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) <= 4_000_000


def test_samples_are_closed_and_stand_upright_with_matching_legs(model):
    pipe, _, _ = model
    animals = pipe(128, generator=seeded())
    assert animals.meshes[0].is_watertight and animals.meshes[0].volume > 0
    assert np.abs(animals.vertices[..., 1].min(1)).max() < 1e-5
    assert (animals.joints[:, skeleton.SPINE, 1] > animals.joints[:, skeleton.PAWS, 1].mean(1)).all()
    assert (animals.joints[:, skeleton.NOSE, 2] > animals.joints[:, skeleton.PELVIS, 2]).all()
    joints = torch.from_numpy(animals.joints)
    ends = metrics.limbs(joints, animals.joint_names, skeleton.JOINT_PARENTS)
    assert metrics.asymmetry(metrics.limb_lengths(joints, ends)) < 0.03


@pytest.mark.parametrize(
    ("name", "label", "low", "high"),
    [("dog", "pug", 0.3, 0.5), ("dog", "wolf", 0.7, 1.1), ("mammal", "fox", 0.35, 0.65), ("mammal", "horse", 1.5, 2.3)],
)
def test_a_label_gives_an_animal_of_its_real_size(pipelines, name, label, low, high):
    animals = pipelines[name](16, generator=seeded(), class_label=label)
    assert low < np.median(animals.vertices[..., 1].max(1)) < high


def test_a_horse_shrinks_steadily_into_a_dog(pipelines):
    pipe = pipelines["mammal"]
    horse, dog = (pipe(generator=seeded(), class_label=label).vertices[0] for label in ("horse", "husky"))
    morph = DiffSurfMorphPipeline.from_pipe(pipe)(horse, dog, num_frames=5)
    assert distance(morph.vertices[[0, -1]], np.stack([horse, dog])) < 0.005
    assert (np.diff(trunk_lengths(morph)) < 0).all()
    assert (np.diff([mesh.volume for mesh in morph.meshes]) < 0).all()


def test_joints_give_the_surface_back(model):
    pipe, animals, size = model
    joints = dict(zip(animals.joint_names, animals.joints.swapaxes(0, 1), strict=True))
    pose = DiffSurfPosePipeline.from_pipe(pipe)
    assert distance(pose(joints, tolerance=0).vertices, animals.vertices) < 0.03 * size
    from_five = pose({name: joints[name] for name in ("head", *PAWS)}, tolerance=0)
    assert distance(from_five.vertices, animals.vertices) < 0.2 * size


def test_refinement_removes_noise(model):
    pipe, animals, size = model
    noisy = animals.vertices + np.random.default_rng(0).normal(0, 0.02 * size, animals.vertices.shape)
    refined = DiffSurfFitPipeline.from_pipe(pipe)(noisy)
    assert distance(refined.vertices, animals.vertices) < 0.4 * distance(noisy, animals.vertices)


def test_a_control_point_lifts_a_paw(model):
    pipe, animals, _ = model
    size = trunk_lengths(animals)[0]
    targets = animals.joints[0, skeleton.PAWS].copy()
    targets[0, 1] += 0.15 * size
    edited = DiffSurfFitPipeline.from_pipe(pipe)(
        animals.vertices[0], control_points=dict(zip(PAWS, targets, strict=True))
    )
    assert distance(edited.joints[0, skeleton.PAWS], targets) < 0.01 * size


def test_the_rigged_character_has_the_samples_shape(model):
    pipe, animals, _ = model
    character = pipe.to_character(animals)
    assert character.bone_names == list(skeleton.BONE_NAMES)
    assert distance(character.vertices()[0], animals.vertices[0]) < 0.03 * trunk_lengths(animals)[0]


def test_a_missing_source_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Husky\.gltf is missing"):
        SURFACES["dog"](tmp_path, "train")


@pytest.fixture(scope="module")
def source(shared_data):
    return SURFACES["mammal"](shared_data / "animals", "train")


def test_every_species_registers_closely_and_symmetrically(shared_data):
    catalogue = load_catalogue(shared_data / "animals")
    assert max(catalogue["errors"].values()) < 0.005
    for shapes in catalogue["shapes"].values():
        vertices = shapes[0, : -len(skeleton.JOINT_NAMES)].numpy()
        assert KDTree(vertices).query(vertices * (-1, 1, 1))[0].max() < 1e-3
        assert trimesh.Trimesh(vertices, catalogue["faces"], process=False).is_volume


def test_body_codes_are_standard_and_give_the_bones_lengths(source):
    _, (joints, up, codes), _ = source.draw(4000, seeded(), torch.arange(1))
    assert codes.mean(0).abs().max() < 0.08 and (codes.std(0) - 1).abs().max() < 0.08
    assert joints[:, 0].abs().max() < 1e-6 and (up.norm(dim=-1) - 1).abs().max() < 1e-4
    shapes = source.template.rest_shapes.joints
    rest = shapes[0] + torch.tensordot(codes, shapes[1:], 1)
    posed, resting = ((each[:, 1:] - each[:, skeleton.JOINT_PARENTS[1:]]).norm(dim=-1) for each in (joints, rest))
    torch.testing.assert_close(posed, resting, atol=1e-4, rtol=0)


def test_validation_poses_are_new(shared_data, source):
    held_out = SURFACES["mammal"](shared_data / "animals", "validation").repertoire.poses
    distances = torch.cdist(held_out.flatten(1), source.repertoire.poses.flatten(1)).amin(1)
    assert len(held_out) > 200 and distances.min() > 0.1
