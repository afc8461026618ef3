"""How well a bundled model's samples match its training distribution."""

import torch
import tyro
from torch import Tensor

from benchmarks.common import header, row, seeded
from diffsurf import DiffSurfPipeline, metrics
from diffsurf.pipelines.coarse import chunks_of
from diffsurf.pipelines.locating import find_frame
from diffsurf.training.data import SurfaceSource
from train.recipes import RECIPES, SURFACES


def coarse_samples(pipeline: DiffSurfPipeline, count: int, steps: int | None = None) -> tuple[Tensor, Tensor]:
    """Coarse vertices and joints, taken from what a user gets."""
    generator, ids = seeded(), pipeline.upsampler.coarse_ids.numpy()
    results = (
        pipeline(rows.stop - rows.start, generator=generator, num_inference_steps=steps) for rows in chunks_of(count)
    )
    parts = [(torch.from_numpy(result.vertices[:, ids]), torch.from_numpy(result.joints)) for result in results]
    return torch.cat([vertices for vertices, _ in parts]), torch.cat([joints for _, joints in parts])


def in_one_frame(pipeline: DiffSurfPipeline, coarse: Tensor) -> Tensor:
    """Samples stand on the floor and data does not, so both go into the model's frame in the same way."""
    return find_frame(pipeline.transformer, coarse).apply(coarse)


def percentages(accuracy: metrics.NearestNeighbourAccuracy) -> str:
    return "{:.1%} (generated {:.1%}, real {:.1%})".format(*accuracy)


def compare(
    pipeline: DiffSurfPipeline, source: SurfaceSource, samples: tuple[Tensor, Tensor], draws: int = 1
) -> dict[str, str]:
    vertices, joints = samples
    real = source.draw(len(vertices), seeded(1), pipeline.upsampler.coarse_ids.long())
    generated, data = in_one_frame(pipeline, vertices), in_one_frame(pipeline, real.vertices)
    accuracies = torch.tensor(list(map(metrics.nearest_neighbour_accuracy, generated.chunk(draws), data.chunk(draws))))
    figures = {
        "1-NNA against training meshes": percentages(metrics.NearestNeighbourAccuracy(*accuracies.mean(0).tolist())),
        "spread, over the data's": f"{metrics.spread(generated) / metrics.spread(data):.3f}",
    }
    if draws > 1:
        figures[f"each of those {draws} draws"] = ", ".join(f"{each:.1%}" for each in accuracies[:, 0])
    ends = metrics.limbs(real.attributes.joints, source.template.joint_names, source.template.joint_parents)
    if ends.numel():
        figures["left/right limb asymmetry"] = f"{metrics.asymmetry(metrics.limb_lengths(joints, ends)):.2%}"
    return figures


def main(name: str, /, model: str | None = None, count: int = 1000, steps: tuple[int, ...] = ()) -> None:
    """
    Args:
        name: The recipe whose training set is compared with.
        model: A pipeline to use in place of the bundled one of that name.
        count: Samples, and training meshes.
        steps: Step counts to try in place of the default.
    """
    pipeline, recipe = DiffSurfPipeline.from_pretrained(model or name), RECIPES[name][1]
    source = SURFACES[recipe.surface](recipe.data, "train")
    for index, each in enumerate(steps or (pipeline.config.num_inference_steps,)):
        figures = compare(pipeline, source, coarse_samples(pipeline, count, each))
        if not index:
            header("steps", *figures)
        row(each, *figures.values())


if __name__ == "__main__":
    tyro.cli(main)
