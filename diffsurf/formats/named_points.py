"""Small JSON files that a fit takes: named points and a camera."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diffsurf.errors import InputError
from diffsurf.formats.motion.limits import check_size
from diffsurf.formats.motion.names import name_key, unknown_name_error
from diffsurf.formats.motion.text import open_text

_MOST_BYTES = 100_000_000


def read_json(path: Path) -> Any:
    try:
        check_size(path.stat().st_size, _MOST_BYTES)
        with open_text(path) as file:
            return json.load(file, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def read_named_points(path: Path, joint_names: Sequence[str]) -> dict[Any, Any]:
    """Values by the model's spelling of each joint, or by vertex index where the key is a number."""
    document = read_json(path)
    if not isinstance(document, dict):
        raise InputError(f'{path} must hold a JSON object of points, such as {{"head": [0, 1.6, 0]}}')
    ours = {name_key(name): name for name in joint_names}

    def key_of(name: str) -> str | int:
        if name.strip().isdecimal():
            return int(name)
        if name_key(name) not in ours:
            raise unknown_name_error(name, joint_names)
        return ours[name_key(name)]

    return _without_repeats([(key_of(name), value) for name, value in document.items()])


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    entries: dict[Any, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) != value:
            raise InputError(f"{key!r} is given twice")
    return entries
