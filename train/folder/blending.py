"""New meshes from a few, by mixing how each triangle turns and stretches.

Mixing positions would shrink whatever turns. Here each triangle gets a mixed rotation and shape, and one sparse
solve stitches the triangles together again.
"""

from collections.abc import Iterator

import numpy as np
import roma
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from diffsurf.geometry.rotations import frame_from

# A blend is dropped if stitching bends its edges by more than this share, as happens when parts disagree.
_MOST_STRAIN = 0.05
_ATTEMPTS = 3
_BATCH = 16


class Blender:
    def __init__(self, meshes: Tensor, faces: Tensor) -> None:
        """`meshes` (B, V, 3) are aligned. Changes are measured from the most central of them."""
        self.centre = meshes[(meshes - meshes.median(0).values).norm(dim=-1).sum(1).argmin()]
        sides = self.centre[faces.roll(-1, 1)] - self.centre[faces]
        self.faces = faces[
            torch.linalg.cross(sides[:, 0], sides[:, 1]).norm(dim=-1) > 1e-4 * sides.square().sum((1, 2))
        ]
        self.frames, self.shapes = self._triangles(self.centre)
        self.sizes = self.shapes.flatten(1).norm(dim=1, keepdim=True)
        meshes = torch.stack([self._facing_centre(mesh) for mesh in meshes])
        self.offsets = meshes - self.centre
        self.changes = torch.stack([self._change(mesh) for mesh in meshes])
        self.amounts = self.changes.norm(dim=-1)

        ends = torch.stack([self.faces, self.faces.roll(-1, 1)], dim=-1).view(-1, 2).numpy()
        rows = np.arange(len(ends)).repeat(2)
        self.to_edges = sparse.csr_array(
            (np.tile([-1.0, 1], len(ends)), (rows, ends.ravel())), (len(ends), len(meshes[0]))
        )
        # Edges say nothing of where a separate piece lies, so a faint pull towards the plain blend places it.
        self.pull = 1e-7
        self.solver = splu((self.to_edges.T @ self.to_edges + self.pull * sparse.eye_array(len(meshes[0]))).tocsc())

    def _triangles(self, mesh: Tensor) -> tuple[Tensor, Tensor]:
        """Each triangle's axes (F, 3, 3), and its second and third corner (F, 2, 2) in those axes."""
        spans = (mesh[self.faces[:, 1:]] - mesh[self.faces[:, :1]]).double()
        frames = frame_from(spans[:, 0], spans[:, 1])
        frames = torch.where(frames.isfinite().all((1, 2), keepdim=True), frames, torch.eye(3))
        return frames.float(), (spans @ frames[..., :2]).float()

    def _facing_centre(self, mesh: Tensor) -> Tensor:
        """The mesh turned so that most triangles face as the centre's do. Turns near 180 degrees do not mix."""
        turns, weights = self._triangles(mesh)[0] @ self.frames.mT, torch.ones(len(self.faces))
        for _ in range(4):
            common = roma.special_procrustes(torch.tensordot(weights, turns, 1))
            weights = 1 / ((turns - common).flatten(1).norm(dim=1) + 0.01)
        return (mesh - mesh.mean(0)) @ common + self.centre.mean(0)

    def _change(self, mesh: Tensor) -> Tensor:
        """(F, 7): a rotation vector, and the relative change of shape."""
        frames, shapes = self._triangles(mesh)
        turns = roma.rotmat_to_rotvec(frames @ self.frames.mT)
        return torch.cat([turns, (shapes - self.shapes).flatten(1) / self.sizes], dim=1)

    def blends(self, count: int, generator: torch.Generator) -> Iterator[Tensor]:
        """Batches of meshes, `count` in all, or fewer if most attempts are dropped."""
        most = min(len(self.changes), max(3, min(12, len(self.changes) // 4)))
        for _ in range(_ATTEMPTS * -(-count // _BATCH)):
            sources = torch.rand(_BATCH, len(self.changes), generator=generator).topk(most).indices
            used = torch.arange(most) < torch.randint(2, most + 1, (_BATCH, 1), generator=generator)
            batch = self.mix(sources, used * torch.rand(_BATCH, most, generator=generator))[:count]
            yield batch
            if not (count := count - len(batch)):
                return

    def mix(self, sources: Tensor, weights: Tensor) -> Tensor:
        """The sound ones among the sums of the changes of (B, K) meshes, with these weights."""
        shares = torch.zeros(len(sources), len(self.changes)).scatter(1, sources, weights)
        change = torch.tensordot(shares, self.changes, 1)
        # Changes to separate parts add up, but no triangle changes more than it does in one of the sources.
        largest = (self.amounts[sources] * (weights > 0)[..., None]).amax(1)
        change *= (largest / change.norm(dim=-1).clamp(min=1e-12)).clamp(max=1)[..., None]

        shapes = self.shapes + (change[..., 3:] * self.sizes).unflatten(-1, (2, 2))
        spans = (shapes[..., None] * self.frames.mT[:, None, :2]).sum(-2) @ roma.rotvec_to_rotmat(change[..., :3]).mT
        edges = torch.stack([spans[..., 0, :], spans[..., 1, :] - spans[..., 0, :], -spans[..., 1, :]], dim=2)
        wanted, plain = (
            each.movedim(0, -2).reshape(-1, 3 * len(sources)).double().numpy()
            for each in (edges, self.centre + torch.tensordot(shares, self.offsets, 1))
        )
        solved = np.ascontiguousarray(self.solver.solve(self.to_edges.T @ wanted + self.pull * plain))
        miss, whole = (
            np.square(each).sum(0).reshape(-1, 3).sum(1) for each in (self.to_edges @ solved - wanted, wanted)
        )
        meshes = torch.from_numpy(solved).float().unflatten(1, (-1, 3)).transpose(0, 1)
        return meshes[torch.from_numpy(miss < _MOST_STRAIN**2 * whole)]
