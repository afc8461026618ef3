"""Checks on what callers pass. Each error names the argument and the cause."""

import difflib
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.motion import MAX_MAGNITUDE

# Dense meshes that one call may return: about 8 GB of the human model's.
MAX_MESHES = 50_000


def count(name: str, value: object, most: int = MAX_MESHES) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def number(name: str, value: object, least: float, most: float) -> float:
    if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)


def batch(name: str, value: ArrayLike | Tensor, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
    """A finite (B, *shape) tensor, from an array of that shape or of one row's."""
    try:
        tensor = (
            value.detach().cpu().to(dtype)
            if isinstance(value, Tensor)
            else torch.from_numpy(np.array(value, float)).to(dtype)
        )
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be an array of numbers") from None
    rows = tensor.unsqueeze(0) if tensor.ndim == len(shape) else tensor
    if rows.ndim == 0 or rows.shape[1:] != shape or not len(rows):
        batched = ", ".join(["B", *map(str, shape)])
        raise InputError(f"{name} must have shape {shape} or ({batched}), not {tuple(tensor.shape)}")
    if not rows.isfinite().all():
        raise InputError(f"{name} holds NaN or infinity")
    if (rows.abs() > MAX_MAGNITUDE).any():
        raise InputError(f"{name} holds a number over {MAX_MAGNITUDE:g}, which is too large to compute with")
    count(f"the number of rows of {name}", len(rows))
    return rows


def common_rows(arrays: dict[str, Tensor]) -> int:
    """The batch size that all arrays have, apart from those of one row."""
    longest = max(arrays, key=lambda name: len(arrays[name]))
    for name, array in arrays.items():
        if len(array) not in (1, len(arrays[longest])):
            raise InputError(f"{name} has {len(array)} rows, but {longest} has {len(arrays[longest])}")
    return len(arrays[longest])


def joint_ids(names: Iterable[object], known: Sequence[str]) -> list[int]:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name).lower(), known, n=1)
            hint = f"Did you mean '{close[0]}'? " if close else ""
            raise InputError(f"unknown joint {name!r}. {hint}This model has: {', '.join(known) or 'no joints'}")
    return [known.index(name) for name in names]  # type: ignore[arg-type]


def meshes(name: str, vertices: ArrayLike, num_vertices: int) -> Tensor:
    shape = shape_of(name, vertices)
    if len(shape) in (2, 3) and shape[-1] == 3 and shape[-2] != num_vertices:
        raise InputError(
            f"{name} has {shape[-2]:,} vertices, and this model's meshes have {num_vertices:,}: "
            "it must have the model's topology and vertex order"
        )
    return batch(name, vertices, (num_vertices, 3))


def named_points(name: str, points: object, size: int = 3) -> dict[Any, Tensor]:
    """A mapping's values, each as (B, size) or (1, size)."""
    if not isinstance(points, Mapping) or not points:
        raise InputError(f"{name} must be a mapping from names to points, with at least one entry")
    return {key: batch(f"{name}[{key!r}]", point, (size,)) for key, point in points.items()}


def check_size(name: str, size: Tensor, expected: float, least: float = 0.0, most: float = 4.0) -> None:
    """Refuse (B,) sizes that can only be explained by another unit."""
    worst = float(size.max() if size.max() > most * expected else size.min())
    if not least * expected <= worst <= most * expected:
        raise InputError(
            f"{name} is {worst:.4g} across, where this model expects about {expected:.2g} m. "
            "Positions must be in metres, not millimetres, centimetres or another unit"
        )


def shape_of(name: str, value: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(value))
    except ValueError:
        raise InputError(f"{name} must be an array of numbers, with rows of one length") from None
