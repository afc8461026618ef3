"""The arguments of a recovery: people, a box and a camera."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from diffsurf.detectors import Box, Detection
from diffsurf.errors import InputError
from diffsurf.pipelines import inputs
from diffsurf.pipelines.fit_inputs import FEWEST_KEYPOINTS

Person = Detection | Mapping[str, ArrayLike]
People = Person | Sequence[Person]

# Above this the lifter and the fit take a keypoint for an exact label, which no detection is.
_MOST_CONFIDENCE = 0.9


def read_person(person: Person, joint_names: Sequence[str]) -> Detection | None:
    """With checked keypoints, or None if too few are seen."""
    if isinstance(person, Mapping):
        person = Detection({name: np.asarray(point) for name, point in person.items()})
    if not isinstance(person, Detection):
        raise InputError(
            f"a person must be a Detection or a mapping from joint names to keypoints, not {type(person).__name__}. "
            "For a file, pass diffsurf.formats.keypoints.read_keypoints(path).people()"
        )
    inputs.joint_ids([*person.keypoints, *person.joints], joint_names)
    keypoints = {}
    for name, given in person.keypoints.items():
        point = np.asarray(given)
        if point.shape not in ((2,), (3,)) or point.dtype.kind not in "uif":
            raise InputError(f"keypoint {name!r} must be (x, y) or (x, y, confidence), not {given}")
        if np.isfinite(point).all():
            keypoints[name] = np.array([*point[:2], min([*point[2:], _MOST_CONFIDENCE])], float)
    checked = Detection(keypoints, person.joints, person.mirrored)
    return checked if len(checked.seen) >= FEWEST_KEYPOINTS and checked.box.diagonal > 0 else None


def read_people(people: People, joint_names: Sequence[str]) -> list[Detection]:
    each = people if isinstance(people, Sequence) else [people]
    return [checked for person in each if (checked := read_person(person, joint_names)) is not None]


def read_box(box: ArrayLike | None, image_size: tuple[int, int] | None) -> Box | None:
    if box is None:
        return None
    checked = Box(*inputs.batch("box", np.ravel(box), (4,))[0].tolist())
    if checked.size.min() < 2:
        raise InputError(f"box must be (left, top, right, bottom) in pixels, not {tuple(checked)}")
    if image_size is not None and not checked.overlap(Box(0, 0, *image_size)):
        raise InputError(f"box lies outside the photo, which is {image_size[0]} x {image_size[1]}")
    return checked


def intrinsics_of(
    image_size: tuple[int, int] | None, focal_length: float | None, people: Sequence[Detection]
) -> np.ndarray:
    """A (3, 3) camera. Its focal length is by default the picture's diagonal, as a normal lens's is."""
    corners = np.array([person.box for person in people])
    if image_size is None:  # the people are taken to fill the middle half of the picture
        frame = Box(*corners[:, :2].min(0), *corners[:, 2:].max(0))
        usual = 2 * frame.diagonal
    else:
        if len(image_size) != 2:
            raise InputError(f"image_size must be (width, height), not {image_size}")
        frame = Box(0, 0, *(inputs.count("image_size", side, 1_000_000) for side in image_size))
        usual = frame.diagonal
        if not any(frame.overlap(person.box) for person in people):
            raise InputError(f"the keypoints lie outside the picture, which is {image_size[0]} x {image_size[1]}")
    focal = usual if focal_length is None else focal_length
    focal = inputs.number("focal_length in pixels", focal, round(0.1 * usual), round(200 * usual))
    return np.array([[focal, 0, frame.centre[0]], [0, focal, frame.centre[1]], [0, 0, 1]], np.float32)


def keypoint_table(people: Sequence[Detection], joint_names: Sequence[str]) -> np.ndarray:
    """(B, J, 3), with zeros where not seen."""
    return np.array([[person.seen.get(name, (0, 0, 0)) for name in joint_names] for person in people], np.float32)
