"""Fits the template to an animal: first bone by bone, then by non-rigid ICP within each body part."""

import numpy as np
import trimesh
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from diffsurf.geometry.render import vertex_normals
from train.animals.animal import Animal, along_and_across, smoothstep
from train.animals.skeleton import BONE_COUNT, BONE_NAMES, EARS, HEAD, LEGS, TAIL, indices
from train.animals.template import Cage

_STIFFNESS = np.geomspace(60, 0.8, 18)
_FAIRNESS = 0.25
_TARGET_POINTS = 9000
# A right angle between normals, and a wholly different body part, count as about this far, in heights of the back.
_NORMAL_DISTANCE, _PART_DISTANCE = 0.04, 0.12


def register(cage: Cage, animal: Animal, tail_radius: float) -> tuple[np.ndarray, float]:
    """The smooth surface in the animal's shape, and its mean distance from the animal's own."""
    guess = cage.without_folds(cage.symmetric(_follow_bones(cage.animal, animal, tail_radius)))
    mesh = trimesh.Trimesh(animal.vertices, animal.faces, process=False)
    points, face_ids = trimesh.sample.sample_surface(mesh, _TARGET_POINTS, seed=0)
    normals, weights = mesh.face_normals[face_ids], animal.weights[animal.faces[face_ids]].mean(1)
    kept = _matchable(weights) > 0.5
    points, normals = points[kept], normals[kept]
    features = _features(points, normals, weights[kept])
    target_tree = KDTree(features)

    subdivision, own_weights = cage.subdivision, cage.subdivision @ cage.animal.weights
    matchable = _matchable(own_weights)
    bending = cage.laplacian.T @ cage.laplacian
    # Fairing irons out the template's own features, but would also shrink the parts that match nothing.
    fairing = _FAIRNESS * cage.laplacian.T @ sparse.diags_array(_matchable(cage.animal.weights)) @ cage.laplacian
    anchors = sparse.diags_array(3 * smoothstep(cage.animal.weights[:, EARS + TAIL].sum(1), 0.6, 1))
    surface = subdivision @ guess
    for stiffness in _STIFFNESS:
        own = _features(surface, vertex_normals(surface, cage.smooth_faces), own_weights)
        nearest = target_tree.query(own, eps=0.5)[1]
        gaps = ((points[nearest] - surface) * normals[nearest]).sum(1, keepdims=True)
        pull = 0.8 * gaps * normals[nearest] + 0.2 * (points[nearest] - surface)
        # Matching the other way too draws the template out into bulges that nothing else would reach.
        claimed, total = KDTree(own).query(features, eps=0.5)[1], np.ones(len(surface))
        np.add.at(total, claimed, 0.3)
        np.add.at(pull, claimed, 0.3 * (points - surface[claimed]))
        data = subdivision.T @ sparse.diags_array(matchable * total)
        prior = stiffness * bending + anchors
        system = splu(sparse.csc_array(data @ subdivision + prior + fairing))
        solved = cage.symmetric(system.solve(data @ (surface + pull / total[:, None]) + prior @ guess))
        smoothed = cage.without_folds(solved)
        # Unless the guess is mended too, the next round brings the same folds back.
        guess += smoothed - solved
        surface = subdivision @ smoothed
    return surface, float(np.average(np.abs(gaps[:, 0]), weights=matchable))


def _matchable(weights: np.ndarray) -> np.ndarray:
    """Ears and tails are too thin for closest points, and keep the shape that their bones give them."""
    return 1 - smoothstep(weights[:, EARS + TAIL].sum(1), 0.2, 0.7)


def _features(points: np.ndarray, normals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    front, hind = indices("elbow", "wrist", "front_paw"), indices("knee", "hock", "hind_paw")
    side = np.array([1 if BONE_NAMES[bone].startswith("left_") else -1 for bone in front + hind])
    parts = [weights[:, front + hind] @ side, weights[:, [HEAD, *EARS]].sum(1) / 3]
    return np.column_stack([points, _NORMAL_DISTANCE * normals, _PART_DISTANCE * np.stack(parts, axis=1)])


def _follow_bones(template: Animal, animal: Animal, tail_radius: float) -> np.ndarray:
    """The template with each bone's flesh moved, stretched and thickened onto the animal's."""
    moved = np.zeros_like(template.vertices)
    for bone in range(BONE_COUNT):
        along, across, middle, spread = _cross_section(template, bone)
        start, end = animal.joints[bone], animal.bone_ends[bone]
        if bone in TAIL:
            across = (across - middle) * tail_radius / np.abs(template.vertices[_in_tail(template), 0]).max()
        elif bone in EARS:
            lengths = [np.linalg.norm(each.bone_ends[bone] - each.joints[bone]) for each in (template, animal)]
            across = across * min(lengths[1] / lengths[0], 1.3 * _head_width(animal) / _head_width(template))
        else:
            _, _, new_middle, new_spread = _cross_section(animal, bone)
            across = (across - middle) * new_spread / spread + new_middle
        placed = start + np.outer(along, end - start) + across @ _axes(animal, bone)
        moved += template.weights[:, bone, None] * placed
    return moved


def _head_width(animal: Animal) -> float:
    return float(_cross_section(animal, HEAD)[3][1])


def _in_tail(animal: Animal) -> np.ndarray:
    return animal.weights[:, TAIL].sum(1) > 0.95


def _axes(animal: Animal, bone: int) -> np.ndarray:
    """(2, 3) directions across a bone. Ears may point sideways, so theirs are found from the front."""
    direction = animal.bone_ends[bone] - animal.joints[bone]
    first = np.cross(direction, (0, 0, 1) if bone in EARS else (1, 0, 0))
    return trimesh.unitize(np.stack([first, np.cross(direction, first)]))


def _cross_section(animal: Animal, bone: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Vertices along (V,) and across (V, 2) a bone, and the mean and deviation of its own across it."""
    along, offsets = along_and_across(animal.vertices, animal.joints[bone], animal.bone_ends[bone])
    across = offsets @ _axes(animal, bone).T
    areas = np.bincount(animal.faces.ravel(), trimesh.triangles.area(animal.vertices[animal.faces]).repeat(3))
    shares = areas * animal.weights[:, bone] ** (2 if bone in LEGS else 1)
    middle = np.average(across, axis=0, weights=shares)
    return along, across, middle, np.sqrt(np.average((across - middle) ** 2, axis=0, weights=shares))
