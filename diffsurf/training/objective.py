"""The denoising loss."""

import torch
from torch import Tensor

from diffsurf.geometry.frames import Frame
from diffsurf.models import schedule
from diffsurf.models.conditions import ABSENT, Attributes
from diffsurf.models.gaussian import Gains, SurfaceGaussian
from diffsurf.models.transformer import Denoised, DiffSurfTransformer
from diffsurf.training.data import Examples
from diffsurf.training.tasks import GROUP_SIZE, Tasks

WEIGHTS = {"surface": 1.0, "attributes": 0.12, "bones": 0.18, "edges": 0.15, "joints": 0.8}
# Errors far above this, from capture faults and badly found frames, count only logarithmically.
_OUTLIER = 4.0
_UNLABELLED = 0.6


class Objective:
    """`edges` (E, 2) are pairs of nearby coarse vertices."""

    def __init__(self, transformer: DiffSurfTransformer, edges: Tensor | None) -> None:
        self.transformer, self.edges = transformer, edges
        self.bones = torch.tensor(transformer.bones, device=transformer.device)

    def __call__(self, examples: Examples, tasks: Tasks, generator: torch.Generator) -> Tensor:
        transformer = self.transformer
        tasks = Tasks(*(part.to(transformer.device) for part in tasks))
        truth, noisy, values = self._corrupt(examples, tasks, generator)
        levels = transformer.prepare(tasks.sigma, tasks.condition_sigmas)
        labels = examples.labels
        if labels is not None:  # users mostly give none, and the index past the last stands for that
            hidden = torch.rand(len(labels), generator=generator) < _UNLABELLED
            labels = labels.masked_fill(hidden, len(transformer.config.class_names)).to(transformer.device)
        estimate = transformer.denoise(noisy, values, levels, labels)
        if levels.gains is not None:
            steady = tasks.unknown_frame & (tasks.sigma >= schedule.PURE_NOISE)
            errors = self._errors(estimate, truth, levels.gains, steady.repeat_interleave(GROUP_SIZE))
            # The logarithm makes each task count by its relative error, however small that has become.
            total = sum(
                WEIGHTS[name] * error.view(-1, GROUP_SIZE).mean(1).log().mean() for name, error in errors.items()
            )
            return torch.as_tensor(total)
        velocity_errors = []
        for guess, true, sigma in zip(estimate, truth, (levels.sigma, levels.condition_sigmas), strict=True):
            error = (guess - true).flatten(1).unflatten(0, (len(sigma), GROUP_SIZE))
            velocity_errors.append(schedule.to_velocity(torch.zeros_like(error), error, sigma))
        return torch.cat(velocity_errors, dim=-1).square().mean()

    def _corrupt(self, examples: Examples, tasks: Tasks, generator: torch.Generator) -> tuple[Denoised, Tensor, Tensor]:
        """The clean answer, the noisy vertices and the noisy conditions, in the frame that inference would use."""
        transformer, device = self.transformer, self.transformer.device
        attributes = examples.attributes.to(device)
        sigma, condition_sigmas, unknown_frame = (part.repeat_interleave(GROUP_SIZE, dim=0) for part in tasks)
        condition_sigmas = transformer.layout.sigma_of_each_value(condition_sigmas)
        present = condition_sigmas < ABSENT

        def with_noise(clean: Tensor, level: Tensor) -> Tensor:
            return clean + level * torch.randn(clean.shape, generator=generator).to(device)

        seen = transformer.decode_attributes(
            with_noise(transformer.encode_attributes(attributes), condition_sigmas * present)
        )
        vertices = examples.vertices.to(device)
        if unknown_frame.any():
            frame = Frame(torch.eye(3, device=device).repeat(len(sigma), 1, 1), sigma.new_zeros(len(sigma), 3))
            given = Attributes(*(part[unknown_frame] for part in seen))
            found = transformer.place(given, tasks.condition_sigmas[tasks.unknown_frame], search=False)[1]
            frame.rotation[unknown_frame], frame.translation[unknown_frame] = found
            vertices, attributes, seen = frame.apply(vertices), attributes.moved(frame), seen.moved(frame)
        vertices = transformer.encode_vertices(vertices)
        truth = Denoised(vertices, transformer.encode_attributes(attributes))
        return (
            truth,
            with_noise(vertices, sigma[:, None, None]),
            transformer.encode_attributes(seen) * present,
        )

    def _errors(self, estimate: Denoised, truth: Denoised, gains: Gains, steady: Tensor) -> dict[str, Tensor]:
        """Each example's squared errors, by kind."""
        transformer, gaussian, unit = (
            self.transformer,
            self.transformer.gaussian,
            self.transformer.config.unit,
        )
        groups = (len(gains.variance), GROUP_SIZE)
        variance = gaussian.posterior_variance(gains)[..., : gaussian.rank]
        miss = gaussian.encode((estimate.vertices - truth.vertices).flatten(1)).unflatten(0, groups)
        errors = {"surface": surface_error(gaussian, miss, variance)}
        if gaussian.extra_size:
            miss = (estimate.conditions - truth.conditions).unflatten(0, groups)
            errors["attributes"] = attribute_error(gaussian, miss, gains.variance)
        if self.edges is not None:
            guess, true = (transformer.decode_vertices(each.vertices) / unit for each in (estimate, truth))
            errors["edges"] = stretch(segments(guess, self.edges), segments(true, self.edges), steady)
        if len(self.bones):
            guess, true = (transformer.decode_attributes(each.conditions).joints / unit for each in (estimate, truth))
            errors["bones"] = stretch(segments(guess, self.bones), segments(true, self.bones), steady)
            # Plain distance favours the likeliest pose, where its square would split the difference.
            distance = 100 * ((guess - true).square().sum(-1) + 1e-5).sqrt().mean(1)
            errors["joints"] = torch.where(steady, distance.square(), 1.0)
        return errors


