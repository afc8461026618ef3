"""The options of training on a folder."""

from dataclasses import dataclass
from pathlib import Path

from diffsurf.training.recipe import Recipe

RUNS = Path("runs")


@dataclass(frozen=True)
class FolderRecipe(Recipe):
    """Train on your own meshes. The architecture, the budget and the output follow from the data unless given."""

    units: str = "m"
    """The files' unit: m, cm, mm, in, or a number of metres. With m, coordinates are kept as they are."""
    align: bool = True
    """Turn and shift the meshes onto each other. Without it, they must share a frame already."""
    blends: int | None = None
    """How many blends of the meshes to add. By default 2000 for fewer than 300 meshes, and else none."""
