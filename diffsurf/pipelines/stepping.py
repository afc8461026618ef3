"""Following a diffusers scheduler from noise to a clean estimate."""

import copy
import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.models import schedule
from diffsurf.models.transformer import Denoised

# From noisy vertices and their noise level to the expected clean surface.
Denoiser = Callable[[Tensor, float], Denoised]

_MOST_PLANNED_STEPS = 64


class Plan(NamedTuple):
    """A scheduler's noise levels and, if its steps are linear, what they come to.

    Row i of `mixes` gives step i's noisy value from the starting noise and the earlier steps' estimates. One product
    then stands for a scheduler's step, which costs as much as a small network.
    """

    sigmas: list[float]
    mixes: Tensor | None


def plan_of(scheduler: Any, steps: int) -> Plan:
    if scheduler.config.prediction_type != "v_prediction":
        raise InputError("the scheduler must come from the pipeline's: Scheduler.from_config(pipe.scheduler.config)")
    return _plan(scheduler, steps, id(scheduler.config))


@lru_cache(maxsize=64)
def _plan(scheduler: Any, steps: int, config_id: int) -> Plan:
    sigmas = _ready(scheduler, steps)[1]
    if steps > _MOST_PLANNED_STEPS:
        return Plan(sigmas, None)
    # Each unknown is an axis. The last entry is a blend of them, which only linear steps keep in proportion.
    blend = torch.linspace(-3, 3, len(sigmas) + 1)
    unknowns, seen = torch.cat([torch.eye(len(blend)), blend[:, None]], dim=1)[:, None], list[Tensor]()

    def trace(noisy: Tensor, sigma: float) -> Denoised:
        seen.append(noisy)
        return Denoised(unknowns[len(seen)], noisy)

    _step_through(trace, scheduler, unknowns[0], steps, torch.Generator())
    mixes, blended = torch.cat(seen).split([len(blend), 1], dim=1)
    return Plan(sigmas, mixes if torch.allclose(mixes @ blend, blended[:, 0], rtol=1e-3, atol=1e-4) else None)


def run_scheduler(
    denoiser: Denoiser, scheduler: Any, noise: Tensor, steps: int, generator: torch.Generator | None = None
) -> Denoised:
    sigmas, mixes = plan_of(scheduler, steps)
    if mixes is None:
        return _step_through(denoiser, scheduler, noise, steps, generator)
    history = noise.new_empty(len(sigmas) + 1, *noise.shape)
    history[0], flat, mixes = noise, history.flatten(1), mixes.to(noise.device)
    for known, sigma in enumerate(sigmas, 1):
        estimate = denoiser((mixes[known - 1, :known] @ flat[:known]).view_as(noise), sigma)
        history[known] = estimate.vertices
    return estimate


def _ready(scheduler: Any, steps: int) -> tuple[Any, list[float]]:
    # Schedulers keep state, and pipelines and threads share one.
    scheduler = copy.copy(scheduler)
    scheduler.set_timesteps(steps)
    return scheduler, schedule.sigma_at((1 / scheduler.alphas_cumprod - 1).sqrt(), scheduler.timesteps).tolist()


def _step_through(
    denoiser: Denoiser, scheduler: Any, noise: Tensor, steps: int, generator: torch.Generator | None
) -> Denoised:
    scheduler, sigmas = _ready(scheduler, steps)
    options = {"generator": generator} if "generator" in inspect.signature(scheduler.step).parameters else {}
    sample = noise * scheduler.init_noise_sigma
    for index, (timestep, sigma) in enumerate(zip(scheduler.timesteps, sigmas, strict=True)):
        noisy = schedule.to_noisy(scheduler.scale_model_input(sample, timestep), sigma)
        estimate = denoiser(noisy, sigma)
        if index + 1 < len(sigmas):
            velocity = schedule.to_velocity(noisy, estimate.vertices, sigma)
            sample = scheduler.step(velocity, timestep, sample, **options).prev_sample
    return estimate
