"""What each training example is asked: how noisy its vertices are, and what it is told."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from diffsurf.models import schedule
from diffsurf.models.conditions import ABSENT, EXACT
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.training.data import Template

# Consecutive examples share their noise levels, and so one solve for the Gaussian's gain.
GROUP_SIZE = 8

_FREE, _TOGETHER, _INDEPENDENT, _GIVEN = range(4)
_SHARES = torch.tensor([0.31, 0.02, 0.01, 0.66])


class Tasks(NamedTuple):
    sigma: Tensor  # (G,)
    condition_sigmas: Tensor  # (G, S)
    unknown_frame: Tensor  # (G,): the joints are a user's, so their frame has to be found


class TaskSampler:
    def __init__(self, transformer: DiffSurfTransformer, template: Template) -> None:
        self.layout = transformer.layout
        self.paper_levels = schedule.noise_levels(None).float() if transformer.config.noise_knots is None else None
        subsets = template.joint_subsets or {template.joint_names: 1.0}
        self.subsets = torch.tensor([[name in subset for name in template.joint_names] for subset in subsets]).bool()
        self.subset_shares = torch.tensor(list(subsets.values()))

    def __call__(self, groups: int, generator: torch.Generator) -> Tasks:
        def uniform(*shape: int) -> Tensor:
            return torch.rand(groups, *shape, generator=generator)

        def chance(probability: Tensor | float, *shape: int) -> Tensor:
            return uniform(*shape) < probability

        count = self.layout.num_joints
        # Even coverage of the tasks in each batch steadies the gradient.
        kind = torch.bucketize((torch.arange(groups) + uniform()) / groups, _SHARES.cumsum(0)[:-1])
        kind = kind if count else torch.full_like(kind, _FREE)
        given = kind == _GIVEN
        sigma = self._level(uniform())
        sigma[chance(torch.where(given, 0.68, 0.01))] = schedule.PURE_NOISE

        usual = self.subsets[torch.multinomial(self.subset_shares, groups, replacement=True, generator=generator)]
        usual = usual ^ (chance(0.15, 1) & chance(0.1, count))
        present = torch.where(chance(0.85, 1), usual, chance(0.1 + 0.9 * uniform(1), count))
        tolerance = 0.003 * torch.exp(uniform(1) * math.log(0.05 / 0.003))
        per_joint = torch.exp(0.9 * torch.randn(groups, count, generator=generator) * chance(0.3, 1))
        tolerance = torch.where(chance(0.45, 1), EXACT, (tolerance * per_joint).clamp(min=EXACT))

        joints = torch.where(present & given[:, None], tolerance, ABSENT)
        joints[kind == _TOGETHER] = sigma[kind == _TOGETHER, None]
        joints[kind == _INDEPENDENT] = self._level(uniform(1))[kind == _INDEPENDENT]
        up = given & chance(torch.where(present.sum(1) > 3, 0.2, 0.8))
        body = chance(torch.where(given, 0.3, 0.25))
        return Tasks(sigma, self.layout.join_sigmas(joints, up, body), given)

    def _level(self, uniform: Tensor) -> Tensor:
        if self.paper_levels is not None:
            return self.paper_levels[(uniform * len(self.paper_levels)).long()]
        return noise_level(uniform)


def noise_level(uniform: Tensor) -> Tensor:
    """The levels that training uses, from numbers between 0 and 1."""
    return 0.35 * torch.exp(0.95 * torch.logit(0.008 + 0.982 * uniform))
