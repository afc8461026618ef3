"""The learned part of the denoiser: features in, tokens through a transformer, corrections out."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVEL_FREQUENCIES = (0.25, 0.5, 1.0, 2.0)


class Modality(NamedTuple):
    """`items` things (vertices, joints), with their feature counts, to be shared out among `tokens`."""

    items: int
    tokens: int
    inputs: int
    outputs: int


class TokenProjection(nn.Module):
    """Maps a modality's items to tokens and back.

    Patches each have matrices of their own. With a token for each item they share one, as in the paper.
    """

    def __init__(self, modality: Modality, width: int) -> None:
        super().__init__()
        self.modality = modality
        self.patch_size = -(-modality.items // modality.tokens)
        self.copies = modality.tokens if self.patch_size > 1 else 1
        fan_in = self.patch_size * modality.inputs
        self.input = nn.Parameter(torch.randn(self.copies * fan_in, width) * fan_in**-0.5)
        self.position = nn.Parameter(torch.randn(modality.tokens, width) * 0.3)
        if modality.outputs:
            self.output = nn.Parameter(torch.zeros(self.copies * self.patch_size * modality.outputs, width))

    def to_tokens(self, features: Tensor) -> Tensor:
        padding = self.patch_size * self.modality.tokens - self.modality.items
        patches = functional.pad(features, (0, 0, 0, padding)).reshape(len(features), self.modality.tokens, -1)
        return _each_token(patches.to(self.input.dtype), self.input.unflatten(0, (self.copies, -1))) + self.position

    def from_tokens(self, tokens: Tensor) -> Tensor:
        items, _, _, outputs = self.modality
        if not outputs:
            return tokens.new_zeros(len(tokens), items, 0, dtype=torch.float32)
        matrices = self.output.unflatten(0, (self.copies, -1)).mT
        return _each_token(tokens, matrices).float().reshape(len(tokens), -1, outputs)[:, :items]


def _each_token(tokens: Tensor, matrices: Tensor) -> Tensor:
    if len(matrices) == 1:
        return tokens @ matrices[0]
    return torch.bmm(tokens.transpose(0, 1), matrices).transpose(0, 1)


class Block(nn.Module):
    """Pre-norm attention, then a gated MLP."""

    def __init__(self, width: int, num_heads: int, mlp_width: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.attention_in = nn.Linear(width, 3 * width, bias=False)
        self.attention_out = nn.Linear(width, width, bias=False)
        self.mlp_in = nn.Linear(width, 2 * mlp_width)
        self.mlp_out = nn.Linear(mlp_width, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.attention_in(normalise(tokens)).unflatten(-1, (3, self.num_heads, -1))
        tokens = tokens + self.attention_out(_attend(heads).flatten(2))
        gate, value = self.mlp_in(normalise(tokens)).chunk(2, dim=-1)
        return tokens + self.mlp_out(functional.silu(gate) * value)


def _attend(heads: Tensor) -> Tensor:
    """Queries, keys and values (B, T, 3, heads, D) to (B, T, heads, D)."""
    scale, few_tokens = heads.shape[-1] ** -0.5, heads.shape[1] <= 16
    # PyTorch's attention kernel is made for long sequences. On a few tokens, plain products beat it in all but
    # the smallest batches, and plain sums beat those once the compiler has fused them.
    if few_tokens and torch.compiler.is_compiling():
        query, key, value = heads.unbind(2)
        weights = ((query[:, :, None] * key[:, None]).sum(-1) * scale).softmax(2)
        return (weights[..., None] * value[:, None]).sum(2)
    query, key, value = heads.permute(2, 0, 3, 1, 4)
    if few_tokens and len(heads) > 8:
        return ((query @ key.mT * scale).softmax(-1) @ value).transpose(1, 2)
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)


def normalise(tokens: Tensor) -> Tensor:
    # PyTorch fuses layer_norm on the CPU, and not rms_norm.
    return functional.layer_norm(tokens, tokens.shape[-1:])


def level_waves(sigmas: Tensor) -> Tensor:
    """Eight features of each noise level, on a new last axis."""
    phases = sigmas.log().unsqueeze(-1) * sigmas.new_tensor(_LEVEL_FREQUENCIES)
    return torch.cat([phases.sin(), phases.cos()], dim=-1)


class DenoisingNetwork(nn.Module):
    def __init__(
        self,
        modalities: Sequence[Modality],
        *,
        width: int,
        num_layers: int,
        num_heads: int,
        mlp_width: int,
        timestep_tokens: bool,
        num_classes: int,
    ) -> None:
        super().__init__()
        self.timestep_tokens = timestep_tokens
        self.projections = nn.ModuleList(TokenProjection(modality, width) for modality in modalities)
        self.blocks = nn.Sequential(*(Block(width, num_heads, mlp_width) for _ in range(num_layers)))
        self.level_embedding = nn.Sequential(
            nn.Linear(4 * len(_LEVEL_FREQUENCIES), 64), nn.SiLU(), nn.Linear(64, width)
        )
        # The last row stands for "no label", which guidance needs.
        self.class_embedding = nn.Embedding(num_classes + 1, width) if num_classes else None
        if self.class_embedding is not None:
            nn.init.normal_(self.class_embedding.weight, std=0.3)

    def _embed_levels(self, sigmas: Tensor) -> Tensor:
        """(G, 2, width) tokens for the vertices' and the joints' level, or (G, 1, width) to add to all tokens."""
        sigmas = sigmas if self.timestep_tokens else sigmas[:, :1]
        waves = level_waves(sigmas)
        # Each modality has its own half of the input, so that the two tokens can be told apart.
        waves = (torch.eye(2).to(waves)[: sigmas.shape[1], :, None] * waves.unsqueeze(2)).flatten(2)
        return self.level_embedding(waves.to(self.dtype))

    def each_projection(self) -> list[TokenProjection]:
        return cast(list[TokenProjection], list(self.projections))

    @property
    def dtype(self) -> torch.dtype:
        return next(self.level_embedding.parameters()).dtype

    def forward(self, features: Sequence[Tensor], sigmas: Tensor, class_labels: Tensor | None) -> list[Tensor]:
        """One (B, items, outputs) for each modality's (B, items, inputs).

        `sigmas` (G, 2) are the vertices' and the joints' noise levels.
        """
        projections = self.each_projection()
        groups = [each.to_tokens(inputs) for each, inputs in zip(projections, features, strict=True)]
        sizes = [group.shape[1] for group in groups]
        context = self._embed_levels(sigmas).repeat_interleave(len(groups[0]) // len(sigmas), dim=0)
        if self.class_embedding is not None:
            label = self.class_embedding.weight[-1:] if class_labels is None else self.class_embedding(class_labels)
            context = context + label.unsqueeze(1)
        tokens = torch.cat([*groups, context], 1) if self.timestep_tokens else torch.cat(groups, 1) + context
        groups = list(normalise(self.blocks(tokens))[:, : sum(sizes)].split(sizes, dim=1))
        return [each.from_tokens(group) for each, group in zip(projections, groups, strict=True)]
