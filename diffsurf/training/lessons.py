"""What is particular to training each component."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from diffsurf import metrics
from diffsurf.models.lifter import DiffSurfLifter
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.pipelines.unconditional import DiffSurfPipeline
from diffsurf.training.data import SurfaceSource
from diffsurf.training.figures import look_at_samples
from diffsurf.training.free import FreeSampling
from diffsurf.training.keypoints import Photographer, Views
from diffsurf.training.objective import Objective
from diffsurf.training.points import Detailing, LatentDenoising, Upsampling
from diffsurf.training.prepare import draw_for
from diffsurf.training.tasks import GROUP_SIZE, TaskSampler


class Lesson(Protocol):
    def loss(self, model: Any, count: int, generator: torch.Generator) -> Tensor:
        """Of the model in training, on `count` new examples."""

    def assess(self, generator: torch.Generator, picture: Path) -> dict[str, float]:
        """Figures for the pipeline's own copy of the model, and a picture if there is something to show."""


class Denoising:
    def __init__(self, pipeline: DiffSurfPipeline, source: SurfaceSource) -> None:
        self.pipeline, self.source = pipeline, source
        self.draw_tasks = TaskSampler(pipeline.transformer, source.template)
        self.coarse_ids, self.edges = None, None
        if not pipeline.makes_objects:
            self.coarse_ids, self.edges = pipeline.upsampler.coarse_ids.cpu().long(), pipeline.upsampler.coarse_edges()

    def loss(self, model: DiffSurfTransformer, count: int, generator: torch.Generator) -> Tensor:
        examples = draw_for(model.layout, self.source, count, generator, self.coarse_ids)
        tasks = self.draw_tasks(count // GROUP_SIZE, generator)
        if self.pipeline.makes_objects:  # their landmarks come in the model's own frame
            tasks = tasks._replace(unknown_frame=torch.zeros_like(tasks.unknown_frame))
        return Objective(model, self.edges)(examples, tasks, generator)

    def assess(self, generator: torch.Generator, picture: Path) -> dict[str, float]:
        transformer = self.pipeline.transformer
        # A token for each vertex is some fifty times slower, and would spend the run validating.
        count = 128 if transformer.config.num_patches else 4
        loss = self.loss(transformer, count * GROUP_SIZE, generator)
        return {
            "validation_loss": float(loss),
            **look_at_samples(self.pipeline, self.source, count, generator, picture),
        }


class Lifting:
    def __init__(self, pipeline: DiffSurfPipeline, source: SurfaceSource) -> None:
        self.pipeline, self.source = pipeline, source
        self.photograph = Photographer(source.template)

    def _views(self, count: int, generator: torch.Generator) -> Views:
        # Posing a body costs more than photographing it, so each is seen twice.
        attributes = self.source.draw(count // 2, generator, torch.arange(1)).attributes
        twice = type(attributes)(*(torch.cat([part, part]) for part in attributes))
        return Views(*(part.to(self.pipeline.device) for part in self.photograph(twice, generator)))

    def loss(self, model: DiffSurfLifter, count: int, generator: torch.Generator) -> Tensor:
        *keypoints, truth = self._views(count, generator)
        lifted = model(*keypoints)
        # A picture does not tell a person's size, so shape and size are judged apart.
        seen = keypoints[1][..., None] > 0
        spread = ((truth[..., :2].square() * seen).sum((1, 2)) / seen.sum((1, 2))).sqrt()
        distances = (lifted.shape * spread[:, None, None] - truth).norm(dim=-1)
        weights = 0.3 + 0.7 * seen[..., 0]
        calibration = (distances.detach() / 1.6 / lifted.error + lifted.error.log()).mean()
        size = (lifted.scale / spread).log().abs().mean()
        return (distances * weights * lifted.error.detach().rsqrt()).mean() * 5 + 0.1 * calibration + 0.5 * size

    def assess(self, generator: torch.Generator, picture: Path) -> dict[str, float]:
        lifter = self.pipeline.lifter
        assert lifter is not None
        *keypoints, truth = self._views(2048, generator)
        return {"pa_mpjpe_mm": 1000 * metrics.procrustes_distance(lifter(*keypoints).joints, truth)}


def lesson_for(component: str, pipeline: DiffSurfPipeline, source: Any) -> Lesson:
    denoising = LatentDenoising if pipeline.transformer.config.latent_token else Denoising
    lessons: dict[str, Callable[[DiffSurfPipeline, Any], Lesson]] = {
        "transformer": denoising,
        "free_denoiser": FreeSampling,
        "lifter": Lifting,
        "detailer": Detailing,
        "upsampler": Upsampling,
    }
    return lessons[component](pipeline, source)
