"""CMU's rotations on Anny's bones, with the motion that CMU did not capture added."""

import math
from collections.abc import Sequence

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize

from diffsurf.geometry.rotations import frame_from, rotate, shortest_arc
from diffsurf.geometry.skinning import chain_rotations, pose_heads
from train.human.motion import Clip

_LIMB_BONES = ("Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot", "ToeBase")
# The bones that move. Fingers keep their relaxed curl.
BONES = (
    "Hips",
    "Spine",
    "Spine1",
    "Spine2",
    "Neck",
    "Head",
    *(s + b for s in ("Left", "Right") for b in _LIMB_BONES),
)
OPPOSITE = [*range(6), *range(14, 22), *range(6, 14)]
_CMU_BONES = {"Spine": "LowerBack", "Spine1": "Spine", "Spine2": "Spine1", "Neck": "Neck1"}
_X, _Y, _Z = torch.eye(3)


class Retargeter:
    """Poses are (F, bones, 3, 3) world rotations, relative to the rest pose of the given mean body."""

    def __init__(self, names: Sequence[str], parents: Sequence[int], heads: Tensor) -> None:
        self.rest = dict(zip(names, heads, strict=True))
        self.heads = torch.stack([self.rest[bone] for bone in BONES])
        self.parents = [BONES.index(names[p]) if (p := parents[names.index(bone)]) >= 0 else -1 for bone in BONES]
        self.hand_frames = {side: self._hand_frame(side) for side in ("Left", "Right")}
        self.to_zero_pose = torch.eye(3).repeat(len(BONES), 1, 1)
        for side, sign in (("Left", 1), ("Right", -1)):
            for bone, rotation in self._limbs_to_zero_pose(side, sign).items():
                self.to_zero_pose[BONES.index(side + bone)] = rotation

    def _limb(self, side: str, start: str, end: str) -> Tensor:
        return normalize(self.rest[side + end] - self.rest[side + start], dim=0)

    def _hand_frame(self, side: str) -> Tensor:
        return frame_from(self._limb(side, "Hand", "HandMiddle1"), self._limb(side, "HandPinky1", "HandIndex1"))

    def _limbs_to_zero_pose(self, side: str, sign: int) -> dict[str, Tensor]:
        """In CMU's zero pose arms are level with palms down, and legs are spread by 20 degrees."""
        upper, lower = self._limb(side, "Arm", "ForeArm"), self._limb(side, "ForeArm", "Hand")
        hinge = torch.linalg.cross(upper, lower)
        arm = frame_from(sign * _X, sign * torch.tensor([0, -math.cos(math.pi / 6), math.sin(math.pi / 6)]))
        spread = roma.rotvec_to_rotmat(sign * math.radians(20) * _Z)
        return {
            "Arm": arm @ frame_from(upper, hinge).T,
            "ForeArm": arm @ frame_from(lower, hinge).T,
            "Hand": frame_from(sign * _X, _Z) @ self.hand_frames[side].T,
            "UpLeg": spread @ shortest_arc(self._limb(side, "UpLeg", "Leg"), -_Y),
            "Leg": spread @ shortest_arc(self._limb(side, "Leg", "Foot"), -_Y),
        }

    def retarget(self, clips: Sequence[Clip]) -> Tensor:
        """One subject's clips, end to end."""
        tracks = [torch.cat([clip.rotations[_CMU_BONES.get(bone, bone)] for clip in clips]) for bone in BONES]
        poses = torch.stack(tracks, dim=1) @ self.to_zero_pose
        self._level_head(poses)
        for side, sign in (("Left", 1), ("Right", -1)):
            self._move_collarbone(poses, side, sign)
        self._plant_feet(poses)
        return poses

    def _level_head(self, poses: Tensor) -> None:
        """Markers sit differently on each subject. Take out the head's usual tilt while the trunk is upright."""
        chest, neck, head = (BONES.index(bone) for bone in ("Spine2", "Neck", "Head"))
        upright = poses[:, chest, 1, 1] > 0.9
        if upright.sum() >= 20:
            looking_slightly_down = roma.rotvec_to_rotmat(math.radians(-5) * _X) @ _Y
            poses[:, head] @= shortest_arc(looking_slightly_down, poses[upright, head, 1].median(0).values)
        poses[:, neck] = roma.special_procrustes(poses[:, chest] + poses[:, head])

    def _move_collarbone(self, poses: Tensor, side: str, sign: int) -> None:
        """The shoulder rises as the arm passes the horizontal, and follows it forward and back."""
        chest = poses[:, BONES.index("Spine2")]
        arm = rotate(chest.mT @ poses[:, BONES.index(side + "Arm")], self._limb(side, "Arm", "ForeArm"))
        lift = 0.32 * (torch.acos(-arm[:, 1].clamp(-1, 1)) - math.radians(45)).clamp(min=0)
        reach = 0.2 * arm[:, 2] + 0.2 * (-sign * arm[:, 0]).clamp(min=0)
        turn = sign * (lift[:, None] * _Z - reach[:, None] * _Y)
        poses[:, BONES.index(side + "Shoulder")] = chest @ roma.rotvec_to_rotmat(turn)

    def _plant_feet(self, poses: Tensor) -> None:
        """Make the usual standing foot flat, and bend the toes of a foot that stands on its ball."""
        feet = [BONES.index(side + "Foot") for side in ("Left", "Right")]
        heights = pose_heads(poses, self.heads, self.parents)[..., 1]
        for foot in feet:
            standing = (heights[:, foot] < heights.amin(1) + 0.02) | (heights[:, foot] <= heights[:, feet].amin(1))
            standing &= poses[:, foot - 1, 1, 1] > 0.9
            if standing.sum() >= 10:
                poses[:, foot] @= shortest_arc(_Y, poses[standing, foot, 1].median(0).values)
        heights = pose_heads(poses, self.heads, self.parents)[..., 1]
        for foot in feet:
            on_floor = (1.5 - (heights[:, foot + 1] - heights.amin(1)) / 0.04).clamp(0, 1)
            heel_lift = torch.asin(-poses[:, foot, 1, 2].clamp(-1, 1)).clamp(0, math.radians(45))
            poses[:, foot + 1] = poses[:, foot] @ roma.rotvec_to_rotmat(-(on_floor * heel_lift)[:, None] * _X)

    def to_local(self, poses: Tensor) -> Tensor:
        local = poses[:, self.parents].mT @ poses
        local[:, 0] = poses[:, 0]
        return local

    def vary(self, local: Tensor, generator: torch.Generator) -> Tensor:
        """World rotations from local ones, with a little noise everywhere and the wrist bend that CMU lacks."""
        count = len(local)
        spread = torch.full((len(BONES), 1), math.radians(2))
        spread[[BONES.index(side + "Shoulder") for side in ("Left", "Right")]] = math.radians(3.5)
        noise = torch.randn(count, len(BONES), 3, generator=generator) * spread
        for side, frame in self.hand_frames.items():
            # Mostly slight, and now and then as far as a wrist goes.
            size = torch.empty(count, 1).exponential_(generator=generator)
            bend = size * torch.randn(count, 3, generator=generator) * torch.tensor([8.0, 11.0, 5.0])
            limit = torch.tensor([35.0, 70.0, 30.0])
            noise[:, BONES.index(side + "Hand")] += (limit * (bend / limit).tanh()).deg2rad() @ frame.T
        return chain_rotations(local @ roma.rotvec_to_rotmat(noise), self.parents)


def mirror(poses: Tensor) -> Tensor:
    flip = torch.tensor([-1.0, 1, 1])
    return poses[:, OPPOSITE] * flip[:, None] * flip
