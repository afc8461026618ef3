"""Denoisers with their conditions bound, and the ways from noise to a surface."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from diffsurf.models.conditions import ABSENT, Conditions
from diffsurf.models.free import DiffSurfFreeDenoiser
from diffsurf.models.transformer import Denoised, DiffSurfTransformer
from diffsurf.pipelines.stepping import Denoiser, run_scheduler

MAX_GUIDANCE = 5
# Below this noise level the pose is settled, and guidance would only push joints past their places.
_UNGUIDED = 0.05
_SETTLING = (0.15,) * 4


def body_conditions(transformer: DiffSurfTransformer, body: Tensor | None, count: int) -> Conditions:
    """Conditions for `count` samples that give the body alone, or nothing."""
    layout, mean = transformer.layout, transformer.gaussian.condition_mean
    values = mean.new_zeros(count, layout.size)
    if body is not None:
        values[:, -layout.body_size :] = body - mean[-layout.body_size :]
    return Conditions(values, layout.join_sigmas(mean.new_full((1, layout.num_joints), ABSENT), body=body is not None))


def make_denoiser(
    transformer: DiffSurfTransformer,
    conditions: Conditions | None = None,
    guidance_scale: float = 0.0,
    class_id: int | None = None,
) -> Denoiser:
    """Bind the conditions, with the classifier-free guidance of the paper's equation 6."""

    def denoise(noisy: Tensor, sigma: float, given: Conditions | None) -> Denoised:
        values, sigmas = given or body_conditions(transformer, None, len(noisy))
        labels = None if given is None or class_id is None else torch.full((len(noisy),), class_id, device=noisy.device)
        return transformer.denoise(
            noisy, values, transformer.prepare(noisy.new_full((len(sigmas),), sigma), sigmas), labels
        )

    def guided(noisy: Tensor, sigma: float) -> Denoised:
        estimate = denoise(noisy, sigma, conditions)
        if not guidance_scale or sigma < _UNGUIDED:
            return estimate
        # The equation mixes noises. Clean estimates are linear in those, so the same mix applies.
        free = denoise(noisy, sigma, None)
        return Denoised(*(torch.lerp(a, b, -guidance_scale) for a, b in zip(estimate, free, strict=True)))

    return guided


def free_denoiser_of(transformer: DiffSurfTransformer, model: DiffSurfFreeDenoiser, sigmas: list[float]) -> Denoiser:
    """For coefficients at these levels."""
    stds, loadings = transformer.gaussian.stds, transformer.gaussian.loadings.T
    levels = dict(zip(sigmas, zip(*model.prepare(stds.new_tensor(sigmas).view(-1, 1, 1)), strict=True), strict=True))

    def denoise(noisy: Tensor, sigma: float) -> Denoised:
        latents = model(noisy, *levels[sigma])
        return Denoised(latents[:, : len(stds)] * stds, latents @ loadings)

    return denoise


def sample(
    transformer: DiffSurfTransformer,
    denoiser: Denoiser,
    scheduler: Any,
    latents: Tensor,
    steps: int,
    generator: torch.Generator | None = None,
) -> Denoised:
    """From unit noise (B, N, channels) to a clean surface."""
    if not transformer.config.gaussian_first:
        return run_scheduler(denoiser, scheduler, latents, steps, generator)
    # The denoiser sees only the basis's coefficients, which are fewer, and are unit noise too.
    basis = transformer.gaussian.basis
    coefficients, conditions = run_scheduler(denoiser, scheduler, latents.flatten(1) @ basis, steps, generator)
    return Denoised((coefficients @ basis.T).view_as(latents), conditions)


def settle(transformer: DiffSurfTransformer, denoiser: Denoiser, estimate: Denoised) -> Denoised:
    """Climb to the nearest likely shape. A sample that ended between two objects would be a rough mix of them."""
    basis = transformer.gaussian.basis
    coefficients, conditions = estimate.vertices.flatten(1) @ basis, estimate.conditions
    for sigma in _SETTLING:
        coefficients, conditions = denoiser(coefficients, sigma)
    return Denoised((coefficients @ basis.T).view_as(estimate.vertices), conditions)


def follow_flow(denoiser: Denoiser, noisy: Tensor, sigmas: Sequence[float]) -> tuple[Tensor, Denoised]:
    """Carry noisy vertices through log-spaced levels, up or down, and return them with their clean estimate.

    diffusers' schedulers run one way, and their inverses do not retrace them. This is the same second-order
    step in both directions.
    """
    estimate = earlier = denoiser(noisy, sigmas[0])
    for sigma, following in itertools.pairwise(sigmas):
        clean = torch.lerp(earlier.vertices, estimate.vertices, 1.5)
        noisy = torch.lerp(clean, noisy, following / sigma)
        earlier, estimate = estimate, denoiser(noisy, following)
    return noisy, estimate
