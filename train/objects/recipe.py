from dataclasses import replace
from pathlib import Path

from diffsurf.geometry.cage import LANDMARKS
from diffsurf.training.recipe import Architecture, Recipe
from train.human.recipe import PAPER_ARCHITECTURE
from train.objects.catalogue import DEFAULT_OBJECTS
from train.objects.scanning import COARSE_POINTS
from train.objects.source import POINTS, SHAPES, ObjectSource

SURFACES = {
    "objects": lambda data, split: ObjectSource(data or DEFAULT_OBJECTS, split),
    "point-clouds": lambda data, split: ObjectSource(data or DEFAULT_OBJECTS, split, ordered=False),
}

PAPER_POINTS = replace(PAPER_ARCHITECTURE, num_vertices=COARSE_POINTS, rank=32)

RECIPES = {
    "objects": (
        "The bundled objects model's denoiser. Train its upsampler next.",
        Recipe(
            surface="objects",
            output=Path("runs/objects"),
            architecture=Architecture(
                num_vertices=POINTS + len(LANDMARKS),
                width=96,
                num_layers=2,
                num_heads=2,
                mlp_width=192,
                num_patches=None,
                rank=SHAPES + 8,
                num_components=SHAPES,
                noise_knots=(0.04, 0.3, 0.8, 1.4, 3.0, 25.0),
            ),
            minutes=3,
            batch_size=512,
            learning_rate=4e-3,
            fit_examples=14_000,
            num_inference_steps=12,
        ),
    ),
    "objects-upsampler": (
        "The bundled objects model's upsampler, trained on its denoiser's errors.",
        Recipe(
            surface="objects",
            output=Path("runs/objects-upsampler"),
            component="upsampler",
            base="runs/objects/pipeline",
            minutes=35,
            batch_size=8,
            learning_rate=6e-3,
            weight_decay=0.01,
        ),
    ),
    "objects-paper": (
        "The paper's network on 2,048 unordered points. It needs a GPU to get far.",
        Recipe(
            surface="point-clouds",
            output=Path("runs/objects-paper"),
            architecture=PAPER_POINTS,
            minutes=24 * 60,
            batch_size=8,
            learning_rate=1e-4,
            muon=False,
            fit_examples=2000,
        ),
    ),
}
