"""People, by MediaPipe's BlazePose: one network proposes them, and another finds the keypoints of each."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from diffsurf.detectors.interface import Box, Detection
from diffsurf.detectors.runtime import Graph, View, as_array, inside, search_views
from diffsurf.formats.motion.layouts import LAYOUTS

_NAMES = LAYOUTS["mediapipe33"].targets
_ROWS = {name: row for row, name in enumerate(_NAMES) if name}
_OTHER_SIDE = {"left": "right", "right": "left"}
_MIRRORED_ROWS = {name: _ROWS["_".join(_OTHER_SIDE.get(word, word) for word in name.split("_"))] for name in _ROWS}
_PROPOSAL_SIZE, _LANDMARK_SIZE = 224, 256
_MARGIN = 1.25  # as the landmark network was trained
# Every square searched is another chance of a false alarm, so those after the first must be surer.
_LEAST_SCORE_IN_A_TILE = 0.8
_SAME_PERSON = 0.12
_LEAST_OVERLAP = 0.2


class BodyDetector:
    """The default detector for the human model. It needs the `photo` extra."""

    def __init__(self) -> None:
        self._proposals = Graph("PoseDetectionCpu", ("IMAGE",), ("DETECTIONS",))
        self._landmarks = Graph(
            "PoseLandmarkByRoiCpu", ("IMAGE", "ROI"), ("LANDMARKS", "AUXILIARY_LANDMARKS", "WORLD_LANDMARKS")
        )

    def __call__(self, photo: Image.Image, box: Box | None = None) -> Iterator[Detection]:
        if box is not None:
            yield from self._in_box(photo, box)
            return
        found: list[Detection] = []
        for index, searched in enumerate(search_views(Box(0, 0, *photo.size))):
            for view in self._propose(photo, searched, _LEAST_SCORE_IN_A_TILE if index else 0):
                person = self._examine(photo, view)
                if person is not None and all(person.distance(other) > _SAME_PERSON for other in found):
                    found.append(person)
                    yield person

    def _in_box(self, photo: Image.Image, box: Box) -> list[Detection]:
        # Proposals rest on the face, so the box itself is tried too: it finds people seen from behind.
        views = [*self._propose(photo, View.around(box, _MARGIN), 0), View.around(box, _MARGIN)]
        people = [person for view in views if (person := self._examine(photo, view)) is not None]
        people.sort(key=lambda person: -box.overlap(person.box))
        return [person for person in people[:1] if box.overlap(person.box) >= _LEAST_OVERLAP]

    def _propose(self, photo: Image.Image, searched: View, least_score: float) -> list[View]:
        """Where people seem to be, the largest and surest first."""
        scored = []
        for proposal in self._proposals(searched.picture(photo, _PROPOSAL_SIZE)).detections or ():
            if proposal.score[0] >= least_score:
                view = _body_view(searched.to_photo(as_array(proposal.location_data.relative_keypoints, "x y")))
                scored.append((proposal.score[0] ** 2 * view.side, view))
        return [view for _, view in sorted(scored, key=lambda pair: -pair[0])]

    def _examine(self, photo: Image.Image, view: View) -> Detection | None:
        """Two looks: the second is framed by the first, and mirrored so that their errors differ."""
        first = self._look(photo, view)
        second = first and self._look(photo, first[1]._replace(mirrored=True))
        if first is None or second is None:
            return None
        agree = first[0].distance(second[0]) < 0.04
        return _mean(first[0], second[0]) if agree else second[0]

    def _look(self, photo: Image.Image, view: View) -> tuple[Detection, View] | None:
        """The person in the view, and the view that would have framed them best."""
        result = self._landmarks(view.picture(photo, _LANDMARK_SIZE))
        if result.landmarks is None:
            return None
        landmarks = as_array(result.landmarks.landmark, "x y visibility")
        pixels = view.to_photo(landmarks[:, :2])
        keypoints = np.column_stack([pixels, landmarks[:, 2] * inside(pixels, photo)])
        joints = view.to_camera(as_array(result.world_landmarks.landmark, "x y z"))
        rows = _MIRRORED_ROWS if view.mirrored else _ROWS
        person = Detection(*({name: table[row] for name, row in rows.items()} for table in (keypoints, joints)))
        return person, _body_view(view.to_photo(as_array(result.auxiliary_landmarks.landmark, "x y")))


def _body_view(points: np.ndarray) -> View:
    """From BlazePose's two framing points: the hips, and the top of a circle around the body."""
    up = points[1] - points[0]
    return View.pointing(points[0], 2 * _MARGIN * max(1.0, float(np.hypot(*up))), up)


def _mean(first: Detection, second: Detection) -> Detection:
    return Detection(
        {name: (point + second.keypoints[name]) / 2 for name, point in first.keypoints.items()},
        {name: (point + second.joints[name]) / 2 for name, point in first.joints.items()},
    )
