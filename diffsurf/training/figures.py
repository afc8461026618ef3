"""What a run shows of its samples."""

from pathlib import Path

import torch

from diffsurf import metrics
from diffsurf.formats.previews import sheet_of
from diffsurf.geometry.render import render_sheet
from diffsurf.pipelines.unconditional import DiffSurfPipeline
from diffsurf.training.data import SurfaceSource


def look_at_samples(
    pipeline: DiffSurfPipeline, source: SurfaceSource, count: int, generator: torch.Generator, picture: Path
) -> dict[str, float]:
    samples, template = pipeline(count, generator=generator), source.template
    if pipeline.makes_objects:
        sheet_of(samples.surfaces).save(picture)
        return {}
    render_sheet(samples.vertices[:16], samples.faces).save(picture)
    joints = source.draw(count, generator, torch.arange(1)).attributes.joints
    ends = metrics.limbs(joints, template.joint_names, template.joint_parents)
    if not ends.numel():
        return {}
    return {"asymmetry": metrics.asymmetry(metrics.limb_lengths(torch.from_numpy(samples.joints), ends))}
