"""The slow part of the training set, built once: every species registered, and every clip retargeted."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import xatlas

from diffsurf.errors import InputError
from diffsurf.models.rig import BONES_PER_VERTEX
from train.animals.animal import read_animal
from train.animals.proportions import proportion_changes
from train.animals.registration import register
from train.animals.retarget import retarget
from train.animals.skeleton import BONE_COUNT, JOINT_BONES, PELVIS
from train.animals.species import PERFORMERS, SPECIES, TEMPLATE
from train.animals.template import make_cage
from train.cache import cached

_STEPS = ("rigs", "skeleton", "species", "animal", "template", "registration", "proportions", "retarget", "catalogue")


def load_catalogue(folder: Path) -> dict[str, Any]:
    """Points are the vertices and then the joints, in heights of the back, with the pelvis at the origin.

    `shapes` holds each species' points and their changes of proportion, (1 + M, P, 3). `clips` holds each
    performer's clips by name.
    """
    performers = SPECIES | PERFORMERS
    files = [folder / species.file for species in performers.values()]
    for file in files:
        if not file.is_file():
            raise InputError(f"{file} is missing. docs/animals.md says where to get the source models")

    def build_animals() -> dict[str, Any]:
        animals = {name: read_animal(folder, species) for name, species in performers.items()}
        cage = make_cage(read_animal(folder, TEMPLATE))
        weights = np.vstack([_strongest(cage.subdivision @ cage.animal.weights), np.eye(BONE_COUNT)[list(JOINT_BONES)]])
        shapes, errors = {}, {}
        for name, species in SPECIES.items():
            joints = animals[name].joints
            surface, errors[name] = register(cage, animals[name], species.tail.radius)
            points = np.vstack([surface, joints])
            rows = np.concatenate([points[None], proportion_changes(points, weights, joints)])
            shapes[name] = torch.tensor(rows - rows[:, None, len(surface) + PELVIS]).float()
        _, uv_faces, uv = xatlas.parametrize(cage.subdivision @ cage.animal.vertices, cage.smooth_faces)
        return {
            "faces": torch.tensor(cage.smooth_faces),
            "uv": torch.tensor(uv),
            "uv_faces": torch.tensor(uv_faces.astype(np.int64)),
            "weights": torch.tensor(weights).float(),
            "shapes": shapes,
            "errors": errors,
            "clips": {name: {clip: retarget(each, clip) for clip in each.clips} for name, each in animals.items()},
        }

    return cached(build_animals, *files, *(Path(__file__).with_name(f"{step}.py") for step in _STEPS))


def _strongest(weights: np.ndarray) -> np.ndarray:
    """As many bones for each vertex as a rig stores. Subtracting the next weight keeps the cut smooth."""
    weights = np.maximum(weights - np.sort(weights)[:, -BONES_PER_VERTEX - 1, None], 0)
    return weights / weights.sum(1, keepdims=True)
