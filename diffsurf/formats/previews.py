"""Pictures of results: a PNG sheet, and GIFs that play at the true speed."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter1d

from diffsurf.character import Character
from diffsurf.geometry.render import bounding_box, render, render_sheet
from diffsurf.surfaces import ObjectSurface, Surfaces

_GIF_SIZE = 384
_SLIDE_SHOW_FPS = 2
_MOST_PICTURES_OF_A_CLIP = 150
# Viewers slow down a GIF whose delays are under 20 ms, and a delay cannot pass 655 s.
_FASTEST_FPS = 50
_LONGEST_SECONDS = 600
_CAMERA_EASING_SECONDS = 0.25


def write_sheet(file: BinaryIO, groups: Sequence[Surfaces]) -> None:
    sheet_of(groups).save(file, "PNG")


def sheet_of(groups: Sequence[Surfaces], columns: int | None = None) -> Image.Image:
    vertices, faces = _each_mesh(groups)
    size = max(256, 768 // math.isqrt(len(vertices)))
    return render_sheet(vertices, faces, size=size, columns=columns, **_view_of(groups[0]))


def _each_mesh(groups: Sequence[Surfaces]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    return [each for group in groups for each in group.vertices], [g.faces for g in groups for _ in range(len(g))]


def _view_of(surfaces: Surfaces) -> dict[str, Any]:
    # Furniture and vehicles are known by their tops and sides.
    return {"azimuth": 38, "elevation": 22} if isinstance(surfaces, ObjectSurface) else {}


def write_gif(file: BinaryIO, groups: Sequence[Surfaces], fps: float | None) -> None:
    """The meshes in turn, from a fixed camera."""
    vertices, faces = _each_mesh(groups)
    frames, delays = _schedule(len(vertices), fps or _SLIDE_SHOW_FPS, most=len(vertices))
    bounds = bounding_box(np.concatenate(vertices))
    pictures = [render(vertices[i], faces[i], size=_GIF_SIZE, bounds=bounds, **_view_of(groups[0])) for i in frames]
    _save_gif(file, pictures, delays)


def write_character_gif(file: BinaryIO, character: Character) -> None:
    """The clip over a chequered floor, from a camera that follows the root."""
    frames, delays = _schedule(len(character), character.fps, most=_MOST_PICTURES_OF_A_CLIP)
    vertices = character.vertices(frames)
    easing = _CAMERA_EASING_SECONDS * 1000 / np.mean(delays)
    path = gaussian_filter1d(character.root_positions[frames] * (1.0, 0, 1), easing, axis=0, mode="nearest")
    bounds = bounding_box((vertices - path[:, None]).reshape(-1, 3))
    floor = float(np.quantile(vertices[..., 1].min(1), 0.1))
    bounds[0, 1] -= 0.1 * (bounds[1, 1] - bounds[0, 1])  # room for the floor in front
    pictures = [
        render(mesh, character.rest.faces, size=_GIF_SIZE, elevation=14, bounds=bounds + place, floor=floor)
        for mesh, place in zip(vertices, path, strict=True)
    ]
    _save_gif(file, pictures, delays)


def _schedule(count: int, fps: float, most: int) -> tuple[np.ndarray, list[int]]:
    """The frames to show, and for how many milliseconds each."""
    count = min(count, math.ceil(_LONGEST_SECONDS * fps))
    stride = math.ceil(max(count / most, fps / _FASTEST_FPS))
    frames = np.arange(0, count, stride)
    # GIF counts hundredths of a second. Rounding the times, not the delays, keeps the speed true.
    times = np.rint(np.append(frames, count) / fps * 100).astype(int) * 10
    return frames, np.diff(times).clip(1000 // _FASTEST_FPS, 1000 * _LONGEST_SECONDS).tolist()


def _save_gif(file: BinaryIO, pictures: list[Image.Image], delays: list[int]) -> None:
    # One palette for all, or the shading flickers.
    palette = pictures[len(pictures) // 2].quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=delays if rest else delays[0], loop=0)
