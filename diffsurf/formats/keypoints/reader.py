"""From a file or a folder of them to people in pixels, by picture."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from diffsurf.detectors import Detection
from diffsurf.errors import InputError
from diffsurf.formats.motion.limits import MAX_JSON_BYTES, check_size
from diffsurf.formats.motion.names import HUMAN_JOINT_NAMES
from diffsurf.formats.motion.reader import blaming, reading
from diffsurf.formats.motion.text import open_text
from diffsurf.motion import MAX_MAGNITUDE

from .documents import IN_THREE_DIMENSIONS, Person, Picture, pictures_of
from .orders import choose_layout, resolve_name

MAX_FRAMES = 100_000
_LONGEST_USUAL_STEP = 30  # pictures numbered further apart than this are not frames of one video
_LAST_NUMBER = re.compile(r"(.*?)(\d+)(\D*)")
_LONGEST_NAME = 255  # a file system's, which keeps that search quick


@dataclass(frozen=True)
class KeypointFile:
    """`pictures` holds the people of each picture, by its name or number. `notes` says what was worked out."""

    pictures: dict[str, list[Detection]]
    notes: tuple[str, ...] = ()

    def people(self, photo: str | Path | None = None) -> list[Detection]:
        """Those of the only picture, or of the one named as `photo` is, or as its COCO id."""
        if len(self.pictures) == 1:
            return next(iter(self.pictures.values()))
        matches = [name for name in self.pictures if photo is not None and _identity(name) == _identity(str(photo))]
        if len(matches) != 1:
            raise InputError(
                f"the keypoints are of {len(self.pictures):,} pictures, such as {next(iter(self.pictures))}, and "
                f"{len(matches) or 'none'} of them {'is' if len(matches) < 2 else 'are'} {photo or 'named'}. "
                "Choose one with --frame."
            )
        return self.pictures[matches[0]]

    def frame(self, number: int) -> list[Detection]:
        """Those of the picture whose name ends in this number."""
        matches = [name for name in self.pictures if _numbered(name)[1] == number]
        if len(matches) != 1:
            raise InputError(
                f"{len(matches) or 'no'} pictures have the number {number}. "
                f"They are named as {next(iter(self.pictures))} is."
            )
        return self.pictures[matches[0]]

    def frames(self) -> list[list[Detection]]:
        """The pictures as a video, in the order of their numbers, with nobody in those left out."""
        series, numbers = zip(*map(_numbered, self.pictures), strict=True)
        steps = np.diff(sorted(numbers))
        if len(set(series)) > 1 or (len(steps) and (steps.min() == 0 or np.median(steps) > _LONGEST_USUAL_STEP)):
            raise InputError(
                f"the {len(numbers):,} pictures are not numbered as the frames of one video are. "
                "Choose one by giving its photo, or with --frame."
            )
        first, last = min(numbers), max(numbers)
        _check_count(last - first + 1)
        by_number = dict(zip(numbers, self.pictures.values(), strict=True))
        return [by_number.get(number, []) for number in range(first, last + 1)]


def read_keypoints(
    path: str | Path,
    *,
    layout: str | None = None,
    image_size: tuple[int, int] | None = None,
    known_names: Sequence[str] = HUMAN_JOINT_NAMES,
) -> KeypointFile:
    """Read a JSON file, or a folder with one for each frame.

    Args:
        layout: the keypoints' order, such as "body25b", where the file does not settle it.
        image_size: width and height, which keypoints that run from 0 to 1 need.
        known_names: the model's joints, for files that name their keypoints.
    """
    folder = Path(path).is_dir()
    files = sorted(file for file in Path(path).glob("[!.]*") if file.suffix.lower() == ".json") if folder else [path]
    with blaming(str(path)):
        _check_count(len(files))
    pictures = [picture for file in files for picture in _read_pictures(Path(file), alone=folder)]
    with blaming(str(path)):
        people = [person for picture in pictures for person in picture.people]
        if not people:
            raise InputError("there is no person in it." if files else "there is no .json file in this folder.")
        notes = []
        targets: Sequence[str | None] = ()
        if unnamed := [person for person in people if person.names is None]:
            chosen = choose_layout(unnamed, layout)
            targets = chosen.targets
            notes.append(f"Keypoints are read in the {chosen.name} order.")
        scale = _pixels_a_unit(people, image_size)

        def detection(person: Person) -> Detection:
            names = [resolve_name(name, tuple(known_names)) for name in person.names] if person.names else targets
            rows = zip(names, person.points * (*scale, 1), person.seen, strict=False)
            # COCO's labels have 2 for "visible", and AlphaPose's scores can pass 1.
            return Detection({name: point.clip(max=(np.inf, np.inf, 1)) for name, point, seen in rows if name and seen})

        return KeypointFile({name: list(map(detection, found)) for name, found in pictures}, tuple(notes))


def _read_pictures(path: Path, alone: bool) -> list[Picture]:
    with reading(path) as file:
        check_size(file.stat().st_size, MAX_JSON_BYTES)
        try:
            with open_text(file) as text:
                pictures = pictures_of(json.load(text), file.name)
        except InputError:
            raise
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}).") from None
        except KeyError as error:
            raise InputError(f"an entry has no {error}.") from None
        except (AttributeError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"the keypoints are not laid out as a known tool writes them ({error}).") from None
        if alone and len(pictures) > 1:
            raise InputError(f"this holds {len(pictures):,} pictures, and in a folder each file is one frame.")
        return [Picture(file.name, picture.people) for picture in pictures] if alone else pictures


def _pixels_a_unit(people: list[Person], image_size: tuple[int, int] | None) -> tuple[int, int]:
    places = np.concatenate([person.points[person.seen, :2] for person in people])
    if any((person.points[:, 2] < 0).any() for person in people):
        raise InputError(f"a confidence is negative, so perhaps {IN_THREE_DIMENSIONS}")
    if not len(places):
        raise InputError("no keypoint has a confidence above zero.")
    if (furthest := np.abs(places).max()) > MAX_MAGNITUDE:
        raise InputError(f"a keypoint is at {furthest:g}, which is no place in a picture.")
    if furthest > 5:
        return 1, 1
    if np.mean(places < 0) > 0.25:
        raise InputError(IN_THREE_DIMENSIONS)
    if image_size is None:
        raise InputError("the keypoints run from 0 to 1, so give their photo, or --image-size WIDTH HEIGHT.")
    if not all(1 <= side <= MAX_MAGNITUDE for side in image_size):
        raise InputError("--image-size must be a picture's width and height in pixels.")
    return image_size


def _check_count(count: int) -> None:
    if count > MAX_FRAMES:
        raise InputError(f"there are more than {MAX_FRAMES:,} frames, which is the limit. Split the clip.")


def _stem(name: str) -> str:
    """Without folders or a suffix. In "cam01.0050" the digits are no suffix."""
    return re.sub(r"\.[a-z]\w{1,3}$", "", PureWindowsPath(name).name[-_LONGEST_NAME:].lower())


def _identity(name: str) -> str:
    return _stem(name).removesuffix("_keypoints").lstrip("0")


def _numbered(name: str) -> tuple[str, int]:
    """The name without its last number, and that number."""
    match = _LAST_NUMBER.fullmatch(_stem(name))
    return (match[1] + match[3], int(match[2])) if match else (name, -1)
