"""A small denoiser for free samples. With no joints to attend to, it needs no tokens and no Kalman update."""

from collections.abc import Sequence

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn
from torch.nn import functional

from diffsurf.models.gaussian import SurfaceGaussian
from diffsurf.models.network import level_waves, normalise
from diffsurf.models.precision import ExactBuffers


class GatedBlock(nn.Module):
    def __init__(self, width: int, mlp_width: int) -> None:
        super().__init__()
        self.mlp_in = nn.Linear(width, 2 * mlp_width)
        self.mlp_out = nn.Linear(mlp_width, width, bias=False)

    def forward(self, hidden: Tensor, scale: Tensor | float) -> Tensor:
        gate, value = self.mlp_in(normalise(hidden) * scale).chunk(2, dim=-1)
        return hidden + self.mlp_out(functional.silu(gate) * value)


class FreeNetwork(nn.Module):
    def __init__(self, inputs: int, outputs: int, width: int, num_layers: int, mlp_width: int) -> None:
        super().__init__()
        self.input = nn.Parameter(torch.randn(width, inputs) * inputs**-0.5)
        self.level_embedding = nn.Sequential(nn.Linear(8, 32), nn.SiLU(), nn.Linear(32, (num_layers + 2) * width))
        self.blocks = nn.ModuleList(GatedBlock(width, mlp_width) for _ in range(num_layers))
        self.output = nn.Parameter(torch.zeros(outputs, width))

    @property
    def dtype(self) -> torch.dtype:
        return self.input.dtype

    def modulation(self, sigma: Tensor) -> Tensor:
        """What `forward` needs of levels (G, 1, 1)."""
        embedded = self.level_embedding(level_waves(sigma[..., 0]).to(self.input.dtype))
        embedded = embedded.unflatten(-1, (-1, len(self.input)))
        return torch.cat([embedded[..., :1, :], 1 + embedded[..., 1:, :]], dim=-2)

    def forward(self, features: Tensor, modulation: Tensor) -> Tensor:
        hidden = functional.linear(features.to(self.input.dtype), self.input)
        shift, *scales = modulation.to(hidden.dtype).unbind(-2)
        hidden = hidden + shift
        for block, scale in zip(self.blocks, scales, strict=False):
            hidden = block(hidden, scale)
        return functional.linear(normalise(hidden) * scales[-1], self.output).float()


class _Tables(ExactBuffers):
    stds: Tensor
    bones: Tensor  # (1 + rank, 3 x bones): their mean, then their change with z. X of all bones, then Y, then Z.

    def __init__(self, rank: int, num_bones: int) -> None:
        super().__init__()
        self.register_buffer("stds", torch.ones(rank))
        self.register_buffer("bones", torch.zeros(1 + rank, 3 * num_bones))


class DiffSurfFreeDenoiser(ModelMixin, ConfigMixin):
    """Works on a surface's coefficients in the basis of a transformer's Gaussian, and predicts that Gaussian's z."""

    _keep_in_fp32_modules = ["tables"]  # noqa: RUF012

    @register_to_config
    def __init__(
        self, rank: int, extra_size: int, num_bones: int, width: int = 384, num_layers: int = 4, mlp_width: int = 448
    ) -> None:
        super().__init__()
        self.extra_size, self.num_bones = extra_size, num_bones
        self.tables = _Tables(rank, num_bones)
        self.network = FreeNetwork(2 * rank + 4 * num_bones, rank + extra_size, width, num_layers, mlp_width)

    @classmethod
    def beside(cls, gaussian: SurfaceGaussian, bones: Sequence[tuple[int, int]]) -> "DiffSurfFreeDenoiser":
        """An untrained one for this Gaussian, whose `bones` are pairs of joints."""
        model = cls(gaussian.rank, gaussian.extra_size, len(bones))
        model.tables.stds.copy_(gaussian.stds)
        terms = torch.cat([gaussian.condition_mean[:, None], gaussian.loadings[:, : gaussian.rank]], dim=1)
        for index, (start, end) in enumerate(bones):
            bone = terms[3 * end : 3 * end + 3] - terms[3 * start : 3 * start + 3]
            model.tables.bones[:, index :: len(bones)] = bone.T / (bone.norm() + 1e-2)
        return model

    def prepare(self, sigma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The arguments of `forward` that depend on levels (G, 1, 1) alone."""
        stds = self.tables.stds
        root = (stds.square() + sigma.square()).rsqrt()
        return stds * root.square(), sigma * root, self.network.modulation(sigma)

    def forward(self, noisy: Tensor, gain: Tensor, doubt: Tensor, modulation: Tensor) -> Tensor:
        """The expected z (G, n, rank + extras), from noisy coefficients (G, n, rank). G may be left out of all."""
        tables, mean = self.tables, noisy * gain
        # A few millimetres of stretch would be lost in 16 bits, so bones are measured here.
        bones = (mean @ tables.bones[1:] + tables.bones[0]).unflatten(-1, (3, self.num_bones))
        lengths = bones.square().sum(-2, keepdim=True).sqrt() + 0.05
        described = torch.cat([bones / lengths, 6 * lengths.log()], dim=-2).flatten(-2)
        answer = self.network(torch.cat([mean, mean * (16 * tables.stds).sqrt(), described], dim=-1), modulation)
        change, extras = answer.split_with_sizes([mean.shape[-1], self.extra_size], -1)
        return torch.cat([torch.addcmul(mean, change, doubt), extras], dim=-1)
