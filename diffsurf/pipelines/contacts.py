"""Nudges samples out of themselves, since a smooth model blurs the edge between touching and crossing."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import normalize

from diffsurf.geometry.partition import farthest_points
from diffsurf.models.rig import DiffSurfRig
from diffsurf.models.transformer import Denoised, DiffSurfTransformer
from diffsurf.models.upsampler import DiffSurfUpsampler
from diffsurf.pipelines.stepping import Denoiser

_POINTS = 256
# Lengths are in the model's unit. Points nearer than this at rest meet only in creases, which skinning overlaps anyway.
_APART = 0.25
_REACH = 0.07  # a surface farther away says nothing of what is inside
_SETTLED = 0.2  # the noise level below which the pose is plain. Nudges are about as smooth as its estimates.
_OVERSHOOT = 1.25


class Contacts:
    """Small triangles spread over the surface, as linear functions of the Gaussian's coefficients."""

    def __init__(self, transformer: DiffSurfTransformer, upsampler: DiffSurfUpsampler, rig: DiffSurfRig) -> None:
        gaussian = transformer.gaussian
        rest = upsampler(rig(gaussian.stds.new_zeros(1, transformer.layout.body_size)).coarse_vertices)[0]
        places = rest[upsampler.faces].mean(1) / transformer.config.unit
        chosen = 4 * farthest_points(places[::4].cpu(), _POINTS)
        first, second, third = (upsampler.rows(corner) for corner in upsampler.faces[chosen].T)
        mean, loadings = gaussian.points(torch.cat([(first + second + third) / 3, second - first, third - first]))
        self.mean, self.loadings, self.stds = mean.flatten(), loadings.flatten(0, 1), gaussian.stds
        self.to_conditions = gaussian.loadings[:, : gaussian.rank].T
        self.too_near = 1e3 * (torch.cdist(places[chosen], places[chosen]) < _APART)

    def around(self, denoiser: Denoiser) -> Denoiser:
        def denoise(noisy: Tensor, sigma: float) -> Denoised:
            estimate = denoiser(noisy, sigma)
            if sigma > _SETTLED:
                return estimate
            change = self._nudge(estimate.vertices)
            return Denoised(estimate.vertices + change * self.stds, estimate.conditions + change @ self.to_conditions)

        return denoise

    def _nudge(self, coefficients: Tensor) -> Tensor:
        """The likeliest change of z that takes points out from behind other parts' surfaces."""
        found = torch.addmm(self.mean, coefficients / self.stds, self.loadings.T)
        points, *sides = found.view(len(found), 3, _POINTS, 3).unbind(1)
        squared = torch.baddbmm(self.too_near + points.square().sum(-1)[:, None], points, points.mT, alpha=-2)
        nearest = squared.min(-1).indices[..., None].expand_as(points)
        outward, gap = (
            normalize(torch.linalg.cross(*sides), dim=-1).gather(1, nearest),
            points.gather(1, nearest) - points,
        )
        depth = (gap * outward).sum(-1, keepdim=True).relu() * (gap.norm(dim=-1, keepdim=True) < _REACH)
        pushes = depth * outward
        slope = pushes.scatter_add(1, nearest, -pushes).flatten(1) @ self.loadings[: 3 * _POINTS]
        step = slope * _SETTLED**2 / (self.stds.square() + _SETTLED**2)
        length = depth.square().sum(1) / ((step * slope).sum(1, keepdim=True) + 1e-12)
        return _OVERSHOOT * length * step


@lru_cache(maxsize=4)
def contacts_of(
    transformer: DiffSurfTransformer, upsampler: DiffSurfUpsampler, rig: DiffSurfRig, device: torch.device
) -> Contacts:
    """Built once for components on a device, however many pipelines share them."""
    return Contacts(transformer, upsampler, rig)
