"""Train a DiffSurf pipeline: `accelerate launch train/train.py [RECIPE | --data FOLDER] [OPTIONS]`."""

import sys
from pathlib import Path

# Run as a script, this file would shadow the package that it lies in.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import tyro

from diffsurf.errors import InputError
from diffsurf.training.loop import train
from train.folder.options import FolderRecipe
from train.folder.planning import plan
from train.recipes import RECIPES, build_sources


def run(arguments: list[str]) -> None:
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        has_data = any(argument.partition("=")[0] == "--data" for argument in arguments)
        arguments = ["folder" if has_data else "toy", *arguments]
    recipe = tyro.extras.overridable_config_cli(RECIPES, args=arguments)
    if not isinstance(recipe, FolderRecipe):
        train(recipe, *build_sources(recipe))
        return
    suited, source, validation, summary = plan(recipe)
    # Read again, so that options override what was chosen from the data.
    recipe = tyro.cli(FolderRecipe, default=suited, args=arguments[1:])
    model = recipe.architecture
    summary += (
        f"\n{model.num_vertices} coarse vertices in {model.num_patches or model.num_vertices} tokens, "
        f"rank {model.rank}, noise unit {model.unit:g}, {model.num_layers} layers of width {model.width}."
        f"\nTraining into {recipe.output}."
    )
    train(recipe, source, validation, summary)


if __name__ == "__main__":
    try:
        run(sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from the last checkpoint.", file=sys.stderr)
        sys.exit(130)
