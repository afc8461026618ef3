"""Validation figures and sample pictures during a run."""

import json

import torch

from diffsurf import metrics
from diffsurf.geometry.render import render_sheet
from diffsurf.pipelines.unconditional import DiffSurfPipeline
from diffsurf.training.checkpoint import RunFolder
from diffsurf.training.data import SurfaceSource
from diffsurf.training.objective import Objective
from diffsurf.training.prepare import draw_for
from diffsurf.training.tasks import GROUP_SIZE, TaskSampler


class Monitor:
    """Uses the same examples and noise each time, so that figures can be compared along a run."""

    def __init__(self, pipeline: DiffSurfPipeline, validation: SurfaceSource, run: RunFolder) -> None:
        self.pipeline, self.validation, self.run = pipeline, validation, run

    @torch.no_grad()
    def report(self, progress: dict[str, float]) -> str:
        """Write a picture and a line of figures.jsonl, and return the figures as text."""
        pipeline, transformer, template = self.pipeline, self.pipeline.transformer, self.validation.template
        generator = torch.Generator().manual_seed(0)
        # A token for each vertex is some fifty times slower, and would spend the run validating.
        groups = 128 if transformer.config.num_patches else 4
        ids = pipeline.upsampler.coarse_ids.cpu().long()
        examples = draw_for(transformer.layout, self.validation, groups * GROUP_SIZE, generator, ids)
        tasks = TaskSampler(transformer, template)(groups, generator)
        loss = Objective(transformer, pipeline.upsampler.coarse_edges())(examples, tasks, generator)
        figures = {**progress, "validation_loss": float(loss)}

        samples = pipeline(groups, generator=generator)
        ends = metrics.limbs(examples.attributes.joints, template.joint_names, template.joint_parents)
        if ends.numel():
            figures["asymmetry"] = metrics.asymmetry(
                metrics.limb_lengths(torch.from_numpy(samples.joints), ends)
            )
        render_sheet(samples.vertices[:16], samples.faces).save(
            self.run.path / f"samples-{progress['step']:07}.png"
        )
        with (self.run.path / "figures.jsonl").open("a") as log:
            log.write(json.dumps(figures) + "\n")
        return ", ".join(
            f"{name} {value:{'.4g' if value < 100 else ',.0f'}}" for name, value in figures.items()
        )
