"""Training the small denoiser of free samples. All of it happens in the Gaussian's latent."""

from pathlib import Path

import torch
from torch import Tensor

from diffsurf.models.free import DiffSurfFreeDenoiser
from diffsurf.pipelines.unconditional import DiffSurfPipeline
from diffsurf.training.data import SurfaceSource
from diffsurf.training.figures import look_at_samples
from diffsurf.training.objective import WEIGHTS, attribute_error, segments, stretch, surface_error
from diffsurf.training.replay import Encoded, Replay
from diffsurf.training.tasks import noise_level

_GROUPS = 64
_EDGES = 48


class FreeSampling:
    def __init__(self, pipeline: DiffSurfPipeline, source: SurfaceSource) -> None:
        self.pipeline, self.source, self.transformer = pipeline, source, pipeline.transformer
        self.coarse_ids, self.edges = pipeline.upsampler.coarse_ids.cpu().long(), pipeline.upsampler.coarse_edges()
        self.replay = Replay(self.transformer, source, self.coarse_ids)

    def loss(self, model: DiffSurfFreeDenoiser, count: int, generator: torch.Generator) -> Tensor:
        return self._loss(model, self.replay.draw(-(-count // _GROUPS) * _GROUPS, generator), generator)

    def _loss(self, model: DiffSurfFreeDenoiser, examples: Encoded, generator: torch.Generator) -> Tensor:
        transformer, gaussian, device = self.transformer, self.transformer.gaussian, self.transformer.device
        truth, values, _ = examples
        sigma = noise_level((torch.arange(_GROUPS) + torch.rand(_GROUPS, generator=generator)) / _GROUPS)
        sigma, groups = sigma.view(-1, 1, 1).to(device), (_GROUPS, -1)
        noise = torch.randn(truth.shape, generator=generator).to(device).unflatten(0, groups)
        estimate = model((truth * gaussian.stds).unflatten(0, groups) + sigma * noise, *model.prepare(sigma)).flatten(
            0, 1
        )
        guess, conditions, variance = (
            estimate[:, : gaussian.rank],
            estimate @ gaussian.loadings.T,
            gaussian.variance(sigma),
        )

        errors = {"surface": surface_error(gaussian, (guess - truth).unflatten(0, groups), variance)}
        if gaussian.extra_size:
            unseen = torch.nn.functional.pad(variance, (0, gaussian.extra_size), value=1.0)
            errors["attributes"] = attribute_error(gaussian, (conditions - values).unflatten(0, groups), unseen)
        ends = self.edges[torch.randint(len(self.edges), (_EDGES,), generator=generator)].flatten()
        mean, loadings = gaussian.points(torch.nn.functional.one_hot(ends, len(self.coarse_ids)).float())
        mean, loadings = mean[::2] - mean[1::2], (loadings[::2] - loadings[1::2]).flatten(0, 1)
        errors["edges"] = stretch(*((each @ loadings.T).unflatten(1, (-1, 3)) + mean for each in (guess, truth)))
        if transformer.bones:
            bones = torch.tensor(transformer.bones, device=device)
            joints = (transformer.layout.split(each + gaussian.condition_mean).joints for each in (conditions, values))
            errors["bones"] = stretch(*(segments(each, bones) for each in joints))
        terms = [WEIGHTS[name] * error.view(groups).mean(1).log().mean() for name, error in errors.items()]
        return torch.stack(terms).sum()

    def assess(self, generator: torch.Generator, picture: Path) -> dict[str, float]:
        assert self.pipeline.free_denoiser is not None
        loss = self._loss(self.pipeline.free_denoiser, self.replay.fresh(32 * _GROUPS, generator), generator)
        return {"validation_loss": float(loss), **look_at_samples(self.pipeline, self.source, 256, generator, picture)}
