"""Which joint each of a file's keypoints is."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from diffsurf.errors import InputError
from diffsurf.formats.motion.layouts import LAYOUTS, Layout, find_layout
from diffsurf.formats.motion.names import HUMAN_JOINT_NAMES, name_key, unknown_name_error

from .documents import Person

_ORDERS_IN_2D = ("coco17", "openpose18", "halpe26", "wholebody133", "mediapipe33")
# BODY_25's neck is midway between its shoulders, and its mid-hip between its hips. In BODY_25B these rows are not.
_MIDPOINTS = ((1, 2, 5), (8, 9, 12))
_SURELY_MIDWAY, _SURELY_NOT = 0.2, 0.33


def choose_layout(people: Sequence[Person], asked: str | None) -> Layout:
    counts = sorted({len(person.points) for person in people})
    if len(counts) > 1:
        raise InputError(f"some people have {counts[0]} keypoints and others {counts[-1]}.")
    if asked is not None:
        layout = find_layout(asked)
        if counts[0] not in layout.sizes:
            raise InputError(f"there are {counts[0]} keypoints a person, which --layout {asked} does not have.")
        return layout
    if counts == [25]:
        return _one_of_25(people)
    if counts == [17] and people[0].tool is None:
        raise InputError("a plain list of 17 keypoints has two usual orders. Pass --layout coco17 or --layout h36m17.")
    for name in _ORDERS_IN_2D:
        if counts[0] in LAYOUTS[name].sizes:
            return LAYOUTS[name]
    raise InputError(
        f'no known tool writes {counts[0]} keypoints a person. Pass --layout, or name them: {{"nose": [x, y], ...}}.'
    )


def _one_of_25(people: Sequence[Person]) -> Layout:
    seen, pixels = np.stack([each.seen for each in people]), np.stack([each.points[:, :2] for each in people])
    low, high = np.where(seen[..., None], pixels, np.inf).min(1), np.where(seen[..., None], pixels, -np.inf).max(1)
    shortest = 0.12 * np.linalg.norm(high - low, axis=-1) + 1e-9  # seen from the side, a pair has no length
    offsets = np.full(len(people), np.nan)
    for rows in _MIDPOINTS:
        middle, first, second = pixels[:, rows].swapaxes(0, 1)
        offset = np.hypot(*(middle - (first + second) / 2).T) / np.maximum(np.hypot(*(first - second).T), shortest)
        offsets = np.fmax(offsets, np.where(seen[:, rows].all(1), offset, np.nan))
    usual = np.nanmedian(offsets) if np.isfinite(offsets).any() else np.nan
    if usual < _SURELY_MIDWAY:
        return LAYOUTS["body25"]
    if usual > _SURELY_NOT:
        return LAYOUTS["body25b"]
    raise InputError("too little is seen to tell BODY_25 from BODY_25B. Pass --layout body25 or --layout body25b.")


@cache
def resolve_name(name: str, known_names: tuple[str, ...] = HUMAN_JOINT_NAMES) -> str | None:
    """Our name for a keypoint, or None for one of a known tool that the model lacks."""
    layouts = [LAYOUTS[each] for each in (*_ORDERS_IN_2D, "body25")]
    spellings = [pair for layout in layouts for pair in zip(layout.source_names, layout.targets, strict=True)]
    targets = {name_key(each): each for each in known_names} | {
        name_key(theirs): ours for theirs, ours in spellings if ours in known_names or ours is None
    }
    if name_key(name) not in targets:
        raise unknown_name_error(name, known_names)
    return targets[name_key(name)]
