from pathlib import Path

from diffsurf.training.recipe import Architecture, Recipe
from train.human.source import DEFAULT_MOTION, HumanSource

SURFACES = {"human": lambda data, split: HumanSource(data or DEFAULT_MOTION, split)}

PAPER_ARCHITECTURE = Architecture(
    mlp_width=688,  # gated, and so as costly as a plain MLP of four times the width
    num_patches=None,
    num_joint_tokens=None,
    gaussian_first=False,
    timestep_tokens=True,
    noise_knots=None,
)

RECIPES = {
    "human": (
        "The bundled human model.",
        Recipe(
            surface="human",
            output=Path("runs/human"),
            architecture=Architecture(noise_knots=(0.004, 0.065, 0.28, 0.95, 3.3, 20.0)),
            minutes=80,
            num_inference_steps=8,
            compile=True,
        ),
    ),
    "free": (
        "The bundled human model's small denoiser of free samples.",
        Recipe(
            surface="human",
            output=Path("runs/free"),
            component="free_denoiser",
            base="human",
            minutes=60,
            batch_size=2048,
            learning_rate=5e-3,
            compile=True,
        ),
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
