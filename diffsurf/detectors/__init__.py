"""From a photo to 2D keypoints. Nothing here imports torch, and MediaPipe loads only when it is used."""

from diffsurf.detectors.interface import Box, Detection, Detector

__all__ = ["Box", "Detection", "Detector"]
