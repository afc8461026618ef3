"""Chooses the unit of length. Each function returns metres per file unit and a note that says why."""

from typing import NamedTuple

import numpy as np

from diffsurf.errors import InputError

from .proportions import Joints, body_size


class Unit(NamedTuple):
    name: str
    metres: float


UNITS = {
    "m": Unit("metres", 1.0),
    "cm": Unit("centimetres", 0.01),
    "mm": Unit("millimetres", 0.001),
    "dm": Unit("decimetres", 0.1),
    "in": Unit("inches", 0.0254),
    "cmu": Unit("CMU units of 56.4 mm", 0.0254 / 0.45),
    "ft": Unit("feet", 0.3048),
}
# Sizes next to an average adult. The common units are far enough apart to allow for children as well.
ADULT_SIZES = (0.75, 1.28)
ANY_SIZES = (0.5, 1.4)
COMMON_UNITS = ("m", "cm", "mm")
WIDEST_POSE = 4.0  # metres


def parse_unit(unit: str | float) -> Unit | None:
    text = str(unit).strip().lower().replace("meter", "metre")
    for symbol, known in UNITS.items():
        if text in (symbol, known.name, known.name.removesuffix("s"), known.name.removesuffix("es")):
            return known
    try:
        metres = float(text)
    except ValueError:
        return None
    return Unit(f"{metres:g} m each", metres) if 0 < metres < np.inf else None


def choose_rig_units(joints: Joints, given: Unit | None) -> tuple[float, str]:
    if given:
        return _chosen(given, "as given")
    size = body_size(joints)
    if size is None:
        raise InputError("too few joints are known to tell the units. Pass --units.")
    if unit := _fitting_unit(size, ADULT_SIZES):
        return _chosen(unit, "from the skeleton's size")
    return _chosen(Unit("arbitrary", 1 / size), f"so scaled by {1 / size:.4g} to human leg length")


def choose_units(
    joints: Joints, given: Unit | None, declared: Unit | None, *, human: bool, our_names: bool
) -> tuple[float, str]:
    """`declared` is the file's own word. Joints in `our_names` are in metres unless they cannot be."""
    if given:
        return _chosen(given, "as given")
    size = body_size(joints) if human else None
    if declared and size and not 0.25 < size * declared.metres < 3:
        raise InputError(f"the file says {declared.name}, but then {_height(size * declared.metres)}. Pass --units.")
    if declared:
        return _chosen(declared, "as the file says")
    could_be_metres = (our_names or not size) and _extent(joints) < WIDEST_POSE
    unit = _fitting_unit(size, ANY_SIZES) if size else None
    if unit and (unit.metres == 1 or not could_be_metres):
        return _chosen(unit, "from the skeleton's size")
    if could_be_metres:
        return _chosen(UNITS["m"], "assumed, as the joints do not tell")
    reason = f"in metres {_height(size)}" if size else f"the joints span {_extent(joints):.4g} units"
    raise InputError(f"cannot tell the units: {reason}. Pass --units, such as cm or the metres in one unit.")


def _fitting_unit(size: float, common_sizes: tuple[float, float]) -> Unit | None:
    for symbol, unit in UNITS.items():
        smallest, largest = common_sizes if symbol in COMMON_UNITS else ADULT_SIZES
        if smallest < size * unit.metres < largest:
            return unit
    return None


def _extent(joints: Joints) -> float:
    points = np.stack(list(joints.values()))
    return float(np.fmax.reduce(np.fmax.reduce(points) - np.fmin.reduce(points), axis=None))


def _height(size: float) -> str:
    return f"the person would be {1.72 * size:.3g} m tall"


def _chosen(unit: Unit, reason: str) -> tuple[float, str]:
    return unit.metres, f"Units: {unit.name}, {reason}."
