"""What an output path means, and whether the results can go there."""

import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from diffsurf.errors import InputError

ONE_MESH_FORMATS = ("obj", "ply", "stl")
FOLDER_FORMATS = ("glb", *ONE_MESH_FORMATS, "npz", "png")
_FILE_FORMATS = (*FOLDER_FORMATS, "gif", "bvh")
_MOST_MESHES = {"glb": 1000, "png": 256, "gif": 300}
_MOST_MORPH_TARGETS = 256  # the texture layers that every WebGL 2 viewer has


@dataclass(frozen=True)
class Destination:
    path: Path
    format: str
    is_folder: bool


def check_output(
    out: str | Path, count: int = 1, format: str = "glb", *, fps: float | None = None, rigged: bool = False
) -> Destination:
    """Raise `InputError` unless `count` meshes can be written to `out`. Leaves nothing on the disk.

    `out` is a folder if it is one already, has no suffix, or is a string that ends in a slash.
    Pass `fps` as for `write_surfaces`, and `rigged=True` ahead of `write_character`.
    """
    if count < 1:
        raise InputError(f"There is nothing to write: the number of meshes is {count}.")
    if fps is not None and not 0.1 <= fps <= 10_000:
        raise InputError(f"fps must be a number from 0.1 to 10,000, not {fps}.")
    try:
        destination = _interpret(out, format)
        if not rigged and not destination.is_folder:
            _check_capacity(destination, count, animated=fps is not None)
        _check_writable(destination)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}.") from error
    return destination


def check_file(path: Path, suffixes: tuple[str, ...]) -> None:
    """As `check_output`, for a file that holds no mesh."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: its suffix must be {' or '.join(suffixes)}.")
    _check_writable(Destination(path, path.suffix, is_folder=False))


def check_inputs_are_spared(out: str | Path, *inputs: Path | None) -> None:
    path = _expanded(out)
    if path.is_file() and any(each is not None and each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is an input, and would be overwritten")


def _expanded(out: str | Path) -> Path:
    return Path(os.path.expanduser(out))  # noqa: PTH111 (pathlib's raises on a name such as "~draft.glb")


def _interpret(out: str | Path, format: str) -> Destination:
    path = _expanded(out)
    if path.is_dir() or not path.suffix or str(out).endswith(("/", os.sep)):
        format = format.lower().removeprefix(".")
        if format not in FOLDER_FORMATS:
            raise InputError(f"Unknown format {format!r} for a folder. Choose {', '.join(FOLDER_FORMATS)}.")
        return Destination(path, format, is_folder=True)
    format = path.suffix.lower().removeprefix(".")
    if format not in _FILE_FORMATS:
        suffixes = ", ".join(f".{known}" for known in _FILE_FORMATS)
        raise InputError(f"Cannot write {path}: unknown suffix {path.suffix}. Use {suffixes} or a folder.")
    return Destination(path, format, is_folder=False)


def _check_capacity(destination: Destination, count: int, *, animated: bool) -> None:
    if destination.format == "bvh":
        raise InputError(f"Cannot write {destination.path}: BVH holds a skeleton, so it needs a rigged body.")
    kind, most = f".{destination.format}", _MOST_MESHES.get(destination.format, math.inf)
    if animated and destination.format == "glb":
        kind, most = "animated .glb", _MOST_MORPH_TARGETS
    if count > most:
        raise InputError(f"One {kind} file holds at most {most} meshes, not {count}. Use a folder or .npz.")


def _check_writable(destination: Destination) -> None:
    path = Path(os.path.realpath(destination.path))
    if not destination.is_folder and path.exists():
        if not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"Cannot write to {destination.path}: it is read-only or not an ordinary file.")
        path = path.parent
    folder = next(place for place in (path, *path.parents) if place.exists())
    if not folder.is_dir():
        raise InputError(f"Cannot write to {destination.path}: {folder} is a file, not a folder.")
    tempfile.TemporaryFile(dir=folder).close()
