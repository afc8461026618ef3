"""New shapes from two of a class: one's legs under another's seat, or one's bow before another's stern."""

from collections import Counter
from itertools import permutations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from diffsurf.geometry.partition import farthest_points
from train.objects.scanning import COARSE_POINTS, NORMAL_WEIGHT

# Where the shapes of a class come apart: under a top, at a stem, or right across at half their length or height.
_SEAMS = {
    **dict.fromkeys(("chair", "table", "stool", "bench"), "top"),
    **dict.fromkeys(("car", "boat"), "length"),
    "sofa": "height",
    "lamp": "stem",
}
_TRIES = 40  # for each hybrid wanted
_MOST_STRETCH = 1.45
_MOST_USES = 8  # of each part
_MOST_OFFSPRING = 2.5  # hybrids in a class, for each of its shapes
_LEAST_CHANGE = 0.02
_XZ = [0, 2]
_ON_END = [0, 2, 1, 3, 5, 4]


class Parts(NamedTuple):
    lower: Tensor  # (N, 6)
    upper: Tensor
    seam: Tensor  # (S, 3): the underside of the top, or the section at the cut


def hybrids(shapes: Tensor, labels: list[str], count: int, points: int) -> tuple[list[Tensor], list[str]]:
    """Up to `count` shapes of so many `points`, and their labels, from (S, COARSE_POINTS, 6) shapes."""
    random, classes = np.random.default_rng(0), dict[str, list[Parts]]()
    for shape, label in zip(shapes, labels, strict=True):
        if label in _SEAMS and (parts := _split(shape, _SEAMS[label])):
            classes.setdefault(label, []).append(parts)
    pairs = [(label, *pair) for label, kin in classes.items() for pair in permutations(range(min(len(kin), 100)), 2)]
    made, uses = list[tuple[Tensor, str]](), Counter[tuple[str, int, bool]]()
    room = {label: _MOST_OFFSPRING * labels.count(label) for label in classes}
    for index in random.permutation(len(pairs))[: _TRIES * count]:
        label, below, above = pairs[index]
        halves = [(label, below, False), (label, above, True)]
        if len(made) < count and room[label] >= 1 and max(uses[half] for half in halves) < _MOST_USES:
            joined = _join(classes[label][below], classes[label][above], _SEAMS[label])
            if joined is not None:
                made.append((_spread(joined[:, _ON_END] if _SEAMS[label] == "length" else joined, points), label))
                uses.update(halves)
                room[label] -= 1
    return [shape for shape, _ in made], [label for _, label in made]


def _split(shape: Tensor, seam: str) -> Parts | None:
    if seam in ("top", "stem"):
        return _under_top(shape) if seam == "top" else _at_stem(shape)
    shape = shape[:, _ON_END] if seam == "length" else shape.clone()
    shape[:, 1] -= shape[:, 1].min()
    above = shape[:, 1] - shape[:, 1].max() / 2
    section = shape[above.abs() < 0.025, :3]
    return Parts(shape[above < 0], shape[above >= 0], section) if len(section) > 30 else None


def _under_top(shape: Tensor) -> Parts | None:
    heights = shape[:, 1]
    undersides = shape[(shape[:, 4] < -0.95) & (heights > 0.25 * heights.max()), :3]
    together = (undersides[:, None, 1] - undersides[:, 1]).abs() < 0.008
    if not len(undersides) or together.sum(1).max() < COARSE_POINTS / 30:
        return None
    seam = undersides[together[together.sum(1).argmax()]]
    is_lower = heights < seam[:, 1].min() - 0.002
    return Parts(shape[is_lower], shape[~is_lower], seam)


def _at_stem(shape: Tensor) -> Parts | None:
    heights = shape[:, 1]
    levels = torch.linspace(0.25, 0.7, 10) * heights.max()
    sections = [shape[(heights - level).abs() < 0.02, :3] for level in levels]
    stems = [each for each in sections if len(each) > 5 and _sizes(each)[_XZ].max() < 0.09]
    if not stems or _sizes(shape[heights < levels[0], :3])[_XZ].max() < 0.12:  # or it hangs from a ceiling
        return None
    is_lower = heights < stems[-1][:, 1].mean()
    return Parts(shape[is_lower], shape[~is_lower], stems[-1])


def _join(below: Parts, above: Parts, seam: str) -> Tensor | None:
    """The lower part stretched to meet the upper, unless it would not, or would make nothing new."""
    scale = torch.ones(3) if seam == "stem" else _sizes(above.seam) / _sizes(below.seam).clamp(min=1e-3)
    scale[1] = _centre(above.seam)[1] / _centre(below.seam)[1]
    if scale.log().abs().max().exp() > _MOST_STRETCH:
        return None
    positions, moved_seam = (
        (each - _centre(below.seam)) * scale + _centre(above.seam) for each in (below.lower[:, :3], below.seam)
    )
    if seam in ("top", "stem"):
        cut = positions[positions[:, 1] > _centre(above.seam)[1] - 0.04]
        meets = len(cut) > 0 and torch.cdist(cut[:, _XZ], above.seam[:, _XZ]).amin(1).quantile(0.97) < 0.035
    else:
        gaps = torch.cdist(moved_seam[:, _XZ], above.seam[:, _XZ])
        meets = max(gaps.amin(0).quantile(0.95), gaps.amin(1).quantile(0.95)) < 0.03
    if not meets or torch.cdist(positions, above.lower[:, :3]).amin(1).mean() < _LEAST_CHANGE:
        return None
    return torch.cat([torch.cat([positions, normalize(below.lower[:, 3:] / scale, dim=1)], dim=1), above.upper])


def _spread(shape: Tensor, points: int) -> Tensor:
    """So many of a shape's points, stood on the origin at a longest side of 1."""
    shape[:, :3] -= torch.where(torch.tensor([True, False, True]), _centre(shape[:, :3]), shape[:, 1].min())
    shape[:, :3] /= _sizes(shape[:, :3]).max()
    return shape[farthest_points(shape * torch.tensor([1, NORMAL_WEIGHT]).repeat_interleave(3), points)]


def _sizes(points: Tensor) -> Tensor:
    return points.amax(0) - points.amin(0)


def _centre(points: Tensor) -> Tensor:
    return (points.amax(0) + points.amin(0)) / 2
