"""Gathers each kind of surface from its folder's recipe.py.

That file has `RECIPES`, from a name to a description and a Recipe, and `SURFACES`, from a recipe's `surface` to a
function that builds a split ("train" or "validation") from the recipe's `data`.
"""

from importlib import import_module
from pathlib import Path

from diffsurf.errors import InputError
from diffsurf.training.data import SurfaceSource
from diffsurf.training.recipe import Recipe

_MODULES = [
    import_module(f"train.{path.parent.name}.recipe") for path in sorted(Path(__file__).parent.glob("*/recipe.py"))
]
RECIPES: dict[str, tuple[str, Recipe]] = {name: entry for module in _MODULES for name, entry in module.RECIPES.items()}
SURFACES = {name: build for module in _MODULES for name, build in module.SURFACES.items()}


def build_sources(recipe: Recipe) -> tuple[SurfaceSource, SurfaceSource]:
    """The training set and the validation set."""
    if recipe.surface not in SURFACES:
        raise InputError(f"unknown surface '{recipe.surface}': choose from {', '.join(SURFACES)}")
    return SURFACES[recipe.surface](recipe.data, "train"), SURFACES[recipe.surface](recipe.data, "validation")
