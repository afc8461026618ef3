"""Photos of generated people and hands, which the detectors take for real ones."""

import numpy as np
import torch
from PIL import Image

from diffsurf import DiffSurfPipeline, DiffSurfPosePipeline
from diffsurf.geometry.overlay import draw_over
from diffsurf.geometry.rotations import frame_from
from tests.support import seeded

SIZE = (640, 480)
CAMERA = np.array([[800, 0, -320, 0], [0, -800, -240, 0], [0, 0, -1, 0]], np.float32)
_HAND_CAMERA = np.array([[566, 0, -200, 0], [0, -566, -200, 0], [0, 0, -1, 0]], np.float32)
_POSE = {
    "head": (0, 1.58, 0),
    "left_wrist": (0.6, 1.5, 0.1),
    "right_wrist": (-0.3, 0.9, 0.15),
    "left_ankle": (0.15, 0.07, 0.15),
    "right_ankle": (-0.15, 0.07, -0.15),
}


def person_in_view(pipeline):
    return DiffSurfPosePipeline.from_pipe(pipeline)({name: np.add(at, (0, -0.85, -4)) for name, at in _POSE.items()})


def photo_of(person, shifts=((0, 0, 0),)):
    """With a copy of the person at each shift."""
    vertices = person.vertices + np.array(shifts, np.float32)[:, None]
    return draw_over(Image.new("RGB", SIZE, (50, 70, 90)), vertices, person.faces, np.stack([CAMERA] * len(shifts)))


def pixels_of(points, camera=CAMERA):
    projected = points @ camera[:, :3].T + camera[:, 3]
    return projected[..., :2] / projected[..., 2:]


def hand_held_up(pipeline):
    """A photo of the most open of a few right hands, fingers up and palm to the camera, and its joints."""
    hands = DiffSurfPipeline.from_pipe(pipeline)(16, generator=seeded())
    tips = hands.joints[:, [name.endswith("_tip") for name in hands.joint_names]]
    row = np.linalg.norm(tips - hands.joints[:, :1], axis=-1).sum(1).argmax()
    at = dict(zip(hands.joint_names, torch.from_numpy(hands.joints[row]), strict=True))
    axes = frame_from(at["index_mcp"] - at["pinky_mcp"], at["middle_mcp"] - at["wrist"]).numpy()
    vertices, joints = (
        (each[row] - hands.joints[row].mean(0)) @ axes - (0, 0, 0.45) for each in (hands.vertices, hands.joints)
    )
    clay = draw_over(Image.new("RGB", (400, 400), (50, 70, 90)), vertices[None], hands.faces, _HAND_CAMERA[None])
    return Image.fromarray((np.asarray(clay) * (1, 0.82, 0.72)).astype(np.uint8)), joints
