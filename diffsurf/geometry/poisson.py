"""From oriented points to a closed mesh: the spectral Poisson solve of Shape As Points, then marching cubes."""

import math
from itertools import product

import numpy as np
import torch
from scipy.fft import next_fast_len
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import marching_cubes
from torch import Tensor

from diffsurf.geometry.render import face_normals

_MARGIN = 5  # empty cells on each side
_BLUR = 0.7  # cells
_SPECK = 0.005  # of the largest piece's area
_CORNERS = torch.tensor(list(product((0, 1), repeat=3)))


def mesh_from_points(
    points: Tensor, normals: Tensor, areas: Tensor, cell: float, floor: float = -math.inf, level: float = 0.5
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and outward faces of the solid bounded by (P, 3) points, each standing for its area of surface.

    It is cut off flat at the height `floor`. A `level` under one half makes it a little thicker.
    """
    origin = points.amin(0) - _MARGIN * cell
    places = (points - origin) / cell
    shape = [next_fast_len(int(size) + _MARGIN + 2, real=True) for size in places.amax(0)]
    field = _indicator(places, normals * areas[:, None] / cell**2, shape).cpu().numpy() - level
    heights = np.arange(shape[1], dtype=np.float32) + (float(origin[1]) - floor) / cell
    field = np.minimum(field, 0.4 * heights[:, None])
    # A value on the level would put several vertices in one place, and a solid at the border would be left open.
    field = np.where(np.abs(field) < 1e-3, np.float32(1e-3), field)
    field[[0, -1]] = field[:, [0, -1]] = field[:, :, [0, -1]] = -0.5
    vertices, faces, _, _ = marching_cubes(field, 0.0, gradient_direction="ascent")
    return vertices * np.float32(cell) + origin.cpu().numpy(), faces


def _indicator(places: Tensor, fluxes: Tensor, shape: list[int]) -> Tensor:
    """The field, one inside and zero outside, whose gradient is nearest to the inward `fluxes` at these places."""
    corners = _CORNERS.to(places.device)
    fractions = places.frac()[:, None]
    shares = torch.where(corners == 1, fractions, 1 - fractions).prod(-1)
    strides = corners.new_tensor([shape[1] * shape[2], shape[2], 1])
    nodes = ((places.long() * strides).sum(1, keepdim=True) + (corners * strides).sum(1)).flatten()
    spread = (fluxes.T[..., None] * shares).flatten(1)
    grid = places.new_zeros(3, math.prod(shape)).index_add_(1, nodes, spread).unflatten(1, shape)

    steps = [torch.fft.fftfreq(shape[0]), torch.fft.fftfreq(shape[1]), torch.fft.rfftfreq(shape[2])]
    waves = [2 * torch.pi * each.to(places) for each in torch.meshgrid(*steps, indexing="ij")]
    squared = waves[0] ** 2 + waves[1] ** 2 + waves[2] ** 2
    divergence = sum(torch.fft.rfftn(part) * wave for part, wave in zip(grid, waves, strict=True))
    field = torch.fft.irfftn(1j * divergence * ((-(_BLUR**2) / 2 * squared).exp() / squared.clamp(min=1e-9)), shape)
    return field - field[0].mean()


def pieces(faces: np.ndarray) -> np.ndarray:
    """The connected piece that each face is part of."""
    size = int(faces.max()) + 1
    edges = coo_array((np.ones(2 * len(faces), bool), (faces[:, :2].ravel(), faces[:, 1:].ravel())), (size, size))
    return connected_components(edges, directed=False)[1][faces[:, 0]]


def without_crumbs(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop bubbles inside the solid, and specks beside it. A real part that has come loose stays."""
    piece, normals = pieces(faces), face_normals(vertices, faces)
    areas = np.bincount(piece, np.linalg.norm(normals, axis=1))
    volumes = np.bincount(piece, np.einsum("fi,fi->f", vertices[faces[:, 0]] - vertices.mean(0), normals))
    faces = faces[((volumes > 0) & (areas > _SPECK * areas.max()))[piece]]
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    return vertices[used], (used.cumsum(dtype=np.int32) - 1)[faces]
