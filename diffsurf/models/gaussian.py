"""A Gaussian over surfaces and their conditions, which does the linear part of denoising in closed form.

With z ~ N(0, I), centred vertices are `basis @ (stds * z[:rank])` and centred conditions are `loadings @ z`.
The entries of z past the rank hold what vertices do not explain linearly: most of up and the body code.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from diffsurf.models.conditions import ABSENT
from diffsurf.models.precision import ExactBuffers


class Gains(NamedTuple):
    """All that depends on the noise levels alone, for each of G groups of samples."""

    vertex: Tensor  # (G, 1, rank): from a noisy mesh's basis coefficients to z
    variance: Tensor  # (G, 1, Z): what is left of z's variance after seeing the vertices
    kalman: Tensor | None  # (G, C, Z): from a miss of the conditions to z. None if nothing is given.


def whitener_of(loadings: Tensor, sigmas: Tensor) -> Tensor:
    """The (G, C, C) float64 map that turns values `loadings @ z`, seen at levels (G, C), into unit noise."""
    # Scaling by 1 / sigma lets an absent value drop out exactly. Joints that are nearly linear in one
    # another make the matrix too ill-conditioned for float32.
    trust = torch.where(sigmas < ABSENT, 1 / sigmas, 0).double()
    scaled = trust.unsqueeze(-1) * loadings
    identity = torch.eye(sigmas.shape[1]).to(scaled)
    root = torch.linalg.cholesky(torch.baddbmm(identity, scaled, scaled.mT))
    return torch.linalg.solve_triangular(root, torch.diag_embed(trust), upper=False)


class SurfaceGaussian(ExactBuffers):
    vertex_mean: Tensor
    condition_mean: Tensor
    basis: Tensor
    stds: Tensor
    loadings: Tensor

    def __init__(self, vertex_size: int, rank: int, condition_size: int, extra_size: int) -> None:
        super().__init__()
        self.rank, self.extra_size = rank, extra_size
        self.register_buffer("vertex_mean", torch.zeros(vertex_size))
        self.register_buffer("condition_mean", torch.zeros(condition_size))
        self.register_buffer("basis", torch.eye(vertex_size, rank))
        self.register_buffer("stds", torch.ones(rank))
        self.register_buffer("loadings", torch.zeros(condition_size, rank + extra_size))

    def fit(self, vertices: Tensor, conditions: Tensor) -> None:
        """PCA of (B, 3N) vertices, then least squares for the (B, C) conditions."""
        self.vertex_mean.copy_(vertices.mean(0))
        self.condition_mean.copy_(conditions.mean(0))
        vertices, conditions = vertices - self.vertex_mean, conditions - self.condition_mean
        _, spreads, directions = torch.svd_lowrank(vertices.double(), min(self.rank + 96, *vertices.shape), niter=2)
        self.basis.copy_(directions[:, : self.rank])
        self.stds.copy_((spreads[: self.rank] / len(vertices) ** 0.5).clamp(min=1e-5))
        latents = self.encode(vertices)
        self.loadings[:, : self.rank] = conditions.T @ latents / len(latents)
        if self.extra_size:
            unexplained = (conditions - latents @ self.loadings[:, : self.rank].T)[:, -self.extra_size :]
            variances, directions = torch.linalg.eigh(unexplained.T.cov())
            root = directions * variances.clamp(min=0).sqrt() @ directions.T
            self.loadings[-self.extra_size :, self.rank :] = root

    def encode(self, vertices: Tensor) -> Tensor:
        return vertices @ self.basis / self.stds

    def decode(self, latents: Tensor) -> Tensor:
        return (latents[..., : self.rank] * self.stds) @ self.basis.T

    def points(self, mixes: Tensor) -> tuple[Tensor, Tensor]:
        """The mean (P, 3) and loadings (P, 3, rank) of points that are (P, N) mixes of the vertices."""
        loadings = (mixes @ self.basis.view(mixes.shape[1], -1)).view(len(mixes), 3, self.rank) * self.stds
        return mixes @ self.vertex_mean.view(-1, 3), loadings

    def variance(self, sigma: Tensor | float) -> Tensor:
        """What vertices seen at this level leave of the variance of z[:rank]."""
        return sigma**2 / (self.stds.square() + sigma**2)

    def gains(self, sigma: Tensor, condition_sigmas: Tensor) -> Gains:
        """For vertices at levels (G,) and conditions at levels (G, C)."""
        sigma = sigma.view(-1, 1, 1)
        variance = pad(self.variance(sigma), (0, self.extra_size), value=1.0)
        kalman = None
        if bool((condition_sigmas < ABSENT).any()):
            whitener = whitener_of(self.loadings * variance.sqrt(), condition_sigmas)
            kalman = (whitener.mT @ (whitener @ (self.loadings * variance).double())).float()
        return Gains(self.stds / (self.stds.square() + sigma.square()), variance, kalman)

    def posterior_mean(self, noisy: Tensor, values: Tensor, gains: Gains) -> Tensor:
        """z (G, n, Z), given noisy vertices' coefficients (G, n, rank) and conditions (G, n, C)."""
        return self._meet(pad(noisy * gains.vertex, (0, self.extra_size)), values, gains)

    def posterior_variance(self, gains: Gains) -> Tensor:
        """Each entry's (G, 1, Z) variance about the posterior mean."""
        if gains.kalman is None:
            return gains.variance
        return gains.variance * (1 - (gains.kalman * self.loadings).sum(1, keepdim=True)).clamp(min=1e-6)

    def correct(self, mean: Tensor, change: Tensor, gains: Gains) -> Tensor:
        """Add the network's correction, less the part that would move trusted conditions."""
        return mean + self._meet(change, 0.0, gains)

    def _meet(self, latents: Tensor, values: Tensor | float, gains: Gains) -> Tensor:
        if gains.kalman is None:
            return latents
        return latents + (values - latents @ self.loadings.T) @ gains.kalman
