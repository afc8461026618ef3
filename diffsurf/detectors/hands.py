"""Hands, by MediaPipe Hands: one network proposes palms, and another finds the 21 keypoints of each hand."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from diffsurf.detectors.interface import Box, Detection
from diffsurf.detectors.runtime import Graph, View, as_array, inside
from diffsurf.detectors.search import Searcher

_FINGERS = ("index", "middle", "ring", "pinky")
_NAMES = (
    "wrist",
    *(f"thumb_{part}" for part in ("cmc", "mcp", "ip", "tip")),
    *(f"{finger}_{part}" for finger in _FINGERS for part in ("mcp", "pip", "dip", "tip")),
)
_PALM_SIZE, _LANDMARK_SIZE = 192, 224
_MIDDLE_KNUCKLE = _NAMES.index("middle_mcp")
# The view of a hand as the landmark network was trained: in sizes of its palm, and of all its keypoints.
_PALM_MARGIN, _MARGIN = 2.6, 2.0


class HandDetector(Searcher):
    """The default detector for the hand model. It needs the `photo` extra."""

    joint_names = _NAMES
    agreement = 0.06

    def __init__(self) -> None:
        self._palms = Graph("PalmDetectionCpu", ("IMAGE",), ("DETECTIONS",))
        self._landmarks = Graph("HandLandmarkCpu", ("IMAGE", "ROI"), ("LANDMARKS", "WORLD_LANDMARKS", "HANDEDNESS"))

    def propose(self, photo: Image.Image, searched: View) -> Iterator[tuple[float, View]]:
        for palm in self._palms(searched.picture(photo, _PALM_SIZE)).detections or ():
            box = palm.location_data.relative_bounding_box
            wrist, _, knuckle, *_ = searched.to_photo(as_array(palm.location_data.relative_keypoints, "x y"))
            up, side = knuckle - wrist, max(box.width, box.height) * searched.side
            centre = searched.to_photo(np.array([box.xmin + box.width / 2, box.ymin + box.height / 2]))
            yield palm.score[0], View.pointing(centre + side / 2 * up / np.hypot(*up), _PALM_MARGIN * side, up)

    def look(self, photo: Image.Image, view: View) -> tuple[Detection, View] | None:
        result = self._landmarks(view.picture(photo, _LANDMARK_SIZE))
        if result.landmarks is None:
            return None
        pixels = view.to_photo(as_array(result.landmarks.landmark, "x y"))
        keypoints = np.column_stack([pixels, inside(pixels, photo)])
        joints = view.to_camera(as_array(result.world_landmarks.landmark, "x y z"))
        # The labels are for a selfie camera's mirrored picture.
        is_left = (result.handedness.classification[0].label == "Right") != view.mirrored
        places, depths = (dict(zip(_NAMES, table, strict=True)) for table in (keypoints, joints))
        hand = Detection(places, depths, mirrored=is_left)
        bounds = Box(*pixels.min(0), *pixels.max(0))
        return hand, View.pointing(bounds.centre, _MARGIN * bounds.size.max(), pixels[_MIDDLE_KNUCKLE] - pixels[0])
