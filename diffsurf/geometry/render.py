"""Shaded previews of meshes, rasterised in NumPy so that they need no display or GPU.

The camera is orthographic, with Y up. At azimuth 0 it looks at the front (+Z) side; positive azimuth
walks it towards +X and positive elevation raises it. Angles are in degrees.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

BACKGROUND = (246, 246, 244)
_CLAY = np.array([0.66, 0.56, 0.49])
_FLOOR = np.array([205, 208, 212])
_FLOOR_TILE = 0.5
_MARKER = (225, 45, 45)
_MARGIN = 1.08
_SUPERSAMPLING = 2
_SHADES = 256


def render(
    vertices: np.ndarray,
    faces: np.ndarray,
    *,
    size: int = 512,
    azimuth: float = 20,
    elevation: float = 8,
    bounds: np.ndarray | None = None,
    markers: np.ndarray | None = None,
    floor: float | None = None,
) -> Image.Image:
    """Draw one mesh, `vertices` (V, 3), in a square picture.

    `bounds` (2, 3) are the corners of the box to frame, by default the whole mesh. `markers` (K, 3) are
    drawn as dots over the mesh. `floor` is the height of a chequered floor, fixed in the world.
    """
    vertices = np.asarray(vertices)
    (camera,) = _cameras([vertices if bounds is None else _corners(bounds)], azimuth, elevation, size)
    return _draw(vertices, np.asarray(faces), camera, markers, floor)


def render_sheet(
    vertices: np.ndarray | list[np.ndarray],
    faces: np.ndarray | list[np.ndarray],
    *,
    size: int = 256,
    columns: int | None = None,
    azimuth: float = 20,
    elevation: float = 8,
    bounds: np.ndarray | None = None,
    markers: np.ndarray | None = None,
) -> Image.Image:
    """Draw meshes, `vertices` (B, V, 3), in a grid of tiles at one common scale.

    Each mesh is centred in its tile with its lowest point on a common line, unless `bounds`, (2, 3) or
    (B, 2, 3), says what to frame. `markers` are (K, 3) or (B, K, 3). Meshes of different topologies come
    as two lists.
    """
    count = len(vertices)
    faces = faces if np.ndim(faces[0]) == 2 else [np.asarray(faces)] * count
    columns = columns or (count if count <= 4 else math.ceil(math.sqrt(count)))
    framed = vertices if bounds is None else map(_corners, np.broadcast_to(bounds, (count, 2, 3)))
    dots = None if markers is None else np.broadcast_to(markers, (count, *np.shape(markers)[-2:]))
    sheet = Image.new("RGB", (columns * size, math.ceil(count / columns) * size), BACKGROUND)
    for index, camera in enumerate(_cameras(framed, azimuth, elevation, size)):
        tile = _draw(np.asarray(vertices[index]), faces[index], camera, None if dots is None else dots[index], None)
        sheet.paste(tile, (index % columns * size, index // columns * size))
    return sheet


def bounding_box(points: np.ndarray) -> np.ndarray:
    """The lowest and highest corner, (..., 2, 3), of `points` (..., N, 3)."""
    # NumPy reduces a contiguous last axis many times faster.
    coordinates = np.ascontiguousarray(points.swapaxes(-1, -2))
    return np.stack([coordinates.min(-1), coordinates.max(-1)], axis=-2)


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Normals (F, 3) whose length is twice the triangle's area."""
    first, second, third = vertices.take(faces.T, axis=0)
    return np.cross(second - first, third - first)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Smooth unit normals (V, 3), weighted by area."""
    corners = faces.T.ravel()
    sums = [np.bincount(corners, np.tile(axis, 3), len(vertices)) for axis in face_normals(vertices, faces).T]
    return unit_normals(np.stack(sums, axis=-1))


def unit_normals(normals: np.ndarray) -> np.ndarray:
    """Scale `normals` (N, 3) to length one, in float32. Those of no length point up."""
    lengths = np.sqrt(np.einsum("ni,ni->n", normals, normals))
    degenerate = lengths == 0
    unit = (normals / (lengths + degenerate)[:, None]).astype(np.float32)
    unit[degenerate] = (0, 1, 0)
    return unit


@dataclass(frozen=True)
class _Camera:
    axes: np.ndarray  # rows: rightwards, downwards and towards the viewer
    centre: np.ndarray
    pixels_per_metre: float
    size: int

    def project(self, points: np.ndarray) -> np.ndarray:
        """Column, row and nearness in pixels, with pixel centres at whole numbers."""
        return (points - self.centre) @ self.axes.T * self.pixels_per_metre + (self.size - 1) / 2


def _corners(bounds: np.ndarray) -> np.ndarray:
    return np.array(list(product(*np.transpose(bounds))))


def _cameras(framed: Iterable[np.ndarray], azimuth: float, elevation: float, size: int) -> list[_Camera]:
    """A camera for each set of points, at the one scale that fits them all, with their feet level."""
    turn, tilt = math.radians(azimuth), math.radians(elevation)
    right = [math.cos(turn), 0, -math.sin(turn)]
    towards = [math.sin(turn) * math.cos(tilt), math.sin(tilt), math.cos(turn) * math.cos(tilt)]
    axes = np.array([right, np.cross(right, towards), towards], np.float32)
    boxes = np.stack([bounding_box(np.asarray(points) @ axes.T) for points in framed])
    width, height, _ = (boxes[:, 1] - boxes[:, 0]).max(0).tolist()
    centres = boxes.mean(1)
    centres[:, 1] = boxes[:, 1, 1] - height / 2
    size *= _SUPERSAMPLING
    return [_Camera(axes, centre @ axes, size / (_MARGIN * max(width, height, 1e-9)), size) for centre in centres]


def _draw(
    vertices: np.ndarray, faces: np.ndarray, camera: _Camera, markers: np.ndarray | None, floor: float | None
) -> Image.Image:
    normals = vertex_normals(vertices, faces) @ camera.axes.T
    pixels, pixel_normals = rasterise(camera.project(vertices), faces, normals, camera.size)

    colours = _backdrop(camera, floor)
    colours[pixels] = shade(pixel_normals)
    picture = Image.frombytes("RGBX", (camera.size, camera.size), colours.tobytes()).convert("RGB")
    if markers is not None:
        _draw_dots(picture, camera.project(np.asarray(markers)))
    return picture.reduce(_SUPERSAMPLING)


def _whole_numbers(low: np.ndarray, high: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number in each range [low, high) and on the picture, with the index of its range."""
    start, stop = (np.ceil(end).clip(0, size).astype(np.intp) for end in (low, high))
    counts = stop - start
    owner = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(owner)) + (stop - counts.cumsum())[owner], owner


