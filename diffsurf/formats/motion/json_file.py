"""Reads joints from JSON: nested lists, joints by name, and what pose detectors write."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from diffsurf.errors import InputError

from .containers import FPS_KEYS, POSITION_KEYS, UNIT_KEYS, find_key, read_fps, read_names, read_units
from .limits import MAX_JSON_BYTES, check_frame_count, check_gaps, check_size
from .points import FLAT_ERROR, Points, as_positions
from .text import open_text

CONFIDENCE_KEYS = ("confidence", "score", "visibility")
FRAME_KEYS = ("frame", "time", "timestamp")
MISSING = [np.nan] * 4
LIST_OF_FRAMES = re.compile(r"\[\s*\[\s*[\[{]")


def read_json(path: Path) -> Points:
    check_size(path.stat().st_size, MAX_JSON_BYTES)
    try:
        with open_text(path) as file:
            document = _CompactDecoder().decode(file.read())
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}).") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("a whole number has thousands of digits.") from None
    if not isinstance(document, dict):
        return _points(document)
    points = _points(_unwrap(document), read_names(document))
    return replace(points, fps=read_fps(document), units=read_units(document))


class _CompactDecoder(json.JSONDecoder):
    """Packs each frame or track into an array once it is read: as lists, a long clip takes a gigabyte."""

    def __init__(self) -> None:
        super().__init__(object_pairs_hook=_object)
        self._scan_whole = self.scan_once  # type: ignore[has-type]
        self.scan_once = self._scan

    def _scan(self, text: str, start: int, depth: int = 0) -> tuple[Any, int]:
        opening = text[start : start + 1]
        if depth == 0 and opening == "{":
            inner = partial(self._scan, depth=1)
            return self.parse_object((text, start + 1), True, inner, None, _object)  # type: ignore[attr-defined]
        if depth < 2 and opening == "[" and LIST_OF_FRAMES.match(text, start):
            return self.parse_array((text, start + 1), partial(self._scan, depth=2))  # type: ignore[attr-defined]
        value, end = self._scan_whole(text, start)
        if isinstance(value, list) and value and isinstance(value[0], list) and value[0]:
            with suppress(ValueError, TypeError, OverflowError):
                value = np.array(value, dtype=np.float64)
        return value, end


def _object(pairs: list[tuple[str, Any]]) -> Any:
    """Turns {"x": ..., "y": ..., "z": ...} into a list, or into {name: list} if it carries a name."""
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise InputError(f"{Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice in one object.")
    lower = {key.lower(): value for key, value in pairs}
    if "x" not in lower or "y" not in lower:
        return entries
    point = [lower[axis] for axis in "xyz" if axis in lower]
    if len(point) == 3:
        point.append(next((lower[key] for key in CONFIDENCE_KEYS if lower.get(key) is not None), 1))
    return _NamedPoint({str(lower["name"]): point}) if "name" in lower else point


class _NamedPoint(dict):
    """One of a list of points that together make a frame."""


def _unwrap(node: Any) -> Any:
    """The joints inside a wrapper such as {"joints": ..., "fps": 30}, or in one frame of a detector."""
    if isinstance(node, list) and node and all(isinstance(item, _NamedPoint) for item in node):
        return {name: point for item in node for name, point in item.items()}
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("people"), list):
        return _openpose_person(node["people"])
    if "image_id" in node and find_key(node, POSITION_KEYS) == "keypoints":
        raise InputError(FLAT_ERROR)
    if (key := find_key(node, POSITION_KEYS)) is not None:
        return _unwrap(node[key])
    settings = {find_key(node, (key,)) for key in (*FPS_KEYS, *UNIT_KEYS, *FRAME_KEYS)}
    return {key: value for key, value in node.items() if key not in settings}


def _openpose_person(people: list) -> np.ndarray | None:
    if not people:
        return None
    if not all(isinstance(person, dict) and person.get("pose_keypoints_3d") for person in people):
        raise InputError(FLAT_ERROR)
    if len(people) > 1:
        raise InputError(f"a frame has {len(people)} people. Keep one.")
    return as_positions(people[0]["pose_keypoints_3d"])[0]


def _points(node: Any, names: list[str] | None = None) -> Points:
    node = _unwrap(node)
    if isinstance(node, list):
        node = [_unwrap(frame) for frame in node]
        if any(isinstance(frame, dict) for frame in node):
            node = _tracks_of_frames(node)
    if isinstance(node, dict):
        return _named_points(node)
    if not isinstance(node, list | np.ndarray):
        raise InputError('there are no joints. Expected lists of [x, y, z], or {"head": [x, y, z], ...}.')
    return Points(as_positions(_fill_nulls(node), len(names) if names else None), names)


def _tracks_of_frames(frames: list) -> dict[str, list]:
    for index, frame in enumerate(frames):
        if isinstance(frame, np.ndarray) or (frame and not isinstance(frame, dict)):
            raise InputError(f"frame {index} does not name its joints, as the other frames do.")
    names = dict.fromkeys(name for frame in frames for name in frame or ())
    check_gaps(sum(len(frame or ()) for frame in frames), len(frames), len(names))
    return {name: [frame.get(name) if frame else None for frame in frames] for name in names}


def _named_points(entries: dict[str, Any]) -> Points:
    if not entries:
        raise InputError("there are no joints.")
    tracks = {name: _track(name, value) for name, value in entries.items()}
    first, *_ = tracks
    for name, track in tracks.items():
        if len(track) != len(tracks[first]):
            raise InputError(f"{name} has {len(track)} frames, but {first} has {len(tracks[first])}.")
    return Points(np.stack(list(tracks.values()), axis=1), list(tracks), typed=True)


def _track(name: str, value: Any) -> np.ndarray:
    """(F, 3) from one point or a list of them."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    is_list = isinstance(value, list)
    several = is_list and (any(isinstance(item, list) for item in value) or len(value) not in (3, 4))
    rows = [MISSING if row is None else row for row in (value if several else [value])]
    if not rows or not all(isinstance(row, list) and len(row) in (3, 4) for row in rows):
        raise InputError(f"{name[:60]} must be [x, y, z], or a list of those with one for each frame.")
    check_frame_count(len(rows))
    try:
        return as_positions([[[*row, 1][:4]] for row in rows])[:, 0]
    except InputError:
        raise InputError(f"{name[:60]} must hold finite numbers.") from None


def _fill_nulls(node: Any) -> Any:
    """Replaces null and empty frames, and null joints, with NaN of their neighbours' shape."""
    if not isinstance(node, list):
        return node
    filled = [item for item in node if isinstance(item, list | np.ndarray) and len(item)]
    if not filled:
        return node
    for item in filled:
        if isinstance(item, list) and any(value is None for value in item):
            item[:] = _fill_nulls(item)
    blank = np.full(np.shape(np.array(filled[0], dtype=object)), np.nan)
    check_gaps(sum(map(len, filled)), len(node), blank.size // 3)
    return [blank if item is None or (isinstance(item, list) and not item) else item for item in node]
