"""One recipe a model, and the builder of each kind of surface."""

from pathlib import Path

from diffsurf.errors import InputError
from diffsurf.training.data import SurfaceSource
from diffsurf.training.recipe import Architecture, Recipe
from train.human.source import DEFAULT_MOTION, HumanSource
from train.toy import WormSource

PAPER_ARCHITECTURE = Architecture(
    mlp_width=688,  # gated, and so as costly as a plain MLP of four times the width
    num_patches=None,
    num_joint_tokens=None,
    gaussian_first=False,
    timestep_tokens=True,
    noise_knots=None,
)

RECIPES = {
    "toy": (
        "A small model of a made-up worm. It needs no data.",
        Recipe(
            surface="worm",
            output=Path("runs/toy"),
            architecture=Architecture(
                num_vertices=96, width=96, num_layers=3, mlp_width=192, num_patches=4, rank=48
            ),
            minutes=2,
            batch_size=128,
            fit_examples=4000,
            checkpoint_minutes=0.5,
        ),
    ),
    "human": (
        "The bundled human model.",
        Recipe(surface="human", output=Path("runs/human"), minutes=80, compile=True),
    ),
    "lifter": (
        "The bundled human model's lifter, from 2D keypoints to 3D joints.",
        Recipe(
            surface="human",
            output=Path("runs/lifter"),
            component="lifter",
            base="human",
            minutes=35,
            batch_size=1024,
            learning_rate=4e-3,
            compile=True,
        ),
    ),
    "paper": (
        "The paper's network on the human data. It needs a GPU to get far.",
        Recipe(
            surface="human",
            output=Path("runs/paper"),
            architecture=PAPER_ARCHITECTURE,
            minutes=24 * 60,
            batch_size=32,
            learning_rate=1e-4,
            muon=False,
        ),
    ),
}


def build_sources(recipe: Recipe) -> tuple[SurfaceSource, SurfaceSource]:
    """The training set and the validation set."""
    match recipe.surface:
        case "worm":
            return WormSource(), WormSource()
        case "human":
            motion = recipe.data or DEFAULT_MOTION
            return HumanSource(motion, "train"), HumanSource(motion, "validation")
    raise InputError(f"unknown surface '{recipe.surface}': choose worm or human")
