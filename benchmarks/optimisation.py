"""What users do today: gradient descent on a body model's pose and shape, under a simple pose prior.

It gets every advantage that costs nothing: Anny's shapes as a short code, forward kinematics of the joints alone,
a Gaussian prior fitted to our training poses, parameters whitened by that prior, and a rigidly aligned start.
"""

import roma
import torch
from torch import Tensor

from benchmarks.common import seeded
from diffsurf.geometry.frames import Frame, align
from diffsurf.geometry.rotations import rotate
from diffsurf.geometry.skinning import chain_rotations, pose_heads
from train.human.source import HumanSource

# Chosen on the validation subjects, for the least error and then for the least time.
JOINT_SIGMA = 0.002
LEARNING_RATE = 0.3
ITERATIONS = 200


class BodyOptimiser:
    def __init__(self, source: HumanSource) -> None:
        self.poser, self.parents = source.poser, source.retargeter.parents
        generator = seeded()
        chosen = torch.searchsorted(source.cumulative, torch.rand(20_000, generator=generator))
        local = source.retargeter.to_local(source.retargeter.vary(source.local_poses[chosen], generator))
        angles = roma.rotmat_to_rotvec(local[:, 1:]).flatten(1)
        self.mean, self.root = angles.mean(0), torch.linalg.cholesky(angles.T.cov())
        self.carriers = self.poser.joint_weights.argmax(1)
        self.sizes = [len(self.mean), source.codes.shape[1], 3, 3]

    def _pose(self, parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pose, codes, turn, shift = parameters.split(self.sizes, dim=1)
        angles = torch.cat([0.3 * turn, self.mean + pose @ self.root.T], dim=1).unflatten(1, (-1, 3))
        return chain_rotations(roma.rotvec_to_rotmat(angles), self.parents), codes, 0.1 * shift[:, None]

    def _joints(self, parameters: Tensor, ids: list[int]) -> Tensor:
        rotations, codes, shift = self._pose(parameters)
        heads, joints = (
            each[0] + torch.tensordot(codes, each[1:], 1)
            for each in (self.poser.heads, self.poser.shapes.joints[:, ids])
        )
        bones = self.carriers[ids]
        return (
            pose_heads(rotations, heads, self.parents)[:, bones]
            + rotate(rotations[:, bones], joints - heads[:, bones])
            + shift
        )

    def __call__(
        self,
        targets: Tensor,
        ids: list[int],
        sigma: float = JOINT_SIGMA,
        rate: float = LEARNING_RATE,
        iterations: int = ITERATIONS,
    ) -> tuple[Tensor, Tensor]:
        """Dense vertices and all joints, for (B, P, 3) positions of the joints `ids`."""
        parameters = torch.zeros(len(targets), sum(self.sizes))
        to_world: Frame = align(self._joints(parameters, ids), targets)
        targets = to_world.inverse().apply(targets)
        optimiser = torch.optim.Adam([parameters.requires_grad_()], betas=(0.9, 0.95), fused=True)
        for iteration in range(iterations):
            done = iteration / iterations
            optimiser.param_groups[0]["lr"] = rate * (1 - done) ** 2
            # The joints pull gently at first, which keeps limbs from being folded the wrong way.
            tolerance = sigma * (0.1 / sigma) ** max(0.0, 1 - 1.3 * done)
            misses = (self._joints(parameters, ids) - targets) / tolerance
            optimiser.zero_grad()
            ((misses.square().sum() + parameters[:, :-6].square().sum()) * tolerance).backward()
            optimiser.step()
        rotations, codes, shift = self._pose(parameters.detach())
        vertices, joints = self.poser.pose(rotations, codes, None)
        return to_world.apply(vertices + shift), to_world.apply(joints + shift)
