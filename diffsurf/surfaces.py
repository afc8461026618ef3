"""A batch of meshes with one topology: what pipelines return and writers take."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import trimesh


@dataclass(eq=False)
class Surfaces:
    """Meshes that share their faces, in metres with Y up.

    Attributes:
        vertices: (B, V, 3), float32.
        faces: (F, 3) indices into the vertices, counter-clockwise seen from outside.
        joints: (B, J, 3) landmarks.
        joint_names: the J landmarks' names.
        uv: (T, 2) texture coordinates with the origin at the bottom left, as in OBJ, or None.
        uv_faces: (F, 3) indices into `uv` for each corner of each face, or None.
    """

    vertices: np.ndarray
    faces: np.ndarray
    joints: np.ndarray
    joint_names: list[str]
    uv: np.ndarray | None
    uv_faces: np.ndarray | None

    def __len__(self) -> int:
        return len(self.vertices)

    @cached_property
    def meshes(self) -> list["trimesh.Trimesh"]:
        """A trimesh for each row, with the vertex order kept."""
        import trimesh

        return [trimesh.Trimesh(vertices, self.faces, process=False) for vertices in self.vertices]

    def batches(self) -> list["Surfaces"]:
        """What `write_surfaces` takes."""
        return [self]

    def with_points(self, vertices: np.ndarray, joints: np.ndarray) -> "Surfaces":
        """Other meshes with the same topology."""
        return Surfaces(vertices, self.faces, joints, self.joint_names, self.uv, self.uv_faces)


@dataclass(eq=False)
class ObjectSurface(Surfaces):
    """One mesh with a topology of its own.

    Attributes:
        points, normals: (P, 3) each. The dense oriented points that it was made from.
    """

    points: np.ndarray
    normals: np.ndarray
