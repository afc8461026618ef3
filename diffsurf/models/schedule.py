"""Noise levels, and the one place that knows the v-parameterisation.

A noisy value is `clean + sigma * noise`, centred on the data's mean and in the model's unit of length.
A scheduler's `sample` is that over `sqrt(1 + sigma**2)`.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

NUM_TRAIN_TIMESTEPS = 1000
# A level at which vertices tell nothing, so that the denoiser answers with the mean.
PURE_NOISE = 200.0

Level = TypeVar("Level", float, Tensor)


def noise_levels(knots: Sequence[float] | None) -> Tensor:
    """Sigma at each timestep: log-linear through evenly spaced `knots`, or else the paper's sigmoid schedule."""
    if knots is None:
        betas = torch.linspace(-6, 6, NUM_TRAIN_TIMESTEPS, dtype=torch.float64).sigmoid() * 0.0199 + 1e-4
        return (1 / (1 - betas).cumprod(0) - 1).sqrt()
    positions = np.linspace(0, len(knots) - 1, NUM_TRAIN_TIMESTEPS)
    return torch.from_numpy(np.exp(np.interp(positions, np.arange(len(knots)), np.log(knots))))


def sigma_at(levels: Tensor, timesteps: Tensor) -> Tensor:
    """Read the table at timesteps that need not be whole."""
    timesteps = timesteps.to(levels).clamp(0, len(levels) - 1)
    return torch.lerp(levels[timesteps.floor().long()], levels[timesteps.ceil().long()], timesteps.frac())


def scheduler_config(knots: Sequence[float] | None) -> dict[str, object]:
    """What any diffusers scheduler must be told in order to follow these levels."""
    kept = 1 / (1 + noise_levels(knots).square())
    betas = 1 - kept / torch.cat([kept.new_ones(1), kept[:-1]])
    return {
        "num_train_timesteps": NUM_TRAIN_TIMESTEPS,
        "trained_betas": betas.tolist(),
        "prediction_type": "v_prediction",
        "timestep_spacing": "trailing",
        "clip_sample": False,
    }


def to_noisy(sample: Tensor, sigma: Level) -> Tensor:
    return sample * (1 + sigma**2) ** 0.5


def to_sample(noisy: Tensor, sigma: Level) -> Tensor:
    return noisy * (1 + sigma**2) ** -0.5


def to_velocity(noisy: Tensor, clean: Tensor, sigma: Level) -> Tensor:
    return to_sample(noisy - clean * (1 + sigma**2), sigma) / sigma


def to_clean(noisy: Tensor, velocity: Tensor, sigma: Level) -> Tensor:
    return to_sample(to_sample(noisy, sigma) - sigma * velocity, sigma)
