from dataclasses import replace

import numpy as np
import pytest
from PIL import ImageOps

from diffsurf import DiffSurfImagePipeline
from tests.made_photos import hand_held_up

pytest.importorskip("mediapipe")


@pytest.fixture(scope="module")
def pipeline():
    return DiffSurfImagePipeline.from_pretrained("hand")


@pytest.fixture(scope="module")
def held_up(pipeline):
    return hand_held_up(pipeline)


@pytest.mark.parametrize("left", [False, True])
def test_either_hand(pipeline, held_up, left):
    photo, joints = held_up
    result = pipeline(ImageOps.mirror(photo) if left else photo)
    gaps = result.joints[0] - joints * (-1 if left else 1, 1, 1)
    assert result.detections[0].mirrored == left
    assert np.linalg.norm(gaps - gaps.mean(0), axis=1).mean() < 0.02
    assert result.meshes[0].volume > 0
    posed = pipeline.to_character(result).vertices(np.arange(1))
    assert np.linalg.norm(posed - result.vertices, axis=-1).mean() < 0.004


def test_a_wrong_side_is_put_right(pipeline, held_up):
    photo, _ = held_up
    hand = next(pipeline.detector(photo, None))
    assert not pipeline(photo, keypoints=replace(hand, mirrored=True)).detections[0].mirrored


def test_keypoints_alone(pipeline, held_up):
    photo, _ = held_up
    result = pipeline(photo, keypoints=next(pipeline.detector(photo, None)).keypoints)
    assert np.mean(list(result.misses.values())) < 6
