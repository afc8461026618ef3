"""Readers of 2D keypoints: OpenPose, COCO, AlphaPose and MediaPipe JSON. See docs/photos.md."""

from .reader import KeypointFile, read_keypoints

__all__ = ["KeypointFile", "read_keypoints"]
