"""Reads joints from CSV: a row for each frame, or a row for each joint of each frame."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, dropwhile, filterfalse, islice
from pathlib import Path
from statistics import median

import numpy as np

from diffsurf.errors import InputError

from .limits import check_frame_count, check_gaps
from .points import ARRAY_SIZES, FLAT_ERROR, Points, as_positions
from .text import Line, check_width, filled_lines, in_blocks, parse_clean_block, parse_number, stack_frames
from .units import Unit, parse_unit

LINES_TO_INSPECT = 30
LONGEST_LABEL = 200  # matching a label takes time in the square of its length
CONFIDENCE = "confidence|conf|score|visibility|vis|likelihood|c|v"
COORDINATE_PATTERNS = (
    re.compile(rf"(?P<joint>.*?)[\W_]+(?:pos(?:ition)?[\W_]*)?(?P<axis>[xyz]|{CONFIDENCE})", re.I),
    re.compile(rf"(?P<axis>[xyz]|{CONFIDENCE})(?:[\W_]+|(?=\d)|$)(?P<joint>.*)", re.I),
    re.compile(r"(?P<joint>.+?)(?P<axis>[xyz]|confidence|score|visibility)", re.I),
)
TIME = re.compile(r"(time|timestamp|t|seconds)[\W_]*(?P<unit>ms|s|sec|seconds)?\W*", re.I)
FRAME = re.compile(r"frame[\W_]*(id|idx|index|no|num|number)?", re.I)
JOINT = re.compile(r"((joint|landmark|keypoint|marker)[\W_]*(name|id|idx|index)?|name)", re.I)
BRACKETED = re.compile(r"\s*[(\[](\w+)[)\]]$")


def read_csv(path: Path) -> Points:
    with filled_lines(path) as lines:
        top = list(islice((line for line in lines if not line.text.startswith("sep=")), LINES_TO_INSPECT))
    check_frame_count(len(top))
    delimiter = _delimiter(top)
    top_cells = [_cells(Line(number, text.lstrip("# ")), delimiter) for number, text in top]
    start = next((index for index, cells in enumerate(top_cells) if _is_data(cells)), None)
    if start is None:
        raise InputError("there are no rows of numbers.")
    with filled_lines(path, separators="") as lines:
        rows = dropwhile(lambda line: line.number < top[start].number, lines)
        for labels in reversed(top_cells[:start]):
            if joints := _coordinate_columns(labels):
                read = _read_long if list(joints) == [""] else _read_wide
                return read(rows, delimiter, labels, joints)
        width = max(map(_width, top_cells[start:]))
        above = top_cells[start - 1] if start else []
        if sum(bool(cell) and not cell.isdigit() for cell in above) >= width:
            raise InputError(f"line {top[start - 1].number}: expected columns such as nose_x, nose_y, nose_z.")
        return _read_bare(_numbers(rows, delimiter, width, list(range(width))))


def _is_blank(line: Line) -> bool:
    return not line.text.strip(' \t,;|"')


def _delimiter(lines: list[Line]) -> str:
    # Commas come last but for spaces: beside another separator they are decimal commas.
    return next((mark for mark in "\t;|," if median(line.text.count(mark) for line in lines[-3:]) >= 2), " ")


def _cells(line: Line, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.text.split()
    try:
        return [cell.strip() for cell in next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"line {line.number}: {error}.") from None


def _is_data(cells: list[str]) -> bool:
    if cells[-3:] == [str(index) for index in range(len(cells))][-3:] or cells[:4] == ["", "0", "1", "2"]:
        return False  # the column numbers that pandas writes
    numbers = sum(bool(re.fullmatch(r"[-+\N{MINUS SIGN}]?([\d.,]+(e[-+]?\d+)?|nan)", cell, re.I)) for cell in cells)
    return len(cells) >= 3 and numbers >= max(1, sum(map(bool, cells)) / 2)


def _coordinate_columns(labels: list[str]) -> dict[str, list[int]]:
    """Each joint's columns: x, y, z and perhaps a confidence."""
    found: dict[str, dict[str, int]] = {}
    for column, label in enumerate(labels):
        label = BRACKETED.sub("", label) if len(label) <= LONGEST_LABEL else ""
        if match := next(filter(None, (pattern.fullmatch(label) for pattern in COORDINATE_PATTERNS)), None):
            axis = match["axis"].lower() if match["axis"] in "xyzXYZ" else "confidence"
            if found.setdefault(match["joint"], {}).setdefault(axis, column) != column and axis != "confidence":
                raise InputError(f"the header has two columns for {label!r}.")
    found = {joint: axes for joint, axes in found.items() if len(axes.keys() & set("xyz")) >= 2}
    if found and not any("z" in axes for axes in found.values()):
        raise InputError(FLAT_ERROR)
    for joint, axes in found.items():
        if missing := set("xyz") - axes.keys():
            raise InputError(f"the header has no {missing.pop()} column for {joint!r}.")
    return {joint: [axes[a] for a in ("x", "y", "z", "confidence") if a in axes] for joint, axes in found.items()}


