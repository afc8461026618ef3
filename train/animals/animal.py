"""A source model on the shared skeleton, standing on Y = 0 with its back at height one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from train.animals import skeleton
from train.animals.rigs import Rig, read_rig
from train.animals.skeleton import BONE_COUNT, BONE_NAMES, BONE_PARENTS, EARS, HEAD, NOSE, PAWS, PELVIS, SPINE, TAIL
from train.animals.species import Species

MIRROR = np.array([-1.0, 1, 1])


@dataclass(frozen=True)
class Animal:
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray
    weights: np.ndarray  # (V, bones)
    joints: np.ndarray  # (J, 3)
    bone_ends: np.ndarray  # (bones, 3)
    clips: dict[str, np.ndarray]  # (F, bones, 4, 4)


def read_animal(folder: Path, species: Species) -> Animal:
    rig = read_rig(folder / species.file)
    joints, followed = _place_bones(rig, species)
    vertices, weights = rig.vertices, _merge_weights(rig, followed)
    floor = vertices[:, 1].min()
    amidships = np.abs(vertices[:, 2] - joints[SPINE, 2]) < 0.25 * (joints[SPINE, 2] - joints[PELVIS, 2])
    height = vertices[amidships & (weights[:, TAIL].sum(1) < 0.5), 1].max() - floor

    # The foremost points may be a whole flat snout, or lie to both sides of the middle.
    snout = vertices[:, 2] > vertices[:, 2].max() - 0.02 * height
    joints[NOSE] = species.landmarks.get("nose") or vertices[snout].mean(0) * (0, 1, 1)
    tail = [*TAIL, skeleton.BONE_AIMS[TAIL[-1]]]
    joints[tail] = joints[TAIL[0]] - np.outer(np.linspace(0, species.tail.length * height, len(tail)), (0, 0, 1))
    ends = joints[list(skeleton.BONE_AIMS)]
    ends[PAWS] = weights[:, PAWS].T @ vertices / weights[:, PAWS].sum(0)[:, None]
    ends[PAWS, 1] = floor
    ear_tip = species.landmarks.get("ear_tip") or _farthest(vertices[weights[:, EARS[0]] > 0.3], joints[EARS[0]])
    ends[EARS] = ear_tip, ear_tip * MIRROR
    if "tail_base" in species.landmarks:
        behind = (vertices[:, 1] > joints[TAIL[0], 1] + 0.03 * height) & (
            vertices[:, 2] < joints[TAIL[0], 2] + 0.05 * height
        )
        weights[behind] = np.eye(BONE_COUNT)[TAIL[0]]
    _share_weights(weights, vertices, joints, ends, followed)

    to_unit = np.diag([1, 1, 1, height]) / height
    to_unit[1, 3] = -floor / height
    vertices, joints, ends = ((points - (0, floor, 0)) / height for points in (vertices, joints, ends))
    clips = {name: to_unit @ frames[:, followed] @ np.linalg.inv(to_unit) for name, frames in rig.clips.items()}
    return Animal(vertices, rig.faces, weights, joints, ends, clips)


def smoothstep(values: np.ndarray, low: float, high: float) -> np.ndarray:
    share = np.clip((values - low) / (high - low), 0, 1)
    return share**2 * (3 - 2 * share)


def along_and_across(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far (P,) points lie along a bone, from 0 to 1, and their (P, 3) offsets from its line."""
    along = (points - start) @ (end - start) / ((end - start) @ (end - start))
    return along, points - start - np.outer(along, end - start)


def _place_bones(rig: Rig, species: Species) -> tuple[np.ndarray, list[int]]:
    """The joints, and the source bone that each bone follows. One without a source follows its parent's."""
    joints = np.zeros((len(skeleton.JOINT_NAMES), 3))
    followed: list[int] = []
    for bone, name in enumerate(BONE_NAMES):
        is_right = name.startswith("right_")
        side, part = species.convention.sides[is_right], name.removeprefix("left_").removeprefix("right_")
        if part in species.landmarks or part not in species.convention.places:
            joints[bone] = species.landmarks.get(part, 0) * (MIRROR if is_right else np.ones(3))
            followed.append(followed[BONE_PARENTS[bone]])
            continue
        follows, toward, share = species.convention.places[part]
        start, end = (rig.bone_names.index(each.format(side)) for each in (follows, toward or follows))
        joints[bone] = (1 - share) * rig.bone_heads[start] + share * rig.bone_heads[end]
        followed.append(start)
    joints[PELVIS] = joints[skeleton.indices("hip")].mean(0)
    if species.convention is skeleton.QUATERNIUS_HOOVES:
        # The source's shoulder bone is a stub beside the elbow, so the joint goes up the shoulder blade.
        shoulders, elbows, wrists = (skeleton.indices(name) for name in ("shoulder", "elbow", "wrist"))
        joints[shoulders] = joints[elbows] + (joints[elbows] - joints[wrists])[:, 1:2] * (0, 0.55, 0.12)
    return joints, followed


def _merge_weights(rig: Rig, followed: list[int]) -> np.ndarray:
    """Each source bone's weights go to the first bone that follows it or its nearest ancestor."""
    weights = np.zeros((len(rig.vertices), BONE_COUNT))
    for source, column in enumerate(rig.weights.T):
        while source >= 0 and source not in followed:
            source = rig.bone_parents[source]
        weights[:, followed.index(source) if source >= 0 else PELVIS] += column
    return weights


def _share_weights(
    weights: np.ndarray, vertices: np.ndarray, joints: np.ndarray, ends: np.ndarray, followed: list[int]
) -> None:
    """Give weights to the bones that have no source of their own, and redraw the ears' in one way for all."""
    weights[:, HEAD] += weights[:, EARS].sum(1)
    weights[:, EARS] = 0
    for bone, parent in enumerate(BONE_PARENTS):
        along, across = along_and_across(vertices, joints[bone], ends[bone])
        if bone in EARS:
            width = np.linalg.norm(across, axis=1) / np.linalg.norm(ends[bone] - joints[bone])
            share = smoothstep(along, -0.1, 0.3) * (1 - smoothstep(width, 0.5, 0.8))
            weights *= 1 - share[:, None]
            weights[:, bone] += share
        elif bone not in (PELVIS, TAIL[0]) and followed[bone] == followed[parent]:
            weights[:, bone] = weights[:, parent] * smoothstep(along, -0.55, 0.55)
            weights[:, parent] -= weights[:, bone]


def _farthest(points: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The point farthest up and out from `origin`."""
    return points[((points - origin) @ (0.4, 1, 0)).argmax()]
