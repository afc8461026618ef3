"""Pose a body by dragging its joints, or points of its skin."""

from typing import Any

import gradio as gr
import numpy as np

from diffsurf import DiffSurfOutput, DiffSurfPipeline, InputError
from diffsurf.pipelines import inputs
from diffsurf.pipelines.puppet import Point
from diffsurf_demo import controls, downloads, limits, models, scenes, stances
from diffsurf_demo.errors import in_sentences, sentence
from diffsurf_demo.tab import Tab

_FORMATS = (*downloads.MESH_FORMATS, *downloads.RIG_FORMATS)
_HINT = """**Drag a handle**, and the body follows. Drag the background to turn it.

Filled handles are pinned, and rings move freely until you drag them.
Double-click the skin to add a control point, and a handle to let it go."""
# Room around the body, as a share of its size, for limbs to be dragged into.
_ROOM = 1.08


def start(model: str, seed: int, stance: str) -> scenes.View:
    """The seed's body in a named pose."""
    pins = _as_json(stances.pins(model, seed, stance))
    puppet = models.puppet(model, seed)
    result = puppet(_read(pins))
    space = scenes.Space.around(result.vertices[0])
    height = max(space.height, puppet.height)
    space = scenes.Space(space.base, max(_ROOM * space.radius, 0.4 * height), _ROOM * height)
    view = scenes.view([scenes.Figure(scenes.meshes(result), space=space)], azimuth=models.azimuth(model))
    return view | {"pose": {"model": model, "seed": seed, "pins": pins}, "handles": _handles(model, result, pins)}


def drag(request: dict[str, Any]) -> dict[str, Any]:
    """Called by the viewer, past the queue. It holds the pose, so the server keeps nothing for a visitor."""
    try:
        model, pins, dragged = request["model"], _read(request["pins"]), request.get("dragged")
        puppet = models.puppet(model, request["seed"])
        if dragged is not None:
            pins[_point(dragged)] = puppet.within_reach(pins, _point(dragged))
        result, met = puppet(pins), _as_json(pins)
    except Exception as error:
        return {"error": sentence(error)}
    return {"points": scenes.packed_points(result.vertices[0]), "pins": met, "handles": _handles(model, result, met)}


def pose(pins: dict[str, list[float]], model: str = "human", seed: int = 0, file_format: str = "glb") -> gr.FileData:
    """The seed's body through the pins: [x, y, z] in metres, by a joint's name or a vertex's index."""
    if file_format not in _FORMATS:
        raise InputError(f"the format must be one of {', '.join(_FORMATS)}")
    pipeline, result = models.load(DiffSurfPipeline, model), models.puppet(model, seed)(_read(pins))
    return gr.FileData(path=downloads.of_body(pipeline, result, f"posed-{model}", file_format))


def _export(view: scenes.View, file_format: str) -> str:
    return pose(**view["pose"], file_format=file_format).path


def _handles(model: str, result: DiffSurfOutput, pins: dict[str, Any]) -> dict[str, list[float]]:
    """Where each handle is on the result."""

    def place(point: Point) -> np.ndarray:
        return (
            result.joints[0, result.joint_names.index(point)] if isinstance(point, str) else result.vertices[0, point]
        )

    pinned, free = stances.handles(model)
    return {name: place(_point(name)).tolist() for name in (*pinned, *free, *pins)}


def _point(name: str) -> Point:
    return int(name) if name.isdecimal() else name


def _read(pins: dict[str, Any]) -> dict[Point, Any]:
    inputs.count("the number of pins", len(inputs.named_points("pins", pins)), limits.PINS)
    return {_point(name): place for name, place in pins.items()}


def _as_json(pins: dict[Point, Any]) -> dict[str, list[float]]:
    return {str(point): np.asarray(place, float).tolist() for point, place in pins.items()}


def build() -> None:
    tab = Tab("pose", "Pose", _HINT, _FORMATS, server_functions=[drag])
    with tab.controls:
        model = tab.choose_model(models.rigged_names())
        with gr.Row():
            seed, stance = controls.seed("Body seed"), tab.choose_for_model("Start from", stances.names)
    tab.connect(
        start,
        "Reset pose",
        [model, seed, stance],
        {
            "Wave": {},
            "Kick": {seed: 1, stance: "kicking"},
            "Squat": {seed: 3, stance: "squatting"},
            "Run": {seed: 6, stance: "running"},
            "Hand": {model: "hand"},
            "Dog": {model: "dog", seed: 2},
        },
        seeds=[seed],
        export=_export,
    )
    with tab.controls:
        gr.api(in_sentences(pose), concurrency_id=tab.name)
