from dataclasses import replace
from functools import partial
from pathlib import Path

from diffsurf.training.recipe import Architecture, Recipe
from train.animals.source import AnimalSource

DOGS = ("husky", "german shepherd", "shiba inu", "pug", "wolf")
MAMMALS = ("horse", "donkey", "cow", "deer", "stag", "alpaca", "bear", "wolf", "fox", "husky", "german shepherd")

SURFACES = {"dog": partial(AnimalSource, DOGS, 16), "mammal": partial(AnimalSource, MAMMALS, 20)}

_ARCHITECTURE = Architecture(
    num_vertices=288, width=128, num_layers=5, mlp_width=288, rank=144, noise_knots=(0.02, 0.12, 0.5, 1.6, 5.0, 40.0)
)

RECIPES = {
    name: (
        f"The bundled {name} model.",
        Recipe(
            surface=name,
            output=Path("runs") / name,
            architecture=replace(_ARCHITECTURE, unit=unit),
            minutes=13.5,
            num_inference_steps=16,
            compile=True,
        ),
    )
    for name, unit in (("dog", 0.45), ("mammal", 0.9))
}
