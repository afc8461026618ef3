"""From a photo to a mesh."""

from pathlib import Path

import gradio as gr
from PIL import ImageOps

from diffsurf import DiffSurfImagePipeline, InputError
from diffsurf.formats.keypoints import read_keypoints
from diffsurf.formats.photos import open_photo
from diffsurf_demo import controls, downloads, examples, limits, models, scenes, scratch
from diffsurf_demo.tab import Tab

_HINT = """The pose in a photo, as a mesh. It comes from 2D keypoints, so build and sex are average, and hidden limbs
are guesses."""
_OVERLAY_SIZE = (1280, 1280)


def recover(
    photo_file: str | None,
    model: str,
    hypotheses: int,
    person: int | None,
    seed: int,
    height: float | None = None,
    keypoints_file: str | None = None,
    file_format: str = "glb",
) -> tuple[str, scenes.View, str]:
    """Also returns the photo with the mesh drawn over it. `person` counts from 0, the most prominent first."""
    if photo_file is None:
        raise InputError("upload a photo, or choose an example")
    pipeline, progress = models.load(DiffSurfImagePipeline, model), gr.Progress()
    progress(0.1, "Looking at the photo")
    photo, people, notes = open_photo(photo_file), None, []
    if photo.image.width * photo.image.height > limits.PHOTO_MEGAPIXELS * 1e6:
        raise InputError(f"this demo takes photos of up to {limits.PHOTO_MEGAPIXELS} megapixels")
    if keypoints_file is not None:
        found = read_keypoints(keypoints_file, image_size=photo.image.size, known_names=pipeline.joint_names)
        people, notes = found.people(Path(photo_file)), list(found.notes)
    generator = models.seeded(seed)
    result = pipeline(
        photo, keypoints=people, person=person or 0, height=height, num_hypotheses=hypotheses, generator=generator
    )

    progress(0.7, "Drawing the overlay")
    overlay = scratch.new_path("overlay.jpg")
    ImageOps.contain(result.overlay, _OVERLAY_SIZE).save(overlay, quality=90)
    figures = scenes.gallery(result)
    if hypotheses > 1:
        figures[0].caption = "Best estimate"
    view = scenes.view(figures, notes, same_scale=True, azimuth=0)
    return downloads.of_body(pipeline, result, f"recovered-{model}", file_format), view, str(overlay)


def build() -> None:
    tab = Tab("recover", "Photo", _HINT, (*downloads.MESH_FORMATS, *downloads.RIG_FORMATS))
    with tab.stage:
        overlay = gr.Image(label="Overlay", interactive=False, buttons=["download"], min_width=280, elem_id="overlay")
    with tab.controls:
        photo_file = controls.upload("Photo")
        model = tab.choose_model(["human", "hand"])
        hypotheses = controls.count("Answers", 1, limits.HYPOTHESES, info="They differ in the hidden limbs")
        with gr.Accordion("Who, and your own keypoints", open=False):
            with gr.Row():
                person, height = gr.Number(0, label="Person, from 0", precision=0, min_width=100), controls.height()
            keypoints_file = controls.upload("OpenPose, COCO or MediaPipe JSON")
            seed = controls.seed("Seed of the further answers")
    tab.connect(
        recover,
        "Recover",
        [photo_file, model, hypotheses, person, seed, height, keypoints_file],
        {
            "Cameraman": {photo_file: examples.cameraman},
            "Four answers": {photo_file: examples.cameraman, hypotheses: 4},
            "Rendered kick": {photo_file: examples.rendered_person},
            "Rendered hand": {photo_file: examples.rendered_hand, model: "hand"},
        },
        outputs=[overlay],
    )
