"""The handles of each kind of body, and poses to start from."""

from typing import NamedTuple

import numpy as np

from diffsurf import DiffSurfPipeline, InputError
from diffsurf.pipelines.puppet import Point, Puppet
from diffsurf_demo import models

AT_REST, RANDOM = "at rest", "random"


class Handles(NamedTuple):
    pinned: tuple[str, ...]
    free: tuple[str, ...]  # these follow the body until they are dragged


_PERSON = Handles(
    ("head", "left_wrist", "right_wrist", "left_ankle", "right_ankle"),
    ("pelvis", "left_elbow", "right_elbow", "left_knee", "right_knee"),
)
_HAND = Handles(("wrist", "thumb_tip", "index_tip", "middle_tip", "ring_tip", "pinky_tip"), ())
_ANIMAL = Handles(
    ("head", "left_front_paw", "right_front_paw", "left_hind_paw", "right_hind_paw"), ("pelvis", "nose", "tail_tip")
)

# For a person of this height: the head, wrists and ankles, as left, up from their place at rest, and forward.
_USUAL_HEIGHT = 1.75
STANCES = {
    "waving": [(0, -0.015, 0.04), (0.47, 0.62, 0.14), (-0.27, -0.25, 0.08), (0.13, 0, 0), (-0.13, 0, 0)],
    "standing": [(0, -0.01, 0.04), (0.27, -0.25, 0.08), (-0.27, -0.25, 0.08), (0.11, 0, 0), (-0.11, 0, 0)],
    "squatting": [(0, -0.5, 0.2), (0.2, -0.15, 0.62), (-0.2, -0.15, 0.62), (0.2, 0, 0), (-0.2, 0, 0)],
    "kicking": [(-0.14, -0.06, 0), (0.42, 0.2, 0.22), (-0.55, 0.05, 0.05), (0.62, 0.5, 0.32), (-0.06, 0, 0)],
    "running": [(0, -0.08, 0.2), (0.24, -0.1, -0.18), (-0.16, 0.14, 0.45), (0.09, 0.02, 0.3), (-0.09, 0.28, -0.5)],
    "star": [(0, -0.05, 0.03), (0.56, 0.66, 0.06), (-0.56, 0.66, 0.06), (0.36, 0, 0), (-0.36, 0, 0)],
}


def handles(model: str) -> Handles:
    joints = set(models.load(DiffSurfPipeline, model).joint_names)
    return next(each for each in (_PERSON, _HAND, _ANIMAL) if joints.issuperset(each.pinned))


def names(model: str) -> list[str]:
    return [*STANCES, RANDOM] if handles(model) is _PERSON else [AT_REST, RANDOM]


def pins(model: str, seed: int, stance: str) -> dict[Point, np.ndarray]:
    """For the body that the seed gives."""
    if stance not in names(model):
        raise InputError(f"the poses of {model} are {', '.join(names(model))}")
    puppet, pinned = models.puppet(model, seed), handles(model).pinned
    if stance == AT_REST:
        return {name: puppet.at_rest(name) for name in pinned}
    if stance == RANDOM:
        result = models.sample(model, seed)
        return {name: result.joints[0, result.joint_names.index(name)] for name in pinned}
    places = on_person(puppet, np.array(STANCES[stance]))
    return {name: puppet.within_reach(places, name) for name in places}


def on_person(puppet: Puppet, stance: np.ndarray) -> dict[Point, np.ndarray]:
    """(..., 5, 3) in the form of `STANCES`, as places for this body."""
    scaled = np.moveaxis(stance, -2, 0) * puppet.height / _USUAL_HEIGHT
    return {name: each + puppet.at_rest(name) * (0, 1, 0) for name, each in zip(_PERSON.pinned, scaled, strict=True)}
