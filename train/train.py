"""Train a DiffSurf pipeline: `accelerate launch train/train.py [RECIPE] [OPTIONS]`."""

import sys
from pathlib import Path

# Run as a script, this file would shadow the package that it lies in.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import tyro

from diffsurf.errors import InputError
from diffsurf.training.loop import train
from train.recipes import RECIPES, build_sources


def main() -> None:
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["toy", *arguments]
    recipe = tyro.extras.overridable_config_cli(RECIPES, args=arguments)
    try:
        train(recipe, *build_sources(recipe))
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