def _numbers(lines: Iterator[Line], delimiter: str, width: int, columns: list[int]) -> np.ndarray:
    """(rows, columns). Other columns may hold text. A row of empty cells is NaN, unless it is at the end."""

    def parse(block: list[Line]) -> np.ndarray:
        if (rows := parse_clean_block(block, width, delimiter.strip(" ") or None)) is not None:
            return rows[:, columns]
        return np.array([_row(line, _cells(line, delimiter), width, columns) for line in block])

    table = stack_frames(map(parse, in_blocks(lines)))
    return table[: len(table) - np.isnan(table[::-1]).all(axis=1).argmin()]


def _row(line: Line, cells: list[str], width: int, columns: list[int]) -> list[float]:
    if _is_blank(line):
        return [np.nan] * len(columns)
    check_width(cells, width, line.number)
    return [parse_number(cells[column], line.number) for column in columns]


def _find(labels: list[str], pattern: re.Pattern) -> int | None:
    return next((column for column, label in enumerate(labels) if pattern.fullmatch(label[:LONGEST_LABEL])), None)


def _width(labels: list[str]) -> int:
    return max((column + 1 for column, label in enumerate(labels) if label), default=0)


def _read_wide(lines: Iterator[Line], delimiter: str, labels: list[str], joints: dict[str, list[int]]) -> Points:
    first = next(lines)
    time = _find(labels, TIME)
    if time is not None and any(":" in cell for cell in _cells(first, delimiter)[time : time + 1]):
        time = None  # a date or a timecode
    if _width(labels) > sum(map(len, joints.values())):
        # A real frame has its number or time. Without such a column, an empty row is a lost frame.
        lines = filterfalse(_is_blank, lines)
    wanted = [*chain(*joints.values()), *([] if time is None else [time])]
    table = _numbers(chain([first], lines), delimiter, _width(labels), wanted)
    values = np.ones((len(table), len(joints), 4), np.float32)
    for index, columns in enumerate(joints.values()):
        values[:, index, : len(columns)] = table[:, [wanted.index(column) for column in columns]]
    fps = None if time is None else _frame_rate(table[:, -1], labels[time])
    return _points(values, list(joints), fps, _units(labels, joints))


def _read_long(lines: Iterator[Line], delimiter: str, labels: list[str], joints: dict[str, list[int]]) -> Points:
    columns, joint, time = joints[""], _find(labels, JOINT), _find(labels, TIME)
    frame = next((column for column in (_find(labels, FRAME), time) if column is not None), None)
    names: dict[str, int] = {}
    frames: dict[str, dict[int, np.ndarray]] = {}
    times = {}
    for line in filterfalse(_is_blank, lines):
        cells = _cells(line, delimiter)
        row = np.array(_row(line, cells, _width(labels), columns), np.float32)
        label = "" if frame is None else cells[frame]
        points = frames.setdefault(label, {})
        check_frame_count(len(frames))
        index = names.setdefault(str(len(points)) if joint is None else cells[joint], len(names))
        if index in points:
            raise InputError(f"line {line.number}: this joint is already in its frame. Is there a frame column?")
        points[index] = row
        if time is not None:
            times[label] = parse_number(cells[time], line.number)
    check_gaps(sum(map(len, frames.values())), len(frames), len(names))
    values = np.full((len(frames), len(names), len(columns)), np.nan, np.float32)
    for frame_values, points in zip(values, frames.values(), strict=True):
        frame_values[list(points)] = list(points.values())
    fps = None if time is None else _frame_rate(np.array(list(times.values())), labels[time])
    return _points(values, list(names), fps, _units(labels, joints))


def _read_bare(table: np.ndarray) -> Points:
    """Rows of numbers alone. Leading columns that only go up are frame numbers or times."""
    widths = {3, 4, *(per_joint * size for per_joint in (3, 4) for size in ARRAY_SIZES)}
    filled = table[~np.isnan(table).all(axis=1)]
    for _ in range(2):
        steps = np.diff(filled[:, 0])
        if (steps.size and (steps == 1).all()) or (filled.shape[1] not in widths and (steps > 0).all()):
            table = filled = filled[:, 1:]
    return Points(as_positions(table))


def _points(values: np.ndarray, names: list[str], fps: float | None, units: Unit | None) -> Points:
    """Names such as 0, 1, 2 or joint_0, joint_1 only give an order."""
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", name) for name in names]
    if all(numbered) and len({match[1] for match in numbered if match}) == 1:
        order = np.argsort([int(match[2]) for match in numbered if match])
        return Points(as_positions(values[:, order]), None, fps, units)
    return Points(as_positions(values), names, fps, units)


def _units(labels: list[str], joints: dict[str, list[int]]) -> Unit | None:
    match = BRACKETED.search(labels[next(iter(joints.values()))[0]])
    return parse_unit(match[1]) if match else None


def _frame_rate(times: np.ndarray, label: str) -> float | None:
    """From times in seconds, or in milliseconds if the label says so. None if they give no likely rate."""
    timed = np.flatnonzero(np.isfinite(times))
    if len(timed) < 2 or times[timed[-1]] <= times[timed[0]]:
        return None
    fps = np.ptp(timed) / (times[timed[-1]] - times[timed[0]]) * (1000 if "ms" in label.lower() else 1)
    if not 1 < fps <= 2000:
        return None
    return float(round(fps) if abs(fps - round(fps)) < 5e-4 * fps else fps)
