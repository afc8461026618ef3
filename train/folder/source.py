"""Draws a folder's meshes from their tables on disk."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from diffsurf.formats.atomic import atomic_file
from diffsurf.models.conditions import ConditionLayout
from diffsurf.training.data import Examples, Template
from train.folder.skeleton import joint_subsets
from train.folder.store import Table


class FolderSource:
    def __init__(self, cache: Path, index: dict[str, Any], *, validation: bool = False) -> None:
        self.vertices, self.attributes = (Table(cache / name, shape) for name, shape in index["shapes"].items())
        self.layout = ConditionLayout(*index["layout"])
        self.template = Template(
            faces=index["faces"],
            uv=index["uv"],
            uv_faces=index["uv_faces"],
            joint_names=tuple(index["joint_names"]),
            joint_parents=tuple(index["joint_parents"]),
            joint_subsets=joint_subsets(index["joint_names"], index["joint_parents"]),
        )
        rows, held_out = torch.arange(len(self.vertices)), index["held_out"]
        self.rows = held_out if validation and len(held_out) else rows[~torch.isin(rows, held_out)]
        self._subsets: dict[bytes, Table] = {}

    def draw(self, count: int, generator: torch.Generator, vertex_ids: Tensor | None = None) -> Examples:
        rows = self.rows[torch.randint(len(self.rows), (count,), generator=generator)]
        vertices = self.vertices if vertex_ids is None else self._only(vertex_ids)
        return Examples(vertices[rows], self.layout.split(self.attributes[rows]))

    def _only(self, vertex_ids: Tensor) -> Table:
        """A table of these vertices alone, so that a training step reads a small share of the bytes."""
        key = vertex_ids.long().numpy().tobytes()
        if key not in self._subsets:
            path = self.vertices.path.with_name(f"vertices-{hashlib.sha256(key).hexdigest()[:12]}")
            if not path.exists():
                with atomic_file(path) as file:
                    for rows in self.vertices.chunks():
                        file.write(self.vertices[rows][:, vertex_ids].numpy().tobytes())
            self._subsets[key] = Table(path, (len(self.vertices), len(vertex_ids), 3))
        return self._subsets[key]
