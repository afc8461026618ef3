"""What a body code means: a rest shape, with a skeleton and skin weights."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor

from diffsurf.models.precision import ExactBuffers

BONES_PER_VERTEX = 4


class RestPose(NamedTuple):
    coarse_vertices: Tensor  # (B, N, 3)
    joints: Tensor  # (B, J, 3)
    bone_heads: Tensor  # (B, K, 3)


class RigTables(ExactBuffers):
    shapes: Tensor  # the mean and each direction of the code, for coarse vertices, joints and bone heads
    skin_indices: Tensor
    skin_weights: Tensor  # in 255ths

    def __init__(self, body_size: int, num_points: int, num_vertices: int) -> None:
        super().__init__()
        self.register_buffer("shapes", torch.zeros(1 + body_size, num_points, 3))
        self.register_buffer("skin_indices", torch.zeros(num_vertices, BONES_PER_VERTEX, dtype=torch.uint8))
        self.register_buffer("skin_weights", torch.zeros(num_vertices, BONES_PER_VERTEX, dtype=torch.uint8))


class DiffSurfRig(ModelMixin, ConfigMixin):
    """Rest poses, linear in the body code. `joint_bones` names the bone that carries each joint."""

    _keep_in_fp32_modules = ["tables"]  # noqa: RUF012

    @register_to_config
    def __init__(
        self,
        body_size: int,
        num_coarse: int,
        num_vertices: int,
        bone_names: Sequence[str],
        bone_parents: Sequence[int],
        joint_bones: Sequence[int],
    ) -> None:
        super().__init__()
        self.sizes = [num_coarse, len(joint_bones), len(bone_names)]
        self.tables = RigTables(body_size, sum(self.sizes), num_vertices)

    def forward(self, body: Tensor) -> RestPose:
        shapes = self.tables.shapes
        return RestPose(*(shapes[0] + torch.tensordot(body, shapes[1:], 1)).split(self.sizes, dim=1))

    def skin_matrix(self) -> Tensor:
        """(V, K) each bone's share of each vertex."""
        tables = self.tables
        matrix = tables.shapes.new_zeros(len(tables.skin_weights), self.sizes[-1])
        return matrix.scatter(1, tables.skin_indices.long(), tables.skin_weights / 255)

    def with_height(self, body: Tensor, height: Tensor) -> Tensor:
        """The codes nearest to `body` (B, K) that stand `height` (B,) metres tall."""
        mean, slope = self._height()
        return body + (height - mean - body @ slope)[:, None] * slope / slope.dot(slope)

    def height_range(self) -> tuple[float, float]:
        mean, slope = self._height()
        return round(float(mean - 3.5 * slope.norm()), 2), round(float(mean + 3.5 * slope.norm()), 2)

    def _height(self) -> tuple[Tensor, Tensor]:
        """Height as a linear function of the code, from the highest and lowest points of the mean shape."""
        heights = self.tables.shapes[..., 1]
        terms = heights[:, heights[0].argmax()] - heights[:, heights[0].argmin()]
        return terms[0], terms[1:]

    def fill(self, shapes: RestPose, skin_weights: Tensor) -> None:
        """Store the mean and directions, and each vertex's largest of its (V, K) weights."""
        weights, indices = skin_weights.topk(BONES_PER_VERTEX)
        steps = (255 * weights / weights.sum(1, keepdim=True)).round()
        steps[:, 0] += 255 - steps.sum(1)
        self.tables.shapes.copy_(torch.cat(shapes, dim=1))
        self.tables.skin_indices.copy_(indices)
        self.tables.skin_weights.copy_(steps)
