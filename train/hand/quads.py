"""Closing and smoothing a mesh of quads. Vertices may carry any number of values, as (V, D)."""

from typing import NamedTuple

import torch
from torch import Tensor


class Quads(NamedTuple):
    values: Tensor  # (V, D), with a position in the first three columns
    faces: Tensor  # (F, 4)
    corner_uv: Tensor  # (F, 4, 2)

    def keep(self, wanted: Tensor) -> "Quads":
        """Only the faces that a (F,) mask selects, and their vertices."""
        used, faces = self.faces[wanted].unique(return_inverse=True)
        return Quads(self.values[used], faces, self.corner_uv[wanted])

    def edges(self) -> Tensor:
        """(F, 4, 2) from each corner to the next."""
        return torch.stack([self.faces, self.faces.roll(-1, 1)], dim=-1)

    def rim(self) -> Tensor:
        """The vertices around the mesh's one hole, in the direction that faces closing it must follow."""
        edges = {(start, end) for start, end in self.edges().flatten(0, 1).tolist()}
        following = {end: start for start, end in edges if (end, start) not in edges}
        loop = [min(following)]
        while len(loop) < len(following):
            loop.append(following[loop[-1]])
        return torch.tensor(loop)

    def capped(self, uv_centre: tuple[float, float], uv_radius: float) -> "Quads":
        """With the hole closed by two rings and a fan, which get a disc of the texture."""
        rim = self.rim()
        size, count = len(rim), len(self.values)
        radii = torch.tensor([1.0, 0.85, 0.45])[:, None, None]
        centre = self.values[rim].mean(0, keepdim=True)
        values = torch.cat([self.values, torch.lerp(centre, self.values[rim], radii[1:]).flatten(0, 1), centre])

        ring = torch.arange(3 * size).view(3, size)
        ahead = ring.roll(-1, 1)
        bands = torch.stack([ring[:-1], ahead[:-1], ahead[1:], ring[1:]], dim=-1).flatten(0, 1)
        fan = torch.stack([ring[-1], ahead[-1], ahead[-1].roll(-1), torch.full((size,), 3 * size)], dim=-1)[::2]
        cap = torch.cat([bands, fan])
        angles = torch.arange(size) * 2 * torch.pi / size
        disc = torch.cat([(radii * torch.stack([angles.cos(), angles.sin()], dim=1)).flatten(0, 1), torch.zeros(1, 2)])
        return Quads(
            values,
            torch.cat([self.faces, torch.cat([rim, torch.arange(count, len(values))])[cap]]),
            torch.cat([self.corner_uv, torch.tensor(uv_centre) + uv_radius * disc[cap]]),
        )

    def subdivided(self) -> "Quads":
        """One step of Catmull-Clark on a closed mesh. It is linear in the values."""
        edges, edge_ids = self.edges().flatten(0, 1).sort(1).values.unique(dim=0, return_inverse=True)
        centres, corners = self.values[self.faces].mean(1), self.faces.flatten()
        middles, corner_centres = self.values[edges].mean(1), centres.repeat_interleave(4, dim=0)
        valence = corners.bincount()[:, None]
        around = _means(corner_centres + 2 * middles[edge_ids], corners)
        values = [(around + (valence - 3) * self.values) / valence, (middles + _means(corner_centres, edge_ids)) / 2]

        on_edges = len(self.values) + edge_ids.view(-1, 4)
        in_faces = (len(self.values) + len(edges) + torch.arange(len(centres)))[:, None].expand(-1, 4)
        uv = self.corner_uv
        return Quads(
            torch.cat([*values, centres]),
            _quarters(self.faces, on_edges, in_faces),
            _quarters(uv, (uv + uv.roll(-1, 1)) / 2, uv.mean(1, keepdim=True).expand_as(uv)),
        )

    def triangles(self) -> tuple[Tensor, Tensor, Tensor]:
        """Faces, texture coordinates, and the faces' indices into those."""
        halves = torch.tensor([[0, 1, 2], [2, 3, 0]])
        uv, uv_faces = self.corner_uv[:, halves].reshape(-1, 2).unique(dim=0, return_inverse=True)
        return self.faces[:, halves].view(-1, 3), uv, uv_faces.view(-1, 3)


def _means(values: Tensor, groups: Tensor) -> Tensor:
    counts = groups.bincount()
    return values.new_zeros(len(counts), values.shape[1]).index_add(0, groups, values) / counts[:, None]


def _quarters(corners: Tensor, edges: Tensor, centres: Tensor) -> Tensor:
    return torch.stack([corners, edges, centres, edges.roll(1, 1)], dim=2).flatten(0, 1)
