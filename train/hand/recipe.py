from pathlib import Path

from diffsurf.training.recipe import Architecture, Recipe
from train.hand.source import DEFAULT_POSES, HandSource

SURFACES = {"hand": lambda data, split: HandSource(data or DEFAULT_POSES, split)}

RECIPES = {
    "hand": (
        "The bundled hand model.",
        Recipe(
            surface="hand",
            output=Path("runs/hand"),
            architecture=Architecture(
                num_vertices=216, width=128, num_layers=5, mlp_width=288, num_patches=6, rank=128, unit=0.12
            ),
            minutes=13.4,
            batch_size=256,
            learning_rate=4e-3,
            num_inference_steps=24,
            compile=True,
        ),
    ),
}
