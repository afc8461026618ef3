"""JSON files that people type: named points, cameras and name maps."""

import json
from pathlib import Path
from typing import Any

from diffsurf.errors import InputError

_MOST_BYTES = 100_000_000


def read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            contents = file.read(_MOST_BYTES + 1)  # a pipe or a device has no size to ask for
        if len(contents) > _MOST_BYTES:
            raise InputError(f"it is over the limit of {_MOST_BYTES / 1e6:.0f} MB")
        return json.loads(contents, object_pairs_hook=without_repeats)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    entries: dict[Any, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) != value:
            raise InputError(f"{key!r} is given twice")
    return entries
