"""`diffsurf recover`"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from diffsurf.cli.options import Body, Model, Output, tell
from diffsurf.errors import InputError

if TYPE_CHECKING:
    from diffsurf.detectors import Detection
    from diffsurf.pipelines.image import DiffSurfImagePipeline
    from diffsurf.pipelines.image_output import DiffSurfImageOutput

_ASSUMED_FPS = 30.0


@dataclass(frozen=True)
class Scene:
    person: int | Literal["all"] = 0
    """Which person, counted from 0 with the most prominent first."""
    box: Annotated[tuple[float, float, float, float] | None, tyro.conf.arg(metavar="LEFT TOP RIGHT BOTTOM")] = None
    """A box around the person meant, in pixels."""
    focal_length: float | None = None
    """In pixels. By default from the photo's EXIF data, or else its diagonal."""
    image_size: Annotated[tuple[int, int] | None, tyro.conf.arg(metavar="WIDTH HEIGHT")] = None
    """The size of the pictures, for keypoints without their photo."""


@dataclass(frozen=True)
class Extras:
    overlay: Path | None = None
    """Also write the photo with the mesh drawn over it, as .png, .jpg or .webp."""
    save_camera: Path | None = None
    """Also write the camera's 3 x 3 intrinsics, as .json."""

    def check(self, inputs: list[Path | None], out: Path) -> None:
        from diffsurf.formats.destination import check_file, check_inputs_are_spared
        from diffsurf.formats.photos import PICTURE_SUFFIXES

        for path, suffixes in ((self.overlay, PICTURE_SUFFIXES), (self.save_camera, (".json",))):
            if path is not None:
                check_file(path, suffixes)
        for path in filter(None, (out, self.overlay, self.save_camera)):
            check_inputs_are_spared(path, *inputs)

    def write(self, result: "DiffSurfImageOutput") -> None:
        from diffsurf.formats.atomic import atomic_file

        if self.overlay is not None:
            _write_overlay(result, self.overlay)
        if self.save_camera is not None:
            with atomic_file(self.save_camera) as file:
                file.write(json.dumps(result.intrinsics.tolist()).encode())
            print(f"Wrote {self.save_camera}")


def recover(
    photo: Path,
    /,
    output: Output,
    model: Model,
    scene: Scene,
    who: Body,
    extras: Extras,
    keypoints: Path | None = None,
    layout: str | None = None,
    frame: int | None = None,
    hypotheses: Annotated[int, tyro.conf.arg(aliases=["-n"])] = 1,
    fit: bool = True,
    rig: bool = False,
    fps: float | None = None,
    smooth: float = 1.0,
) -> None:
    """Recover a mesh from a photo or from 2D keypoints. A .png shows it over the photo.

    Args:
        photo: A photo, or a keypoint file or a folder of them. Those of a video give an animated character.
        keypoints: OpenPose, COCO, AlphaPose or MediaPipe JSON for the photo, in place of the detector.
        layout: The keypoints' order, such as body25 or body25b, where the file does not settle it.
        frame: Take only the keypoints of the picture with this number.
        hypotheses: Answers for each person, which differ in the hidden limbs. The first is the best estimate.
        fit: Leave out the last stage, the fit to the 2D keypoints.
        rig: Write the body with its skeleton and skin weights.
        fps: A video's frames a second.
        smooth: Scales the smoothing of a video. 0 turns it off.
    """
    from diffsurf.formats.keypoints import read_keypoints
    from diffsurf.formats.photos import open_photo

    has_photo = not (photo.is_dir() or photo.suffix.lower() == ".json")
    if not has_photo and (keypoints is not None or extras.overlay is not None):
        raise InputError(f"--keypoints and --overlay go with a photo, and {photo} is not one")
    source = keypoints if has_photo else photo
    if source is None and (layout, frame) != (None, None):
        raise InputError("--layout and --frame are for keypoint files")
    if source is None and model.mirror:
        raise InputError("--mirror is for keypoint files: the detector tells left hands from right by itself")
    output.check(1, rigged=True)
    extras.check([photo, source, who.body], Path(output.out))
    opened = open_photo(photo) if has_photo else None

    from diffsurf import DiffSurfImagePipeline

    pipeline, options = model.load(DiffSurfImagePipeline), vars(scene) | who.keywords()
    people: list[Detection] | None = None
    if source is not None:
        size = scene.image_size if opened is None else opened.image.size
        found = read_keypoints(source, layout=layout, image_size=size, known_names=pipeline.joint_names)
        for note in found.notes:
            tell(note)
        if not has_photo and frame is None and len(found.pictures) > 1:
            if hypotheses != 1 or not fit or extras.save_camera is not None:
                raise InputError("--hypotheses, --no-fit and --save-camera are for one picture: choose it with --frame")
            _animate(pipeline, found.frames(), output, fps, options | {"smoothing": smooth})
            return
        people = found.people(photo) if frame is None else found.frame(frame)

    options |= {"num_hypotheses": hypotheses, "generator": model.generator(), "num_inference_steps": model.steps}
    result = pipeline(opened, keypoints=people, fit=fit, **options)
    if people is not None and len(people) > len(result.detections) and scene.box is None:
        tell(f"The keypoints are of {len(people)} people. Choose with --person or --box.")
    _write(pipeline, result, output, rig)
    extras.write(result)


def _animate(
    pipeline: "DiffSurfImagePipeline",
    frames: list[list["Detection"]],
    output: Output,
    fps: float | None,
    options: dict[str, Any],
) -> None:
    if fps is None:
        tell(f"Keypoint files give no frame rate, so {_ASSUMED_FPS:g} fps is assumed. Pass --fps to change that.")
    if empty := sum(not frame for frame in frames):
        tell(f"{empty:,} of the {len(frames):,} frames have no keypoints, and are filled in.")
    if (most := max(map(len, frames))) > 1 and options["box"] is None:
        tell(f"Some frames have {most} people, and one is followed. Choose with --person or --box.")
    output.write_character(pipeline.animate(frames, fps=_ASSUMED_FPS if fps is None else fps, **options))


def _write(pipeline: "DiffSurfImagePipeline", result: "DiffSurfImageOutput", output: Output, rig: bool) -> None:
    out = Path(output.out)
    suffix = "" if out.is_dir() else out.suffix.lower()
    if output.wants_rig(rig, len(result)):
        output.write_character(pipeline.to_character(result))
    elif suffix == ".png" and result.photo is not None:
        _write_overlay(result, out)
    elif suffix == ".glb" and len(result.detections) > 1:  # which would set the people side by side
        output.write([result.together()], result.num_hypotheses)
    else:
        output.write([result], len(result))


def _write_overlay(result: "DiffSurfImageOutput", path: Path) -> None:
    from diffsurf.formats.photos import write_pictures

    write_pictures(path, map(result.draw, range(result.num_hypotheses)), result.num_hypotheses)
    print(f"Wrote {path}")
