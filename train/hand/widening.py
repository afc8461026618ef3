"""Many plausible poses from the few distinct ones that were recorded."""

import torch
from torch import Tensor

from train.hand.fitting import Fitter
from train.hand.gestures import GESTURES, NO_GESTURE, gestures_of
from train.hand.kinematics import within_limits

_GESTURE_SHARE = 0.24
_JITTER = torch.tensor([0.04, 0.07, 0.02, 0.03, 0.08, 0.08])


def widen(fitter: Fitter, angles: Tensor, weights: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """About `count` poses: blends and per-finger mixes of `angles`, and an even share of each named gesture."""

    def uniform(size: int, *shape: int) -> Tensor:
        return torch.rand(size, *shape, 1, generator=generator)

    def pick(size: int, odds: Tensor = weights) -> Tensor:
        return angles[torch.multinomial(odds, size, replacement=True, generator=generator)]

    size = round(count * (1 - _GESTURE_SHARE))
    free = torch.lerp(pick(size), pick(size), 0.5 * uniform(size, 1) ** 2)
    swapped = (uniform(size, 5) < 0.3) & (uniform(size, 1) < 0.8)
    # The ring finger shares tendons with its neighbours, so it is swapped only along with one of them.
    swapped[:, 3] = torch.where(uniform(size) < 0.5, swapped[:, 2], swapped[:, 4]) & (uniform(size) < 0.7)
    poses = [torch.lerp(free, pick(size), swapped * uniform(size, 1) ** 0.3)]

    gestures, size = gestures_of(fitter.posed(angles)), round(count * _GESTURE_SHARE / len(GESTURES))
    for gesture in gestures[gestures != NO_GESTURE].unique():
        odds = weights * (gestures == gesture)
        blend = torch.lerp(pick(size, odds), pick(size, odds), 0.5 * uniform(size, 1))
        poses.append(torch.lerp(blend, pick(size), 0.08 * uniform(size, 1)))

    rough = torch.cat(poses)
    rough = within_limits(rough + _JITTER * torch.randn(rough.shape, generator=generator))
    return torch.cat([chunk[fitter.is_clear(chunk)] for chunk in map(fitter.untangle, rough.split(2048))])
