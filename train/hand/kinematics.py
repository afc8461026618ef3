"""A hand's pose as joint angles within anatomical limits.

Angles are (B, 5, 6) radians: for each digit, the spread, bend and twist of its first joint, then the spread and
bend of its second, then the bend of its third. At zero the fingers are straight and parallel. They spread
towards the little finger.
"""

import roma
import torch
from torch import Tensor
from torch.nn.functional import pad

from diffsurf.geometry.rotations import frame_from
from diffsurf.geometry.skinning import bone_transforms, pose_heads
from train.hand.skeleton import BONE_JOINTS, JOINT_BONES, JOINT_PARENTS

SPREAD, BEND, TWIST, MIDDLE_SPREAD, MIDDLE_BEND, END_BEND = range(6)

_LIMITS = torch.tensor(
    [
        [(-15, 42), (-30, 45), (-25, 25), (-15, 15), (-15, 65), (-25, 80)],
        [(-25, 15), (-25, 90), (-8, 8), (0, 0), (-3, 105), (-6, 75)],
        [(-15, 18), (-25, 90), (-8, 8), (0, 0), (-3, 105), (-6, 75)],
        [(-10, 25), (-25, 92), (-8, 8), (0, 0), (-3, 105), (-6, 75)],
        [(-12, 42), (-25, 95), (-8, 8), (0, 0), (-3, 105), (-6, 75)],
    ]
).deg2rad()
# The way each digit bends. The fingers lean towards the thumb's base, so that they gather in a fist.
_TOWARDS = torch.tensor([[-1, 0.25, 0.15], [-0.05, 0, 1], [0.02, 0, 1], [0.1, 0, 1], [0.2, 0, 1]])


def within_limits(angles: Tensor) -> Tensor:
    low, high = (bound.expand_as(angles).clone() for bound in _LIMITS.unbind(-1))
    # Ligaments tighten as a knuckle bends, until it can hardly spread.
    slack = (1.15 - angles[:, 1:, BEND] / 1.6).clamp(0.3, 1)
    low[:, 1:, SPREAD] *= slack
    high[:, 1:, SPREAD] *= slack
    # One tendon bends a finger's last two joints.
    high[:, 1:, END_BEND] = high[:, 1:, END_BEND].minimum(0.5 + 0.8 * angles[:, 1:, MIDDLE_BEND].clamp(min=0))
    return angles.clamp(low, high)


class Kinematics:
    """Turns angles into rotations away from the rest pose whose (21, 3) joints are given."""

    def __init__(self, rest_joints: Tensor) -> None:
        bones = rest_joints[1:].view(5, 4, 3).diff(dim=1)
        straight = torch.cat([bones[:1, 0], torch.tensor([[0.0, 1, 0]]).expand(4, 3)])
        # A bone's own axes are: along it, the way it bends, and its hinge.
        self.neutral = frame_from(straight, _TOWARDS)
        self.from_rest = frame_from(bones, _TOWARDS[:, None]).mT

    def rotations(self, angles: Tensor) -> Tensor:
        """(B, 16, 3, 3), in the wrist's frame."""
        spread, bend, twist, middle_spread, middle_bend, end_bend = angles.unbind(-1)
        # The thumb's saddle joint turns its pad towards the fingers as it swings across the palm.
        twist = twist + pad(-0.35 * bend[:, :1] + 0.3 * spread[:, :1], (0, 4))
        first = self.neutral @ roma.euler_to_rotmat("ZYX", [bend, spread, twist])
        second = first @ roma.euler_to_rotmat("ZY", [middle_bend, middle_spread])
        third = second @ roma.euler_to_rotmat("Z", [end_bend])
        digits = (torch.stack([first, second, third], dim=2) @ self.from_rest).flatten(1, 2)
        return torch.cat([torch.eye(3).expand(len(angles), 1, 3, 3), digits], dim=1)

    def pose(self, angles: Tensor, rest_joints: Tensor) -> tuple[Tensor, Tensor]:
        """The joints (B, 21, 3) and the bones' transforms (B, 16, 3, 4) of hands with these rest joints."""
        rotations, rest_joints = self.rotations(angles), rest_joints.expand(len(angles), -1, -1)
        joints = pose_heads(rotations[:, JOINT_BONES], rest_joints, JOINT_PARENTS)
        return joints, bone_transforms(rotations, rest_joints[:, BONE_JOINTS], joints[:, BONE_JOINTS])
