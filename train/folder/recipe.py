from train.folder.options import RUNS, FolderRecipe

# A folder's sources depend on the whole recipe, so they come from `planning.plan`.
SURFACES: dict[str, object] = {}

RECIPES = {
    "folder": (
        "Your own meshes. This is the recipe when --data is given with no name.",
        FolderRecipe(surface="folder", output=RUNS, num_inference_steps=16),
    ),
}
