"""From a photo to 2D keypoints. Nothing here imports torch, and MediaPipe loads only when it is used."""

from collections.abc import Sequence

from diffsurf.detectors.body import BodyDetector
from diffsurf.detectors.hands import HandDetector
from diffsurf.detectors.interface import Box, Detection, Detector, NobodyFoundError
from diffsurf.errors import InputError

__all__ = ["BodyDetector", "Box", "Detection", "Detector", "HandDetector", "NobodyFoundError", "default_detector"]


def default_detector(joint_names: Sequence[str]) -> Detector:
    """The bundled detector for a model with these joints."""
    for kind in (BodyDetector, HandDetector):
        if set(kind.joint_names) <= set(joint_names):
            return kind()
    raise InputError("photos need the human or the hand model. For another, give keypoints or your own detector")
