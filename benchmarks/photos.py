"""Recovery from photos and from 2D keypoints, each figure beside its target."""

import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import roma
import torch
import tyro
from torch import Tensor

from benchmarks.common import header, ids_of, joints_of, named, people, row, seconds, seeded
from diffsurf import DiffSurfFitPipeline, DiffSurfImagePipeline, metrics
from diffsurf.detectors import BodyDetector, Box, NobodyFoundError
from diffsurf.formats.motion.names import name_key
from diffsurf.formats.photos import open_photo
from diffsurf.geometry import cameras
from diffsurf.geometry.rotations import shortest_arc
from diffsurf.pipelines import recovery
from diffsurf.pipelines.image_inputs import intrinsics_of, read_people
from train.human.motion import Split
from train.human.skeleton import COCO_JOINTS, LIMB_JOINTS
from train.human.source import DEFAULT_MOTION

Figure = tuple[str, str, str]  # what, measured, target

_LIMBS = ids_of(LIMB_JOINTS)
_COCO_SIGMAS = {
    "nose": 0.026,
    "eye": 0.025,
    "ear": 0.035,
    "shoulder": 0.079,
    "elbow": 0.072,
    "wrist": 0.062,
    "hip": 0.107,
    "knee": 0.087,
    "ankle": 0.089,
}
_IMAGE_SIZE, _TRUE_FOCAL_LENGTH = (1000, 1000), 1100.0
_KEYPOINT_NOISE = 0.015  # metres at the subject, along each axis


def _error(joints: Tensor, truth: Tensor) -> float:
    return 1000 * metrics.procrustes_distance(joints.float(), truth.float())


def laboratory(pipeline: DiffSurfImagePipeline, folder: Path) -> Iterator[Figure]:
    labels = json.loads((folder / "annotations.json").read_bytes())
    keys = [name_key(name) for name in labels["joint_names"]]
    rows = [keys.index(name_key(name)) for name in LIMB_JOINTS]
    truth = torch.tensor([photo["joints_3d"] for photo in labels["people"]])[:, rows] * torch.tensor([1, -1, -1])
    results = [pipeline(folder / photo["file_name"]) for photo in labels["people"]]
    found = torch.cat([joints_of(result)[:, _LIMBS] for result in results])
    own = torch.tensor(np.array([[result.detections[0].joints[name] for name in LIMB_JOINTS] for result in results]))
    ours, theirs = _error(found, truth), _error(own, truth)
    each = [_error(*pair) for pair in zip(found.split(1), truth.split(1), strict=True)]
    yield "PA-MPJPE, Pose2Sim photos", f"{ours:.1f} mm", "at most 65 mm"
    yield "the same, median and worst photo", f"{statistics.median(each):.1f} and {max(each):.0f} mm", ""
    yield "below the detector's own 3D landmarks", f"{1 - ours / theirs:.1%} ({theirs:.1f} mm)", "25% or more"
    labelled = [
        pipeline(result.photo, keypoints=dict(zip(LIMB_JOINTS, np.array(photo["joints_2d"])[rows], strict=True)))
        for result, photo in zip(results, labels["people"], strict=True)
    ]
    found = torch.cat([joints_of(result)[:, _LIMBS] for result in labelled])
    yield "PA-MPJPE, those photos' 12 true 2D keypoints", f"{_error(found, truth):.1f} mm", ""


def _in_view(split: Split, count: int) -> Tensor:
    """Joints (B, J, 3) of people seen from any side, 3 to 7 m away, by a tilted camera."""
    generator, (x, y, z) = seeded(), torch.eye(3)
    attributes = people(split).draw(count, generator, torch.arange(1)).attributes
    uniform, normal = torch.rand(count, 2, generator=generator), torch.randn(count, 2, generator=generator)
    turn = shortest_arc(attributes.up[:, 0], y)
    for axis, angle in ((y, 2 * torch.pi * uniform[:, :1]), (x, 0.1 + 0.25 * normal[:, :1]), (z, 0.1 * normal[:, 1:])):
        turn = roma.rotvec_to_rotmat(axis * angle) @ turn
    return attributes.joints @ turn.mT - z * (3 + 4 * uniform[:, 1:, None])


