"""What the 3D view shows, in the form that `static/scene.js` reads.

A scene has a tile for each figure, and a figure has one mesh for each frame, or one mesh and a skin.
"""

import base64
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gradio as gr
import numpy as np
from scipy.ndimage import gaussian_filter1d

from diffsurf.character import Character
from diffsurf.geometry.render import bounding_box
from diffsurf.surfaces import Surfaces
from diffsurf_demo import scratch

View = dict[str, Any]  # the viewer's value

_FASTEST_FPS = 30
_MOST_FRAMES = 1500
_FRAMES_TO_MEASURE = 48
_CAMERA_EASING_SECONDS = 0.4


class Mesh(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray


class Space(NamedTuple):
    """The upright cylinder that the camera frames, and that stands on the floor."""

    base: list[float]
    radius: float
    height: float

    @classmethod
    def around(cls, points: np.ndarray) -> "Space":
        low, high = bounding_box(points)
        base = np.array([(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2])
        radius = np.linalg.norm((points - base)[:, ::2], axis=1).max()
        return cls(base.tolist(), float(radius), float(high[1] - low[1]))


@dataclass
class Figure:
    frames: Sequence[Mesh]
    caption: str = ""
    muted: bool = False
    markers: list[list[float]] = field(default_factory=list)
    space: Space | None = None
    skin: dict[str, Any] | None = None


def meshes(result: Surfaces) -> list[Mesh]:
    return [Mesh(vertices, batch.faces) for batch in result.batches() for vertices in batch.vertices]


def gallery(result: Surfaces) -> list[Figure]:
    return [Figure([mesh]) for mesh in meshes(result)]


def view(figures: Sequence[Figure], notes: Iterable[str] = (), *, same_scale: bool = False, **options: Any) -> View:
    """`options` are `fps`, `bounce` to play back and forth, and the camera's `azimuth` in degrees."""
    spaces = [each.space or Space.around(np.concatenate([mesh.vertices for mesh in each.frames])) for each in figures]
    if same_scale:
        radius, height = max(space.radius for space in spaces), max(space.height for space in spaces)
        spaces = [Space(space.base, radius, height) for space in spaces]
    topologies: dict[bytes, int] = {}

    def frame(mesh: Mesh) -> dict[str, Any]:
        topology = topologies.setdefault(mesh.faces.astype("<u4").tobytes(), len(topologies))
        return {"topology": topology, "points": packed_points(mesh.vertices)}

    described = [
        vars(figure) | {"frames": list(map(frame, figure.frames)), "space": space._asdict()}
        for figure, space in zip(figures, spaces, strict=True)
    ]
    path = scratch.new_path("scene.json")
    path.write_text(json.dumps({"figures": described, "topologies": list(map(_text, topologies)), **options}))
    return {"scene": gr.FileData(path=str(path)).model_dump(), "notes": list(notes)}


def view_of_character(character: Character, notes: Iterable[str]) -> View:
    """The browser skins it, and the camera follows its root."""
    stride = math.ceil(max(round(character.fps) / _FASTEST_FPS, len(character) / _MOST_FRAMES))
    frames, fps = np.arange(0, len(character), stride), character.fps / stride
    path = character.root_positions[frames] * (1.0, 0, 1)
    path = gaussian_filter1d(path, _CAMERA_EASING_SECONDS * fps, axis=0, mode="nearest")
    some = slice(None, None, math.ceil(len(frames) / _FRAMES_TO_MEASURE))
    vertices = character.vertices(frames[some]) - path[some, None]
    space = Space.around(vertices.reshape(-1, 3))
    space.base[1] = float(np.quantile(vertices[..., 1].min(1), 0.1))  # a stray dip is not the floor
    skin = {
        "bones": _text(character.skin_indices.astype("u1").tobytes()),
        "weights": _floats(character.skin_weights),
        "transforms": _floats(character.transforms(frames)),
        "path": _floats(path),
    }
    return view([Figure(meshes(character.rest), space=space, skin=skin)], notes, fps=fps, azimuth=35)


def packed_points(points: np.ndarray) -> dict[str, Any]:
    """In 16 bits across their box: finer than a screen, at half the size."""
    low, high = bounding_box(points).astype(float)
    step = np.maximum(high - low, 1e-9) / 65535
    steps = ((points - low) / step).round().astype("<u2")
    return {"low": low.tolist(), "step": step.tolist(), "steps": _text(steps.tobytes())}


def _floats(array: np.ndarray) -> str:
    return _text(array.astype("<f4").tobytes())


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
