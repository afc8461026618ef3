"""Points that a fit takes, by joint or by vertex."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diffsurf.errors import InputError
from diffsurf.formats.motion.names import name_key, unknown_name_error
from diffsurf.formats.small_json import read_json, without_repeats


def read_named_points(path: Path, joint_names: Sequence[str]) -> dict[Any, Any]:
    """Values by the model's spelling of each joint, or by vertex index where the key is a number."""
    document = read_json(path)
    if not isinstance(document, dict):
        raise InputError(f'{path} must hold a JSON object of points, such as {{"head": [0, 1.6, 0]}}')
    ours = {name_key(name): name for name in joint_names}

    def key_of(name: str) -> str | int:
        if name.strip().isdecimal() and len(name) < 20:
            return int(name)
        if name_key(name) not in ours:
            raise unknown_name_error(name, joint_names)
        return ours[name_key(name)]

    return without_repeats([(key_of(name), value) for name, value in document.items()])
