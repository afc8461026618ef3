from dataclasses import replace
from pathlib import Path

from diffsurf.geometry.cage import LANDMARKS
from diffsurf.training.recipe import Architecture, Recipe
from train.human.recipe import PAPER_ARCHITECTURE
from train.objects.catalogue import DEFAULT_OBJECTS
from train.objects.scanning import COARSE_POINTS
from train.objects.source import POINTS, ObjectSource

SURFACES = {
    "objects": lambda data, split: ObjectSource(data or DEFAULT_OBJECTS, split),
    "point-clouds": lambda data, split: ObjectSource(data or DEFAULT_OBJECTS, split, ordered=False),
}

PAPER_POINTS = replace(PAPER_ARCHITECTURE, num_vertices=COARSE_POINTS, rank=32)

RECIPES = {
    "objects": (
        "The bundled objects model's denoiser. Train its detailer next, and then its upsampler.",
        Recipe(
            surface="objects",
            output=Path("runs/objects"),
            architecture=Architecture(
                num_vertices=POINTS + len(LANDMARKS),
                width=192,
                num_layers=3,
                num_heads=3,
                mlp_width=576,
                num_patches=None,
                rank=96,
                latent_token=True,
                noise_knots=(0.08, 0.3, 0.7, 1.3, 3.0, 25.0),
            ),
            minutes=35,
            batch_size=1024,
            learning_rate=4e-3,
            weight_decay=0.01,
            fit_examples=14_000,
            num_inference_steps=12,
        ),
    ),
    "objects-detailer": (
        "The network that turns the objects denoiser's coefficients into crisp points.",
        Recipe(
            surface="objects",
            output=Path("runs/objects-detailer"),
            component="detailer",
            base="runs/objects/pipeline",
            minutes=85,
            batch_size=384,
            learning_rate=6e-3,
            weight_decay=0.01,
        ),
    ),
    "objects-upsampler": (
        "The bundled objects model's upsampler, trained on its denoiser's errors.",
        Recipe(
            surface="objects",
            output=Path("runs/objects-upsampler"),
            component="upsampler",
            base="runs/objects-detailer/pipeline",
            minutes=90,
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
