"""The one folder for uploads and results. It is swept while the server runs, and removed when it stops."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_VARIABLE = "GRADIO_TEMP_DIR"
KEEP_SECONDS = 3600
KEEP_BYTES = 2_000_000_000
_SWEEP_SECONDS = 60


@contextmanager
def session() -> Iterator[None]:
    """Gradio reads the variable as each component is made, so the page must be built inside this."""
    parent = Path(os.environ.get(_VARIABLE) or tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="diffsurf-demo-", dir=parent, ignore_cleanup_errors=True) as folder:
        os.environ[_VARIABLE] = str(Path(folder).resolve())
        threading.Thread(target=_keep_sweeping, daemon=True).start()
        yield


def root() -> Path:
    return Path(os.environ[_VARIABLE])


def new_path(name: str) -> Path:
    """In a folder of its own, so that visitors neither overwrite nor guess each other's files."""
    return Path(tempfile.mkdtemp(prefix=os.urandom(16).hex(), dir=root())) / name


def sweep(folder: Path) -> None:
    """Remove what is old, and then the oldest of the rest until it fits.

    Gradio's own `delete_cache` would leave folders, and the files of jobs that failed.
    """
    entries = []
    for entry in folder.iterdir():
        with suppress(FileNotFoundError):  # jobs move files meanwhile
            stats = [path.stat() for path in (entry, *entry.rglob("*"))]
            entries.append((max(stat.st_mtime for stat in stats), sum(stat.st_size for stat in stats), entry))
    total = 0
    for modified, size, entry in sorted(entries, reverse=True):
        total += size
        if total > KEEP_BYTES or time.time() - modified > KEEP_SECONDS:
            with suppress(OSError):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _keep_sweeping() -> None:
    while True:
        time.sleep(_SWEEP_SECONDS)
        sweep(root())
