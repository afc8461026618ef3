"""The two ways to improve a starting surface: direct updates, and the paper's score distillation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from diffsurf.geometry.frames import Frame, align
from diffsurf.models.conditions import Conditions
from diffsurf.models.transformer import Denoised, DiffSurfTransformer
from diffsurf.pipelines.coarse import CoarseSurfaces
from diffsurf.pipelines.constraints import Constraints, meet
from diffsurf.pipelines.sampling import body_conditions, make_denoiser

_STEP_SHARE = 0.05


class Start(NamedTuple):
    surfaces: CoarseSurfaces  # in the model's frame
    to_world: Frame


@dataclass(frozen=True)
class LossWeights:
    """The terms of the paper's equations 8 and 9. Each is a mean squared distance."""

    sds: float = 1.0
    edge: float = 20.0
    laplacian: float = 20.0
    consistency: float = 3.0
    control_points: float = 30.0
    keypoints_2d: float = 30.0


def alternate(
    transformer: DiffSurfTransformer,
    start: Start,
    constraints: Constraints,
    body: Tensor | None,
    sigmas: Iterable[float],
) -> CoarseSurfaces:
    """At each level, meet the constraints and let the denoiser mend what that did to the surface."""
    denoiser = make_denoiser(transformer, body_conditions(transformer, body, len(start.to_world.rotation)))
    vertices, to_world = transformer.encode_vertices(start.surfaces.vertices), start.to_world
    for sigma in sigmas:
        vertices, to_world = meet(transformer, vertices, to_world, constraints, sigma)
        estimate = denoiser(vertices, sigma)
        vertices = estimate.vertices
    vertices, to_world = meet(transformer, vertices, to_world, constraints, sigma)
    gaussian = transformer.gaussian
    change = gaussian.encode((vertices - estimate.vertices).flatten(1)) @ gaussian.loadings[:, : gaussian.rank].T
    return CoarseSurfaces.decode(transformer, Denoised(vertices, estimate.conditions + change)).moved(to_world)


