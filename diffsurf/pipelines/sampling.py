"""The denoising loop that every pipeline uses."""

import copy
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.models import schedule
from diffsurf.models.conditions import ABSENT, Conditions
from diffsurf.models.free import DiffSurfFreeDenoiser
from diffsurf.models.transformer import Denoised, DiffSurfTransformer

MAX_GUIDANCE = 5

# From noisy vertices and their noise level to the expected clean surface.
Denoiser = Callable[[Tensor, float], Denoised]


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
        if not guidance_scale:
            return estimate
        # The equation mixes noises. Clean estimates are linear in those, so the same mix applies.
        free = denoise(noisy, sigma, None)
        return Denoised(*(torch.lerp(a, b, -guidance_scale) for a, b in zip(estimate, free, strict=True)))

    return guided


def run_scheduler(
    denoiser: Denoiser, scheduler: Any, latents: Tensor, steps: int, generator: torch.Generator | None = None
) -> Denoised:
    """Follow any diffusers scheduler from unit noise (B, N, 3) to a clean surface."""
    if scheduler.config.prediction_type != "v_prediction":
        raise InputError("the scheduler must come from the pipeline's: Scheduler.from_config(pipe.scheduler.config)")
    # Schedulers keep state, and pipelines and threads share one.
    scheduler = copy.copy(scheduler)
    scheduler.set_timesteps(steps)
    table = (1 / scheduler.alphas_cumprod - 1).sqrt()
    sigmas = schedule.sigma_at(table, scheduler.timesteps).tolist()
    options = {"generator": generator} if "generator" in inspect.signature(scheduler.step).parameters else {}

    sample = latents * scheduler.init_noise_sigma
    for index, (timestep, sigma) in enumerate(zip(scheduler.timesteps, sigmas, strict=True)):
        noisy = schedule.to_noisy(scheduler.scale_model_input(sample, timestep), sigma)
        estimate = denoiser(noisy, sigma)
        if index + 1 < len(sigmas):
            velocity = schedule.to_velocity(noisy, estimate.vertices, sigma)
            sample = scheduler.step(velocity, timestep, sample, **options).prev_sample
    return estimate


def sample_freely(
    transformer: DiffSurfTransformer,
    model: DiffSurfFreeDenoiser,
    scheduler: Any,
    latents: Tensor,
    steps: int,
    generator: torch.Generator | None,
) -> Denoised:
    """As `run_scheduler`, among the Gaussian's coefficients. Its basis is orthonormal, so noise stays unit noise."""
    gaussian = transformer.gaussian

    def denoise(noisy: Tensor, sigma: float) -> Denoised:
        estimate = model(noisy[None], noisy.new_full((1, 1, 1), sigma))[0]
        return Denoised(estimate[:, : gaussian.rank] * gaussian.stds, estimate)

    found = run_scheduler(denoise, scheduler, latents.flatten(1) @ gaussian.basis, steps, generator).conditions
    return Denoised(gaussian.decode(found).view_as(latents), found @ gaussian.loadings.T)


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
