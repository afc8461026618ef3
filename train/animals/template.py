"""The one mesh that all animals share: a symmetric cage, and its Loop subdivision."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import trimesh
from scipy import sparse
from scipy.spatial import KDTree

from train.animals.animal import MIRROR, Animal
from train.animals.skeleton import BONE_PARENTS, EARS, HEAD, MIRRORED_BONES, TAIL

_HALF_FACES = 1100
_FOLD_ANGLE = np.radians(100)
_TUFT_ANGLE = np.radians(70)


@dataclass(frozen=True)
class Cage:
    animal: Animal
    twins: np.ndarray  # each vertex's mirror image
    laplacian: sparse.csr_array
    subdivision: sparse.csr_array  # from the cage's vertices to the smooth surface's
    smooth_faces: np.ndarray

    def symmetric(self, vertices: np.ndarray) -> np.ndarray:
        return (vertices + vertices[self.twins] * MIRROR) / 2

    @cached_property
    def _hinges(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of faces (E, 2) and the edges (E, 2) between them, but for the thin ears and tail."""
        pairs, edges = trimesh.graph.face_adjacency(self.animal.faces, return_edges=True)
        solid = self.animal.weights[:, EARS + TAIL].sum(1)[edges].max(1) < 0.6
        return pairs[solid], edges[solid]

    def without_folds(self, vertices: np.ndarray, angle: float = _FOLD_ANGLE) -> np.ndarray:
        """Smooth wherever faces meet at more than `angle`, until none do."""
        pairs, edges = self._hinges
        vertices = vertices.copy()
        for _ in range(30):
            normals = trimesh.unitize(trimesh.triangles.cross(vertices[self.animal.faces]))
            folded = np.unique(edges[normals[pairs].prod(1).sum(1) < np.cos(angle)])
            if not len(folded):
                break
            vertices[folded] -= 0.5 * (self.laplacian @ vertices)[folded]
        return self.symmetric(vertices)


def make_cage(animal: Animal) -> Cage:
    """The animal's left half, with its longest edges split, and that half's mirror image."""
    faces = animal.faces[animal.vertices[animal.faces, 0].mean(1) > 0]
    values = np.hstack([animal.vertices, animal.weights])
    while len(faces) < _HALF_FACES:
        values, faces = _split_longest_edge(values, faces)
    used, faces = np.unique(faces, return_inverse=True)
    vertices, weights = np.hsplit(values[used], [3])

    off_middle = np.flatnonzero(vertices[:, 0] > 1e-4)
    images = np.arange(len(vertices))
    images[off_middle] = len(vertices) + np.arange(len(off_middle))
    vertices = np.vstack([vertices, vertices[off_middle] * MIRROR])
    weights = np.vstack([weights, weights[off_middle][:, MIRRORED_BONES]])
    faces = np.vstack([faces, images[faces][:, ::-1]])
    twins = KDTree(vertices).query(vertices * MIRROR)[1]
    weights = (weights + weights[twins][:, MIRRORED_BONES]) / 2

    mesh = trimesh.Trimesh(vertices, faces, process=False)
    average = sparse.csr_array(trimesh.smoothing.laplacian_calculation(mesh))
    animal = replace(animal, vertices=vertices, faces=faces, weights=(weights + average @ weights) / 2)
    cage = Cage(animal, twins, sparse.eye_array(len(vertices)) - average, *_subdivide(mesh, average))
    # Tufts of fur on the cheeks would leave a scar on every other animal.
    in_head = animal.weights[:, HEAD, None] + animal.weights[:, BONE_PARENTS[HEAD], None] > 0.5
    vertices = np.where(in_head, cage.without_folds(vertices, _TUFT_ANGLE), vertices)
    return replace(cage, animal=replace(animal, vertices=vertices))


def _subdivide(mesh: trimesh.Trimesh, average: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Loop's scheme as a matrix, which trimesh does not give, and the new faces."""
    count, faces = len(mesh.vertices), mesh.faces
    middles = mesh.faces_unique_edges
    # An edge has two faces, and each gives half of the new vertex's weights.
    corners = np.stack([np.roll(faces, -shift, axis=1) for shift in range(3)], axis=-1)
    shares = np.tile([3 / 16, 3 / 16, 1 / 8], middles.size)
    on_edges = sparse.csr_array((shares, (middles.repeat(3), corners.ravel())))
    on_corners = 5 / 8 * sparse.eye_array(count) + 3 / 8 * average
    middles = middles + count
    outer = np.stack([faces, middles, np.roll(middles, 1, axis=1)], axis=-1).reshape(-1, 3)
    return sparse.vstack([on_corners, on_edges], format="csr"), np.vstack([outer, middles])


def _split_longest_edge(values: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = trimesh.geometry.faces_to_edges(faces)
    start, end = edges[np.linalg.norm(values[edges[:, 0], :3] - values[edges[:, 1], :3], axis=1).argmax()]
    split = np.isin(faces, (start, end)).sum(1) == 2
    halves = [np.where(faces[split] == corner, len(values), faces[split]) for corner in (start, end)]
    return np.vstack([values, (values[start] + values[end]) / 2]), np.vstack([faces[~split], *halves])
