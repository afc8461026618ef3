"""A saved pipeline: an index, and for each component a folder of JSON and safetensors files."""

import json
from pathlib import Path
from typing import Any

from diffsurf.errors import InputError

INDEX = "model_index.json"
RECORD = "training.json"
SUFFIXES = (".json", ".safetensors")


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from None
    if not isinstance(config, dict):
        raise InputError(f"{path} is damaged: it must hold a JSON object")
    return config


def config_bytes(config: dict[str, Any]) -> bytes:
    return json.dumps(config, indent=2).encode() + b"\n"


def portable_config(path: Path) -> bytes:
    """A JSON file without diffusers' note of the folder that it was loaded from."""
    return config_bytes({key: value for key, value in read_config(path).items() if key != "_name_or_path"})


def components(folder: Path) -> dict[str, list[Any]]:
    """The module and class that the index names for each component that is present."""
    index = read_config(folder / INDEX)
    return {
        name: entry
        for name, entry in index.items()
        if isinstance(entry, list) and entry != [None, None] and not name.startswith("_")
    }


def component_files(folder: Path) -> list[Path]:
    paths = (path for name in components(folder) for path in (folder / name).glob("[!.]*"))
    return sorted(path for path in paths if path.suffix in SUFFIXES)


def read_records(folder: Path) -> dict[str, dict[str, Any]]:
    """How each trained component came to be."""
    return {path.parent.name: read_config(path) for path in component_files(folder) if path.name == RECORD}
