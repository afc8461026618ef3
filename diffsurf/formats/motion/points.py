"""Points over time as a file gives them, before their names, units and axes are settled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from diffsurf.errors import InputError
from diffsurf.motion import MAX_MAGNITUDE

from .layouts import LAYOUTS
from .limits import check_frame_count
from .units import Unit

ARRAY_SIZES = sorted({size for layout in LAYOUTS.values() for size in layout.sizes})
FLAT_ERROR = "these are 2D keypoints, and 3D joints are needed. `diffsurf fit` takes 2D keypoints."


@dataclass(frozen=True)
class Points:
    """What every format but BVH is read into.

    Attributes:
        positions: (F, J, 3), NaN where missing.
        names: The file's J names, if it has any.
        typed: The names were typed by a person, so an unknown one is a mistake and not an extra marker.
        settled: DiffSurf wrote them, so they need no turning.
    """

    positions: np.ndarray
    names: Sequence[str] | None = None
    fps: float | None = None
    units: Unit | None = None
    typed: bool = False
    settled: bool = False


def as_positions(array: ArrayLike, num_joints: int | None = None) -> np.ndarray:
    """(F, J, 3) float32 from any usual arrangement, NaN where a fourth value, the confidence, is zero."""
    try:
        values = np.asarray(array)
        check_frame_count(max((1, *values.shape)))  # before any copy is made
        if values.dtype.kind in "cmMV":  # complex numbers, times and records, which NumPy would cast
            raise TypeError
        values = values.astype(np.float32, copy=False)
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError):
        raise InputError("the joints must be numbers, with as many in every frame.") from None
    if not values.size:
        raise InputError("there are no joints or no frames.")
    values = _arrange(values, num_joints)
    if num_joints is not None and values.shape[1] != num_joints:
        raise InputError(f"there are {num_joints} names for {values.shape[1]} joints.")
    positions = values[..., :3].copy()
    if (too_far := np.abs(positions) > MAX_MAGNITUDE).any():
        frame, joint, _ = np.argwhere(too_far)[0]
        raise InputError(f"joint {joint} is over {MAX_MAGNITUDE:g} or infinite in frame {frame}.")
    positions[np.isnan(positions).any(axis=-1) | (values[..., 3:] <= 0).any(axis=-1)] = np.nan
    return positions


def without_lost_points(positions: np.ndarray, origin: int | None = None) -> np.ndarray:
    """NaN for the 0, 0, 0 that trackers write for a lost point. The joint `origin` may really be there."""
    lost = np.all(positions == 0, axis=-1, keepdims=True)
    if origin is not None:
        always = lost[:, origin].all() & ~lost.all(axis=1)
        lost[:, origin] &= ~always & (lost.sum(axis=1) > 1)
    return np.where(lost, np.float32(np.nan), positions)


def _arrange(values: np.ndarray, num_joints: int | None) -> np.ndarray:
    shape = values.shape
    while values.ndim > 3 and 1 in values.shape[:2]:
        values = values.squeeze(values.shape.index(1))
    sizes = ARRAY_SIZES if num_joints is None else [num_joints]
    if values.ndim in (2, 3) and values.shape[-1] in (3, 4):
        return values if values.ndim == 3 else values[None]
    if values.ndim in (2, 3) and values.shape[-1] == 2:
        raise InputError(FLAT_ERROR)
    if values.ndim == 3 and values.shape[1] == 3 and (values.shape[0] in sizes) != (values.shape[2] in sizes):
        return values.transpose((2, 0, 1) if values.shape[0] in sizes else (0, 2, 1))
    if values.ndim in (1, 2):
        rows = np.atleast_2d(values)
        fourth = rows[:, 3::4]
        for width in (3,) if ((fourth < 0) | (fourth > 2)).any() else (4, 3):
            if rows.shape[1] / width in sizes:
                return rows.reshape(len(rows), rows.shape[1] // width, width)
    if values.ndim == 4 and values.shape[-1] in (3, 4):
        raise InputError(f"an array of shape {shape} holds several clips or people. Save one.")
    raise InputError(f"an array of shape {shape} is not joint positions: expected (frames, joints, 3 or 4).")
