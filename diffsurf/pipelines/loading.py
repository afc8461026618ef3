"""Finding a saved pipeline."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from diffusers.utils import logging
from huggingface_hub import snapshot_download

from diffsurf.bundled import BUNDLED, bundled_names
from diffsurf.errors import InputError
from diffsurf.formats.saved_model import INDEX, SUFFIXES
from diffsurf.hub.errors import explained
from diffsurf.pipelines.vetting import vet

FORMAT_VERSION = 1
_HUB_OPTIONS = ("revision", "cache_dir", "token", "local_files_only", "force_download")


def locate(name: str | os.PathLike[str], options: dict[str, Any]) -> Path:
    """The vetted folder of a saved pipeline, a bundled name or a Hub id, in that order."""
    if (Path(name) / INDEX).is_file():
        folder = Path(name)
    elif name in bundled_names():
        folder = BUNDLED / name
    elif isinstance(name, str) and _is_hub_id(name.partition("@")[0]):
        folder = _download(name, options)
    else:
        raise InputError(
            f"no model '{name}': it is not bundled ({', '.join(bundled_names())}), a folder with a {INDEX}, or a Hub id"
        )
    vet(folder, FORMAT_VERSION)
    return folder


def _is_hub_id(name: str) -> bool:
    return name.count("/") == 1 and name[0].isalnum() and not Path(name).parent.exists()


def _download(name: str, options: dict[str, Any]) -> Path:
    repo_id, _, revision = name.partition("@")
    hub_options: dict[str, Any] = {"revision": revision or None}
    hub_options |= {key: options[key] for key in _HUB_OPTIONS if options.get(key) is not None}
    patterns = [INDEX, *(f"*/*{suffix}" for suffix in SUFFIXES)]
    if entry := options.get("custom_pipeline"):
        patterns.append(f"{entry}.py")
    with explained(name):
        folder = Path(snapshot_download(repo_id, allow_patterns=patterns, **hub_options))
    if not (folder / INDEX).is_file():
        raise InputError(f"{name} does not hold a DiffSurf pipeline: it has no {INDEX}")
    return folder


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
