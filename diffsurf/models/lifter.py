"""From 2D keypoints to 3D joints. The camera looks down -Z at the subject, with X right and Y up."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from diffsurf.models.network import Block

# Confidences above this mark labels and projections, which are trusted more than any detection.
EXACT_CONFIDENCE = 0.99


class Lifted(NamedTuple):
    shape: Tensor  # (B, J, 3) about the keypoints' centre, in units of their spread
    scale: Tensor  # (B,) metres in one such unit
    error: Tensor  # (B, J) each joint's expected error along one axis, in metres

    @property
    def joints(self) -> Tensor:
        return self.shape * self.scale[:, None, None]


class LiftingNetwork(nn.Module):
    def __init__(self, inputs: int, outputs: int, tokens: int, width: int, layers: int, mlp_width: int) -> None:
        super().__init__()
        self.width = width
        self.input = nn.Parameter(torch.randn(tokens * width, inputs) * inputs**-0.5)
        self.position = nn.Parameter(torch.randn(tokens * width) * 0.3)
        self.blocks = nn.Sequential(*(Block(width, width // 32, mlp_width) for _ in range(layers)))
        self.output = nn.Parameter(torch.zeros(outputs, tokens * width))

    def forward(self, features: Tensor) -> Tensor:
        tokens = nn.functional.linear(features.to(self.input.dtype), self.input, self.position)
        tokens = self.blocks(tokens.unflatten(1, (-1, self.width))).flatten(1)
        return 0.25 * nn.functional.linear(nn.functional.layer_norm(tokens, tokens.shape[1:]), self.output).float()


class DiffSurfLifter(ModelMixin, ConfigMixin):
    """A small transformer that places all joints in the camera's axes, which gives the body's orientation too.

    `heights` are the joints' heights in the mean pose. They tell which way up the subject is in the picture.
    """

    @register_to_config
    def __init__(
        self,
        heights: Sequence[float],
        num_tokens: int = 4,
        width: int = 160,
        num_layers: int = 4,
        mlp_width: int = 384,
    ) -> None:
        super().__init__()
        count = len(heights)
        self.network = LiftingNetwork(4 * count + 5, 4 * count + 1, num_tokens, width, num_layers, mlp_width)

    def forward(self, points: Tensor, confidences: Tensor, perspective: Tensor) -> Lifted:
        """
        Args:
            points: (B, J, 2) on a plane at unit distance, or in any unit where `perspective` is false.
            confidences: (B, J) from 0, for a keypoint not seen, to 1.
            perspective: (B,) whether the focal length was known.
        """
        seen = (confidences > 0).float().unsqueeze(-1)
        points = (points - _mean(points, seen)) * seen
        spread = _mean(points.square(), seen).sum(-1, keepdim=True).sqrt().clamp(min=1e-9)
        # Turning the subject upright spares the network from learning each pose at every angle.
        up = nn.functional.normalize(
            _mean(points * points.new_tensor(self.config.heights)[:, None], seen) / spread, dim=-1
        )
        upright = torch.cat([up.flip(-1) * up.new_tensor([1, -1]), up], dim=1)
        points = points @ upright.mT / spread

        exact = (confidences > EXACT_CONFIDENCE).float().mean(1) / seen.mean((1, 2))
        camera = torch.stack([perspective.float(), perspective * spread.flatten() * 8, exact], dim=1)
        each_joint = torch.cat([2 * points, seen, (1 - confidences[..., None]) * 2 * seen], dim=-1)
        output = self.network(torch.cat([each_joint.flatten(1), 2 * up[:, 0], camera], dim=1))

        across, depth, log_error = output[:, 1:].unflatten(1, (-1, 4)).split([2, 1, 1], dim=-1)
        shape = torch.cat([(points + across) @ upright, depth], dim=-1)
        return Lifted(shape, 0.45 * output[:, 0].exp(), 0.005 + 0.05 * (2 * log_error[..., 0]).exp())


def _mean(values: Tensor, seen: Tensor) -> Tensor:
    return (values * seen).sum(1, keepdim=True) / seen.sum(1, keepdim=True)
