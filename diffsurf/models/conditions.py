"""What a surface can be conditioned on: joints, the up direction and a body code, as one flat vector."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from diffsurf.geometry.frames import Frame

# Noise levels, in the model's unit: that of a value known exactly, and that of one not given.
EXACT = 1e-3
ABSENT = 1e3
# The levels at which a given up direction (a unit vector) and a given body code are trained and used.
UP_SIGMA = 0.03
BODY_SIGMA = 0.01


class Conditions(NamedTuple):
    """Values, centred and in the model's unit, and how far each is trusted."""

    values: Tensor  # (B, C); zero where absent
    sigmas: Tensor  # (G, S): one for each joint, then up, then body. B / G consecutive samples share a row.


class Attributes(NamedTuple):
    """The parts of a condition vector. A part that the model lacks is empty."""

    joints: Tensor  # (B, J, 3)
    up: Tensor  # (B, 1, 3)
    body: Tensor  # (B, K)

    def flatten(self) -> Tensor:
        return torch.cat([part.flatten(1) for part in self], dim=1)

    def to(self, device: torch.device) -> "Attributes":
        return Attributes(*(part.to(device) for part in self))

    def moved(self, frame: Frame) -> "Attributes":
        return Attributes(frame.apply(self.joints), frame.turn(self.up), self.body)


@dataclass(frozen=True)
class ConditionLayout:
    num_joints: int
    has_up: bool
    body_size: int

    @property
    def num_vectors(self) -> int:
        return self.num_joints + self.has_up

    @property
    def size(self) -> int:
        return 3 * self.num_vectors + self.body_size

    @property
    def extra_size(self) -> int:
        """How many values are not joints, and so are no linear function of the vertices."""
        return self.size - 3 * self.num_joints

    @property
    def num_sigmas(self) -> int:
        return self.num_vectors + (self.body_size > 0)

    def split(self, values: Tensor) -> Attributes:
        vectors = values[:, : 3 * self.num_vectors].unflatten(1, (self.num_vectors, 3))
        return Attributes(
            vectors[:, : self.num_joints], vectors[:, self.num_joints :], values[:, 3 * self.num_vectors :]
        )

    def join_sigmas(self, joints: Tensor, up: Tensor | bool = False, body: Tensor | bool = False) -> Tensor:
        """(G, S) levels from the joints' (G, J), and whether up and body are given in each group."""
        columns = [joints]
        for present, given, sigma in ((self.has_up, up, UP_SIGMA), (self.body_size, body, BODY_SIGMA)):
            if present:
                given = torch.as_tensor(given, device=joints.device).expand(len(joints))
                columns.append(torch.where(given, sigma, ABSENT).unsqueeze(1))
        return torch.cat(columns, dim=1)

    def sigma_of_each_value(self, sigmas: Tensor) -> Tensor:
        """(G, S) to (G, C)."""
        vectors, body = sigmas[:, : self.num_vectors], sigmas[:, self.num_vectors :]
        return torch.cat([vectors.repeat_interleave(3, 1), body.repeat_interleave(self.body_size, 1)], dim=1)
