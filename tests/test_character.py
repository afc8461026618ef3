from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from diffsurf.character import Character
from diffsurf.surfaces import Surfaces


def random_surfaces(count, seed=0, subdivisions=1):
    """Lumpy balls with shuffled vertices, a UV seam round their middle and three landmarks."""
    rng = np.random.default_rng(seed)
    ball = trimesh.creation.icosphere(subdivisions, radius=0.5)
    order = np.random.default_rng(0).permutation(len(ball.vertices))
    points, faces = ball.vertices[order], np.argsort(order)[ball.faces]
    vertices = points + rng.normal(0, 0.02, (count, *points.shape)) + rng.uniform(-1, 1, (count, 1, 3))
    uv_faces = faces + len(points) * (ball.triangles_center[:, 1:2] > 0)
    uv = rng.random((2 * len(points), 2))
    joints = rng.normal(0, 0.2, (count, 3, 3))
    return Surfaces(vertices.astype(np.float32), faces, joints, ["pelvis", "neck", "head"], uv, uv_faces)


def random_character(frames, seed=0):
    """A branching rig, not in depth-first order, whose bones spin steadily through whole turns."""
    rng = np.random.default_rng(seed)
    rest, parents = random_surfaces(1, seed), np.array([-1, 0, 0, 1, 2, 1, 3])
    bones, vertex_count = len(parents), rest.vertices.shape[1]
    turns = rng.normal(0, 1, (bones, 3)) + np.arange(frames)[:, None, None] * rng.normal(0, 0.05, (bones, 3))
    rotations = Rotation.from_rotvec(turns.reshape(-1, 3)).as_quat().reshape(frames, bones, 4)
    weights = rng.dirichlet(np.ones(4), vertex_count)
    weights[::3] = (1, 0, 0, 0)
    return Character(
        rest=rest,
        bone_names=[f"mixamorig:Bone{bone}" for bone in range(bones)],
        parents=parents,
        bone_heads=rng.normal(0, 0.3, (bones, 3)),
        skin_indices=rng.integers(bones, size=(vertex_count, 4)),
        skin_weights=weights,
        joint_bones=np.array([0, 3, 6]),
        rotations=rotations * rng.choice([-1, 1], (frames, bones, 1)),
        root_positions=rng.normal(0, 0.05, (frames, 3)).cumsum(0),
        fps=30.0,
    )


@pytest.mark.parametrize("seed", range(3))
def test_turning_only_the_root_moves_the_rest_pose_rigidly(seed):
    character = random_character(4, seed)
    character.rotations[:, 1:] = (0, 0, 0, 1)
    turns = Rotation.from_quat(character.rotations[:, 0]).as_matrix()

    def moved(points):
        return (points - character.bone_heads[0]) @ turns.mT + character.root_positions[:, None]

    posed = character.surfaces()
    np.testing.assert_allclose(posed.vertices, moved(character.rest.vertices), atol=1e-5)
    np.testing.assert_allclose(posed.joints, moved(character.rest.joints), atol=1e-5)
    np.testing.assert_allclose(character.posed_bone_heads(), moved(character.bone_heads), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_bones_keep_their_length(seed):
    character = random_character(5, seed)
    heads = character.posed_bone_heads()
    lengths = np.linalg.norm(heads[:, 1:] - heads[:, character.parents[1:]], axis=-1)
    assert np.abs(lengths - np.linalg.norm(character.bone_offsets[1:], axis=-1)).max() < 1e-5


def test_a_landmark_moves_with_the_skin_of_its_bone():
    character = random_character(5)
    rigid = [0, 3, 6]
    character = replace(
        character,
        rest=replace(character.rest, joints=character.rest.vertices[:, rigid]),
        joint_bones=character.skin_indices[rigid, 0],
    )
    posed = character.surfaces()
    np.testing.assert_allclose(posed.joints, posed.vertices[:, rigid], atol=1e-5)


def test_a_slice_of_frames_matches_the_whole_clip():
    character = random_character(9)
    some = character.vertices(slice(2, 9, 3))
    assert some.dtype == np.float32
    np.testing.assert_allclose(some, character.vertices()[2::3], atol=1e-6)


def test_trimesh_objects_keep_the_vertex_order():
    surfaces = random_surfaces(2)
    assert len(surfaces) == len(surfaces.meshes) == 2
    np.testing.assert_array_equal(surfaces.meshes[1].vertices, surfaces.vertices[1])
