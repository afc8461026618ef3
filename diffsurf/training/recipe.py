"""Everything that defines a training run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    """Options of DiffSurfTransformer. The rest follow from the data."""

    num_vertices: int = 432
    width: int = 256
    num_layers: int = 7
    num_heads: int = 4
    mlp_width: int = 512
    num_patches: int | None = 6
    num_joint_tokens: int | None = 1
    gaussian_first: bool = True
    rank: int = 208
    latent_token: bool = False
    timestep_tokens: bool = False
    noise_knots: tuple[float, ...] | None = (0.004, 0.04, 0.16, 0.6, 2.5, 25.0)
    """Noise levels at evenly spaced timesteps. They steer sampling alone, and can be retuned after training."""
    unit: float = 1.0


@dataclass(frozen=True)
class Recipe:
    surface: str
    """The builder of the training set."""
    output: Path
    """The folder for checkpoints, figures, pictures and the final pipeline."""
    data: Path | None = None
    """The builder's input, if it takes any."""
    component: Literal["transformer", "free_denoiser", "lifter", "detailer", "upsampler"] = "transformer"
    """What to train."""
    base: str | None = None
    """A saved pipeline to start from, in place of `architecture`."""
    architecture: Architecture = field(default_factory=Architecture)
    minutes: float | None = None
    """Training time. With `steps` too, the first to run out ends the run."""
    steps: int | None = None
    batch_size: int = 384
    """For each process. A multiple of 8."""
    learning_rate: float = 3e-3
    weight_decay: float = 0.03
    muon: bool = True
    """Muon for the large matrices. Without it, AdamW for everything."""
    ema_decay: float = 0.995
    fit_examples: int = 40_000
    """Examples that the Gaussian is fitted to."""
    num_inference_steps: int = 10
    checkpoint_minutes: float = 5.0
    """Time between checkpoints, each with validation figures and a picture."""
    compile: bool = False
    """Compile the network first, which pays in long runs. It needs a C++ compiler."""
    seed: int = 0
