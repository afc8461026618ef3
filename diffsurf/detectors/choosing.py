"""Which of several people is meant, in one picture or through a video."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal, TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from diffsurf.detectors.interface import Box, Detection, NobodyFoundError
from diffsurf.errors import InputError

Choice = int | Literal["all"]
Item = TypeVar("Item")

# As shares of a person's size: the longest move between sightings, and what each frame unseen counts for.
_LONGEST_MOVE = 0.6
_STALENESS = 0.004


def choose(candidates: Iterable[Item], choice: Choice, subject: str, advice: str = "") -> list[Item]:
    """Takes no more of `candidates` than it must."""
    if choice != "all" and not (isinstance(choice, int | np.integer) and 0 <= choice < 10_000):
        raise InputError(f"person must be 'all' or a number counted from 0, not {choice!r}")
    found = list(islice(candidates, None if choice == "all" else choice + 1))
    if not found:
        raise NobodyFoundError(f"no {subject} was found{advice}")
    if choice != "all" and len(found) <= choice:
        raise InputError(f"there is no {subject} {choice}: {len(found)} found, and they are counted from 0")
    return found if choice == "all" else found[-1:]


def rank(people: Iterable[Detection], box: Box | None) -> list[Detection]:
    """The largest first, or only the one that best fills `box`."""
    return sorted(people, key=_prominence, reverse=True) if box is None else box.best_of(people)


def follow(frames: Sequence[Sequence[Detection]], box: Box | None) -> list[dict[int, Detection]]:
    """Each person's detections by frame, the most prominent first. With `box`, the one who first appears there."""
    tracks: list[dict[int, Detection]] = []
    for frame, people in enumerate(frames):
        open_tracks = [track for track in tracks if (frame - next(reversed(track))) * _STALENESS < _LONGEST_MOVE]
        costs = np.array([[_cost(track, frame, person) for track in open_tracks] for person in people])
        pairs = zip(*linear_sum_assignment(costs.reshape(len(people), len(open_tracks))), strict=True)
        owners = {row: open_tracks[column] for row, column in pairs if costs[row, column] < _LONGEST_MOVE}
        if len(people) == len(tracks) == 1:  # with nobody else about, a jump is a cut or a bad frame
            owners = {0: tracks[0]}
        for row, person in enumerate(people):
            if row in owners:
                owners[row][frame] = person
            else:
                tracks.append({frame: person})
    if box is None:
        return sorted(tracks, key=lambda track: -sum(map(_prominence, track.values())))
    chosen = box.best_of(track[min(track)] for track in tracks)
    return [track for track in tracks if track[min(track)] in chosen]


def _cost(track: dict[int, Detection], frame: int, person: Detection) -> float:
    last = next(reversed(track))
    return min(_LONGEST_MOVE, track[last].distance(person) + _STALENESS * (frame - last))


def _prominence(person: Detection) -> float:
    """Size, with a discount for the few scattered keypoints of a false detection."""
    return person.box.diagonal * min(1, len(person.seen) / 8)
