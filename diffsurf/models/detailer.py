"""Crisp points from an object's coefficients.

A basis small enough to denoise in gives only a blur of a chair: its legs and edges are not linear in the coefficients.
"""

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from diffsurf.models.free import GatedBlock
from diffsurf.models.network import normalise
from diffsurf.models.transformer import DiffSurfTransformer

PATCH_SIZE = 32  # neighbouring points, which share a small network
_OUTPUT_SCALES = (0.03, 0.03, 0.03, 0.012, 0.012, 0.012)


class Patch(nn.Module):
    def __init__(self, code_width: int, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(code_width, width)
        self.points = nn.Linear(width, 6 * PATCH_SIZE, bias=False)
        nn.init.normal_(self.hidden.weight, std=code_width**-0.5)
        nn.init.zeros_(self.points.weight)

    def forward(self, code: Tensor) -> Tensor:
        return self.points(self.hidden(code).relu().square()).unflatten(1, (6, PATCH_SIZE))


class DetailNetwork(nn.Module):
    def __init__(self, rank: int, num_points: int, width: int, code_width: int, patch_width: int) -> None:
        super().__init__()
        self.entry = nn.Linear(rank, width)
        self.blocks = nn.ModuleList([GatedBlock(width, 4 * width // 3)])
        self.code = nn.Linear(width, code_width)
        self.patches = nn.ModuleList(Patch(code_width, patch_width) for _ in range(num_points // PATCH_SIZE))

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.entry(features.to(self.entry.weight.dtype))
        for block in self.blocks:
            hidden = block(hidden, 1.0)
        code = normalise(self.code(normalise(hidden)))
        return torch.cat([patch(code) for patch in self.patches], dim=2).float()


class DiffSurfDetailer(ModelMixin, ConfigMixin):
    """Takes the place of a transformer's basis for the points of a caged object. Its landmarks stay as they are."""

    @register_to_config
    def __init__(
        self, rank: int, num_points: int, width: int = 384, code_width: int = 192, patch_width: int = 288
    ) -> None:
        super().__init__()
        self.network = DetailNetwork(rank, num_points, width, code_width, patch_width)

    def forward(self, coefficients: Tensor, stds: Tensor) -> Tensor:
        """Centred points and normals (B, 6, N), from coefficients (B, rank) that have these spreads."""
        return self.network(coefficients * (stds + 0.01).rsqrt()) * stds.new_tensor(_OUTPUT_SCALES)[:, None]

    def sharpen(self, transformer: DiffSurfTransformer, rows: Tensor) -> Tensor:
        gaussian, encoded = transformer.gaussian, transformer.encode_vertices(rows)
        points = self(encoded.flatten(1) @ gaussian.basis, gaussian.stds).mT
        return transformer.decode_vertices(torch.cat([points, encoded[:, points.shape[1] :]], dim=1))
