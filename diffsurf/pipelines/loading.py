"""Finding a saved pipeline, and saying plainly what is wrong with one that cannot load."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from diffusers.utils import logging
from huggingface_hub import snapshot_download
from safetensors import SafetensorError, safe_open

from diffsurf.errors import InputError

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parents[1] / "weights"
_HUB_OPTIONS = ("revision", "cache_dir", "token", "local_files_only", "force_download")


def bundled_names() -> list[str]:
    return sorted(index.parent.name for index in BUNDLED.glob("*/model_index.json"))


def locate(name: str | os.PathLike[str], options: dict[str, Any]) -> Path:
    """The checked folder of a saved pipeline, a bundled name or a Hub id, in that order."""
    if (Path(name) / "model_index.json").is_file():
        folder = Path(name)
    elif name in bundled_names():
        folder = BUNDLED / name
    elif isinstance(name, str) and name.count("/") == 1 and name[0].isalnum() and not Path(name).parent.exists():
        # diffusers' own download refuses components that come from another package.
        hub_options = {key: options[key] for key in _HUB_OPTIONS if key in options}
        folder = Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"], **hub_options))
    else:
        raise InputError(
            f"no model '{name}': it is not bundled ({', '.join(bundled_names())}), "
            "a folder with a model_index.json, or a Hub id"
        )
    _check(folder)
    return folder


def _check(folder: Path) -> None:
    path = folder / "model_index.json"
    try:
        version = json.loads(path.read_bytes()).get("format_version")
        for path in folder.glob("*/*.safetensors"):
            safe_open(path, "pt")
    except (SafetensorError, ValueError) as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from None
    if not isinstance(version, int):
        raise InputError(f"{folder} does not hold a DiffSurf pipeline")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade diffsurf"
        )


@contextmanager
def quietly() -> Iterator[None]:
    """Loading takes a moment, and needs no progress bar."""
    was_enabled = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if was_enabled:
            logging.enable_progress_bar()
