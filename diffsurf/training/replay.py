"""Examples in a Gaussian's latent, for networks that learn from one faster than a builder makes it."""

from typing import NamedTuple

import torch
from torch import Tensor

from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.training.data import SurfaceSource
from diffsurf.training.prepare import draw_for

_REUSE = 32  # how often an example is seen, on average
_FIRST_BATCHES = 20
_MOST_VALUES = 350_000_000


class Encoded(NamedTuple):
    latents: Tensor  # (B, rank)
    values: Tensor  # (B, C): the conditions
    labels: Tensor  # (B,)


class Replay:
    """Keeps the newest examples, and adds a few with each draw. A resumed run gathers them anew."""

    def __init__(self, transformer: DiffSurfTransformer, source: SurfaceSource, ids: Tensor | None) -> None:
        self.transformer, self.source, self.ids = transformer, source, ids
        self.sizes = [transformer.gaussian.rank, transformer.layout.size, 1]
        self.kept, self.made = torch.empty(_MOST_VALUES // sum(self.sizes), sum(self.sizes)), 0

    def draw(self, count: int, generator: torch.Generator) -> Encoded:
        for _ in range(1 if self.made else _FIRST_BATCHES * _REUSE):
            rows = torch.column_stack(self.fresh(-(-count // _REUSE), generator)).cpu()
            self.kept[torch.arange(self.made, self.made + len(rows)) % len(self.kept)] = rows
            self.made += len(rows)
        rows = self.kept[torch.randint(min(self.made, len(self.kept)), (count,), generator=generator)]
        latents, values, labels = rows.to(self.transformer.device).split(self.sizes, dim=1)
        return Encoded(latents, values, labels[:, 0].long())

    def fresh(self, count: int, generator: torch.Generator) -> Encoded:
        transformer, device = self.transformer, self.transformer.device
        vertices, attributes, labels = draw_for(transformer.layout, self.source, count, generator, self.ids)
        return Encoded(
            transformer.gaussian.encode(transformer.encode_vertices(vertices.to(device)).flatten(1)),
            transformer.encode_attributes(attributes.to(device)),
            (torch.zeros(count, dtype=torch.long) if labels is None else labels).to(device),
        )
