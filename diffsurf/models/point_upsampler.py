"""From a few rough oriented points to many clean ones. Lengths are in the model's unit, an object's longest side."""

from typing import NamedTuple

import numpy as np
import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn import functional

from diffsurf.geometry.cage import LANDMARKS, out_of_cage

# How much a normal and a landmark count in a denoiser's rows, beside a point's position.
_NORMAL_WEIGHT = 0.1
_LANDMARK_WEIGHT = 8.0

_SPACING = 0.04  # roughly that of the coarse points
_PEERS = 16  # the points that a point learns from
_PLANES = 8  # the points that say where the surface is near a place
_REACH = 4.2  # how many cells from a coarse point dense ones are looked for
_PLACES_AT_A_TIME = 4096


class Cloud(NamedTuple):
    """Coarse points of any number of shapes, end to end, and what the network has made of them."""

    points: Tensor  # (N, 3)
    normals: Tensor  # (N, 3)
    features: Tensor  # (N, width)


class DensePoints(NamedTuple):
    points: Tensor  # (P, 3)
    normals: Tensor  # (P, 3), of length one
    areas: Tensor  # (P,): the surface that each stands for


class Pooling(nn.Module):
    """A PointNet++ layer. Its matrices act on points and not on pairs, which makes it many times cheaper."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, width, bias=False)
        self.where = nn.Parameter(torch.randn(3, width) * 0.4)
        self.mix_in = nn.Linear(2 * width, 2 * width)
        self.mix_out = nn.Linear(width, width, bias=False)

    def forward(self, features: Tensor, points: Tensor, peers: Tensor) -> Tensor:
        own = functional.layer_norm(features, features.shape[-1:])
        with torch.autocast(points.device.type, enabled=False):
            place = points @ self.where.float() / _SPACING
        pooled = functional.embedding_bag(peers, self.message(own) + place, mode="max") - place
        gate, value = self.mix_in(torch.cat([own, pooled.to(own.dtype)], dim=1)).chunk(2, dim=1)
        return features + self.mix_out(functional.silu(gate) * value)


class PlaneVote(nn.Module):
    """Where the surface is near a place, as a weighted vote of nearby points' tangent planes.

    Points on one plane give that plane whatever the weights, and a sharp change of weights gives a crisp edge.
    """

    def __init__(self, width: int, pair_width: int) -> None:
        super().__init__()
        self.voter = nn.Linear(width, pair_width)
        self.pair = nn.Linear(16, pair_width, bias=False)
        self.context = nn.Linear(pair_width, pair_width, bias=False)
        self.hidden = nn.Linear(pair_width, pair_width)
        self.vote = nn.Linear(pair_width, 8)
        nn.init.zeros_(self.vote.weight)
        nn.init.zeros_(self.vote.bias)

    def forward(
        self, cloud: Cloud, places: Tensor, near: Tensor, facing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Signed distances (P,) and normals (P, 3) at places (P, 3), each with its nearest points (P, K).

        The places of coarse points come with the way they are `facing`.
        """
        # Coordinates go first: PyTorch is slow on a last axis of three.
        ids, dtype = near.T.flatten(), self.pair.weight.dtype
        points, normals = (each.T.index_select(1, ids).view(3, *near.T.shape) for each in cloud[:2])
        offsets = (places.T.contiguous()[:, None] - points) / _SPACING
        facing = normals[:, :1] if facing is None else facing.T.contiguous()[:, None]
        heights, squared = (offsets * normals).sum(0), offsets.square().sum(0)
        agreement, rise = (normals * facing).sum(0), (offsets * facing).sum(0)
        scalars = [3 * heights, 3 * heights.abs(), (8 * heights).tanh(), squared.add(1e-6).sqrt(), 3 * rise, agreement]
        scalars.append((20 * (agreement - 1)).clamp(max=0).exp())
        pairs = torch.cat([offsets, offsets.abs(), normals, torch.stack(scalars)]).flatten(1).T.to(dtype)

        hidden = (self.pair(pairs) + self.voter(cloud.features).index_select(0, ids)).relu().unflatten(0, heights.shape)
        hidden = (self.hidden(hidden) + self.context(hidden.mean(0))).relu()
        votes = (self.vote.weight @ hidden.flatten(0, 1).T).float().unflatten(1, heights.shape)
        weights = (4 * votes[0] - squared).softmax(0)
        # A vote may also turn toward the place itself, as it must beside a rod or beyond a rim.
        normals = normals * (1 + votes[1]) + offsets * votes[2] + 0.5 * votes[3:6]
        distances = heights * (1 + votes[6]) + 0.3 * votes[7]
        return _SPACING * (weights * distances).sum(0), functional.normalize((weights * normals).sum(1), dim=0).T


