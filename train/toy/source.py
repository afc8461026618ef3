"""A bending, swelling worm with five joints."""

import roma
import torch
import trimesh
from torch import Tensor

from diffsurf.geometry.skinning import bone_transforms, chain_rotations, pose_heads, skin
from diffsurf.models.conditions import Attributes
from diffsurf.training.data import Examples, Template

_JOINTS = ("base", "lower", "middle", "upper", "tip")
_PARENTS = (-1, 0, 1, 2, 3)


class WormSource:
    def __init__(self) -> None:
        sphere = trimesh.creation.icosphere(subdivisions=3)
        self.sphere = torch.tensor(sphere.vertices).float()
        self.template = Template(torch.tensor(sphere.faces), joint_names=_JOINTS, joint_parents=_PARENTS)
        self.joint_heights = torch.linspace(0, 1, len(_JOINTS))
        from_bone_centres = (self.sphere[:, 1:2] + 1) / 2 - self.joint_heights - 0.125
        self.weights = (-(from_bone_centres / 0.15).square()).softmax(1)

    def draw(self, count: int, generator: torch.Generator, vertex_ids: Tensor | None = None) -> Examples:
        ids = slice(None) if vertex_ids is None else vertex_ids
        length, girth = torch.rand(2, count, 1, generator=generator)
        size = torch.stack([0.08 + 0.1 * girth, 0.6 + 0.2 * length, 0.08 + 0.1 * girth], dim=-1)
        along = torch.tensor([0.0, 1.0, 0.0])
        rest, rest_joints = (self.sphere[ids] + along) * size, 2 * self.joint_heights[:, None] * along * size
        bends = 0.4 * torch.randn(count, len(_JOINTS), 3, generator=generator) * (1 - along)
        bends[:, [0, -1]] = 0
        rotations = chain_rotations(roma.rotvec_to_rotmat(bends), _PARENTS)
        joints = pose_heads(rotations, rest_joints, _PARENTS)
        vertices = skin(rest, bone_transforms(rotations, rest_joints, joints), self.weights[ids])
        return Examples(vertices, Attributes(joints, torch.empty(count, 0, 3), torch.empty(count, 0)))