class ScoreDistillation:
    """Optimises coarse vertices and joints toward what the denoiser makes of their noised selves."""

    def __init__(
        self,
        transformer: DiffSurfTransformer,
        edges: Tensor,
        weights: LossWeights,
        generator: torch.Generator | None,
    ) -> None:
        self.transformer, self.edges, self.weights, self.generator = transformer, edges, weights, generator
        self._unpaired: dict[torch.Size, Tensor] = {}
        count = transformer.vertex_shape[0]
        adjacency = torch.zeros(count, count, device=edges.device).index_put_(
            tuple(edges.T), torch.ones((), device=edges.device)
        )
        adjacency = adjacency + adjacency.T
        self.laplacian = torch.eye(count, device=edges.device) - adjacency / adjacency.sum(1, keepdim=True).clamp(min=1)

    def target(self, current: CoarseSurfaces, to_world: Frame, body: Tensor | None, sigma: float) -> CoarseSurfaces:
        """The surface less its SDS gradient, in the model's frame."""
        transformer, layout = self.transformer, self.transformer.layout
        current = current.moved(to_world.inverse())
        vertices, joints = (
            transformer.encode_vertices(current.vertices),
            transformer.encode_attributes(current.attributes),
        )
        values, sigmas = body_conditions(transformer, body, len(vertices))
        # Vertices and joints are noised to one level, as in the paper.
        values[:, : 3 * layout.num_joints] = self._noised(joints, sigma)[:, : 3 * layout.num_joints]
        sigmas[:, : layout.num_joints] = sigma
        estimate = make_denoiser(transformer, Conditions(values, sigmas))(self._noised(vertices, sigma), sigma)
        return CoarseSurfaces.decode(transformer, estimate)

    def _noised(self, clean: Tensor, sigma: float) -> Tensor:
        """Each noise is used a second time with its sign turned, which cancels most of the drift that it causes."""
        earlier = self._unpaired.pop(clean.shape, None)
        if earlier is not None:
            return clean - sigma * earlier
        self._unpaired[clean.shape] = noise = randn_tensor(clean.shape, self.generator, clean.device, clean.dtype)
        return clean + sigma * noise

    def refine(self, start: Start, body: Tensor | None, sigmas: Iterable[float]) -> CoarseSurfaces:
        """Equation 7."""
        current = start.surfaces.moved(start.to_world)
        for sigma in sigmas:
            target = self.target(current, start.to_world, body, sigma).moved(start.to_world)
            joints = current.attributes.joints.lerp(target.attributes.joints, _STEP_SHARE)
            current = CoarseSurfaces(
                current.vertices.lerp(target.vertices, _STEP_SHARE), target.attributes._replace(joints=joints)
            )
        return current

    def deform(
        self,
        start: Start,
        constraints: Constraints,
        terms: "PointTerms",
        body: Tensor | None,
        sigmas: Iterable[float],
    ) -> CoarseSurfaces:
        """Equations 8 and 9."""
        current, to_world = start.surfaces.moved(start.to_world), start.to_world
        for sigma in sigmas:
            target = self.target(current, to_world, body, sigma)
            current = self._minimise(target.moved(to_world), to_world, constraints, terms)
            to_world = align(target.vertices, current.vertices)
        return current

    def _minimise(
        self, target: CoarseSurfaces, to_world: Frame, constraints: Constraints, terms: "PointTerms"
    ) -> CoarseSurfaces:
        """The loss is quadratic, so conjugate gradients minimise it with no step size to tune."""
        count = target.vertices.shape[1]
        aim = torch.cat([target.vertices, target.attributes.joints], dim=1)

        def gradient(change: Tensor) -> Tensor:
            with torch.enable_grad():
                change = change.detach().requires_grad_()
                return torch.autograd.grad(self._loss(change, aim, to_world, constraints, terms), change)[0]

        def dot(first: Tensor, second: Tensor) -> Tensor:
            return (first * second).sum((1, 2), keepdim=True) + 1e-20

        change = torch.zeros_like(aim)
        at_zero = gradient(change)
        residual = direction = -at_zero
        for _ in range(12):
            probe = 0.01 * dot(direction, direction).rsqrt()  # far enough to rise above rounding
            curvature = (gradient(direction * probe) - at_zero) / probe
            step = dot(residual, residual) / dot(direction, curvature)
            change, earlier, residual = change + step * direction, residual, residual - step * curvature
            direction = residual + direction * dot(residual, residual) / dot(earlier, earlier)
        result = aim + change
        return CoarseSurfaces(result[:, :count], target.attributes._replace(joints=result[:, count:]))

    def _loss(
        self, change: Tensor, aim: Tensor, to_world: Frame, constraints: Constraints, terms: "PointTerms"
    ) -> Tensor:
        weights, gaussian = self.weights, self.transformer.gaussian
        vertices, joints = change.split([len(self.laplacian), change.shape[1] - len(self.laplacian)], dim=1)
        # Equation 8's joint regressor. The target is consistent already, so only the changes need compare.
        latents = gaussian.encode((vertices @ to_world.rotation).flatten(1)) * (1 - gaussian.variance(0.01))
        regressed = to_world.turn((latents @ gaussian.loadings[: joints[0].numel(), : gaussian.rank].T).view_as(joints))
        gaps = constraints.gaps(terms.mixes @ (aim + change))
        distances = [
            (weights.sds, change),
            (
                weights.edge,
                vertices.index_select(1, self.edges[:, 0]) - vertices.index_select(1, self.edges[:, 1]),
            ),
            (weights.laplacian, self.laplacian @ vertices),
            (weights.consistency, joints - regressed),
            (1.0, gaps * terms.weights.sqrt()[..., None]),
        ]
        return torch.stack([weight * each.square().sum() / max(1, each.shape[1]) for weight, each in distances]).sum()


class PointTerms(NamedTuple):
    """How the constrained points follow from the optimised ones, and how much each counts."""

    mixes: Tensor  # (P, N + J)
    weights: Tensor  # (B, P)