class PointNetwork(nn.Module):
    def __init__(self, width: int, num_layers: int, pair_width: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(6, width)
        self.blocks = nn.ModuleList(Pooling(width) for _ in range(num_layers))
        self.refinements = nn.ModuleList(PlaneVote(width, 32) for _ in range(2))
        self.surface = PlaneVote(width, pair_width)

    def refine(self, coarse: Tensor) -> Cloud:
        """Learn each of (B, N, 6) points' surroundings, and move it onto the surface that they suggest."""
        points, normals = coarse.flatten(0, 1).split(3, dim=1)
        normals = functional.normalize(normals, dim=1)
        peers = nearest(coarse[..., :3], coarse[..., :3], _PEERS)
        # Points that face alike reach farther over a flat face, which is what flattens it.
        alike = torch.cat([points, 0.2 * normals], dim=1).view_as(coarse)
        alike = nearest(alike, alike, _PEERS)
        features = self.embedding(torch.cat([normals, normals.abs()], dim=1).to(self.embedding.weight.dtype))
        stage = len(self.blocks) // len(self.refinements)
        for index, block in enumerate(self.blocks, 1):
            features = block(features, points, peers if index % 2 else alike)
            if index % stage == 0:
                cloud = Cloud(points, normals, functional.layer_norm(features, features.shape[-1:]))
                heights, normals = self.refinements[index // stage - 1](cloud, points, alike, normals)
                points = points - heights[:, None] * normals
        return Cloud(points, normals, cloud.features)

    def forward(self, coarse: Tensor, places: Tensor) -> tuple[Cloud, Tensor, Tensor]:
        """The refined points, and signed distances and normals at (B, P, 3) places, end to end."""
        cloud = self.refine(coarse)
        distances, normals = self.surface(cloud, places.flatten(0, 1), nearest(coarse[..., :3], places, _PLANES))
        return cloud, distances, normals


class DiffSurfPointUpsampler(ModelMixin, ConfigMixin):
    """Refines coarse oriented points, and multiplies them by moving a grid's nearby nodes onto their surface.

    A grid covers every surface evenly, so each new point's share of the area is known. Meshing needs that.

    `caged` says that the denoiser's rows are those of `pack_rows`, and not plain points and normals.
    """

    @register_to_config
    def __init__(self, width: int = 96, num_layers: int = 4, pair_width: int = 64, caged: bool = True) -> None:
        super().__init__()
        self.network = PointNetwork(width, num_layers, pair_width)

    def num_points(self, rows: Tensor) -> int:
        return rows.shape[1] - len(LANDMARKS) * self.config.caged

    def unpack(self, rows: Tensor) -> Tensor:
        """A denoiser's rows as (B, N, 6) points and unit normals."""
        if not self.config.caged:
            return torch.cat([rows[..., :3], functional.normalize(rows[..., 3:], dim=-1)], dim=-1)
        return out_of_cage(rows[:, : -len(LANDMARKS)], rows[:, -len(LANDMARKS) :, :3] / _LANDMARK_WEIGHT)

    def forward(self, coarse: Tensor) -> DensePoints:
        """From one shape's (N, 6) points and normals, the latter of any length."""
        # The grid follows the points' spacing, so that a slender shape gets as many dense points as a bulky one.
        cell = float(np.quantile(KDTree(coarse[:, :3].cpu()).query(coarse[:, :3].cpu(), [4])[0], 0.9)) / _REACH
        cloud, places = self.network.refine(coarse[None]), _nodes_near(coarse[:, :3], cell)
        near = nearest(coarse[None, :, :3], places[None], _PLANES)
        chunks = zip(places.split(_PLACES_AT_A_TIME), near.split(_PLACES_AT_A_TIME), strict=True)
        distances, normals = map(torch.cat, zip(*(self.network.surface(cloud, *each) for each in chunks), strict=True))
        # One layer of nodes, just outside: a thin part has no room for one inside.
        thickness = cell * normals.abs().amax(1)
        kept = (distances > 0) & (distances <= thickness)
        return DensePoints((places - distances[:, None] * normals)[kept], normals[kept], cell**3 / thickness[kept])


def pack_rows(points: Tensor, cages: Tensor) -> Tensor:
    """What a denoiser makes: (B, N, 6) points and unit normals in their cages' coordinates, then the cages.

    Kept apart, proportions cannot disturb a flat face, and each can be learned from the other's examples.
    """
    weights = points.new_tensor([1, _NORMAL_WEIGHT]).repeat_interleave(3)
    return torch.cat([points * weights, functional.pad(_LANDMARK_WEIGHT * cages, (0, 3))], dim=1)


def nearest(points: Tensor, places: Tensor, count: int) -> Tensor:
    """For all of (B, P, D) places, the nearest of their own (B, N, D) points, as indices into all points."""
    found = [
        KDTree(each).query(near, count)[1] + row * len(each)
        for row, (each, near) in enumerate(zip(points.detach().cpu().numpy(), places.cpu().numpy(), strict=True))
    ]
    return torch.from_numpy(np.concatenate(found)).to(points.device)


def _nodes_near(points: Tensor, cell: float) -> Tensor:
    reach = int(_REACH)
    steps = torch.cartesian_prod(*[torch.arange(-reach, reach + 1, device=points.device)] * 3)
    steps = steps[steps.square().sum(1) <= _REACH**2]
    cells = (points / cell).round().long()
    origin = cells.amin(0) - reach
    occupied = points.new_zeros((cells.amax(0) - origin + reach + 1).tolist(), dtype=torch.bool)
    strides = cells.new_tensor(occupied.stride())
    occupied.view(-1)[((cells - origin) * strides).sum(1, keepdim=True) + (steps * strides).sum(1)] = True
    return (occupied.nonzero() + origin) * cell
