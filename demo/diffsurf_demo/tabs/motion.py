"""From a motion file to an animated character."""

from functools import partial

import gradio as gr

from diffsurf import DiffSurfAnimatePipeline, InputError
from diffsurf_demo import controls, downloads, examples, limits, models, scenes
from diffsurf_demo.tab import TRACKED, Tab

_HINT = f"""A file of 3D joints, of up to {limits.MOTION_FRAMES:,} frames, becomes a skinned character with Mixamo's
bone names. Missing joints are filled in, and noise is smoothed."""


def animate(
    motion_file: str | None,
    smoothing: float,
    layout: str,
    units: str,
    up: str,
    body_seed: int | None = None,
    height: float | None = None,
    fps: float | None = None,
    file_format: str = "glb",
    progress: gr.Progress = TRACKED,
) -> tuple[str, scenes.View]:
    """Without `body_seed` and `height`, a body is fitted to the clip."""
    if motion_file is None:
        raise InputError("upload a motion file, or choose an example")
    pipeline = models.load(DiffSurfAnimatePipeline, "human")
    progress(0.02, "Reading")
    motion = controls.read_joints(motion_file, pipeline.joint_names, layout, units, up)
    body = None if body_seed is None else models.body("human", body_seed)
    character = pipeline(motion, fps=fps, body=body, height=height, smoothing=smoothing)
    assumed = "" if fps or motion.fps else ", which is assumed"
    notes = [f"{len(character):,} frames at {character.fps:.4g} fps{assumed}.", *motion.notes]
    return downloads.of_character(character, "character", file_format), scenes.view_of_character(character, notes)


def build() -> None:
    tab = Tab("animate", "Motion", _HINT, ("glb", "bvh", "gif"))
    with tab.controls:
        motion_file = controls.upload("BVH, TRC, NPY, NPZ, JSON or CSV")
        with gr.Row():
            seed = gr.Number(None, label="Body seed", placeholder="fit to the clip", precision=0, min_width=100)
            height = controls.height()
        smoothing = gr.Slider(0, 3, 1, step=0.25, label="Smoothing")
        with gr.Accordion("Reading the file", open=False):
            fps, reading = gr.Number(None, label="Frames a second", placeholder="the file's"), controls.reading()
    tab.connect(
        animate,
        "Animate",
        [motion_file, smoothing, *reading, seed, height, fps],
        {
            "Jumping jacks, BVH": {motion_file: examples.jumping_jacks},
            "Walk from five trackers": {motion_file: examples.walk, seed: 3},
            "Shaky trackers": {motion_file: partial(examples.walk, noise=0.015), seed: 1},
        },
        seeds=[seed],
    )
