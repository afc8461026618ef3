"""Skinning a body: limbs that twist along their length, and arms that stay outside the trunk."""

import roma
import torch
import trimesh
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from diffsurf.geometry.partition import farthest_points
from diffsurf.geometry.rotations import rotate, twist_angle
from diffsurf.geometry.skinning import blend_transforms, bone_transforms, pose_heads, skin
from diffsurf.training.data import RestShapes
from train.human.retarget import BONES

_ARMS = [[BONES.index(side + bone) for bone in ("Arm", "ForeArm", "Hand")] for side in ("Left", "Right")]
_UPPER_ARMS, _FOREARMS, _HANDS = ([arm[part] for arm in _ARMS] for part in range(3))
# Each twisting limb gets two more bones, halfway and at its far end. One bone alone pinches the joint.
_TWISTED = _UPPER_ARMS + _FOREARMS
_LIMB_ENDS = _FOREARMS + _HANDS


class Poser:
    def __init__(self, shapes: RestShapes, faces: Tensor, parents: list[int]) -> None:
        self.shapes, self.parents = shapes, parents
        names = [name.removeprefix("mixamorig:") for name in shapes.bone_names]
        self.heads = shapes.bone_heads[:, [names.index(bone) for bone in BONES]]
        carrier = [BONES.index(name if name in BONES else name.split("Hand")[0] + "Hand") for name in names]
        to_moving = one_hot(torch.tensor(carrier), len(BONES)).float()
        self.joint_weights = to_moving[list(shapes.joint_bones)]
        self.rigid_weights = shapes.skin_weights @ to_moving
        self.weights = self._share_twist(self.rigid_weights)

        rest = shapes.vertices[0]
        self.normals = torch.tensor(trimesh.Trimesh(rest, faces, process=False).vertex_normals).float()
        in_arm = self.rigid_weights[:, _ARMS].sum(2)
        beyond_elbow = self.rigid_weights[:, [arm[1:] for arm in _ARMS]].sum(2)
        self.probes = torch.stack([_spread(rest, side > 0.6, 20) for side in beyond_elbow.T])
        low_enough = rest[:, 1] > self.heads[0, BONES.index("LeftLeg"), 1] - 0.1
        faces_out = _outer(rest, self.normals, self.heads[0, BONES.index("Head")])
        self.obstacles = _spread(rest, (in_arm.sum(1) < 0.05) & low_enough & faces_out, 160)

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

    def clear_arms(self, poses: Tensor, codes: Tensor) -> Tensor:
        """Swing each arm from the shoulder until its forearm and hand leave the trunk, head and thighs.

        Poses come from other people's bodies, so without this a broad body swallows its own hands.
        """
        terms = torch.cat([torch.ones(len(codes), 1), codes], dim=1)
        rest_heads = torch.tensordot(terms, self.heads, 1)
        heads = pose_heads(poses, rest_heads, self.parents)
        transforms = bone_transforms(poses, rest_heads, heads)
        surface, probes = (
            skin(torch.tensordot(terms, self.shapes.vertices[:, ids], 1), transforms, self.rigid_weights[ids])
            for ids in (self.obstacles, self.probes.flatten())
        )
        turns = blend_transforms(transforms, self.rigid_weights[self.obstacles])[..., :3]
        normals = normalize(rotate(turns, self.normals[self.obstacles]), dim=-1)
        shoulders = heads[:, _UPPER_ARMS, None]
        levers = probes.unflatten(1, (2, -1)) - shoulders
        swing = torch.eye(3).expand(len(poses), 2, 3, 3)
        for _ in range(3):
            reach = levers @ swing.mT
            points = (reach + shoulders).flatten(1, 2)
            squared = torch.baddbmm(surface.square().sum(-1)[:, None], points, surface.mT, alpha=-2)
            nearest = squared.min(-1).indices[..., None].expand(-1, -1, 3)
            outward, gap = normals.gather(1, nearest), surface.gather(1, nearest) - points
            depth = ((gap * outward).sum(-1) * (gap.norm(dim=-1) < 0.12)).clamp(min=0).view(len(poses), 2, -1, 1)
            wanted = depth * torch.linalg.cross(reach, outward.view_as(reach)) / reach.square().sum(-1, keepdim=True)
            emphasis = depth.square()  # the deepest point decides
            step = 1.2 * (emphasis * wanted).sum(2) / (emphasis.sum(2) + 1e-9)
            swing = roma.rotvec_to_rotmat(step) @ swing
        poses = poses.clone()
        poses[:, _ARMS] = swing[:, :, None] @ poses[:, _ARMS]
        return poses


def _spread(vertices: Tensor, allowed: Tensor, count: int) -> Tensor:
    ids = allowed.nonzero()[:, 0]
    return ids[farthest_points(vertices[ids], count)]


def _outer(vertices: Tensor, normals: Tensor, head: Tensor) -> Tensor:
    """False for the mouth's inside, the eye sockets and the folds of the ears, whose normals mislead."""
    from_centre = vertices - (head + torch.tensor([0, 0.04, 0.02]))
    in_head = from_centre.norm(dim=1) < 0.14
    return ~in_head | ((normalize(from_centre, dim=1) * normals).sum(1) > 0.7) & (from_centre.norm(dim=1) > 0.07)
