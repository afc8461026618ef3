"""Made-up photographs: joints seen by a random camera and a fallible detector."""

import math
from typing import NamedTuple

import roma
import torch
from torch import Tensor

from diffsurf.geometry.rotations import shortest_arc
from diffsurf.models.conditions import Attributes
from diffsurf.training.data import Template

_FEWEST_KEYPOINTS = 5


class Views(NamedTuple):
    points: Tensor  # (B, J, 2) at unit distance
    confidences: Tensor  # (B, J)
    perspective: Tensor  # (B,)
    joints: Tensor  # (B, J, 3) the truth, in the camera's axes, about the middle of the seen joints


class Photographer:
    def __init__(self, template: Template) -> None:
        names = template.joint_names
        subsets = template.keypoint_subsets or {names: 1.0}
        self.subsets = torch.tensor([[name in subset for name in names] for subset in subsets])
        self.shares = torch.tensor(list(subsets.values()))
        sides = {"left": "right", "right": "left"}
        opposite = ["_".join(sides.get(word, word) for word in name.split("_")) for name in names]
        self.opposite = [names.index(name) for name in opposite]

    def __call__(self, attributes: Attributes, generator: torch.Generator) -> Views:
        batch, count, _ = attributes.joints.shape

        def uniform(*shape: int) -> Tensor:
            return torch.rand(batch, *shape, generator=generator)

        def normal(*shape: int) -> Tensor:
            return torch.randn(batch, *shape, generator=generator)

        x, y, z = torch.eye(3)
        exact = uniform(1) < 0.4
        turn = shortest_arc(attributes.up[:, 0] if attributes.up.numel() else y, y)
        for axis, angle in (
            (y, 2 * math.pi * uniform(1)),
            (x, 0.12 + 0.28 * normal(1)),
            (z, 0.12 * normal(1)),
        ):
            turn = roma.rotvec_to_rotmat(axis * angle) @ turn
        anywhere = roma.unitquat_to_rotmat(torch.nn.functional.normalize(normal(4), dim=-1))
        turn = torch.where((uniform(1) < torch.where(exact, 0.5, 0.06))[..., None], anywhere, turn)
        joints = attributes.joints @ turn.mT

        layout = self.subsets[torch.multinomial(self.shares, batch, replacement=True, generator=generator)]
        low, high = joints[..., 1].aminmax(dim=1, keepdim=True)
        cropped = (joints[..., 1] < low + 0.7 * uniform(1) * (high - low)) & (uniform(1) < 0.18)
        occluded = uniform(count) < 0.3 * uniform(1) * (uniform(1) < torch.where(exact, 0.15, 0.45))
        seen = layout & ~cropped & ~occluded
        seen = torch.where(seen.sum(1, keepdim=True) >= _FEWEST_KEYPOINTS, seen, layout)
        joints = joints - (joints * seen[..., None]).sum(1, keepdim=True) / seen.sum(1)[:, None, None]

        # Errors are in metres at the subject, and a detector's confidence follows them only loosely.
        doubt = uniform(count) ** 4 * (uniform(1) < 0.7)
        usual = torch.where(exact, 0.004 * uniform(1) ** 2, 0.006 + 0.022 * uniform(1))
        noise = normal(count, 2) * (usual * (1 + 4 * doubt * ~exact))[..., None]
        confused = (uniform(count) < 0.004 + 0.08 * doubt) & ~exact
        detected = torch.where(confused[..., None], joints[:, self.opposite], joints)
        confidences = torch.where(exact, 1.0, (0.9 - 0.7 * doubt + 0.08 * normal(count) * uniform(1)).clamp(0.05, 0.9))

        distance = 1 / (0.02 + 0.45 * uniform(1) ** 1.5) + joints[..., 2].amax(1, keepdim=True)
        points = (detected[..., :2] + noise) / (distance - detected[..., 2])[..., None]
        # A focal length that is "known" is often a guess.
        points = points * torch.exp(0.25 * normal(1) * ~exact)[..., None]
        return Views(points, confidences * seen, uniform() < 0.5, joints)
