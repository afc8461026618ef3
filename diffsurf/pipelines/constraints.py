"""Control points and 2D keypoints in one form: planes that points of the surface should lie on.

A control point is three planes, and a keypoint the two that meet in its line of sight. Joints and dense
vertices are both linear in the Gaussian's latent, so meeting the planes is a Kalman update.
"""

from collections.abc import Sequence
from typing import NamedTuple

import roma
import torch
from torch import Tensor
from torch.nn.functional import pad

from diffsurf.errors import InputError
from diffsurf.geometry.frames import Frame
from diffsurf.geometry.rotations import rotate
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.models.upsampler import DiffSurfUpsampler
from diffsurf.pipelines import inputs

MAX_POINTS = 256
# How freely the whole surface turns (radians) and shifts (model units) for each unit of noise level.
_RIGID_FREEDOM = (1.5, 1.5)


class Handles(NamedTuple):
    """P points of a surface: `mean + loadings @ z` in the model's frame and unit."""

    mean: Tensor  # (P, 3)
    loadings: Tensor  # (P, 3, rank)

    @classmethod
    def of_joints(cls, transformer: DiffSurfTransformer) -> "Handles":
        gaussian, count = transformer.gaussian, transformer.layout.num_joints
        loadings = gaussian.loadings[: 3 * count, : gaussian.rank]
        return cls(gaussian.condition_mean[: 3 * count].view(count, 3), loadings.unflatten(0, (count, 3)))

    @classmethod
    def named(
        cls, transformer: DiffSurfTransformer, upsampler: DiffSurfUpsampler, keys: Sequence[str | int]
    ) -> "Handles":
        """A name is a joint, and a number a dense vertex."""
        gaussian, count = transformer.gaussian, upsampler.config.num_vertices
        inputs.count("the number of points", len(keys), MAX_POINTS)
        parts, joints = [], cls.of_joints(transformer)
        for key in keys:
            if isinstance(key, str):
                joint = inputs.joint_ids([key], transformer.config.joint_names)
                parts.append((joints.mean[joint], joints.loadings[joint]))
            elif hasattr(key, "__index__") and 0 <= key < count:
                parts.append(gaussian.points(upsampler.rows(torch.tensor([int(key)]))))
            else:
                raise InputError(f"point {key!r} is neither a joint's name nor a vertex from 0 to {count - 1:,}")
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def at(self, latents: Tensor) -> Tensor:
        """(B, rank) to (B, P, 3)."""
        return self.mean + torch.einsum("pcr,br->bpc", self.loadings, latents)


class Constraints(NamedTuple):
    handles: Handles
    planes: Tensor  # (B, P, 3, 4) in the caller's frame, unit normal first. All zero where unused.
    tolerances: Tensor  # (B, P) in metres

    @classmethod
    def at_points(cls, handles: Handles, points: Tensor, tolerances: Tensor) -> "Constraints":
        normals = torch.eye(3).to(points).expand(*points.shape, 3)
        return cls(handles, torch.cat([normals, -points[..., None]], dim=-1), tolerances.expand(points.shape[:2]))

    def join(self, other: "Constraints") -> "Constraints":
        handles = Handles(*map(torch.cat, zip(self.handles, other.handles, strict=True)))
        return Constraints(
            handles,
            torch.cat([self.planes, other.planes], 1),
            torch.cat([self.tolerances, other.tolerances], 1),
        )

    def take(self, rows: slice) -> "Constraints":
        return Constraints(self.handles, self.planes[rows], self.tolerances[rows])

    def gaps(self, points: Tensor) -> Tensor:
        """The signed distances (B, P, 3) of (B, P, 3) points in the caller's frame from their planes."""
        return rotate(self.planes, pad(points, (0, 1), value=1.0))


def meet(
    transformer: DiffSurfTransformer,
    vertices: Tensor,
    to_world: Frame,
    constraints: Constraints,
    sigma: float,
) -> tuple[Tensor, Frame]:
    """Move encoded vertices, uncertain at the level `sigma`, and their frame, to meet the constraints."""
    gaussian, unit = transformer.gaussian, transformer.config.unit
    latents = gaussian.encode(vertices.flatten(1))
    points = constraints.handles.at(latents)
    gaps = constraints.gaps(to_world.apply(points * unit)).flatten(1) / unit
    normals = constraints.planes[..., :3] @ to_world.rotation[:, None]
    spread = gaussian.variance(sigma).sqrt()
    turning, shifting = (freedom * min(sigma, 0.15) for freedom in _RIGID_FREEDOM)
    effects = [
        normals @ (constraints.handles.loadings * spread),
        turning * torch.linalg.cross(points[:, :, None], normals),
        shifting * normals,
    ]
    jacobian = torch.cat(effects, dim=-1).flatten(1, 2).double()
    # Meeting the planes more closely than the surface itself is known would only distort it.
    noise = (constraints.tolerances / unit).square().repeat_interleave(3, 1) + (0.02 * sigma) ** 2
    pull = torch.linalg.solve(jacobian @ jacobian.mT + torch.diag_embed(noise), -gaps.double())
    change, turn, shift = rotate(jacobian.mT, pull).float().split([gaussian.rank, 3, 3], dim=1)
    rotation = to_world.rotation @ roma.rotvec_to_rotmat(turning * turn)
    translation = to_world.translation + rotate(to_world.rotation, shifting * unit * shift)
    return vertices + gaussian.decode(spread * change).view_as(vertices), Frame(rotation, translation)
