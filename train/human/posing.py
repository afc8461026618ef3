"""Skinning a body, with limbs that twist along their length."""

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from diffsurf.geometry.rotations import twist_angle
from diffsurf.geometry.skinning import bone_transforms, pose_heads, skin
from diffsurf.training.data import RestShapes
from train.human.retarget import BONES

ARMS = [[BONES.index(side + bone) for bone in ("Arm", "ForeArm", "Hand")] for side in ("Left", "Right")]
_UPPER_ARMS, _FOREARMS, _HANDS = ([arm[part] for arm in ARMS] for part in range(3))
# Each twisting limb gets two more bones, halfway and at its far end. One bone alone pinches the joint.
_TWISTED = _UPPER_ARMS + _FOREARMS
_LIMB_ENDS = _FOREARMS + _HANDS


class Poser:
    def __init__(self, shapes: RestShapes, parents: list[int]) -> None:
        self.shapes, self.parents = shapes, parents
        names = [name.removeprefix("mixamorig:") for name in shapes.bone_names]
        self.heads = shapes.bone_heads[:, [names.index(bone) for bone in BONES]]
        carrier = [BONES.index(name if name in BONES else name.split("Hand")[0] + "Hand") for name in names]
        to_moving = one_hot(torch.tensor(carrier), len(BONES)).float()
        self.joint_weights = to_moving[list(shapes.joint_bones)]
        self.rigid_weights = shapes.skin_weights @ to_moving
        self.weights = self._share_twist(self.rigid_weights)

    def _share_twist(self, weights: Tensor) -> Tensor:
        starts, limbs = self.heads[0, _TWISTED], self.heads[0, _LIMB_ENDS] - self.heads[0, _TWISTED]
        along = ((self.shapes.vertices[0, :, None] - starts) * limbs).sum(-1) / limbs.square().sum(-1)
        near, far = (1 - 2 * along).clamp(0, 1), (2 * along - 1).clamp(0, 1)
        whole, weights = weights[:, _TWISTED], weights.clone()
        weights[:, _TWISTED] = whole * near
        return torch.cat([weights, whole * (1 - near - far), whole * far], dim=1)

    def pose(self, poses: Tensor, codes: Tensor, vertex_ids: Tensor | None) -> tuple[Tensor, Tensor]:
        """Vertices and joints of the bodies with these codes, with the pelvis joint at the origin."""
        terms = torch.cat([torch.ones(len(codes), 1), codes], dim=1)
        rest_heads = torch.tensordot(terms, self.heads, 1)
        heads = pose_heads(poses, rest_heads, self.parents)
        ids = slice(None) if vertex_ids is None else vertex_ids
        joints = skin(
            torch.tensordot(terms, self.shapes.joints, 1),
            bone_transforms(poses, rest_heads, heads),
            self.joint_weights,
        )
        bones = [*range(len(BONES)), *_TWISTED, *_TWISTED]
        transforms = bone_transforms(self._with_twist_bones(poses, rest_heads), rest_heads[:, bones], heads[:, bones])
        return skin(torch.tensordot(terms, self.shapes.vertices[:, ids], 1), transforms, self.weights[ids]), joints

    def _with_twist_bones(self, poses: Tensor, rest_heads: Tensor) -> Tensor:
        """An upper arm takes up its own twist from the shoulder down, and a forearm the hand's."""
        axes = normalize(rest_heads[:, _LIMB_ENDS] - rest_heads[:, _TWISTED], dim=-1)
        twisting = _UPPER_ARMS + _HANDS
        angles = twist_angle(poses[:, [self.parents[bone] for bone in twisting]].mT @ poses[:, twisting], axes)
        # Near a half turn the angle's sign is arbitrary, so the sharing fades out there.
        angles = angles * ((torch.pi - angles.abs()) / 0.8).clamp(max=1)
        shares = torch.tensor([[-0.6, -0.6, 0, 0], [-0.3, -0.3, 0.45, 0.45], [0, 0, 0.9, 0.9]])
        turns = roma.rotvec_to_rotmat(shares[:, :, None] * (angles[..., None] * axes)[:, None])
        segments = poses[:, None, _TWISTED] @ turns
        poses = poses.clone()
        poses[:, _TWISTED] = segments[:, 0]
        return torch.cat([poses, segments[:, 1], segments[:, 2]], dim=1)
