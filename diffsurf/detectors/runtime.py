"""Running MediaPipe's graphs, and the square views of a photo that they look at."""

import math
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from diffsurf.detectors.interface import Box
from diffsurf.errors import InputError

_INSTALL = (
    "finding keypoints in a photo needs the photo extra, on Python 3.11 or 3.12. "
    'In the project\'s folder, run: pip install ".[photo]". Keypoint files work without it'
)


class Graph:
    """One of MediaPipe's subgraphs, which carry their models inside its wheel."""

    def __init__(self, calculator: str, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
        try:
            from google.protobuf import text_format
            from mediapipe.framework import calculator_pb2
            from mediapipe.python.solution_base import SolutionBase
        except ImportError as error:
            raise InputError(f"{_INSTALL} ({error})") from None
        # protobuf objects to how MediaPipe calls it, on every frame.
        warnings.filterwarnings("ignore", "SymbolDatabase.GetPrototype")
        streams = [("input_stream", tag) for tag in inputs] + [("output_stream", tag) for tag in outputs]
        ends = " ".join(f'{kind}: "{tag}:{tag.lower()}"' for kind, tag in streams)
        config = text_format.Parse(
            f'{ends} node {{ calculator: "{calculator}" {ends} }}', calculator_pb2.CalculatorGraphConfig()
        )
        self._inputs, self._lock = [tag.lower() for tag in inputs], threading.Lock()
        with _native_logs_hidden():
            self._solution = SolutionBase(graph_config=config)
            self(np.zeros((8, 8, 3), np.uint8))  # the models load, and log, on the first picture

    def __call__(self, picture: np.ndarray) -> Any:
        from mediapipe.framework.formats.rect_pb2 import NormalizedRect

        given = {"image": picture, "roi": NormalizedRect(x_center=0.5, y_center=0.5, width=1, height=1)}
        with self._lock:
            return self._solution.process({name: given[name] for name in self._inputs})


class View(NamedTuple):
    """A square of a photo, which may reach beyond its edges."""

    centre: np.ndarray
    side: float
    angle: float = 0.0  # radians by which its top leans to the photo's right
    mirrored: bool = False

    @classmethod
    def around(cls, box: Box, margin: float = 1.0) -> "View":
        return cls(box.centre, margin * float(box.size.max()))

    @classmethod
    def pointing(cls, centre: np.ndarray, side: float, up: np.ndarray) -> "View":
        return cls(centre, side, math.atan2(up[0], -up[1]))

    @property
    def axes(self) -> np.ndarray:
        """Rows: the view's right and down, in the photo."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([(-cos, -sin) if self.mirrored else (cos, sin), (-sin, cos)])

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) places in the view, from 0 to 1, as the photo's pixels."""
        return self.centre + self.side * (points - 0.5) @ self.axes

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        """MediaPipe's (..., 3) metres, with y down and z away, in the camera's axes."""
        return np.concatenate([points[..., :2] @ self.axes, points[..., 2:]], axis=-1) * (1, -1, -1)

    def picture(self, photo: Image.Image, size: int) -> np.ndarray:
        """The view as (size, size, 3) pixels, black beyond the photo."""
        import cv2  # comes with MediaPipe, and warps several times faster than Pillow

        corners = self.to_photo(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]))
        low = np.floor(corners.min(0)).clip(0, np.subtract(photo.size, 1)).astype(int)
        high = np.ceil(corners.max(0)).clip(low + 1, photo.size).astype(int)
        # Averaging first keeps fine patterns in a large photo from aliasing.
        factor = max(1, int(self.side / size))
        reduced = np.asarray(photo.reduce(factor, (*low.tolist(), *high.tolist())))
        origin = (self.to_photo(np.full(2, 0.5 / size)) - low) / factor - 0.5
        matrix = np.column_stack([self.axes.T * self.side / size / factor, origin])
        return cv2.warpAffine(reduced, matrix, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def as_array(points: Any, fields: str) -> np.ndarray:
    return np.array([[getattr(point, name) for name in fields.split()] for point in points])


def inside(pixels: np.ndarray, photo: Image.Image) -> np.ndarray:
    return np.asarray(((pixels >= 0) & (pixels <= photo.size)).all(-1))


@contextmanager
def _native_logs_hidden() -> Iterator[None]:
    """MediaPipe's C++ writes start-up notices to descriptor 2, and has no setting that stops it."""
    sys.stderr.flush()
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)
