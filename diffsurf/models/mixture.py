"""A mixture of Gaussians over a shape's coefficients, for sets of unlike shapes.

Halfway between two chairs lies no chair, and a single Gaussian puts its samples there. A mixture's keep near one
centre. All components share a few directions of spread, and have none in the others.
"""

from functools import cached_property

import torch
from torch import Tensor

from diffsurf.geometry.partition import farthest_points
from diffsurf.models.precision import ExactBuffers


class ShapeMixture(ExactBuffers):
    centres: Tensor  # (K, rank)
    directions: Tensor  # (rank, D), orthonormal
    spreads: Tensor  # (D,)
    log_shares: Tensor  # (classes + 1, K). The last row is for no label.

    def __init__(self, rank: int, components: int, directions: int, num_classes: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(components, rank))
        self.register_buffer("directions", torch.eye(rank, directions))
        self.register_buffer("spreads", torch.ones(directions))
        self.register_buffer("log_shares", torch.zeros(num_classes + 1, components))

    def fit(self, latents: Tensor, stds: Tensor, labels: Tensor | None) -> None:
        """K-means of (B, rank) whitened examples, where distinct shapes are far apart whatever their likeness."""
        centres = latents[farthest_points(latents, len(self.centres))]
        for _ in range(3):
            members = torch.nn.functional.one_hot(torch.cdist(latents, centres).argmin(1), len(centres)).float()
            centres = members.T @ latents / members.sum(0).clamp(min=1)[:, None]
        self.centres.copy_(centres * stds)
        variances, directions = torch.linalg.eigh(((latents - members @ centres) * stds).T.cov())
        self.directions.copy_(directions.flip(1)[:, : len(self.spreads)])
        self.spreads.copy_(variances.flip(0)[: len(self.spreads)].clamp(min=1e-8).sqrt())
        counts = torch.zeros_like(self.log_shares)
        if labels is not None:
            counts.index_add_(0, labels, members)
        counts[-1] = members.sum(0)
        self.log_shares.copy_((counts + 1e-12).log())

    def log_weights(self, noisy: Tensor, sigma: Tensor, labels: Tensor | None) -> Tensor:
        """Of each component, up to a constant, for coefficients (G, n, rank) at levels (G, 1, 1)."""
        gain, (along, squared) = self._gain(sigma), (each.to(noisy.device) for each in self._of_centres)
        # What lies along the directions of spread is weaker evidence.
        closeness = noisy @ self.centres.T - (noisy @ self.directions * gain) @ along.T
        sizes = squared - gain @ along.square().T
        shares = self.log_shares[-1] if labels is None else self.log_shares[labels].view_as(closeness)
        return (closeness - sizes / 2) / sigma.square() + shares

    def mean(self, noisy: Tensor, sigma: Tensor, log_weights: Tensor, change: Tensor | float = 0.0) -> Tensor:
        """The expected clean coefficients, with a unit-scale `change` (G, n, D) along the directions of spread."""
        # Without a floor, most weights would be denormal numbers, which processors multiply slowly.
        weights = (log_weights - log_weights.amax(-1, keepdim=True).detach()).clamp(min=-30).softmax(-1)
        centre, gain = weights @ self.centres, self._gain(sigma)
        return centre + ((noisy - centre) @ self.directions * gain + change * sigma * gain.sqrt()) @ self.directions.T

    @cached_property
    def _of_centres(self) -> tuple[Tensor, Tensor]:
        with torch.inference_mode(False):  # training may use them next
            return self.centres @ self.directions, self.centres.square().sum(1)

    def _gain(self, sigma: Tensor) -> Tensor:
        return self.spreads.square() / (self.spreads.square() + sigma.square())
