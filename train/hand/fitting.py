"""Finding joint angles that follow a tracker, and that keep the fingers out of each other and of the palm."""

import itertools
from collections.abc import Callable

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from train.hand.kinematics import BEND, END_BEND, MIDDLE_BEND, MIDDLE_SPREAD, SPREAD, TWIST, Kinematics, within_limits
from train.hand.recordings import Recordings
from train.hand.skeleton import JOINT_NAMES

_KNUCKLES = [5, 9, 13, 17]
_DEEPEST_OVERLAP = 0.002
_FLESH = 0.0015  # metres by which touching parts may press into each other


class Fitter:
    """Works on the mean hand, given by its rest vertices, joints and skin weights."""

    def __init__(self, vertices: Tensor, joints: Tensor, skin_weights: Tensor) -> None:
        self.joints, self.kinematics = joints, Kinematics(joints)
        self._place_spheres(vertices[skin_weights.amax(1) > 0.4])

    def _place_spheres(self, skin: Tensor) -> None:
        """Spheres along each digit and in the palm stand in for the surface. Their centres are mixes of joints."""
        joint = one_hot(torch.arange(len(JOINT_NAMES))).float()
        digits = joint[1:].view(5, 4, -1)
        steps = ((0, 0.75), (1, 0.1), (1, 0.55), (2, 0.0), (2, 0.35), (2, 0.72))
        along = torch.stack([torch.lerp(digits[:, bone], digits[:, bone + 1], share) for bone, share in steps], dim=1)
        palm = torch.cat([share * joint[_KNUCKLES] for share in (0.95, 0.75, 0.55, 0.35)])
        self.mixes = torch.cat([along.flatten(0, 1), palm])
        centres = self.mixes @ self.joints
        radii = torch.cdist(centres, skin).topk(40, largest=False).values.mean(1)
        # The bones run along the back of the hand, and the flesh that fingers meet lies before them.
        self.offsets = torch.zeros_like(centres)
        self.offsets[-len(palm) :, 2], radii[-len(palm) :] = 0.005, 0.012

        ids, in_palm = torch.arange(5 * len(steps)).view(5, -1).tolist(), range(5 * len(steps), len(centres))
        pairs = [pair for finger in (1, 2, 3) for pair in itertools.product(ids[finger], ids[finger + 1])]
        pairs += itertools.product(ids[0][1:], itertools.chain(*ids[1:]))
        pairs += itertools.product([*ids[0][3:], *(finger[-1] for finger in ids[1:])], in_palm)
        self.pairs = torch.tensor(pairs).T
        self.clearance = radii[self.pairs].sum(0) - _FLESH

    def overlaps(self, joints: Tensor) -> Tensor:
        """(B, pairs) depths in metres."""
        centres = self.mixes @ joints + self.offsets
        lengths = centres.square().sum(-1)
        squared = torch.baddbmm(lengths[:, None] + lengths[..., None], centres, centres.mT, alpha=-2).flatten(1)
        distances = squared.index_select(1, self.pairs[0] * len(self.mixes) + self.pairs[1]).clamp(min=1e-8).sqrt()
        return (self.clearance - distances).relu()

    def posed(self, angles: Tensor) -> Tensor:
        return self.kinematics.pose(angles, self.joints)[0]

    def is_clear(self, angles: Tensor) -> Tensor:
        """False where parts overlap, or where the thumb has passed between two fingers and out at their back."""
        joints = self.posed(angles)
        knuckles, thumb = joints[:, 5::4], joints[:, 4:5]
        backs = torch.linalg.cross(joints[:, 6::4] - knuckles, torch.tensor([[[1.0, 0, 0]]]))
        from_knuckles = thumb - knuckles
        alongside = (from_knuckles[..., 0].abs() < 0.012) & (from_knuckles[:, :1, 0] < 0)
        behind = alongside & ((from_knuckles * backs).sum(-1) > 0) & (from_knuckles.norm(dim=-1) < 0.04)
        return (self.overlaps(joints).amax(1) < _DEEPEST_OVERLAP) & ~behind.any(1)

    def fit(self, recordings: Recordings) -> Tensor:
        """Angles that follow bone directions, since trackers' bone lengths are unsteady."""
        tracked = self._in_palm_frame(recordings)
        palm = torch.eye(3)[:2]
        directions = torch.cat([_directions(tracked).flatten(1, 2), palm.expand(len(tracked), -1, -1)], dim=1)
        gaps = _thumb_gaps(tracked)
        # Directions alone would part a thumb from the fingertip that it touches on other proportions.
        touching = ((0.045 - gaps) / 0.02).clamp(0, 1)
        # Trackers disagree most on where the thumb starts.
        trust = torch.tensor([0.3] + [1.0] * 16)

        def cost(angles: Tensor, progress: float) -> Tensor:
            joints = self.posed(angles)
            # A few noisy landmarks give the palm's frame, so the fingers have a say in it too.
            own = torch.cat([_directions(joints).flatten(1, 2), palm.expand(len(joints), -1, -1)], dim=1)
            turn = roma.rigid_vectors_registration(directions, own.detach())
            misses = ((own - directions @ turn.mT).square().sum(-1) * trust).sum()
            contact = (touching * (_thumb_gaps(joints) - gaps.clamp(0.008)).square()).sum()
            uncoupled = angles[:, 1:, END_BEND] - 0.6 * angles[:, 1:, MIDDLE_BEND]
            strain = 0.3 * angles[..., [TWIST, MIDDLE_SPREAD]].square().sum() + 0.3 * uncoupled.square().sum()
            # Fingers fan out and close, and do not all lean one way.
            strain = strain + 15 * (angles[:, 1:, SPREAD].mean(1) - 0.05).square().sum()
            return misses + 2e3 * contact + strain + 1e4 * progress**2 * self.overlaps(joints).square().sum()

        start = torch.zeros(len(tracked), 5, 6)
        start[:, 1:, [BEND, MIDDLE_BEND]] = 0.5
        angles = _descend(start, cost, steps=120, rate=0.1)

        # Trackers flatten depth, which sinks a fist's thumb into the fingers. Such a thumb closes again from outside.
        def cost_from_outside(angles: Tensor, progress: float) -> Tensor:
            joints = self.posed(angles)
            sunk = (joints[:, [6, 10], 2].amax(1).detach() + 0.004 - joints[:, 4, 2]).relu()
            return cost(angles, 1.0) + 1e4 * sunk.square().sum()

        start = angles.clone()
        start[:, 0] = torch.tensor([-0.25, 0, 0, 0, 0, 0])
        return torch.where(self.is_clear(angles)[:, None, None], angles, _descend(start, cost_from_outside, 60, 0.06))

    def untangle(self, angles: Tensor) -> Tensor:
        """The nearby angles at which parts no longer overlap, where there are any."""

        def cost(moved: Tensor, progress: float) -> Tensor:
            return (moved - angles).square().sum() + 2e4 * self.overlaps(self.posed(moved)).square().sum()

        return _descend(angles, cost, steps=12, rate=0.04)

    def _in_palm_frame(self, recordings: Recordings) -> Tensor:
        """Recorded joints, turned and scaled so that their palms lie on the mean hand's."""
        tracked, palm = recordings.joints, [0, *_KNUCKLES]
        target = self.joints[palm].repeat(len(tracked), 1, 1)
        target[~recordings.has_wrist, 0] = 0.7 * self.joints[_KNUCKLES].mean(0)
        rotation, _ = roma.rigid_points_registration(tracked[:, palm], target)
        scale = _bones(self.joints[None]).norm(dim=-1).sum() / _bones(tracked).norm(dim=-1).sum((1, 2))
        return scale[:, None, None] * tracked @ rotation.mT


def _bones(joints: Tensor) -> Tensor:
    return joints[:, 1:].unflatten(1, (5, 4)).diff(dim=2)


def _directions(joints: Tensor) -> Tensor:
    return normalize(_bones(joints), dim=-1)


def _thumb_gaps(joints: Tensor) -> Tensor:
    return (joints[:, 8::4] - joints[:, 4:5]).norm(dim=-1)


def _descend(angles: Tensor, cost: Callable[[Tensor, float], Tensor], steps: int, rate: float) -> Tensor:
    angles = angles.clone().requires_grad_()
    optimizer = torch.optim.Adam([angles], betas=(0.7, 0.95), eps=0.01)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = rate * (1 - step / steps)
        optimizer.zero_grad()
        with torch.enable_grad():
            cost(angles, step / steps).backward()
        optimizer.step()
        angles.data = within_limits(angles.data)
    return angles.detach()
