"""A first 3D answer for 2D keypoints."""

from typing import NamedTuple

import torch
from torch import Tensor

from diffsurf.geometry import cameras
from diffsurf.geometry.frames import Frame
from diffsurf.geometry.rotations import frame_from, rotate
from diffsurf.models.lifter import DiffSurfLifter


class Keypoints(NamedTuple):
    """In the model's joint order, with zero confidence where not seen."""

    pixels: Tensor  # (B, J, 2)
    confidences: Tensor  # (B, J)


def lift(lifter: DiffSurfLifter, keypoints: Keypoints, camera: Tensor | None) -> tuple[Tensor, Tensor]:
    """Joints (B, J, 3) and their expected errors (B, J).

    They are in the frame that `camera` projects from or, with none, about the origin in the camera's axes.
    """
    pixels, confidences = keypoints
    if camera is None:
        lifted = lifter(
            pixels * pixels.new_tensor([1, -1]),
            confidences,
            torch.zeros_like(confidences[:, 0], dtype=torch.bool),
        )
        return lifted.joints, lifted.error
    axes, points = cameras.look_at(camera, pixels, confidences)
    perspective = cameras.is_perspective(camera)
    lifted = lifter(points, confidences, perspective)
    joints = lifted.joints
    if not perspective.all():  # such a camera gives away the size
        seen = (confidences > 0)[..., None]
        middle = (points * seen).sum(1, keepdim=True) / seen.sum(1, keepdim=True)
        spread = (((points - middle).square() * seen).sum((1, 2)) / seen.sum((1, 2))).sqrt()
        joints = torch.where(perspective[:, None, None], joints, lifted.shape * spread[:, None, None])
    joints = joints @ axes.mT
    return joints + onto_sight_lines(camera, joints, keypoints)[:, None], lifted.error


def best_match(examples: Tensor, keypoints: Keypoints, camera: Tensor | None) -> tuple[Tensor, Frame]:
    """For a model with no lifter: which of the (E, J, 3) example skeletons looks most alike, and how it lies."""
    pixels, confidences = keypoints
    axes, points = torch.eye(3).to(pixels), pixels * pixels.new_tensor([1, -1])
    if camera is not None:
        axes, points = cameras.look_at(camera, pixels, confidences)
    choices, turns = [], []
    for each, weights in zip(points, confidences, strict=True):
        fitted = cameras.fit_weak_perspective(examples, each.expand(len(examples), -1, -1), weights)
        choices.append(((cameras.project(fitted, examples) - each).norm(dim=-1) @ weights).argmin())
        turns.append(frame_from(*fitted[choices[-1], :2, :3]).T)
    chosen, rotation = torch.stack(choices), axes @ torch.stack(turns)
    joints = examples[chosen] @ rotation.mT
    shift = -joints.mean(1) if camera is None else onto_sight_lines(camera, joints, keypoints)
    return chosen, Frame(rotation, shift)


def onto_sight_lines(camera: Tensor, joints: Tensor, keypoints: Keypoints) -> Tensor:
    """The (B, 3) shift that brings joints nearest to their keypoints' lines of sight."""
    planes = (cameras.sight_planes(camera, keypoints.pixels) * keypoints.confidences[..., None, None]).double()
    gaps = rotate(planes[..., :3], joints.double()) + planes[..., 3]
    # Weak perspective leaves the depth open, and the pseudo-inverse leaves it alone.
    return -rotate(torch.linalg.pinv(planes[..., :3].flatten(1, 2), rtol=1e-5), gaps.flatten(1)).float()
