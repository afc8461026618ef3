"""From one surface to another."""

from functools import partial
from typing import Any

import gradio as gr
import numpy as np

from diffsurf import DiffSurfMorphPipeline, InputError
from diffsurf.formats import read_vertices
from diffsurf.pipelines import inputs
from diffsurf_demo import controls, downloads, examples, limits, models, scenes
from diffsurf_demo.tab import Tab

_HINT = "Two surfaces are carried to noise and blended there, so limbs turn where a plain blend would shrink them."
_SECONDS = 2.0


def morph(
    model: str,
    label_a: str,
    seed_a: int,
    label_b: str,
    seed_b: int,
    frames: int,
    overshoot: float,
    mesh_a: str | None = None,
    mesh_b: str | None = None,
    file_format: str = "glb",
) -> tuple[str, scenes.View]:
    """Each end is a mesh file if there is one, and else a seed's sample. `overshoot` goes beyond both."""
    rigged, progress = models.is_rigged(model), gr.Progress()
    inputs.count("the number of frames", frames, limits.MORPH_FRAMES if rigged else limits.OBJECT_MORPH_FRAMES)
    if not rigged and (mesh_a or mesh_b):
        raise InputError("objects morph between seeds, and not between files")

    def end(path: str | None, seed: int, label: str) -> Any:
        if path is not None:
            return read_vertices(path)[0]
        result = models.sample(model, seed, label)
        return result.vertices if rigged else result.latents

    progress(0.05, "Making the two ends")
    ends = end(mesh_a, seed_a, label_a), end(mesh_b, seed_b, label_b)
    progress(0.2, f"Blending {frames} frames")
    options: dict[str, Any] = {} if rigged else {"class_label": tuple(map(models.class_label, (label_a, label_b)))}
    weights, fps = np.linspace(-overshoot, 1 + overshoot, frames), frames / _SECONDS
    result = models.load(DiffSurfMorphPipeline, model)(*ends, weights=weights, **options)
    view = scenes.view([scenes.Figure(scenes.meshes(result))], fps=fps, bounce=True, azimuth=models.azimuth(model))
    return downloads.of_surfaces(result, f"{model}-morph", file_format, fps), view


def build() -> None:
    tab = Tab("morph", "Morph", _HINT, (*downloads.MESH_FORMATS, "gif"))
    with tab.controls:
        model = tab.choose_model(models.names())
        with gr.Row():
            label_a, seed_a = tab.choose_for_model("From class", models.labels), controls.seed("From seed", 1)
        with gr.Row():
            label_b, seed_b = tab.choose_for_model("To class", models.labels), controls.seed("To seed", 2)
        frames = controls.count("Frames", 12, limits.MORPH_FRAMES, 2, f"Objects: up to {limits.OBJECT_MORPH_FRAMES}")
        with gr.Accordion("Overshoot, and your own meshes", open=False):
            overshoot = gr.Slider(0, 0.5, 0, step=0.05, label="Go beyond both ends by")
            mesh_a, mesh_b = controls.upload("From mesh"), controls.upload("To mesh")
    tab.connect(
        morph,
        "Morph",
        [model, label_a, seed_a, label_b, seed_b, frames, overshoot, mesh_a, mesh_b],
        {
            "Two people": {},
            "Two mesh files": {mesh_a: partial(examples.mesh, "squatting"), mesh_b: partial(examples.mesh, "star")},
            "Fist to victory": {model: "hand", label_a: "fist", label_b: "victory"},
            "Cow to horse": {model: "mammal", label_a: "cow", label_b: "horse"},
            "Chair to table": {model: "objects", label_a: "chair", label_b: "table", frames: 7},
        },
        seeds=[seed_a, seed_b],
    )
