"""Opens a folder for training, and chooses the model and the budget that suit it."""

from dataclasses import fields, replace
from typing import NamedTuple

import torch
from torch import Tensor

from diffsurf import metrics
from diffsurf.pipelines.unconditional import DiffSurfPipeline
from diffsurf.training.recipe import Architecture
from train.folder.building import FEW_MESHES, built
from train.folder.options import RUNS, FolderRecipe
from train.folder.source import FolderSource

_MANY_MESHES = 10_000
_PATCHES = 6


class Plan(NamedTuple):
    recipe: FolderRecipe
    source: FolderSource
    validation: FolderSource
    summary: str


def plan(recipe: FolderRecipe) -> Plan:
    if recipe.output == RUNS and recipe.data is not None:
        recipe = replace(recipe, output=RUNS / recipe.data.resolve().name)
    base = None if recipe.base is None else DiffSurfPipeline.from_pretrained(recipe.base, dtype=torch.float32)
    cache, index = built(recipe, base)
    source, count = FolderSource(cache, index), index["count"]
    sample = source.vertices.sample(500)

    minutes, batch_size, width, num_layers = (
        (3, 128, 128, 4) if count < FEW_MESHES else (10, 256, 160, 5) if count < _MANY_MESHES else (80, 384, 256, 7)
    )
    if base is None:
        architecture = _suit(sample, source.layout.num_joints > 0, width, num_layers)
    else:
        architecture = Architecture(**{each.name: base.transformer.config[each.name] for each in fields(Architecture)})
        architecture = replace(architecture, noise_knots=architecture.noise_knots and tuple(architecture.noise_knots))
    recipe = replace(
        recipe,
        # A checkpoint is tied to its surface's name, and so cannot go on with other meshes.
        surface=f"folder {index['digest']}",
        architecture=architecture,
        minutes=None if recipe.steps else minutes,
        batch_size=batch_size,
        learning_rate=recipe.learning_rate if base is None else 5e-4,
        checkpoint_minutes=min(5, minutes / 3),
        fit_examples=min(recipe.fit_examples, 4 * len(source.rows) + 2000),
    )
    size = float((sample[0].amax(0) - sample[0].amin(0)).max())
    scale = "kept in the files' unit, which counts as metres (see --units)" if recipe.units == "m" else "metres"
    summary = (
        f"{count:,} meshes of {sample.shape[1]:,} vertices, with {len(source.vertices) - count:,} blends added and "
        f"{len(index['held_out']):,} held out; {source.layout.num_joints or 'no'} joints"
        f"{'' if base is None else ', as the base model reads them'}.\nSize {size:.4g}, {scale}."
    )
    return Plan(recipe, source, FolderSource(cache, index, validation=True), summary)


def _suit(sample: Tensor, has_joints: bool, width: int, num_layers: int) -> Architecture:
    # Small meshes keep a margin, by which pipelines tell coarse vertices from dense ones.
    num_vertices = min(Architecture.num_vertices, sample.shape[1] * 3 // 4 // _PATCHES * _PATCHES)
    radius, spread = float(sample[0].var(0).sum().sqrt()), metrics.spread(sample)
    # Noise levels were tuned on people, whose radius is 0.5 and whose spread is 0.25. A face moves far less for its
    # size, and the geometric mean suits both its noise and the tolerances that go by size.
    unit = (radius / 0.5 * spread / 0.25) ** 0.5

    centred = (sample - sample.mean(0)).flatten(1)
    variances = torch.linalg.eigvalsh((centred @ centred.T).double())
    needed = int((variances.cumsum(0) > 1e-4 * variances.sum()).sum())
    # Joints are placed in a frame that is slightly off, which takes dimensions too.
    rank = min(needed + (24 if has_joints else 4), Architecture.rank, 3 * num_vertices)
    return Architecture(
        num_vertices=num_vertices,
        width=width,
        num_layers=num_layers,
        mlp_width=2 * width,
        num_patches=_PATCHES,
        rank=rank,
        unit=float(f"{unit:.2g}"),
    )
