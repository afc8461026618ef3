"""Bringing meshes into one frame, with the attributes that a model is trained on."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from diffsurf.geometry.frames import Frame, align
from diffsurf.models.conditions import Attributes
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.locating import locate
from diffsurf.training.data import Examples

# From vertices (B, V, 3) and joints (B, J, 3).
Aligner = Callable[[Tensor, Tensor], Examples]


def as_they_are(vertices: Tensor, joints: Tensor) -> Examples:
    return Examples(vertices, Attributes(joints, torch.empty(len(joints), 0, 3), torch.empty(len(joints), 0)))


def to_each_other(sample: Tensor) -> Aligner:
    """Procrustes alignment on the part that moves least, such as a trunk or a skull. The first mesh keeps its axes."""
    sample = sample - sample.mean(1, keepdim=True)
    reference, weights = sample[0], torch.ones(sample.shape[1])

    def frames(vertices: Tensor) -> Frame:
        return align(vertices, reference.expand_as(vertices), weights.expand(len(vertices), -1))

    for _ in range(6):
        aligned = frames(sample).apply(sample)
        reference, motion = aligned.mean(0), aligned.var(0).sum(1)
        weights = 1 / (motion / motion.mean().clamp(min=1e-20) + 0.05)
    reference = frames(sample[:1]).inverse().apply(reference[None])[0]

    def aligner(vertices: Tensor, joints: Tensor) -> Examples:
        frame = frames(vertices)
        return as_they_are(frame.apply(vertices), frame.apply(joints))

    return aligner


def to_model(pipeline: SurfacePipeline, name: str) -> Aligner:
    """Into a model's own frame. It reads the joints, the up direction and the body code off each mesh."""

    @torch.no_grad()
    def aligner(vertices: Tensor, joints: Tensor) -> Examples:
        located = locate(name, pipeline.transformer, pipeline.upsampler, vertices)
        attributes = located.surfaces.attributes
        return Examples(
            located.to_world.inverse().apply(vertices), attributes._replace(up=normalize(attributes.up, dim=-1))
        )

    return aligner
