"""Coarse surfaces in metres: what pipelines work on between the denoiser and the upsampler."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from diffsurf.geometry.frames import Frame
from diffsurf.models.conditions import Attributes
from diffsurf.models.transformer import Denoised, DiffSurfTransformer

# Samples denoised at a time: enough for efficient products, few enough to stay in the cache.
CHUNK_SIZE = 128


class CoarseSurfaces(NamedTuple):
    vertices: Tensor  # (B, N, 3)
    attributes: Attributes

    @classmethod
    def decode(cls, transformer: DiffSurfTransformer, estimate: Denoised) -> "CoarseSurfaces":
        return cls(transformer.decode_vertices(estimate.vertices), transformer.decode_attributes(estimate.conditions))

    @classmethod
    def join(cls, chunks: Iterable["CoarseSurfaces"]) -> "CoarseSurfaces":
        vertices, *attributes = map(
            torch.cat, zip(*((chunk.vertices, *chunk.attributes) for chunk in chunks), strict=True)
        )
        return cls(vertices, Attributes(*attributes))

    def take(self, rows: slice | Tensor) -> "CoarseSurfaces":
        return CoarseSurfaces(self.vertices[rows], Attributes(*(part[rows] for part in self.attributes)))

    def put(self, rows: Tensor, other: "CoarseSurfaces") -> None:
        for old, new in zip((self.vertices, *self.attributes), (other.vertices, *other.attributes), strict=True):
            old[rows] = new

    def moved(self, frame: Frame) -> "CoarseSurfaces":
        return CoarseSurfaces(frame.apply(self.vertices), self.attributes.moved(frame))


def chunks_of(count: int, size: int = CHUNK_SIZE) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def rows_of(tensor: Tensor, rows: slice | Tensor) -> Tensor:
    """These rows of a tensor, unless it has one row that stands for all."""
    return tensor if len(tensor) == 1 else tensor[rows]
