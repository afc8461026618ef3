"""The user's options for reading a motion, checked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diffsurf.errors import InputError

from .axes import AXES
from .layouts import Layout, find_layout
from .names import NameMap
from .units import UNITS, Unit, parse_unit


@dataclass(frozen=True)
class Options:
    layout: Layout | None
    units: Unit | None
    up: np.ndarray | None
    fps: float | None
    name_map: NameMap | None
    known_names: Sequence[str]


def parse_options(
    layout: str | None,
    units: str | float | None,
    up: str | None,
    fps: float | None,
    name_map: NameMap | None,
    known_names: Sequence[str],
) -> Options:
    unit = None if units is None else parse_unit(units)
    if units is not None and unit is None:
        raise InputError(f"--units must be {', '.join(UNITS)} or the metres in one unit, not {units!r}.")
    axis = None if up is None else AXES.get(up.strip().upper().rjust(2, "+"))
    if up is not None and axis is None:
        raise InputError(f"--up must be x, y, z, -x, -y or -z, not {up!r}.")
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"--fps must be a positive number, not {fps}.")
    return Options(None if layout is None else find_layout(layout), unit, axis, fps, name_map, known_names)
