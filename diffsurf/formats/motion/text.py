"""Lines and rows of numbers, for the text formats. Errors name the line."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from diffsurf.errors import InputError

from .limits import check_frame_count

ROWS_PER_BLOCK = 2000
MISSING_CELLS = {"", "na", "n/a", "#n/a", "null", "none", "-"}


class Line(NamedTuple):
    number: int
    text: str


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


@contextmanager
def filled_lines(path: Path, separators: str = "\t,;") -> Iterator[Iterator[Line]]:
    """The lines that hold more than separators, read lazily."""
    with open_text(path) as file:
        yield (Line(number, text.rstrip("\n")) for number, text in enumerate(file, 1) if text.strip(separators + " \n"))


def parse_number(cell: str, line_number: int) -> float:
    """A cell's value, NaN where it is blank. A comma inside a cell can only be a decimal comma."""
    cell = cell.strip()
    if cell.lower() in MISSING_CELLS:
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise InputError(f"line {line_number}: {cell[:30]!r} is not a number.") from None


def in_blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    lines = iter(lines)
    while block := list(islice(lines, ROWS_PER_BLOCK)):
        yield block


def stack_frames(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Join blocks of frames, and stop as soon as there are too many."""
    kept, count = [], 0
    for block in blocks:
        count += len(block)
        check_frame_count(count)
        kept.append(block)
    check_frame_count(count)
    return np.concatenate(kept)


def parse_clean_block(block: list[Line], width: int, delimiter: str | None) -> np.ndarray | None:
    """The fast path: (rows, width) if every row is `width` plain numbers, or else None."""
    try:
        rows = np.loadtxt([line.text.rstrip() for line in block], delimiter=delimiter, ndmin=2, comments=None)
    except ValueError:
        return None
    return rows if rows.shape[1] == width else None


def parse_cells(cells: list[str], width: int, line_number: int) -> list[float]:
    check_width(cells, width, line_number)
    return [parse_number(cell, line_number) for cell in cells[:width]]


def check_width(cells: list[str], width: int, line_number: int) -> None:
    if len(cells) < width:
        raise InputError(f"line {line_number} has {len(cells)} values, not {width}. Is the file truncated?")
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(f"line {line_number} has {len(cells)} values, not {width}.")
