"""Reads NPY and NPZ files, and the keys that NPZ and JSON files have in common."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from diffsurf.errors import InputError

from .limits import MAX_JOINTS, check_size
from .points import Points, as_positions
from .units import Unit, parse_unit

# Keys are compared in lower case without separators, and the first that a file has wins.
POSITION_KEYS = (
    *(
        "joints",
        "joints3d",
        "keypoints3d",
        "poseworldlandmarks",
        "worldlandmarks",
        "positions",
        "positions3d",
    ),
    *("keypoints", "poselandmarks", "landmarks", "reconstruction", "frames", "motion", "pose", "data"),
)
NAME_KEYS = ("jointnames", "names", "keypointnames")
FPS_KEYS = ("fps", "framerate", "mocapframerate")
UNIT_KEYS = ("units", "unit")


def find_key(container: Mapping[str, Any], wanted: tuple[str, ...]) -> str | None:
    keys = {"".join(filter(str.isalnum, key.lower())): key for key in container}
    return next((keys[key] for key in wanted if key in keys), None)


def read_names(container: Mapping[str, Any]) -> list[str] | None:
    key = find_key(container, NAME_KEYS)
    if key is None:
        return None
    try:
        if not 0 < (names := np.asarray(container[key])).size <= MAX_JOINTS:
            raise ValueError
        # By way of bytes, since a damaged array can hold characters that do not exist.
        return [(name if isinstance(name, bytes) else str(name).encode()).decode() for name in names.flat]
    except ValueError:
        raise InputError(f"{key} must be a list of up to {MAX_JOINTS:,} names.") from None


def read_fps(container: Mapping[str, Any]) -> float | None:
    key = find_key(container, FPS_KEYS)
    if key is None or container[key] is None:
        return None
    try:
        fps = float(np.asarray(container[key]).item())
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{key} must be a number.") from None
    return fps if 0 < fps < np.inf else None


def read_units(container: Mapping[str, Any]) -> Unit | None:
    key = find_key(container, UNIT_KEYS)
    return None if key is None else parse_unit(str(container[key]))


def read_npy(path: Path) -> Points:
    with _numpy_errors():
        return Points(as_positions(np.lib.format.open_memmap(path, mode="r")))


def read_npz(path: Path) -> Points:
    with _numpy_errors(), path.open("rb") as file:
        return _read_archive(np.lib.npyio.NpzFile(file, allow_pickle=False))


def _read_archive(archive: Any) -> Points:
    sizes = {entry.filename.removesuffix(".npy"): entry.file_size for entry in archive.zip.infolist()}
    settings = {find_key(archive, keys) for keys in (NAME_KEYS, FPS_KEYS, UNIT_KEYS)}
    arrays = [key for key in archive if key not in settings]
    key = find_key(archive, POSITION_KEYS) or (arrays[0] if len(arrays) == 1 else None)
    check_size(sum(size for name, size in sizes.items() if key is None or name in {key, *settings}))
    fps, units = read_fps(archive), read_units(archive)
    if key is not None:
        names = read_names(archive)
        positions = as_positions(archive[key], len(names) if names else None)
        settled = names is not None and "vertices" in archive and "faces" in archive
        return Points(positions, names, fps, units or (parse_unit("m") if settled else None), settled=settled)
    tracks = [archive[name] for name in arrays]
    if len({track.shape for track in tracks}) != 1 or tracks[0].shape[-1:] != (3,) or tracks[0].ndim > 2:
        raise InputError(f'there is no "joints" array of positions among: {", ".join(archive)}.')
    return Points(as_positions(np.stack(tracks, axis=-2)), arrays, fps, units, typed=True)


@contextmanager
def _numpy_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:  # NumPy and zipfile raise all kinds on a damaged header
        if isinstance(error, ValueError) and "object" in str(error).lower():
            raise InputError("it holds Python objects, which are not safe to load. Save plain arrays.") from None
        raise InputError("it is truncated, or not a NumPy file.") from None
