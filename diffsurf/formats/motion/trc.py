"""Reads TRC, the marker format of OpenSim and Motion Analysis."""

from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np

from diffsurf.errors import InputError

from .limits import check_frame_count
from .points import Points, as_positions
from .text import Line, filled_lines, in_blocks, parse_cells, parse_clean_block, parse_number, stack_frames
from .units import parse_unit


def read_trc(path: Path) -> Points:
    with filled_lines(path) as lines:
        header = list(islice(dropwhile(lambda line: "datarate" not in line.text.lower(), lines), 4))
        if len(header) < 4:
            raise InputError("the TRC header, from DataRate to the marker names, is missing or cut short.")
        labels, values, markers, after = header
        settings = dict(zip(labels.text.lower().split(), values.text.split(), strict=False))
        names = [cell.strip() for cell in markers.text.split("\t" if "\t" in markers.text else None)]
        names = list(filter(None, names))[2:]
        if not markers.text.strip().lower().startswith("frame") or not names:
            raise InputError(f"line {markers.number}: expected Frame#, Time and the marker names.")
        declared = parse_number(settings.get("numframes", ""), values.number)
        if declared > 0:
            check_frame_count(int(min(declared, 1e12)))
        rows = lines if after.text.strip().upper().startswith("X") else chain([after], lines)
        table = stack_frames(_parse_rows(rows, 2 + 3 * len(names)))
    if len(table) < declared:
        raise InputError(f"the file ends after {len(table)} of {declared:.0f} frames. Is it truncated?")
    fps = parse_number(settings.get("datarate", ""), values.number)
    positions = as_positions(table[:, 2:].reshape(len(table), -1, 3))
    return Points(positions, names, fps if 0 < fps < np.inf else None, parse_unit(settings.get("units", "")))


def _parse_rows(lines: Iterator[Line], width: int) -> Iterator[np.ndarray]:
    for block in in_blocks(lines):
        rows = parse_clean_block(block, width, None)
        if rows is None:  # tabs keep the places of markers that were lost
            rows = np.array([parse_cells(text.split("\t" if "\t" in text else None), width, n) for n, text in block])
        yield rows.astype(np.float32)
