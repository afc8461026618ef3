from pathlib import Path

from diffsurf.training.recipe import Architecture, Recipe
from train.toy.source import WormSource

SURFACES = {"worm": lambda data, split: WormSource()}

RECIPES = {
    "toy": (
        "A small model of a made-up worm. It needs no data.",
        Recipe(
            surface="worm",
            output=Path("runs/toy"),
            architecture=Architecture(num_vertices=96, width=96, num_layers=3, mlp_width=192, num_patches=4, rank=48),
            minutes=2,
            batch_size=128,
            fit_examples=4000,
            checkpoint_minutes=0.5,
        ),
    ),
}