def projected(pipeline: DiffSurfImagePipeline, split: Split, count: int) -> Iterator[Figure]:
    joints = _in_view(split, count)
    width, height = _IMAGE_SIZE
    lens = torch.tensor([[_TRUE_FOCAL_LENGTH, 0, width / 2], [0, _TRUE_FOCAL_LENGTH, height / 2], [0, 0, 1]])
    pixels = cameras.project(cameras.pinhole(lens[None]), joints)
    noise = _KEYPOINT_NOISE * torch.randn(pixels.shape, generator=seeded(1)) * _TRUE_FOCAL_LENGTH / -joints[..., 2:]
    seen = (pixels + noise)[:, ids_of(COCO_JOINTS)].numpy()
    detected = read_people([dict(zip(COCO_JOINTS, each, strict=True)) for each in seen], pipeline.joint_names)
    guess = intrinsics_of(_IMAGE_SIZE, None, detected)
    with torch.inference_mode():
        first = recovery.recover(pipeline, detected, guess, None, fit=True)
    fitted = DiffSurfFitPipeline.from_pipe(pipeline)(
        first.vertices, keypoints_2d=named(pixels, COCO_JOINTS), camera=guess
    )
    before, after = (_error(joints_of(result)[:, _LIMBS], joints[:, _LIMBS]) for result in (first, fitted))
    yield f"PA-MPJPE, noisy keypoints of {count} {split} bodies", f"{before:.1f} mm", "at most 50 mm"
    yield "lowered by fitting to true keypoints", f"{1 - after / before:.1%} (to {after:.1f} mm)", "8% or more"


def _similarity(pixels: Sequence[np.ndarray], label: dict, names: Sequence[str]) -> float:
    """COCO's object keypoint similarity."""
    truth = np.reshape(label["keypoints"], (-1, 3))
    spreads = 2 * np.array([_COCO_SIGMAS[name.rpartition("_")[2]] for name in names])
    squares = np.square(np.array(pixels)[:, :2] - truth[:, :2]).sum(1)
    return float(np.exp(-squares / (2 * label["area"] * spreads**2))[truth[:, 2] > 0].mean())


def reprojection(pipeline: DiffSurfImagePipeline, folder: Path) -> Iterator[Figure]:
    labels, raw = json.loads((folder / "person_keypoints.json").read_bytes()), BodyDetector(raw=True)
    names, files = labels["categories"][0]["keypoints"], {each["id"]: each["file_name"] for each in labels["images"]}
    large = [each for each in labels["annotations"] if each["num_keypoints"] >= 10 and each["bbox"][3] >= 100]
    scores = []
    for label in large:
        photo, (x, y, width, height) = open_photo(folder / files[label["image_id"]]).image, label["bbox"]
        box = Box(x, y, x + width, y + height)
        try:
            result = pipeline(photo, box=box)
        except NobodyFoundError:
            continue
        ours = cameras.project(torch.as_tensor(result.camera), joints_of(result))[0, ids_of(names)].numpy()
        theirs = next(raw(photo, box)).keypoints
        scores.append([_similarity(each, label, names) for each in (list(ours), [theirs[name] for name in names])])
    mesh, detector = np.mean(scores, axis=0)
    yield (
        f"OKS against the detector's, {len(scores)} found of {len(large)} large COCO people",
        f"{mesh - detector:+.3f} ({mesh:.3f}, {detector:.3f})",
        "-0.02 or more",
    )


def speed(pipeline: DiffSurfImagePipeline, paths: Sequence[Path]) -> Iterator[Figure]:
    def time_of(path: Path) -> list[float]:
        return [
            seconds(work, repeats=3)
            for work in (
                lambda: next(iter(pipeline.detector(open_photo(path).image, None))),
                lambda: pipeline(path),
                lambda: pipeline(path).overlay,
            )
        ]

    alone, whole, drawn = 1000 * np.mean([time_of(path) for path in paths], axis=0)
    yield "time against the detector alone", f"{whole / alone:.2f}x ({whole:.0f} ms, {alone:.0f} ms)", "at most 2x"
    yield "the same with the overlay drawn", f"{drawn / alone:.2f}x ({drawn:.0f} ms)", "at most 2x"


def main(
    model: str = "human", photos: Path = DEFAULT_MOTION.parent / "photos", split: Split = "test", count: int = 1000
) -> None:
    """Tune on `--split validation` only, and never on the photos."""
    pipeline = DiffSurfImagePipeline.from_pretrained(model)
    header("figure", "measured", "target")
    for figures in (
        laboratory(pipeline, photos / "pose2sim"),
        projected(pipeline, split, count),
        reprojection(pipeline, photos / "coco_open"),
        speed(pipeline, sorted((photos / "pose2sim").glob("*.jpg"))[::3]),
    ):
        for figure in figures:
            row(*figure)


if __name__ == "__main__":
    tyro.cli(main)