def rasterise(points: np.ndarray, faces: np.ndarray, normals: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Scan-convert all triangles at once. Returns the covered pixels (N,) and their normals (3, N)."""
    # One row a quantity: column, row, nearness, then the normal.
    values = np.concatenate([points.T, normals.T], dtype=np.float32)
    by_row = np.argsort(values[1])
    values = values.take(by_row, axis=1)
    rank = np.empty_like(by_row)
    rank[by_row] = np.arange(len(by_row))
    corners = rank.take(faces.T)
    top, bottom = corners.min(0), corners.max(0)
    middle = corners.sum(0) - top - bottom

    rows, face = _whole_numbers(values[1, top], values[1, bottom], size)
    top, middle, bottom, heights = top[face], middle[face], bottom[face], rows.astype(np.float32)

    def crossing(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
        start, stop = values.take(upper, axis=1), values.take(lower, axis=1)
        return start + (heights - start[1]) / (stop[1] - start[1]) * (stop - start)

    upper_half = heights < values[1, middle]
    long_edge = crossing(top, bottom)
    short_edge = crossing(np.where(upper_half, top, middle), np.where(upper_half, middle, bottom))
    ends = long_edge[0], short_edge[0]
    columns, span = _whole_numbers(np.minimum(*ends), np.maximum(*ends), size)
    across = short_edge - long_edge
    fraction = (columns.astype(np.float32) - long_edge[0, span]) / across[0, span]

    pixels = rows[span] * size + columns
    nearness = long_edge[2, span] + fraction * across[2, span]
    nearest = np.full(size * size, -np.inf, np.float32)
    np.maximum.at(nearest, pixels, nearness)
    seen = np.flatnonzero(nearness == nearest[pixels])
    span = span[seen]
    blended = long_edge[3:].take(span, axis=1) + fraction[seen] * across[3:].take(span, axis=1)
    # Back faces have their normals turned round, so that open surfaces are lit on both sides.
    from_behind = face_normals(points, faces)[:, 2] > 0
    return pixels[seen], np.where(from_behind[face[span]], -blended, blended)


def _pack(colours: np.ndarray) -> np.ndarray:
    """RGB colours (..., 3) as one RGBX word each, which index much faster than triples."""
    padded = np.zeros((*colours.shape[:-1], 4), np.uint8)
    padded[..., :3] = colours
    return padded.view(np.uint32).ravel()


@cache
def _lit_clay() -> np.ndarray:
    """The colour for every normal that faces the camera, on a grid of its (down, right) components."""
    down, right = np.mgrid[-1 : 1 : _SHADES * 1j, -1 : 1 : _SHADES * 1j]
    towards = np.sqrt((1 - right**2 - down**2).clip(0))
    normals = np.stack([right, down, towards], axis=-1)

    def facing(*direction: float) -> np.ndarray:
        return (normals @ direction / math.hypot(*direction)).clip(0, 1)[..., None]

    ambient = 0.07 + 0.08 * towards[..., None] ** 2
    key = facing(-0.55, -0.6, 0.65) * (0.92, 0.9, 0.86)
    fill = facing(0.8, 0.15, 0.55) * (0.16, 0.19, 0.24)
    rim = facing(0.8, -0.45, -0.4) ** 2 * (0.3, 0.33, 0.38)
    gloss = facing(-0.3, -0.33, 0.9) ** 30 * 0.06
    return _pack(255 * (_CLAY * (ambient + key + fill) + rim + gloss).clip(0, 1) ** (1 / 2.2))


def shade(normals: np.ndarray) -> np.ndarray:
    lengths = np.sqrt((normals**2).sum(0)) + 1e-9
    right, down = ((normals[:2] / lengths + 1) * ((_SHADES - 1) / 2) + 0.5).astype(np.intp)
    return _lit_clay()[down * _SHADES + right]


def _backdrop(camera: _Camera, floor: float | None) -> np.ndarray:
    """The pixels behind the mesh: plain, or with a floor that fades away from the middle of the view."""
    right, down, towards = camera.axes
    if floor is None or towards[1] < 1e-3:
        return np.full(camera.size**2, _pack(np.array(BACKGROUND))[0])
    offsets = (np.arange(camera.size, dtype=np.float32) - (camera.size - 1) / 2) / camera.pixels_per_metre
    row_centres = offsets[:, None] * down
    row_centres += ((floor - camera.centre[1] - row_centres[:, 1]) / towards[1])[:, None] * towards
    x, z = (row_centres[:, axis, None] + offsets * right[axis] for axis in (0, 2))
    tiles = np.floor((x + camera.centre[0]) / _FLOOR_TILE) + np.floor((z + camera.centre[2]) / _FLOOR_TILE)
    fade = (1 - (x**2 + z**2) / offsets[0] ** 2).clip(0, 0.5) * 2
    darkness = fade * np.where(tiles.astype(np.intp) & 1, 1, 0.4)
    greys = _pack(np.linspace(BACKGROUND, _FLOOR, _SHADES).round())
    return greys[(darkness * (_SHADES - 1)).astype(np.intp).ravel()]


def _draw_dots(picture: Image.Image, points: np.ndarray) -> None:
    draw = ImageDraw.Draw(picture)
    for column, row, _ in points[np.isfinite(points).all(-1)]:
        draw.circle((column, row), max(3, picture.width / 140), fill=_MARKER, outline="white")
