from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from diffsurf import DiffSurfImagePipeline, DiffSurfPipeline
from diffsurf.geometry.overlay import draw_over
from diffsurf.geometry.rotations import frame_from
from tests.support import seeded

pytest.importorskip("mediapipe")

CAMERA = np.array([[566, 0, -200, 0], [0, -566, -200, 0], [0, 0, -1, 0]], np.float32)


@pytest.fixture(scope="module")
def pipeline():
    return DiffSurfImagePipeline.from_pretrained("hand")


@pytest.fixture(scope="module")
def held_up(pipeline):
    """A photo of the most open of a few right hands, fingers up and palm to the camera, and its joints."""
    hands = DiffSurfPipeline.from_pipe(pipeline)(16, generator=seeded())
    tips = hands.joints[:, [name.endswith("_tip") for name in hands.joint_names]]
    row = np.linalg.norm(tips - hands.joints[:, :1], axis=-1).sum(1).argmax()
    at = dict(zip(hands.joint_names, torch.from_numpy(hands.joints[row]), strict=True))
    axes = frame_from(at["index_mcp"] - at["pinky_mcp"], at["middle_mcp"] - at["wrist"]).numpy()
    vertices, joints = (
        (each[row] - hands.joints[row].mean(0)) @ axes - (0, 0, 0.45) for each in (hands.vertices, hands.joints)
    )
    clay = draw_over(Image.new("RGB", (400, 400), (50, 70, 90)), vertices[None], hands.faces, CAMERA[None])
    return Image.fromarray((np.asarray(clay) * (1, 0.82, 0.72)).astype(np.uint8)), joints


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
