"""The stages between a person's keypoints and their surface, in the camera's frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import roma
import torch
from scipy.ndimage import gaussian_filter1d, median_filter
from torch import Tensor

from diffsurf.detectors import Detection
from diffsurf.errors import InputError
from diffsurf.geometry import cameras, tracks
from diffsurf.pipelines import lifting, starts
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.fit import DiffSurfFitPipeline
from diffsurf.pipelines.fit_inputs import FEWEST_KEYPOINTS
from diffsurf.pipelines.image_inputs import keypoint_table
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.pose import DiffSurfPosePipeline
from diffsurf.pipelines.refinement import alternate

# What a detector's own 3D joints are worth, as metres of error along an axis. Set on renders of validation bodies.
_DETECTOR_ERROR = 0.11
_FIT_SIGMA = 0.03
# How far a seen joint may stray in a hypothesis, in model units: if certain, and what a full doubt adds.
_HYPOTHESIS_TOLERANCE = (0.004, 0.12)
_DISTANCE_SECONDS = 0.2


def recover(
    model: SurfacePipeline, people: Sequence[Detection], intrinsics: np.ndarray, body: Tensor | None, fit: bool
) -> DiffSurfOutput:
    """The steady answer for each person. A model with no lifter starts from the detector's own 3D joints."""
    names, table = model.joint_names, torch.from_numpy(keypoint_table(people, model.joint_names)).to(model.device)
    keypoints = lifting.Keypoints(table[..., :2], table[..., 2])
    camera = cameras.pinhole(table.new_tensor(intrinsics)).expand(len(people), 3, 4)
    transformer, fitter = model.transformer, DiffSurfFitPipeline.from_pipe(model)
    ids = [joint for joint, name in enumerate(names) if all(name in person.joints for person in people)]
    own = table.new_tensor(np.array([[person.joints[names[joint]] for joint in ids] for person in people]))

    if model.lifter is not None:
        joints, errors = lifting.lift(model.lifter, keypoints, camera)
        if len(ids) >= FEWEST_KEYPOINTS:
            joints[:, ids] = _blended(joints[:, ids], errors[:, ids], own)
        start = starts.from_lifter(transformer, model.rig, (joints, errors), keypoints, camera, body)
        if fit:  # the start is so near its keypoints that a second round only costs time
            lines = fitter._on_sight_lines(keypoints, camera, start.to_world.apply(start.surfaces.attributes.joints))
            return model._finish([alternate(transformer, start, lines, body, [_FIT_SIGMA])], len(people))
    else:
        initial = None
        if ids:
            placed = _placed(own, lifting.Keypoints(*(part[:, ids] for part in keypoints)), camera)
            initial = {names[joint]: place for joint, place in zip(ids, placed.unbind(1), strict=True)}
        if fit:
            seen = dict(zip(names, table.unbind(1), strict=True))
            return fitter(keypoints_2d=seen, camera=camera, initial_joints=initial, body=body)
        if initial is None:
            raise InputError("this model has no lifter, so 2D keypoints alone need the fit")
        start = starts.from_joints(transformer, model.rig, initial, body)
    return model._finish([start.surfaces.moved(start.to_world)], len(people))


def _blended(lifted: Tensor, errors: Tensor, own: Tensor) -> Tensor:
    """The detector saw the picture, and so has a say where the lifter is unsure."""
    rotation, shift, scale = roma.rigid_points_registration(own, lifted, errors**-2, compute_scaling=True)
    aligned = scale[:, None, None] * own @ rotation.mT + shift[:, None]
    return lifted.lerp(aligned, (errors**2 / (errors**2 + _DETECTOR_ERROR**2))[..., None])


def _placed(own: Tensor, keypoints: lifting.Keypoints, camera: Tensor) -> Tensor:
    """The detector's joints, moved to where the camera sees them."""
    turned = own @ cameras.look_at(camera, *keypoints)[0].mT  # it saw a crop, as if the camera had turned that way
    return turned + lifting.onto_sight_lines(camera, turned, keypoints)[:, None]


def with_hypotheses(
    model: SurfacePipeline,
    best: DiffSurfOutput,
    people: Sequence[Detection],
    count: int,
    generator: torch.Generator | None,
    steps: int | None,
) -> DiffSurfOutput:
    """Each best answer, followed by samples of the same body that keep the joints seen and redraw the others."""
    pose, (least, doubt) = DiffSurfPosePipeline.from_pipe(model), _HYPOTHESIS_TOLERANCE
    parts: dict[str, list[np.ndarray]] = {"vertices": [], "joints": [], "body": []}
    for row, person in enumerate(people):
        samples = pose(
            {name: best.joints[row, best.joint_names.index(name)] for name in person.seen},
            tolerance={
                name: (least + doubt * (1 - point[2]) ** 2) * model.transformer.config["unit"]
                for name, point in person.seen.items()
            },
            body=None if model.rig is None else best.body[row],
            num_samples=count - 1,
            generator=generator,
            num_inference_steps=steps,
        )
        for name, arrays in parts.items():
            arrays += [getattr(best, name)[[row]], getattr(samples, name)]
    vertices, joints, body = map(np.concatenate, parts.values())
    return replace(best, vertices=vertices, joints=joints, body=body)


def report(result: DiffSurfOutput, people: Sequence[Detection], intrinsics: np.ndarray) -> None:
    """Fill in each row's camera, and its distances from its person's keypoints."""
    camera = cameras.pinhole(torch.from_numpy(intrinsics)).repeat(len(result), 1, 1)
    table = keypoint_table(people, result.joint_names).repeat(len(result) // len(people), axis=0)
    gaps = np.linalg.norm(cameras.project(camera, torch.from_numpy(result.joints)).numpy() - table[..., :2], axis=-1)
    gaps[table[..., 2] == 0] = np.nan
    result.camera = camera.numpy()
    result.misses = {name: gap for name, gap in zip(result.joint_names, gaps.T, strict=True) if np.isfinite(gap).any()}


def steadied(joints: np.ndarray, fps: float, smoothing: float) -> np.ndarray:
    """(F, J, 3) answers for single frames, NaN where there is none, as one smooth motion.

    All frames have one body, so its bones cannot reveal the noise, as those of measured joints do.
    """
    joints = tracks.interpolate(joints)
    if not smoothing or len(joints) < 5:
        return joints
    centres = joints.mean(1, keepdims=True)
    distances = np.linalg.norm(centres, axis=-1, keepdims=True)
    # A picture tells the distance far less well than the direction.
    calm = gaussian_filter1d(
        median_filter(distances, (5, 1, 1), mode="nearest"), _DISTANCE_SECONDS * smoothing * fps, 0, mode="nearest"
    )
    joints = joints + centres * (calm / distances - 1)
    noise = smoothing * tracks.jitter(joints, [])
    # The median drops the lone frames in which a detector swaps left and right.
    return tracks.denoise(median_filter(joints, (5 if fps > 20 else 3, 1, 1), mode="nearest"), noise, fps)
