"""A run's folder. Each file in it is whole or absent, whenever the process is killed."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from diffsurf import __version__
from diffsurf.errors import InputError
from diffsurf.formats.mesh_reader import reading
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.training.recipe import Recipe

CHECKPOINT_VERSION = 1
# A run can go on with another budget or rate, but not as another model.
_FIXED_ON_RESUME = ("surface", "component", "architecture", "muon")


class RunFolder:
    def __init__(self, recipe: Recipe) -> None:
        self.path = recipe.output
        self.start, self.final = self.path / "start", self.path / "pipeline"
        self.checkpoint = self.path / "checkpoint.pt"
        self.recipe = {key: value for key, value in asdict(recipe).items() if key not in ("output", "data", "base")}

    def load_checkpoint(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        with reading(self.checkpoint):
            checkpoint = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        if checkpoint["version"] > CHECKPOINT_VERSION:
            raise InputError(f"{self.checkpoint} is from a newer release: upgrade diffsurf")
        for key in _FIXED_ON_RESUME:
            if checkpoint["recipe"][key] != self.recipe[key]:
                raise InputError(f"{self.path} holds a run with another {key}: choose another --output")
        return checkpoint

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        for left_by_a_killed_run in self.path.glob(f".{self.checkpoint.name}.*"):
            left_by_a_killed_run.unlink()
        save_atomically({"version": CHECKPOINT_VERSION, "recipe": self.recipe, **state}, self.checkpoint)

    def picture(self, step: int) -> Path:
        return self.path / f"samples-{step:07}.png"

    def log(self, figures: dict[str, float]) -> str:
        """Add a line to figures.jsonl, and return it in a form for people."""
        with (self.path / "figures.jsonl").open("a") as log:
            log.write(json.dumps(figures) + "\n")
        return ", ".join(f"{name} {value:{'.4g' if value < 100 else ',.0f'}}" for name, value in figures.items())

    def save_pipeline(self, pipeline: SurfacePipeline, folder: Path, cost: dict[str, Any] | None = None) -> None:
        """With its `cost`, the run goes into the trained component's record, on top of any that it began with."""
        if cost is not None:
            trained = pipeline.components[self.recipe["component"]]
            earlier = getattr(trained, "training_record", {})
            trained.training_record = {"diffsurf": __version__, "recipe": self.recipe, "cost": cost}
            if earlier.get("cost"):
                trained.training_record["continues"] = earlier
        partial = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        pipeline.save_pretrained(partial)
        # Deleting takes many steps and renaming one, so no half-deleted pipeline is ever under the real name.
        old = folder.with_name(f".{folder.name}.old")
        shutil.rmtree(old, ignore_errors=True)
        if folder.exists():
            folder.replace(old)
        partial.replace(folder)
        shutil.rmtree(old, ignore_errors=True)


def save_atomically(state: dict[str, Any], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
