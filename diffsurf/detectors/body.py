"""People, by MediaPipe's BlazePose: one network proposes them, and another finds the keypoints of each."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from diffsurf.detectors.interface import Box, Detection
from diffsurf.detectors.runtime import Graph, View, as_array, inside
from diffsurf.detectors.search import Searcher
from diffsurf.formats.motion.layouts import LAYOUTS

_NAMES = LAYOUTS["mediapipe33"].targets
_ROWS = {name: row for row, name in enumerate(_NAMES) if name}
_OPPOSITE = {name: name.replace(*(("left", "right") if "left" in name else ("right", "left"))) for name in _ROWS}
_MIRRORED_ROWS = {name: _ROWS[_OPPOSITE[name]] for name in _ROWS}
_PROPOSAL_SIZE, _LANDMARK_SIZE = 224, 256
_MARGIN = 1.25  # as the landmark network was trained
# BlazePose's landmarks are not quite the model's joints: its hips are narrower, its ankles higher. Each moves by
# these shares of the way to its neighbours, fitted on renders of validation bodies.
_SHIFTS = {
    "ear": {"other ear": -0.07, "eye": -0.5},
    "shoulder": {"other shoulder": -0.04, "hip": 0.035, "elbow": 0.04},
    "elbow": {"shoulder": -0.09},
    "index": {"wrist": -0.33},
    "pinky": {"wrist": -0.35, "index": -0.55},
    "hip": {"other hip": -0.13, "shoulder": -0.045, "knee": -0.05},
    "ankle": {"knee": -0.03, "heel": 0.28},
    "toe": {"heel": -0.1},
}


class BodyDetector(Searcher):
    """The default detector for the human model. It needs the `photo` extra.

    With `raw`, the keypoints stay where BlazePose puts them, and are not moved onto the model's joints.
    """

    joint_names = tuple(_ROWS)

    def __init__(self, raw: bool = False) -> None:
        self._raw = raw
        self._proposals = Graph("PoseDetectionCpu", ("IMAGE",), ("DETECTIONS",))
        self._landmarks = Graph(
            "PoseLandmarkByRoiCpu", ("IMAGE", "ROI"), ("LANDMARKS", "AUXILIARY_LANDMARKS", "WORLD_LANDMARKS")
        )

    def __call__(self, photo: Image.Image, box: Box | None = None) -> Iterator[Detection]:
        found = super().__call__(photo, box)
        return found if self._raw else map(_on_model_joints, found)

    def propose(self, photo: Image.Image, searched: View) -> Iterator[tuple[float, View]]:
        for proposal in self._proposals(searched.picture(photo, _PROPOSAL_SIZE)).detections or ():
            framing = as_array(proposal.location_data.relative_keypoints, "x y")
            yield proposal.score[0], _body_view(searched.to_photo(framing))

    def look(self, photo: Image.Image, view: View) -> tuple[Detection, View] | None:
        result = self._landmarks(view.picture(photo, _LANDMARK_SIZE))
        if result.landmarks is None:
            return None
        landmarks = as_array(result.landmarks.landmark, "x y visibility")
        pixels = view.to_photo(landmarks[:, :2])
        keypoints = np.column_stack([pixels, landmarks[:, 2] * inside(pixels, photo)])
        joints = view.to_camera(as_array(result.world_landmarks.landmark, "x y z"))
        rows = _MIRRORED_ROWS if view.mirrored else _ROWS
        places, depths = ({name: table[row] for name, row in rows.items()} for table in (keypoints, joints))
        return Detection(places, depths), _body_view(
            view.to_photo(as_array(result.auxiliary_landmarks.landmark, "x y"))
        )


def _body_view(points: np.ndarray) -> View:
    """From BlazePose's two framing points: the hips, and the top of a circle around the body."""
    up = points[1] - points[0]
    return View.pointing(points[0], 2 * _MARGIN * max(1.0, float(np.hypot(*up))), up)


def _on_model_joints(person: Detection) -> Detection:
    moved = {name: point.copy() for name, point in person.keypoints.items()}
    for name, point in person.keypoints.items():
        side, _, part = name.rpartition("_")
        for neighbour, share in _SHIFTS.get(part, {}).items():
            towards = _OPPOSITE[name] if neighbour.startswith("other") else f"{side}_{neighbour}"
            moved[name][:2] += share * (person.keypoints[towards] - point)[:2]
    return Detection(moved, person.joints)
