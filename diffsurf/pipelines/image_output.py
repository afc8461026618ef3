"""What a recovery returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from diffsurf.detectors import Detection
from diffsurf.errors import InputError
from diffsurf.geometry.overlay import draw_over
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.surfaces import Surfaces


@dataclass(eq=False)
class DiffSurfImageOutput(DiffSurfOutput):
    """Surfaces in the camera's frame: X right, Y up, and the camera at the origin looking down -Z.

    Each person has `num_hypotheses` consecutive rows, of which the first is the best estimate.

    Attributes:
        detections: each person's keypoints.
        photo: the upright RGB photo, or None.
        intrinsics: the (3, 3) camera as OpenCV writes it. `camera` holds the projections for this frame.
        overlay: the photo with each person's best estimate, drawn when asked for.
    """

    detections: list[Detection] = field(default_factory=list)
    photo: Image.Image | None = None
    intrinsics: np.ndarray = field(default_factory=lambda: np.eye(3))

    @property
    def num_hypotheses(self) -> int:
        return len(self) // len(self.detections)

    @cached_property
    def overlay(self) -> Image.Image:
        return self.draw()

    def draw(self, hypothesis: int = 0) -> Image.Image:
        """The photo with this hypothesis of each person."""
        if self.photo is None or self.camera is None:
            raise InputError("an overlay needs the photo")
        if not 0 <= hypothesis < self.num_hypotheses:
            raise InputError(f"hypothesis must be from 0 to {self.num_hypotheses - 1}, not {hypothesis}")
        rows = slice(hypothesis, None, self.num_hypotheses)
        return draw_over(self.photo, self.vertices[rows], self.faces, self.camera[rows])

    def together(self) -> Surfaces:
        """All the people as one mesh, each in their place, with a row for each hypothesis."""
        count, size = len(self.detections), self.vertices.shape[1]
        vertices = np.concatenate(np.split(self.vertices, count), axis=1)
        faces = np.concatenate([self.faces.astype(np.int32) + person * size for person in range(count)])
        uv_faces = None if self.uv_faces is None else np.tile(self.uv_faces, (count, 1))
        return Surfaces(vertices, faces, vertices[:, :0], [], self.uv, uv_faces)
