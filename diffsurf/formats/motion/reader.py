"""The entry points: pick a parser by the file's suffix, and put the file's name on every error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from diffsurf.errors import InputError
from diffsurf.motion import MAX_MAGNITUDE, Motion

from .bvh import parse_bvh
from .containers import read_npy, read_npz
from .csv_file import read_csv
from .json_file import read_json
from .limits import check_size
from .names import HUMAN_JOINT_NAMES, NameMap
from .options import parse_options
from .points import Points, as_positions
from .rig import motion_from_skeleton
from .settle import motion_from_points
from .skeleton import Skeleton
from .trc import read_trc

POINT_READERS = {
    ".trc": read_trc,
    ".npy": read_npy,
    ".npz": read_npz,
    ".json": read_json,
    ".csv": read_csv,
    ".tsv": read_csv,
    ".txt": read_csv,
}
MOTION_SUFFIXES = (".bvh", *POINT_READERS)


def read_motion(
    path: str | Path,
    *,
    layout: str | None = None,
    units: str | float | None = None,
    up: str | None = None,
    fps: float | None = None,
    name_map: NameMap | None = None,
    known_names: Sequence[str] = HUMAN_JOINT_NAMES,
) -> Motion:
    """Read a pose or a clip. Options left out are worked out from the data, and `Motion.notes` says how.

    Args:
        layout: The joint order of an array, such as "coco17"; see `LAYOUTS`.
        units: "m", "cm", "mm", "dm", "in", "ft", "cmu", or the metres in one unit.
        up: The file's up axis: "y", "z", "-y" and so on.
        fps: Frames a second, in place of the file's own.
        name_map: The file's names or joint indices to ours (None leaves a joint out), a list of our names
            in the file's order, or the path of a JSON file with either.
        known_names: The joints of the model that the motion is for.
    """
    options = parse_options(layout, units, up, fps, name_map, known_names)
    with reading(path) as file:
        suffix = file.suffix.lower()
        if suffix == ".bvh":
            return _within_reach(motion_from_skeleton(parse_bvh(file), options))
        if suffix not in POINT_READERS:
            raise InputError(f"joints are read from {', '.join(MOTION_SUFFIXES)} files.")
        return _within_reach(motion_from_points(POINT_READERS[suffix](file), options))


def motion_from_array(
    array: ArrayLike,
    *,
    layout: str | None = None,
    units: str | float | None = None,
    up: str | None = None,
    fps: float | None = None,
    name_map: NameMap | None = None,
    known_names: Sequence[str] = HUMAN_JOINT_NAMES,
) -> Motion:
    """As `read_motion`, for (F, J, 3) positions or (F, J, 4) positions with confidences."""
    options = parse_options(layout, units, up, fps, name_map, known_names)
    with blaming("Joint array"):
        return _within_reach(motion_from_points(Points(as_positions(array)), options))


def read_skeleton(path: str | Path) -> Skeleton:
    """A BVH file as it is written: its own joints, units and axes."""
    with reading(path) as file:
        return parse_bvh(file)


def _within_reach(motion: Motion) -> Motion:
    for name, track in motion.joints.items():
        if (np.abs(track) > MAX_MAGNITUDE).any():
            raise InputError(f"{name} is over {MAX_MAGNITUDE:g} m from the origin. Are the units right?")
    return motion


@contextmanager
def reading(path: str | Path) -> Iterator[Path]:
    file = Path(path)
    with blaming(str(path)):
        if file.is_dir():
            raise InputError("this is a folder, not a file.")
        size = file.stat().st_size
        if size == 0:
            raise InputError("the file is empty.")
        check_size(size)
        yield file


@contextmanager
def blaming(source: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # numbers out of range are refused in words, once they are read
            yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}.") from None
    except MemoryError:
        raise InputError(f"{source}: it declares more data than memory holds.") from None
    except RecursionError:
        raise InputError(f"{source}: it is nested too deeply.") from None
