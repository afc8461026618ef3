"""What the trainer asks of a training set. A new kind of surface implements `SurfaceSource` and no more."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from diffsurf.models.conditions import Attributes


class Examples(NamedTuple):
    """Surfaces in metres, all in one canonical frame (for people, the pelvis's)."""

    vertices: Tensor  # (B, V, 3)
    attributes: Attributes
    labels: Tensor | None = None  # (B,) indices into the template's class names


@dataclass(frozen=True)
class RestShapes:
    """A family of rigged bodies, linear in the body code. Row 0 of each array is the mean."""

    vertices: Tensor  # (1 + K, V, 3)
    joints: Tensor  # (1 + K, J, 3)
    bone_heads: Tensor  # (1 + K, bones, 3)
    bone_names: tuple[str, ...]
    bone_parents: tuple[int, ...]
    joint_bones: tuple[int, ...]  # the bone that carries each joint
    skin_weights: Tensor  # (V, bones)


@dataclass(frozen=True)
class Template:
    """What all examples share."""

    faces: Tensor
    uv: Tensor | None = None
    uv_faces: Tensor | None = None
    joint_names: tuple[str, ...] = ()
    joint_parents: tuple[int, ...] = ()
    class_names: tuple[str, ...] = ()
    # Sets of joints that users tend to bring, and how often each is trained on, relative to the others.
    joint_subsets: dict[tuple[str, ...], float] = field(default_factory=dict)
    # The same, for 2D keypoints.
    keypoint_subsets: dict[tuple[str, ...], float] = field(default_factory=dict)
    rest_shapes: RestShapes | None = None
    # With no faces, examples are rows of points and normals. These are `pack_rows`'s, if they are caged.
    caged: bool = False


class SurfaceSource(Protocol):
    template: Template

    def draw(self, count: int, generator: torch.Generator, vertex_ids: Tensor | None = None) -> Examples:
        """Random examples, with all their vertices or only those of `vertex_ids`."""
        ...


class ProbedExamples(NamedTuple):
    """Objects, and for places (B, P, 3) near each, the nearest surface's normal and signed distance."""

    examples: Examples
    places: Tensor
    normals: Tensor
    distances: Tensor


class ProbedSource(SurfaceSource, Protocol):
    def draw_with_quadrics(self, count: int, generator: torch.Generator) -> tuple[Examples, Tensor]:
        """Also each point's (B, 6, N) quadric: how far a move takes it off the surface around it."""
        ...

    def draw_probed(self, count: int, probes: int, generator: torch.Generator) -> ProbedExamples: ...