def surface_error(gaussian: SurfaceGaussian, miss: Tensor, variance: Tensor) -> Tensor:
    """Of a (G, n, rank) miss in z, over what the Gaussian expects: its (G, 1, rank) `variance`."""
    # Halfway between counting metres, which neglects hands and faces, and counting standard deviations.
    weights = gaussian.stds * variance.rsqrt()
    error = (weights * miss.square()).sum(-1) / (weights * variance).sum(-1)
    return _OUTLIER * torch.log1p(error / _OUTLIER) + 0.01


def attribute_error(gaussian: SurfaceGaussian, miss: Tensor, variance: Tensor) -> Tensor:
    """Of up and the body code, in a (G, n, C) miss of the conditions. `variance` (G, 1, Z) is that of z."""
    expected = variance @ gaussian.loadings[-gaussian.extra_size :].square().T
    return (miss[..., -gaussian.extra_size :].square() / (expected + 1e-4)).mean(-1) + 0.01


def segments(points: Tensor, pairs: Tensor) -> Tensor:
    return points.index_select(1, pairs[:, 1]) - points.index_select(1, pairs[:, 0])


def stretch(guess: Tensor, true: Tensor, steady: Tensor | None = None) -> Tensor:
    """Squared error along (B, S, 3) segments, in square millimetres.

    Lengths are nearly fixed, so this part of the error can be learned with little noise. Measured along the
    estimate's own direction it is still least for the mean, as diffusion needs. A `steady` answer is shown
    as it is, and so is held to the true lengths, which the mean would shorten.
    """
    length = (guess.square().sum(-1) + 1e-10).sqrt()
    wanted = (true * guess.detach()).sum(-1) / length.detach()
    if steady is not None:
        wanted = torch.where(steady[:, None], true.norm(dim=-1), wanted)
    return 1e6 * (length - wanted).square().mean(1) + 0.2
