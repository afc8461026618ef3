"""The network's options, each trained for the same short time, as in the paper's table 4a."""

import contextlib
import io
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import tyro

from benchmarks.common import header, in_random_frames, millimetres, named, people, row
from benchmarks.surfaces import coarse_samples, compare
from diffsurf import DiffSurfPipeline, DiffSurfPosePipeline
from diffsurf.training.loop import train
from train.human.recipe import PAPER_ARCHITECTURE, RECIPES
from train.human.skeleton import THIRTEEN_JOINTS


def main(minutes: float = 1.0, count: int = 200) -> None:
    """`minutes` of training for each row, and `count` samples to judge it by."""
    ours = replace(
        RECIPES["human"][1], minutes=minutes, batch_size=128, learning_rate=5e-3, fit_examples=8000, compile=False
    )
    variants = {
        "ours": ours,
        "timesteps as tokens": replace(ours, architecture=replace(ours.architecture, timestep_tokens=True)),
        "12 patches, 4 joint tokens": replace(
            ours, architecture=replace(ours.architecture, num_patches=12, num_joint_tokens=4)
        ),
        "AdamW alone": replace(ours, muon=False, learning_rate=1e-3),
        "no Gaussian": replace(ours, architecture=replace(ours.architecture, gaussian_first=False)),
        "the paper's network": replace(
            ours, architecture=PAPER_ARCHITECTURE, batch_size=8, muon=False, learning_rate=5e-4
        ),
    }
    for index, (name, recipe) in enumerate(variants.items()):
        with tempfile.TemporaryDirectory() as folder:
            with contextlib.redirect_stdout(io.StringIO()):
                train(replace(recipe, output=Path(folder)), people("train"), people("validation"))
            pipeline = DiffSurfPipeline.from_pretrained(Path(folder) / "pipeline")
            seen = json.loads((Path(folder) / "figures.jsonl").read_text().splitlines()[-1])["examples"]
        samples = count if recipe.architecture.num_patches else count // 10
        figures = compare(pipeline, people("train"), coarse_samples(pipeline, samples))
        vertices, (joints, _, _), _ = in_random_frames(people("validation"), samples)
        posed = DiffSurfPosePipeline.from_pipe(pipeline)(named(joints, THIRTEEN_JOINTS), tolerance=0)
        if not index:
            header("network", "examples seen", *figures, "vertex error from 13 joints")
        row(name, f"{seen:,}", *figures.values(), f"{millimetres(posed.vertices, vertices):.0f} mm")


if __name__ == "__main__":
    tyro.cli(main)
