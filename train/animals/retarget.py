"""From a source's clips to poses of the shared skeleton."""

import roma
import torch
from torch import Tensor

from diffsurf.geometry.rotations import rotate, shortest_arc
from train.animals.animal import Animal
from train.animals.skeleton import BONE_AIMS, BONE_COUNT, BONE_PARENTS, EARS, JOINT_BONES, PAWS, PELVIS, TAIL

_NEAR_REPEAT = 0.012  # heights of the back, root mean square over the joints
_PAW_BEND = 1.05  # radians


def retarget(animal: Animal, clip: str) -> tuple[Tensor, Tensor]:
    """The distinct frames' rotations (F, bones, 3, 3) relative to each parent, and their `front_lift` (F,)."""
    transforms, rest = torch.tensor(animal.clips[clip]).float(), torch.tensor(animal.joints).float()
    joints = rotate(transforms[:, JOINT_BONES, :3, :3], rest) + transforms[:, JOINT_BONES, :3, 3]
    kept = _distinct(joints - joints[:, :1])
    joints, world = joints[kept], roma.special_procrustes(transforms[kept, :, :3, :3])

    # One bone here may stand for several of the source's, so it is aimed at where the next joint went.
    aimed = [bone for bone in range(BONE_COUNT) if BONE_AIMS[bone] != bone and bone not in TAIL]
    aims = [BONE_AIMS[bone] for bone in aimed]
    carried = rotate(world[:, aimed], rest[aims] - rest[aimed])
    world[:, aimed] = shortest_arc(carried, joints[:, aims] - joints[:, aimed]) @ world[:, aimed]
    local = world[:, BONE_PARENTS].mT @ world
    local[:, PELVIS], local[:, EARS + TAIL] = world[:, PELVIS], torch.eye(3)
    # The sources flick their paws so far that skinning would pinch them off.
    bends = roma.rotmat_to_rotvec(local[:, PAWS])
    local[:, PAWS] = roma.rotvec_to_rotmat(_PAW_BEND * (bends / _PAW_BEND).tanh())
    return local, front_lift(joints, rest)


def front_lift(joints: Tensor, rest: Tensor) -> Tensor:
    """How much farther from the floor the lower front paw is than the lower hind paw."""
    front, hind = (joints - rest)[..., PAWS, 1].unflatten(-1, (2, 2)).amin(-1).unbind(-1)
    return front - hind


def _distinct(joints: Tensor) -> list[int]:
    steps = joints.diff(dim=0).square().sum(-1).mean(-1).sqrt()
    travelled = (steps.cumsum(0) / _NEAR_REPEAT).floor()
    return [0, *(1 + travelled.diff(prepend=torch.zeros(1)).nonzero()[:, 0]).tolist()]
