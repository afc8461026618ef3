"""Decides which of a file's points are which of our joints."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diffsurf.errors import InputError

from .axes import has_crossed_sides
from .layouts import LAYOUTS, Layout
from .names import HUMAN_JOINT_NAMES, name_key, resolve_name_map, unknown_name_error
from .options import Options
from .points import Points, without_lost_points
from .proportions import misfit, sample_frames

WORST_MISFIT = 0.33
CLEAR_LEAD = 0.1
AMBIGUOUS_NAMES = ("spine", "chest", "neck", "head")


class Naming(NamedTuple):
    columns: dict[str, int]
    layout: Layout | None
    note: str


def name_points(points: Points, options: Options) -> Naming:
    """`layout` is None when the points go by our own names, or by the user's map alone."""
    count = points.positions.shape[1]
    source_names = points.names or [str(index) for index in range(count)]
    chosen = resolve_name_map(options.name_map, source_names, options.known_names)
    if points.names:
        naming = _by_names(points.names, points.typed, chosen, options)
    elif options.layout:
        if count not in options.layout.sizes:
            raise InputError(f"--layout {options.layout.name} does not fit an array of {count} joints.")
        naming = Naming(_columns(options.layout), options.layout, f"Layout: {options.layout.name}, as given.")
    elif chosen:
        naming = Naming({}, None, "Layout: from the name map.")
    elif is_human(options.known_names):
        naming = _by_geometry(points.positions)
    else:
        raise InputError("the joints have no names. Name them in the file, or with --name-map.")
    columns = {name: column for name, column in naming.columns.items() if column not in chosen}
    return naming._replace(columns=columns | {name: column for column, name in chosen.items() if name})


def is_human(known_names: Sequence[str]) -> bool:
    return len(set(known_names) & set(HUMAN_JOINT_NAMES)) >= 0.8 * len(known_names)


def _columns(layout: Layout) -> dict[str, int]:
    return {name: column for column, name in enumerate(layout.targets) if name}


def _by_geometry(positions: np.ndarray) -> Naming:
    count = positions.shape[1]
    candidates = [layout for layout in LAYOUTS.values() if count in layout.sizes]
    if not candidates:
        raise InputError(f"no known layout has {count} joints. Name them with --name-map.")
    sample = without_lost_points(positions[sample_frames(len(positions))])

    def score(layout: Layout) -> float:
        joints = {name: sample[:, column] for name, column in _columns(layout).items()}
        return np.inf if has_crossed_sides(joints) else misfit(joints)

    scores = {layout.name: score(layout) for layout in candidates}
    best, *others = sorted(scores, key=scores.__getitem__)
    if scores[best] > WORST_MISFIT:
        raise InputError(
            f"the {count} joints do not have a person's proportions as {' or '.join(scores)}. "
            "Name them with --name-map, or insist with --layout."
        )
    if others and scores[others[0]] < scores[best] + CLEAR_LEAD:
        raise InputError(f"the {count} joints fit both {best} and {others[0]}. Pass --layout.")
    reason = f"as the proportions rule out {' and '.join(others)}" if others else f"from its {count} joints"
    return Naming(_columns(LAYOUTS[best]), LAYOUTS[best], f"Layout: {best}, {reason}.")


def _by_names(names: Sequence[str], typed: bool, chosen: dict[int, str | None], options: Options) -> Naming:
    keys = {column: name_key(name) for column, name in enumerate(names) if column not in chosen}
    ours: dict[str, str | None] = {name_key(name): name for name in options.known_names}
    layout = options.layout
    if layout is None and is_human(options.known_names):
        layout = _layout_of_names([names[column] for column in keys], ours, typed)
    vocabulary = _vocabulary(layout, ours) if layout else ours
    strict = typed and (layout is None or bool(layout.sizes))  # a rig has any number of further joints

    columns: dict[str, int] = {}
    for column, key in keys.items():
        if strict and key not in vocabulary:
            raise unknown_name_error(names[column], options.known_names, "--name-map renames joints.")
        if (name := vocabulary.get(key)) and columns.setdefault(name, column) != column:
            raise InputError(f"{names[columns[name]]!r} and {names[column]!r} are both {name}. Keep one.")
    note = f"Layout: named joints{f', as in {layout.name}' if layout else ''}."
    if unused := [names[column] for column in keys if column not in columns.values()]:
        note += f" Not used: {', '.join(unused[:8])}{', ...' if len(unused) > 8 else ''}."
    return Naming(columns, layout, note)


def _vocabulary(layout: Layout, ours: dict[str, str | None]) -> dict[str, str | None]:
    """A tool's names, and those of ours that mean the same everywhere: "neck" is another point in each."""
    shared = {key: name for key, name in ours.items() if name not in AMBIGUOUS_NAMES}
    return shared | dict(zip(map(name_key, layout.source_names), layout.targets, strict=True))


def _layout_of_names(names: list[str], ours: dict[str, str | None], typed: bool) -> Layout | None:
    """The tool whose names these are, if not ours."""
    keys = set(map(name_key, names))

    def match(layout: Layout) -> tuple[int, float]:
        """How many of the names it explains, and what share of its own names are there."""
        present = len(keys.intersection(map(name_key, layout.source_names)))
        return len(keys.intersection(_vocabulary(layout, ours))), present / len(layout.source_names)

    layout = max(LAYOUTS.values(), key=match)
    explained, share = match(layout)
    spelled_as_ours = any("left" in name.lower() or "right" in name.lower() for name in names)
    # In a typed file, a stray name among ours is likelier a mistake than part of another layout.
    convincing = share >= (0.8 if typed else 0.4)
    return layout if convincing and explained >= len(keys.intersection(ours)) + spelled_as_ours else None
