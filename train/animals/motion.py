"""Which poses suit which species, and how each drawn pose is varied."""

import math
from typing import Literal

import roma
import torch
from torch import Tensor

from diffsurf.geometry.rotations import rotate
from diffsurf.geometry.skinning import chain_rotations, pose_heads
from train.animals import skeleton
from train.animals.retarget import front_lift
from train.animals.skeleton import BONE_COUNT, JOINT_BONES, JOINT_PARENTS, NOSE, PAWS, PELVIS, TAIL, indices
from train.animals.species import PERFORMERS, SPECIES

Split = Literal["train", "validation"]
Clips = dict[str, dict[str, tuple[Tensor, Tensor]]]  # what `retarget` gives, by performer and clip

VALIDATION_CLIPS = frozenset({"jump_toidle", "fetch", "head_but"})
_SAME_POSE = 0.15  # as far as one bone turned by 6 degrees
# How often a clip is played, where that is not 1.
_CLIP_SHARES = {
    **dict.fromkeys(("death", "fall", "rest pose", "rest_pose", "sleep", "lay_to_idle", "kick", "attack_kick"), 0.0),
    **dict.fromkeys(("idle_hitreact1", "idle_hitreact2", "hitreact_left", "hitreact_right"), 0.3),
    **dict.fromkeys(("attack", "attack_headbutt", "jump", "idle_2"), 0.5),
    **dict.fromkeys(("walk", "trot", "gallop", "run"), 2.0),
    "sit": 4.0,
}
_ONLY_WITH_PAWS = frozenset({"sit", "howl", "sneak", "bark", "fetch"})
_ONLY_WITH_HOOVES = frozenset({"rear"})
_OWN, _SAME_FEET, _OTHER_FEET = 3.0, 1.0, 0.12

# Degrees. Beyond these, skinning pinches a joint flat.
_BEND_LIMITS = {"pelvis": 65, "spine": 50, "neck": 85, "upper_neck": 70, "head": 75, "shoulder": 80, "hip": 80}
_OTHER_BEND_LIMIT = 110
_HOOFED_SHOULDER_LIMIT = 35
# The sense in which a joint folds, and how far from straight it may.
_FOLD_LIMITS = {"knee": (1, 120), "hock": (-1, 105)}
# Standard deviations in degrees, about X (pitch), Y (yaw) and Z (roll).
_NOISE = {
    "pelvis": (1, 0, 1),
    "spine": (2, 5, 2),
    "neck": (5, 9, 2),
    "upper_neck": (4, 8, 3),
    "head": (6, 9, 5),
    "ear": (7, 0, 5),
    **dict.fromkeys(("shoulder", "hip"), (3.5, 1.5, 2)),
    **dict.fromkeys(("elbow", "wrist", "knee", "hock", "front_paw", "hind_paw"), (3, 0, 0)),
    **dict.fromkeys(("tail_base", "tail_middle", "tail_end"), (11, 11, 0)),
}


def pose_joints(world: Tensor, rest_joints: Tensor) -> Tensor:
    return pose_heads(world[..., JOINT_BONES, :, :], rest_joints, JOINT_PARENTS)


class Repertoire:
    """`rest_joints` (S, J, 3) are those of the species `names`, at a height of one."""

    def __init__(self, clips: Clips, names: list[str], rest_joints: Tensor, split: Split) -> None:
        local, lifts, shares = _gather(clips, names, split)
        if split == "validation":
            # Clips begin and end in standing poses that the training clips have too.
            known = _with_mirror_images(_gather(clips, names, "train")[0])
            is_new = torch.cdist(local.flatten(1), known.flatten(1)).amin(1) > _SAME_POSE
            local, lifts, shares = local[is_new], lifts[is_new], shares[:, is_new]
        self.poses, self.lifts = _with_mirror_images(local), lifts.repeat(2)
        sound = torch.stack([_is_sound(local, *each) for each in zip(names, rest_joints, strict=True)])
        cumulative = (shares * sound).repeat(1, 2).double().cumsum(1)
        # Species s takes the stretch from s to s + 1, so that one search serves a whole batch.
        self.cumulative = (cumulative / cumulative[:, -1:] + torch.arange(len(names))[:, None]).flatten()
        tails = [SPECIES[name].tail for name in names]
        self.tail_bends = torch.tensor([(tail.pitch, tail.curl, tail.curl) for tail in tails]).deg2rad()
        self.noise = _for_each_bone(_NOISE, (0, 0, 0))

    def draw(self, mixes: Tensor, rest_joints: Tensor, generator: torch.Generator) -> Tensor:
        """World rotations (B, bones, 3, 3) for blends (B, S) whose joints are at a height of one."""
        species = torch.multinomial(mixes, 1, generator=generator)[:, 0]
        spots = species + torch.rand(len(mixes), generator=generator, dtype=torch.float64)
        frames = torch.searchsorted(self.cumulative, spots, right=True) % len(self.poses)
        noise = self.noise * torch.randn(len(mixes), BONE_COUNT, 3, generator=generator).clamp(-2.5, 2.5)
        local = self.poses[frames] @ roma.rotvec_to_rotmat(noise)
        _ease_hind_legs(local, rest_joints)
        world = chain_rotations(local, skeleton.BONE_PARENTS)

        # With other legs than the performer's, the body must tilt for the same paws to touch the floor.
        joints = pose_joints(world, rest_joints)
        front, hind = joints[:, PAWS, 2].unflatten(1, (2, 2)).mean(2).unbind(1)
        tilt = _pitch((front_lift(joints, rest_joints) - self.lifts[frames]) / (front - hind).clamp(min=0.5))
        world, joints = tilt[:, None] @ world, joints @ tilt.mT
        world[:, TAIL] = _carry_tail(mixes @ self.tail_bends, noise[:, TAIL], world[:, PELVIS], joints, rest_joints)
        return world


