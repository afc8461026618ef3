"""What a model of objects returns. Each has a topology of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch

from diffsurf.geometry.poisson import mesh_from_points, without_crumbs
from diffsurf.models.point_upsampler import DiffSurfPointUpsampler
from diffsurf.surfaces import ObjectSurface

if TYPE_CHECKING:
    import trimesh

_FINEST_CELL = 1 / 200  # of the longest side
_DEEPEST_CUT = 0.025
_LEVEL = 0.4  # a fifth of a cell outside, which keeps a thin board from getting holes
_CELLS_A_POINT = 2.1  # along an axis. With more, the points would show as dimples.


@dataclass(eq=False)
class DiffSurfObjects:
    """Objects about one unit long, standing on Y = 0. Meshing is most of the work, and is done when asked for.

    Attributes:
        points, normals: (B, N, 3) each, as the denoiser made them.
        joints: (B, J, 3) landmarks, in the order of `joint_names`.
        latents: the starting noise, or None for an edit.
        misses: for each landmark that was given, how far each result is from it, as (B,).
        meshes: watertight trimesh objects. `vertices` and `faces` are lists of their arrays.
        surfaces: the same, each with the dense `points` and `normals` that it was made from.
    """

    points: np.ndarray
    normals: np.ndarray
    joints: np.ndarray
    joint_names: list[str]
    latents: np.ndarray | None
    rows: np.ndarray = field(repr=False)  # as the denoiser holds them, for edits
    upsampler: DiffSurfPointUpsampler = field(repr=False)
    misses: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.points)

    def batches(self) -> Iterator[ObjectSurface]:
        """What `write_surfaces` takes. Each is meshed in turn, and not kept."""
        return iter(self.surfaces) if "surfaces" in vars(self) else map(self._surface, range(len(self)))

    @cached_property
    def surfaces(self) -> list[ObjectSurface]:
        return list(self.batches())

    @cached_property
    def meshes(self) -> list["trimesh.Trimesh"]:
        return [surface.meshes[0] for surface in self.surfaces]

    @property
    def vertices(self) -> list[np.ndarray]:
        return [surface.vertices[0] for surface in self.surfaces]

    @property
    def faces(self) -> list[np.ndarray]:
        return [surface.faces for surface in self.surfaces]

    def _surface(self, row: int) -> ObjectSurface:
        vertices, faces, points, normals = mesh_object(self.upsampler, np.hstack([self.points[row], self.normals[row]]))
        lowest = vertices[:, 1].min()
        vertices[:, 1] -= lowest
        points[:, 1] -= lowest
        return ObjectSurface(vertices[None], faces, self.joints[[row]], self.joint_names, None, None, points, normals)


@torch.inference_mode()
def mesh_object(upsampler: DiffSurfPointUpsampler, coarse: np.ndarray) -> tuple[np.ndarray, ...]:
    """Vertices, faces, dense points and their normals, from (N, 6) coarse points and normals."""
    # The upsampler knows objects of about unit size, and landmarks may have asked for another.
    size = float(np.ptp(coarse[:, :3], axis=0).max())
    dense = upsampler(torch.tensor(coarse / np.repeat([size, 1], 3)).float().to(upsampler.device))
    # Cut at Y = 0, so that no object stands on one stray point.
    lowest = float(coarse[:, 1].min()) / size
    floor = float(np.clip(0, lowest, lowest + _DEEPEST_CUT))
    cell = max(_FINEST_CELL, float(dense.areas.min()) ** 0.5 / _CELLS_A_POINT)
    vertices, faces = without_crumbs(*mesh_from_points(dense.points, dense.normals, dense.areas, cell, floor, _LEVEL))
    return size * vertices, faces, size * dense.points.cpu().numpy(), dense.normals.cpu().numpy()
