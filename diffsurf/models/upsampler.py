"""From coarse vertices to the dense, textured surface."""

import warnings
from functools import cached_property

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor

_WEIGHT_STEP = 2.0**-12


class DiffSurfUpsampler(ModelMixin, ConfigMixin):
    """Each dense vertex is an affine mix of nearby coarse ones, which makes it exact under rigid motion.

    Weights are 16-bit fixed point: they sum to exactly one, and no change of dtype can round them.
    """

    coarse_ids: Tensor
    neighbours: Tensor
    weights: Tensor
    faces: Tensor
    uv: Tensor
    uv_faces: Tensor

    @register_to_config
    def __init__(
        self, num_coarse: int, num_vertices: int, num_faces: int, num_uv: int = 0, num_neighbours: int = 24
    ) -> None:
        super().__init__()
        self.register_buffer("coarse_ids", torch.zeros(num_coarse, dtype=torch.int32))
        self.register_buffer("neighbours", torch.zeros(num_vertices, num_neighbours, dtype=torch.int16))
        self.register_buffer("weights", torch.zeros(num_vertices, num_neighbours, dtype=torch.int16))
        self.register_buffer("faces", torch.zeros(num_faces, 3, dtype=torch.int32))
        self.register_buffer("uv", torch.zeros(num_uv, 2, dtype=torch.uint16))
        self.register_buffer("uv_faces", torch.zeros(num_faces if num_uv else 0, 3, dtype=torch.int32))

    def forward(self, coarse: Tensor) -> Tensor:
        """(B, N, 3) to (B, V, 3), in one sparse product."""
        columns = coarse.transpose(0, 1).flatten(1)
        dense = self._matrix.to(coarse.device) @ columns
        return dense.unflatten(1, (len(coarse), 3)).transpose(0, 1)

    def rows(self, vertex_ids: Tensor) -> Tensor:
        """The (P, N) mixes that give these dense vertices."""
        rows = torch.zeros(len(vertex_ids), len(self.coarse_ids), device=self.weights.device)
        return rows.scatter(1, self.neighbours[vertex_ids].long(), self.weights[vertex_ids] * _WEIGHT_STEP)

    @cached_property
    def _matrix(self) -> Tensor:
        columns, order = self.neighbours.int().sort(1)
        starts = torch.arange(len(columns) + 1, dtype=torch.int32, device=columns.device) * columns.shape[1]
        values = self.weights.gather(1, order) * _WEIGHT_STEP
        with warnings.catch_warnings(action="ignore"):  # PyTorch calls its CSR format a beta
            return torch.sparse_csr_tensor(
                starts, columns.flatten(), values.flatten(), (len(columns), len(self.coarse_ids))
            )

    @cached_property
    def _transposed(self) -> Tensor:
        with warnings.catch_warnings(action="ignore"):
            return self.rows(torch.arange(len(self.weights))).T.to_sparse_csr()

    @cached_property
    def _inverse_gram(self) -> Tensor:
        return torch.linalg.inv(self.pull_back(self.rows(torch.arange(len(self.weights)))).double())

    def pull_back(self, weights: Tensor) -> Tensor:
        """(V, D) weights on the dense vertices, as the (N, D) weights on the coarse ones with the same sums."""
        return self._transposed.to(weights.device) @ weights

    def downsample(self, dense: Tensor) -> Tensor:
        """The coarse vertices whose upsampling is nearest to (B, V, 3), which averages out the dense noise."""
        columns = self._inverse_gram.to(dense.device) @ self.pull_back(dense.transpose(0, 1).flatten(1)).double()
        return columns.float().unflatten(1, (len(dense), 3)).transpose(0, 1).contiguous()

    def coarse_edges(self) -> Tensor:
        """(E, 2) pairs of nearby coarse vertices, which stand in for the coarse mesh's edges."""
        nearest = self.neighbours[self.coarse_ids.long()].long()
        return torch.cat([nearest[:, [0, rank]] for rank in (1, 2, 4)]).sort(1).values.unique(dim=0)

    def texture_coordinates(self) -> Tensor:
        return self.uv.float() / 65535

    @classmethod
    def fit(
        cls,
        meshes: Tensor,
        coarse_ids: Tensor,
        faces: Tensor,
        uv: Tensor | None = None,
        uv_faces: Tensor | None = None,
        num_neighbours: int = 24,
    ) -> "DiffSurfUpsampler":
        """Least squares on example `meshes` (B, V, 3)."""
        num_neighbours = min(num_neighbours, len(coarse_ids))
        upsampler = cls(len(coarse_ids), meshes.shape[1], len(faces), 0 if uv is None else len(uv), num_neighbours)
        # Distances are taken over all examples, so parts that merely touch in some poses are not neighbours.
        tracks = meshes.transpose(0, 1).flatten(1).double()
        coarse = tracks[coarse_ids]
        neighbours = torch.cdist(tracks, coarse).topk(num_neighbours, largest=False).indices
        between = (coarse @ coarse.T)[neighbours[:, :, None], neighbours[:, None]]
        toward = (tracks @ coarse.T).gather(1, neighbours)
        scatter = between - toward[:, :, None] - toward[:, None] + tracks.square().sum(1)[:, None, None]
        # The ridge keeps weights small, so that errors in generated vertices are not magnified.
        ridge = 1e-4 * scatter.diagonal(dim1=1, dim2=2)
        ridge = torch.diag_embed(ridge + 1e-6 * ridge.mean())
        weights = torch.linalg.solve(scatter + ridge, torch.ones_like(toward))
        steps = (weights / weights.sum(1, keepdim=True) / _WEIGHT_STEP).round()
        steps[:, 0] += 1 / _WEIGHT_STEP - steps.sum(1)

        upsampler.coarse_ids.copy_(coarse_ids)
        upsampler.neighbours.copy_(neighbours)
        upsampler.weights.copy_(steps)
        upsampler.faces.copy_(faces)
        if uv is not None and uv_faces is not None:
            upsampler.uv.copy_((uv.clamp(0, 1) * 65535).round())
            upsampler.uv_faces.copy_(uv_faces)
        return upsampler
