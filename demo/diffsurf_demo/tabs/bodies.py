"""One pose in many bodies."""

from typing import Any

import gradio as gr

from diffsurf import DiffSurfPosePipeline
from diffsurf.pipelines.puppet import Puppet
from diffsurf_demo import controls, downloads, examples, limits, models, scenes, stances
from diffsurf_demo.tab import Tab

_HINT = "One pose in bodies of other heights and proportions, all drawn to one scale."


def vary_body(
    model: str,
    stance: str,
    seed: int,
    count: int,
    frame: int | None,
    layout: str,
    units: str,
    up: str,
    joints_file: str | None = None,
    file_format: str = "glb",
) -> tuple[str, scenes.View]:
    """A named pose, or a frame of a file of joints, in `count` bodies."""
    pipeline = models.load(DiffSurfPosePipeline, model)
    gr.Progress()(0.1, "Posing the bodies")
    joints: Any
    if joints_file is None:
        posed, notes = models.puppet(model, seed)(stances.pins(model, seed, stance)), []
        joints = dict(zip(posed.joint_names, posed.joints[0], strict=True))
    else:
        joints = controls.read_joints(joints_file, pipeline.joint_names, layout, units, up).frame(frame or 0)
        notes = ["The pose is the file's.", *joints.notes]
    result = pipeline.vary_body(joints, count, generator=models.seeded(seed))
    figures = scenes.gallery(result)
    if model == "human":
        for figure, body in zip(figures, result.body, strict=True):
            figure.caption = f"{Puppet(pipeline, body).height:.2f} m"
    view = scenes.view(figures, notes, same_scale=True, azimuth=models.azimuth(model))
    return downloads.of_surfaces(result, f"bodies-{seed}", file_format), view


def build() -> None:
    tab = Tab("vary_body", "Bodies", _HINT, downloads.MESH_FORMATS)
    with tab.controls:
        model = tab.choose_model(models.rigged_names())
        with gr.Row():
            stance, seed = tab.choose_for_model("Pose", stances.names), controls.seed()
        count = controls.count("How many", 8, limits.MESHES)
        joints_file = controls.upload("Or the pose in a joints or motion file")
        with gr.Accordion("Reading the file", open=False):
            frame, reading = gr.Number(0, label="Frame", precision=0), controls.reading()
    tab.connect(
        vary_body,
        "Vary",
        [model, stance, seed, count, frame, *reading, joints_file],
        {
            "Waving": {},
            "Squatting": {stance: "squatting", seed: 1},
            "From a joints file": {joints_file: examples.joints, seed: 2},
            "Mammals": {model: "mammal", count: 6},
        },
        seeds=[seed],
    )
