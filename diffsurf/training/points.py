"""Training the three networks of a model of objects."""

from pathlib import Path

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize

from diffsurf.geometry.quadrics import squared_error
from diffsurf.models.conditions import ABSENT, EXACT
from diffsurf.models.detailer import DiffSurfDetailer
from diffsurf.models.point_upsampler import DiffSurfPointUpsampler
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.pipelines.sampling import body_conditions, make_denoiser
from diffsurf.pipelines.unconditional import DiffSurfPipeline
from diffsurf.training.data import ProbedSource, SurfaceSource
from diffsurf.training.figures import look_at_samples
from diffsurf.training.replay import Encoded, Replay

_GROUPS = 16
_UNLABELLED = 0.2
_WITH_LANDMARKS = 0.3
_SAMPLERS_ERROR = 0.05  # at most, in a coefficient
_PROBES = 1280
_ROUGHEST = 0.01  # the mean distance of spoilt points from their surface
_EXAMPLES_A_SHAPE = 4  # a batch size counts denoiser examples, and a shape's probes are worth several


class LatentDenoising:
    """For a transformer with a latent token. All of it happens in the Gaussian's latent."""

    def __init__(self, pipeline: DiffSurfPipeline, source: SurfaceSource) -> None:
        self.pipeline, self.source, self.replay = pipeline, source, Replay(pipeline.transformer, source, None)

    def loss(self, model: DiffSurfTransformer, count: int, generator: torch.Generator) -> Tensor:
        return self._loss(model, self.replay.draw(-(-count // _GROUPS) * _GROUPS, generator), generator)

    def _loss(self, model: DiffSurfTransformer, examples: Encoded, generator: torch.Generator) -> Tensor:
        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, generator=generator).to(model.device)

        def with_noise(clean: Tensor, sigma: Tensor) -> Tensor:
            noise = torch.randn(clean.shape, generator=generator).to(clean)
            return clean + sigma.repeat_interleave(len(clean) // _GROUPS, 0) * noise

        evenly = (torch.arange(_GROUPS, device=model.device) + uniform(_GROUPS)) / _GROUPS
        sigma = 0.6 * torch.exp(0.85 * torch.logit(0.03 + 0.955 * evenly))
        given = (uniform(_GROUPS, 1) < _WITH_LANDMARKS) & (
            uniform(_GROUPS, model.layout.num_joints) < uniform(_GROUPS, 1)
        )
        levels = model.prepare(sigma, torch.where(given, EXACT * 30 ** uniform(_GROUPS, 1), ABSENT))
        spread = levels.condition_sigmas[:, 0]
        values = with_noise(examples.values, spread * (spread < ABSENT))
        labels = examples.labels.masked_fill(uniform(len(values)) < _UNLABELLED, len(model.config.class_names))
        truth = examples.latents * model.gaussian.stds
        estimate = model.denoise(with_noise(truth, sigma[:, None]), values, levels, labels).vertices
        # The logarithm makes each level count by its relative error.
        return (estimate - truth).square().sum(1).view(_GROUPS, -1).mean(1).log().mean()

    def assess(self, generator: torch.Generator, picture: Path) -> dict[str, float]:
        loss = self._loss(self.pipeline.transformer, self.replay.fresh(16 * _GROUPS, generator), generator)
        return {"validation_loss": float(loss), **look_at_samples(self.pipeline, self.source, 4, generator, picture)}


class Detailing:
    def __init__(self, pipeline: DiffSurfPipeline, source: ProbedSource) -> None:
        self.pipeline, self.source = pipeline, source

    def loss(self, model: DiffSurfDetailer, count: int, generator: torch.Generator) -> Tensor:
        transformer, device = self.pipeline.transformer, self.pipeline.device
        examples, quadrics = self.source.draw_with_quadrics(count, generator)
        truth = transformer.encode_vertices(examples.vertices.to(device))
        coefficients = truth.flatten(1) @ transformer.gaussian.basis
        noise = torch.rand(count, 1, generator=generator) * torch.randn(coefficients.shape, generator=generator)
        found = model(coefficients + _SAMPLERS_ERROR * noise.to(device), transformer.gaussian.stds)
        moves, turns = (found - truth[:, : found.shape[2]].mT).split(3, dim=1)
        # Where on a face a point was sampled is chance, and learning that would use up the network.
        off_surface = (squared_error(quadrics.to(device), moves) + 4e-6).sqrt()
        return 100 * off_surface.mean() + 20 * (turns.square().sum(1) + 2e-5).sqrt().mean()

    def assess(self, generator: torch.Generator, picture: Path) -> dict[str, float]:
        assert self.pipeline.detailer is not None
        loss = self.loss(self.pipeline.detailer, 256, generator)
        return {"validation_loss": float(loss), **look_at_samples(self.pipeline, self.source, 4, generator, picture)}


class Upsampling:
    def __init__(self, pipeline: DiffSurfPipeline, source: ProbedSource) -> None:
        self.pipeline, self.source = pipeline, source

    def loss(self, model: DiffSurfPointUpsampler, count: int, generator: torch.Generator) -> Tensor:
        count, device = -(-count // _EXAMPLES_A_SHAPE), self.pipeline.device
        examples, *probes = self.source.draw_probed(count, _PROBES, generator)
        rows, (places, normals, distances) = examples.vertices.to(device), (each.to(device) for each in probes)
        turns = _random_turns(count, generator).to(device)
        clean, rough = (
            (model.unpack(each).unflatten(2, (2, 3)) @ turns[:, None]).flatten(2)
            for each in (rows, self._spoil(rows, generator))
        )
        cloud, found, facing = model.network(rough, places @ turns)

        distances, normals, clean = distances.flatten(), (normals @ turns).flatten(0, 1), clean.flatten(0, 1)
        # Dense points come from places just outside the surface.
        weights = 0.15 + (-((distances - 0.005) / 0.018).square()).exp()
        surface = (weights * (100 * (found - distances).abs() + _length(facing - normals))).mean()
        heights = ((cloud.points - clean[:, :3]) * clean[:, 3:]).sum(1)
        return surface + 0.2 * (100 * heights.abs() + _length(cloud.normals - clean[:, 3:])).mean()

    @torch.no_grad()
    def _spoil(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        """Most shapes as the denoiser gives them back, some with a trace of another as in a morph."""
        transformer, count = self.pipeline.transformer, self.pipeline.upsampler.num_points(rows)
        level, trace, jitter, kind = torch.rand(4, len(rows), 1, 1, generator=generator).to(rows)
        sigma = 0.05 + 0.35 * float(level[0])
        noise, grain = torch.randn(2, *rows.shape, generator=generator).to(rows)
        denoiser = make_denoiser(transformer, body_conditions(transformer, None, len(rows)))
        made = transformer.decode_vertices(denoiser(transformer.encode_vertices(rows) + sigma * noise, sigma).vertices)
        if self.pipeline.detailer is not None:
            made = self.pipeline.detailer.sharpen(transformer, made)
        heights = ((made - rows)[..., :3] * normalize(rows[..., 3:], dim=-1)).sum(-1, keepdim=True)
        # A shape that comes back as another no longer has these probes.
        error = (made - rows) * (_ROUGHEST / heights.abs().mean(1, keepdim=True)).clamp(max=1)
        error = error + 0.15 * trace**6 * (rows.roll(1, 0) - rows) + 0.003 * jitter**4 * grain
        error[:, count:] = 0
        return rows + error * (kind > 0.25)

    def assess(self, generator: torch.Generator, picture: Path) -> dict[str, float]:
        loss = self.loss(self.pipeline.upsampler, 24 * _EXAMPLES_A_SHAPE, generator)
        return {"validation_loss": float(loss), **look_at_samples(self.pipeline, self.source, 4, generator, picture)}


def _random_turns(count: int, generator: torch.Generator) -> Tensor:
    """Mostly swaps and flips of the axes, along which man-made faces lie, and now and then any rotation."""
    swaps = torch.eye(3)[torch.rand(count, 3, generator=generator).argsort(1)]
    flips = torch.randn(count, 1, 3, generator=generator).sign()
    anyhow = roma.unitquat_to_rotmat(normalize(torch.randn(count, 4, generator=generator), dim=1))
    return torch.where(torch.rand(count, 1, 1, generator=generator) < 0.1, anyhow, swaps * flips)


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-5).sqrt()
