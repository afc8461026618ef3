"""From a soup of triangles to the solid that a viewer sees. Lengths are shares of the longest side."""

from pathlib import Path

import numpy as np
import torch
import trimesh
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from scipy.spatial import KDTree
from torch import Tensor

from diffsurf.geometry.partition import farthest_points
from train.cache import cached
from train.objects.catalogue import Entry

COARSE_POINTS = 2048
_SAMPLES = 16_000
_PROBES = 8192
_THINNEST = 0.016  # sheets and wires are thickened to this, so that a grid can hold them
_LIFT = 5e-4
# Opposite sides of a thin part count as this far apart, so that each gets points of its own.
NORMAL_WEIGHT = 0.022


class Viewer:
    """Tells what can be seen from outside a mesh, whatever its winding, holes and inner faces."""

    def __init__(self, mesh: trimesh.Trimesh, random: np.random.Generator) -> None:
        self.scene, self.random = EmbreeScene(), random
        TriangleMesh(self.scene, mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32))

    def sees(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        # Two rays must escape: one may slip through a crack.
        escapes = np.zeros(len(points))
        for rays in (3, 6, 15):
            unsure = np.flatnonzero(escapes < 2)
            directions = self.random.standard_normal((len(unsure), rays, 3), np.float32) + normals[unsure, None]
            origins = points[unsure].repeat(rays, axis=0)
            hits = self.scene.run(origins.astype(np.float32), directions.reshape(-1, 3).astype(np.float32))
            escapes[unsure] += (hits.reshape(-1, rays) < 0).sum(1)
        return escapes >= 2


def scanned(entry: Entry) -> dict[str, Tensor]:
    def scan_object() -> dict[str, Tensor]:
        return scan(entry.load())

    return cached(scan_object, Path(__file__), entry.name, entry.stamp)


def scan(mesh: trimesh.Trimesh) -> dict[str, Tensor]:
    """A mesh, stood on Y = 0 and centred over the origin, as:

    surface: (S, 3) even samples of its visible surface, as it is.
    coarse: (N, 6) points with normals on the thickened solid. Each run from the first is well spread.
    probes: (P, 7) places near it, each with the nearest surface's normal and its signed distance.
    """
    random = np.random.default_rng(0)
    corners = mesh.vertices[np.unique(mesh.faces)]
    low, high = corners.min(0), corners.max(0)
    foot = np.where([True, False, True], (low + high) / 2, low)
    mesh = trimesh.Trimesh((mesh.vertices - foot) / (high - low).max(), mesh.faces, process=False)
    viewer = Viewer(mesh, random)
    everywhere, faces = trimesh.sample.sample_surface(mesh, 8 * _SAMPLES, seed=0)
    directions = mesh.face_normals[faces]

    points = np.tile(everywhere[:_SAMPLES], (2, 1))
    normals = np.concatenate([directions[:_SAMPLES], -directions[:_SAMPLES]])
    seen = viewer.sees(points + _LIFT * normals, normals)
    points, normals = points[seen], normals[seen]
    growth = _growth(points, normals)
    grown = np.concatenate([points + growth[:, None] * normals, normals], axis=1)
    features = torch.tensor(grown * np.repeat([1, NORMAL_WEIGHT], 3)).float()
    coarse = grown[farthest_points(features, COARSE_POINTS).numpy()]

    places = coarse[random.integers(len(coarse), size=_PROBES), :3]
    places = places + random.standard_normal(places.shape) * random.choice([0.01, 0.02, 0.03], (_PROBES, 1))
    nearest = KDTree(everywhere, balanced_tree=False, compact_nodes=False).query(places)[1]
    distance, away = _distance_from_discs(places, everywhere[nearest], directions[nearest], mesh.area)
    # Inner faces are no boundary, so depth inside is taken from the visible surface.
    depth, visible = KDTree(points).query(places)
    below = np.abs(((places - points[visible]) * normals[visible]).sum(1))
    outside = viewer.sees(places, away)
    distance = np.where(outside, distance, -np.maximum(below, depth - 0.01)) - growth[visible]
    probes = np.column_stack([places, np.where(outside[:, None], away, normals[visible]), distance])

    parts = {"surface": random.permutation(points), "coarse": coarse, "probes": probes}
    return {name: torch.tensor(part).half() for name, part in parts.items()}


def _growth(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """How far each sample must move out for its part to be thick enough."""
    behind = np.hstack([points - _THINNEST / 3 * normals, -0.03 * normals])
    gap, opposite = KDTree(np.hstack([points, 0.03 * normals])).query(behind, distance_upper_bound=0.025)
    thickness = ((points - points[opposite.clip(max=len(points) - 1)]) * normals).sum(1)
    return np.where(np.isfinite(gap) & (thickness > -0.002), (_THINNEST - thickness).clip(0, _THINNEST) / 2, 0)


def _distance_from_discs(
    places: np.ndarray, centres: np.ndarray, normals: np.ndarray, area: float
) -> tuple[np.ndarray, np.ndarray]:
    """Distances and directions from samples of a surface, each taken as a disc that covers the gaps between them."""
    radius = 1.2 * np.sqrt(area / (8 * _SAMPLES))
    offsets = places - centres
    above = (offsets * normals).sum(1, keepdims=True) * normals
    beside = offsets - above
    away = above + beside * (1 - radius / np.linalg.norm(beside, axis=1, keepdims=True).clip(radius))
    distance = np.linalg.norm(away, axis=1).clip(1e-9)
    return distance, away / distance[:, None]