def _gather(clips: Clips, names: list[str], split: Split) -> tuple[Tensor, Tensor, Tensor]:
    """A split's poses (F, bones, 3, 3), their front lifts (F,), and how often (S, F) each species takes them."""
    poses, lifts, shares = [], [], []
    for performer, its_clips in clips.items():
        for clip, (local, lift) in its_clips.items():
            share = torch.tensor([_share(name, performer, clip.lower()) for name in names])
            if share.any() and (clip.lower() in VALIDATION_CLIPS) == (split == "validation"):
                poses.append(local)
                lifts.append(lift)
                shares.append(share[:, None].expand(-1, len(local)) / len(local))
    return torch.cat(poses), torch.cat(lifts), torch.cat(shares, dim=1)


def _with_mirror_images(local: Tensor) -> Tensor:
    flip = torch.tensor([-1.0, 1, 1])
    return torch.cat([local, local[:, skeleton.MIRRORED_BONES] * flip * flip[:, None]])


def _share(name: str, performer: str, clip: str) -> float:
    hoofed = SPECIES[name].hoofed
    if clip in (_ONLY_WITH_PAWS if hoofed else _ONLY_WITH_HOOVES):
        return 0.0
    same_feet = (SPECIES | PERFORMERS)[performer].hoofed == hoofed
    return _CLIP_SHARES.get(clip, 1.0) * (_OWN if performer == name else _SAME_FEET if same_feet else _OTHER_FEET)


def _is_sound(local: Tensor, name: str, rest_joints: Tensor) -> Tensor:
    """(F,): false where a joint is pinched, or this species' nose would be under the floor or between its legs."""
    limits = _BEND_LIMITS | ({"shoulder": _HOOFED_SHOULDER_LIMIT} if SPECIES[name].hoofed else {})
    gentle = (roma.rotmat_to_rotvec(local).norm(dim=-1) < _for_each_bone(limits, _OTHER_BEND_LIMIT)).all(1)
    world = chain_rotations(local, skeleton.BONE_PARENTS)
    joints = pose_joints(world, rest_joints)
    above_floor = joints[:, NOSE, 1] > joints[:, PAWS, 1].amin(1)
    reach = rotate(world[:, skeleton.SPINE].mT, joints[:, NOSE] - joints[:, indices("shoulder")].mean(1))
    return gentle & above_floor & (reach[:, 2] > 0.15)


def _ease_hind_legs(local: Tensor, rest_joints: Tensor) -> None:
    """A joint that is bent at rest cannot fold as far again. The next one makes up for it, to keep the foot level."""
    for name, (direction, limit) in _FOLD_LIMITS.items():
        joints = indices(name)
        above, below = ([table[joint] for joint in joints] for table in (JOINT_PARENTS, skeleton.BONE_AIMS))
        upper, lower = rest_joints[:, joints] - rest_joints[:, above], rest_joints[:, below] - rest_joints[:, joints]
        at_rest = torch.cosine_similarity(upper, lower, dim=-1).acos()
        fold = at_rest + direction * roma.rotmat_to_rotvec(local[:, joints])[..., 0]
        excess = _pitch(direction * (fold - math.radians(limit)).relu())
        local[:, joints] = local[:, joints] @ excess.mT
        local[:, below] = excess @ local[:, below]


def _carry_tail(bends: Tensor, noise: Tensor, pelvis: Tensor, joints: Tensor, rest_joints: Tensor) -> Tensor:
    """World rotations of the tail's bones: bent (B, 3) as the species has it, but never into the floor."""
    pitches = (bends + noise[..., 0]).cumsum(1).clamp(min=-1.55) - pelvis[:, 1, 2, None].asin()
    length = 3 * (rest_joints[:, TAIL[0]] - rest_joints[:, TAIL[1]]).norm(dim=1)
    room = (joints[:, TAIL[0], 1] - joints[:, PAWS, 1].amin(1)) / length
    pitches = torch.maximum(pitches, -room.clamp(0, 1).asin()[:, None]) + pelvis[:, 1, 2, None].asin()
    swings = roma.rotvec_to_rotmat(noise[..., 1:2] * torch.tensor([0.0, 1, 0]))
    steps = _pitch(pitches.diff(prepend=torch.zeros(len(pitches), 1))) @ swings
    return pelvis[:, None] @ chain_rotations(steps, (-1, 0, 1))


def _pitch(angles: Tensor) -> Tensor:
    """Rotations that lower the front and raise the back."""
    return roma.rotvec_to_rotmat(angles[..., None] * torch.tensor([1.0, 0, 0]))


def _for_each_bone(degrees: dict, default: float | tuple[float, ...]) -> Tensor:
    parts = (name.removeprefix("left_").removeprefix("right_") for name in skeleton.BONE_NAMES)
    return torch.tensor([degrees.get(part, default) for part in parts]).deg2rad()
