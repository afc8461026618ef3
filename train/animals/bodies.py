"""Random animals: blends of two species with varied proportions, and the linear code that describes them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

_BLENDED = 0.4  # the share of animals that may lie anywhere between their two species
_MOSTLY_ONE = 0.7
_SIZE_SPREAD = 0.07
_WHITENING_DRAWS = 50_000


class Bodies(NamedTuple):
    codes: Tensor  # (B, K)
    mixes: Tensor  # (B, S) each species' share
    heights: Tensor  # (B,) of the back, in metres


class Family:
    """`shapes` (S, 1 + M, P, 3) are each species' points and their changes of proportion, at a height of one."""

    def __init__(self, shapes: Tensor, heights: Tensor, code_size: int) -> None:
        self.heights = heights
        rows = shapes.flatten(2).double()
        # The species themselves are kept exactly, and the other directions go to their changes of proportion.
        exact = torch.linalg.qr(rows[:, 0].T).Q.T
        changes = rows[:, 1:].flatten(0, 1)
        changes = changes - changes @ exact.T @ exact
        basis = torch.cat([exact, torch.linalg.svd(changes, full_matrices=False).Vh[: code_size - len(exact)]])
        self.coordinates = (rows @ basis.T).float()

        draws = self._draw_coordinates(_WHITENING_DRAWS, torch.Generator().manual_seed(0))[0].double()
        variances, directions = torch.linalg.eigh(draws.T.cov())
        # Along the principal axes a rare species lies far out on one of its own. A rotation shares that among all.
        turn = torch.linalg.qr(torch.randn(code_size, code_size, generator=torch.Generator().manual_seed(0))).Q
        colouring = turn.double() @ (directions * variances.sqrt()).T
        self.mean, self.whitening = draws.mean(0).float(), colouring.inverse().float()
        # (1 + K, P, 3): the mean animal, and what each entry of the code adds.
        self.points = (torch.cat([draws.mean(0)[None], colouring]) @ basis).float().unflatten(1, (-1, 3))

    def draw(self, count: int, generator: torch.Generator) -> Bodies:
        coordinates, mixes, heights = self._draw_coordinates(count, generator)
        return Bodies((coordinates - self.mean) @ self.whitening, mixes, heights)

    def _draw_coordinates(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        species, rows, _ = self.coordinates.shape
        first, second = one_hot(torch.randint(species, (2, count), generator=generator), species).float()
        kind, share = torch.rand(2, count, 1, generator=generator)
        mixes = first.lerp(second, share * torch.where(kind < _BLENDED, 0.5, 0.15))
        # Bounded, and of unit variance.
        deviations = (torch.rand(2, count, rows, generator=generator).sum(0) - 1) * 6**0.5
        # The harmonic mean puts a blend on the straight line between two codes, which is the path of a morph.
        heights = (_SIZE_SPREAD * deviations[:, 0]).exp() / (mixes @ self.heights.reciprocal())
        deviations[:, 0] = 1
        terms = (mixes[:, :, None] * deviations[:, None]).flatten(1)
        return heights[:, None] * terms @ self.coordinates.flatten(0, 1), mixes, heights


def labels_of(mixes: Tensor) -> Tensor:
    """The main species, or for a true blend the index past the last, which stands for no label."""
    share, species = mixes.max(1)
    return torch.where(share >= _MOSTLY_ONE, species, mixes.shape[1])
