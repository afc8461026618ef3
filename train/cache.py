"""Keeps slow steps of data building between runs."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from diffsurf.training.checkpoint import save_atomically


def cached(build: Callable[[], dict[str, Any]], *sources: Path | str) -> dict[str, Any]:
    """What `build` returns. It runs again only when one of `sources`, a file or a text, has changed."""
    contents = (source.read_bytes() if isinstance(source, Path) else source.encode() for source in sources)
    digest = hashlib.sha256(b"".join(contents)).hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "diffsurf"
    path = folder / f"{build.__name__}-{digest}.pt"
    if not path.exists():
        save_atomically(build(), path)
    return torch.load(path, weights_only=True)
