"""What every pipeline returns."""

from dataclasses import dataclass, field

import numpy as np

from diffsurf.surfaces import Surfaces


@dataclass(eq=False)
class DiffSurfOutput(Surfaces):
    """Dense surfaces in metres, as NumPy arrays.

    Attributes:
        vertices: (B, V, 3).
        faces: (F, 3).
        joints: (B, J, 3), in the order of `joint_names`.
        uv, uv_faces: (T, 2) texture coordinates and (F, 3) indices into them, or None.
        meshes: trimesh objects, built when asked for.
        body: (B, K) codes. Pass one as `body=` to get the same individual again. K is 0 if the model has none.
        latents: (B, N, 3) starting noise, or None for an answer that used none.
        misses: for each joint, point or keypoint that was given, how far each result is from it, as (B,).
        camera: (B, 3, 4) projections from the result's frame to pixels, after a fit to 2D keypoints.
    """

    body: np.ndarray
    latents: np.ndarray | None = None
    misses: dict[str | int, np.ndarray] = field(default_factory=dict)
    camera: np.ndarray | None = None
