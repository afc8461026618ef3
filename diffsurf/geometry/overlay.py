"""Meshes drawn over the photo that they were recovered from."""

import numpy as np
from PIL import Image

from diffsurf.geometry.render import rasterise, shade, vertex_normals

_OPACITY = 0.9
_SMALLEST_DRAWING, _LARGEST_DRAWING = 384, 1536  # pixels; drawing small bodies large smooths their edges
_NEAREST = 0.02  # metres
_Y_DOWN = np.array([1, -1, 1], np.float32)


def draw_over(photo: Image.Image, vertices: np.ndarray, faces: np.ndarray, cameras: np.ndarray) -> Image.Image:
    """A copy of `photo` with (B, V, 3) meshes in the camera's frame, seen through (B, 3, 4) pinhole cameras."""
    picture = photo.copy()
    for row in np.argsort(vertices[..., 2].mean(1)):
        _draw_one(picture, vertices[row], faces, cameras[row])
    return picture


def _draw_one(picture: Image.Image, vertices: np.ndarray, faces: np.ndarray, camera: np.ndarray) -> None:
    projected = vertices @ camera[:, :3].T + camera[:, 3]
    depths = projected[:, 2:].clip(_NEAREST)
    pixels = projected[:, :2] / depths
    low = np.floor(pixels.min(0)).clip(0, picture.size).astype(int)
    high = np.ceil(pixels.max(0)).clip(0, picture.size).astype(int)
    if not (high > low).all():
        return
    side = int((high - low).max())
    size = int(np.clip(side, _SMALLEST_DRAWING, _LARGEST_DRAWING))
    points = np.hstack([(pixels - low) * (size / side) - 0.5, 1 / depths], dtype=np.float32)
    normals = vertex_normals(vertices, faces)
    # Leaving out the far side halves the work.
    facing = (np.einsum("vi,vi->v", normals, vertices) < 0)[faces.T].any(0)
    ahead = (depths[:, 0] > _NEAREST)[faces.T].all(0)
    covered, normals = rasterise(points, faces[facing & ahead], normals * _Y_DOWN, size)

    layer = np.zeros((size * size, 4), np.uint8)
    layer.view(np.uint32)[covered, 0] = shade(normals)
    layer[covered, 3] = round(255 * _OPACITY)
    width, height = (high - low).tolist()
    drawing = Image.fromarray(layer.reshape(size, size, 4)).resize(
        (width, height), Image.Resampling.BILINEAR, (0, 0, width * size / side, height * size / side)
    )
    picture.paste(drawing, tuple(low.tolist()), drawing)
