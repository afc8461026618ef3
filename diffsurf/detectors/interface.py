"""What a detector returns. Pixels count from the upright photo's top left corner, with y down."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from diffsurf.errors import InputError

# A keypoint with less confidence than this is a guess, and counts as not seen.
LEAST_CONFIDENCE = 0.1
_LEAST_OVERLAP, _MOSTLY = 0.2, 0.8


class NobodyFoundError(InputError):
    """The picture shows no person, or no hand."""


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.left + self.right, self.top + self.bottom]) / 2

    @property
    def size(self) -> np.ndarray:
        return np.array([self.right - self.left, self.bottom - self.top])

    @property
    def diagonal(self) -> float:
        return float(np.hypot(*self.size))

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self._shared_area(other)
        return float(shared / max(self.size.prod() + other.size.prod() - shared, 1e-9))

    def best_of(self, subjects: Iterable["Detection"]) -> list["Detection"]:
        """The one that this box was drawn around, tightly or loosely, if any."""
        meant = [
            each
            for each in subjects
            if self.overlap(each.box) > _LEAST_OVERLAP or self._shared_area(each.box) > _MOSTLY * each.box.size.prod()
        ]
        return sorted(meant, key=lambda each: -self.overlap(each.box))[:1]

    def _shared_area(self, other: "Box") -> float:
        return float((np.minimum(self[2:], other[2:]) - np.maximum(self[:2], other[:2])).clip(0).prod())


@dataclass(frozen=True, eq=False)
class Detection:
    """One person, or one hand.

    Attributes:
        keypoints: (x, y, confidence) by joint name, with confidences from 0 to 1.
        joints: the detector's own 3D estimate, if it has one: metres about any origin, with X right, Y up and Z
            towards the camera.
        mirrored: the subject is the model's mirror image, as a left hand is.
    """

    keypoints: dict[str, np.ndarray]
    joints: dict[str, np.ndarray] = field(default_factory=dict)
    mirrored: bool = False

    @cached_property
    def seen(self) -> dict[str, np.ndarray]:
        return {name: point for name, point in self.keypoints.items() if point[2] >= LEAST_CONFIDENCE}

    @cached_property
    def box(self) -> Box:
        pixels = np.array([point[:2] for point in self.seen.values()] or [np.zeros(2)])
        return Box(*pixels.min(0).tolist(), *pixels.max(0).tolist())

    def distance(self, other: "Detection") -> float:
        """The mean gap between the keypoints that both have, as a share of the larger one's size."""
        ours, theirs = self.seen, other.seen
        gaps = [np.hypot(*(ours[name] - theirs[name])[:2]) for name in ours.keys() & theirs.keys()]
        return float(np.mean(gaps)) / max(self.box.diagonal, other.box.diagonal, 1e-9) if gaps else np.inf


class Detector(Protocol):
    def __call__(self, photo: Image.Image, box: Box | None) -> Iterable[Detection]:
        """The subjects of an RGB photo, the most prominent first, or the one in `box`.

        A pipeline takes only as many as it needs, so a generator can leave the costly search for last.
        """
