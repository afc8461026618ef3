"""Draws random hands in random poses."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from diffsurf.geometry.skinning import skin
from diffsurf.models.conditions import Attributes
from diffsurf.training.data import Examples, RestShapes, Template
from train.cache import cached
from train.hand import skeleton
from train.hand.fitting import Fitter
from train.hand.gestures import GESTURES, gestures_of
from train.hand.recordings import read_recordings, recording_files, split_of
from train.hand.shapes import CODE_SIZE, build_hands
from train.hand.widening import widen
from train.human import bodies
from train.human.motion import Split
from train.human.source import DEFAULT_MOTION

DEFAULT_POSES = DEFAULT_MOTION.with_name("hands")
_NUM_POSES = 60_000
_SHAPE_CODE = [Path(bodies.__file__), *(Path(__file__).with_name(f"{n}.py") for n in ("skeleton", "quads", "shapes"))]
_POSE_CODE = [Path(__file__).with_name(f"{n}.py") for n in ("recordings", "kinematics", "fitting")]
_WIDENING_CODE = [Path(__file__).with_name(f"{n}.py") for n in ("gestures", "widening")]


class HandSource:
    """The training split is widened. The others hold their labels' poses as recorded, each label equally often."""

    def __init__(self, folder: Path, split: Split) -> None:
        inputs = [*recording_files(folder), *_SHAPE_CODE, *_POSE_CODE]
        family = cached(build_hands, *_SHAPE_CODE)
        self.shapes = RestShapes(
            vertices=family["vertices"],
            joints=family["joints"],
            bone_heads=family["joints"][:, skeleton.BONE_JOINTS],
            bone_names=skeleton.BONE_NAMES,
            bone_parents=skeleton.BONE_PARENTS,
            joint_bones=skeleton.JOINT_BONES,
            skin_weights=family["skin_weights"],
        )
        self.template = Template(
            faces=family["faces"],
            uv=family["uv"],
            uv_faces=family["uv_faces"],
            joint_names=skeleton.JOINT_NAMES,
            joint_parents=skeleton.JOINT_PARENTS,
            class_names=GESTURES,
            joint_subsets=skeleton.JOINT_SUBSETS,
            rest_shapes=self.shapes,
        )
        fitter = Fitter(family["vertices"][0], family["joints"][0], family["skin_weights"])
        self.kinematics = fitter.kinematics

        def fit_hand_poses() -> dict[str, Any]:
            recordings = read_recordings(folder)
            return {"angles": fitter.fit(recordings), "weights": recordings.weights, "labels": recordings.labels}

        fitted = cached(fit_hand_poses, *inputs)
        rows = torch.tensor([split_of(label) == split for label in fitted["labels"]])
        rows &= fitter.is_clear(fitted["angles"])
        angles, weights = fitted["angles"][rows], fitted["weights"][rows]

        def widen_hand_poses() -> dict[str, Any]:
            return {"angles": widen(fitter, angles, weights, _NUM_POSES, torch.Generator().manual_seed(0))}

        self.angles = cached(widen_hand_poses, *inputs, *_WIDENING_CODE)["angles"] if split == "train" else angles
        self.cumulative = (torch.ones(len(self.angles)) if split == "train" else weights).cumsum(0)

    def draw(self, count: int, generator: torch.Generator, vertex_ids: Tensor | None = None) -> Examples:
        chosen = torch.searchsorted(self.cumulative, torch.rand(count, generator=generator) * self.cumulative[-1])
        codes = torch.nn.init.trunc_normal_(torch.empty(count, CODE_SIZE), a=-2.8, b=2.8, generator=generator)
        terms = torch.cat([torch.ones(count, 1), codes], dim=1)
        joints, transforms = self.kinematics.pose(self.angles[chosen], torch.tensordot(terms, self.shapes.joints, 1))
        ids = slice(None) if vertex_ids is None else vertex_ids
        rest = torch.tensordot(terms, self.shapes.vertices[:, ids], 1)
        vertices = skin(rest, transforms, self.shapes.skin_weights[ids])
        return Examples(vertices, Attributes(joints, torch.empty(count, 0, 3), codes), gestures_of(joints))
