"""Clean up a mesh, or fit one to control points or 2D keypoints."""

from functools import partial
from pathlib import Path
from typing import Literal

import gradio as gr
import numpy as np

from diffsurf import DiffSurfFitPipeline, InputError
from diffsurf.formats import read_vertices
from diffsurf.formats.named_points import read_named_points
from diffsurf.formats.small_json import read_json
from diffsurf.pipelines import inputs
from diffsurf_demo import controls, downloads, examples, models, scenes
from diffsurf_demo.tab import TRACKED, Tab

_HINT = """A mesh alone is cleaned up. It needs the model's vertices in their order, as the other tabs' downloads have.
With control points or keypoints, a surface is fitted to them."""


def fit(
    model: str,
    method: Literal["direct", "sds"],
    seed: int,
    mesh: str | None = None,
    points_file: str | None = None,
    keypoints_file: str | None = None,
    camera_file: str | None = None,
    file_format: str = "glb",
    progress: gr.Progress = TRACKED,
) -> tuple[str, scenes.View]:
    """Points and keypoints are JSON objects by joint name, and the camera is a JSON list of rows."""
    if not (mesh or points_file or keypoints_file):
        raise InputError("upload a mesh, control points or keypoints, or choose an example")
    pipeline = models.load(DiffSurfFitPipeline, model)
    progress(0.05, "Reading")
    vertices = None if mesh is None else read_vertices(mesh)[0]
    points, keypoints = (
        None if path is None else read_named_points(Path(path), pipeline.joint_names)
        for path in (points_file, keypoints_file)
    )
    camera = None if camera_file is None else read_json(Path(camera_file))
    arrays = [*(points or {}).values(), *(keypoints or {}).values()]
    if any(len(inputs.shape_of("a point", each)) > 1 for each in arrays) or len(inputs.shape_of("camera", camera)) > 2:
        raise InputError("this demo fits one surface at a time, so give one place for each point, and one camera")
    result = pipeline(
        vertices,
        control_points=points,
        keypoints_2d=keypoints,
        camera=camera,
        method=method,
        generator=models.seeded(seed),
    )

    markers, notes = [np.asarray(place, float).tolist() for place in (points or {}).values()], []
    figures = [scenes.Figure(scenes.meshes(result), "Result", markers=markers)]
    if vertices is not None:
        figures.insert(0, scenes.Figure([scenes.Mesh(vertices, result.faces)], "Input", muted=True, markers=markers))
        moved = np.linalg.norm(result.vertices[0] - vertices, axis=1).mean()
        notes.append(f"Vertices moved by {1000 * moved:.1f} mm on average.")
    if points:
        notes.append(f"The furthest control point is {1000 * max(result.misses[key][0] for key in points):.0f} mm off.")
    if pixels := [miss for key, miss in result.misses.items() if key not in (points or ())]:
        notes.append(f"The keypoints are {np.nanmean(pixels):.1f} pixels from their joints on average.")
    view = scenes.view(figures, notes, same_scale=True, azimuth=models.azimuth(model))
    return downloads.of_body(pipeline, result, f"fitted-{model}", file_format), view


def build() -> None:
    tab = Tab("fit", "Refine and fit", _HINT, (*downloads.MESH_FORMATS, *downloads.RIG_FORMATS))
    with tab.controls:
        model = tab.choose_model(models.rigged_names())
        mesh = controls.upload("Mesh: OBJ, PLY, GLB or NPZ")
        method = gr.Radio([("direct", "direct"), ("score distillation", "sds")], value="direct", label="Method")
        with gr.Accordion("Control points and keypoints", open=False):
            points = controls.upload('Control points: {"head": [x, y, z]}')
            keypoints = controls.upload('2D keypoints: {"nose": [x, y]}')
            camera = controls.upload("Camera: 3 x 3 or 3 x 4, as JSON")
            seed = controls.seed("Seed of score distillation")
    tab.connect(
        fit,
        "Fit",
        [model, method, seed, mesh, points, keypoints, camera],
        {
            "Noisy mesh": {mesh: examples.noisy_mesh},
            "Control points": {mesh: partial(examples.mesh, "standing"), points: examples.control_points},
            "2D keypoints": {keypoints: examples.keypoints},
            "The paper's method": {mesh: examples.noisy_mesh, method: "sds"},
        },
    )
