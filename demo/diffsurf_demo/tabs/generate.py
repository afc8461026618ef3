"""Random surfaces from any bundled model."""

import gradio as gr

from diffsurf_demo import controls, downloads, limits, models, scenes
from diffsurf_demo.tab import Tab

_HINT = "New meshes from noise. The same seed and number give the same ones. Double-click one to enlarge it."


def generate(model: str, label: str, seed: int, count: int, file_format: str) -> tuple[str, scenes.View]:
    """Random surfaces, of one class or of any."""
    gr.Progress()(0.1, "Denoising")
    result = models.sample(model, seed, label, count)
    view = scenes.view(scenes.gallery(result), azimuth=models.azimuth(model))
    return downloads.of_surfaces(result, f"{model}-{seed}", file_format), view


def build() -> None:
    tab = Tab("generate", "Generate", _HINT, downloads.MESH_FORMATS)
    with tab.controls:
        model = tab.choose_model(models.names())
        with gr.Row():
            label, seed = tab.choose_for_model("Class", models.labels), controls.seed()
        count = controls.count("How many", 8, limits.MESHES, info=f"Objects: up to {limits.OBJECTS}")
    tab.connect(
        generate,
        "Generate",
        [model, label, seed, count],
        {
            "People": {},
            "Victory signs": {model: "hand", label: "victory", count: 6},
            "Pugs": {model: "dog", label: "pug", count: 6},
            "Mammals": {model: "mammal", count: 6},
            "Chairs": {model: "objects", label: "chair", count: 4},
        },
        seeds=[seed],
    )
