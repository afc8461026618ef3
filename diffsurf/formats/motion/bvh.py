"""The BVH parser."""
# Not pybvh: it rejects position channels below the root, which Blender, MakeHuman and others write.

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import numpy as np

from diffsurf.errors import InputError
from diffsurf.motion import MAX_MAGNITUDE

from .limits import MAX_JOINTS, check_frame_count
from .skeleton import Skeleton
from .text import Line, filled_lines, in_blocks, parse_cells, parse_clean_block, parse_number, stack_frames

CHANNEL_NAMES = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}


@dataclass
class _Node:
    name: str
    parent: int
    offset: list[float] | None = None
    end_offset: list[float] = field(default_factory=lambda: [np.nan] * 3)
    channels: dict[str, int] = field(default_factory=dict)


def parse_bvh(path: Path) -> Skeleton:
    with filled_lines(path) as lines:
        nodes = _Hierarchy().parse(lines)
        count_line, count = _setting(lines, "Frames")
        if not count.isdecimal() or len(count) > 30:
            raise InputError(f"line {count_line}: {count[:30]!r} is not a number of frames.")
        check_frame_count(int(count))
        time_line, frame_time = _setting(lines, "Frame Time")
        width = sum(len(node.channels) for node in nodes)
        values = stack_frames(_parse_frames(lines, width, int(count), time_line))
    return Skeleton(
        names=tuple(node.name for node in nodes),
        parents=np.array([node.parent for node in nodes]),
        offsets=np.array([node.offset for node in nodes]),
        end_offsets=np.array([node.end_offset for node in nodes]),
        channels=tuple(node.channels for node in nodes),
        values=values,
        fps=_frame_rate(frame_time, time_line),
    )


class _Hierarchy:
    """Reads statements up to MOTION. They are split by line, not by word: 3ds Max has spaces in names."""

    def __init__(self) -> None:
        self.nodes: list[_Node] = []
        self.open_blocks: list[int] = []
        self.in_end_site = False
        self.num_channels = 0

    def parse(self, lines: Iterator[Line]) -> list[_Node]:
        number = 0
        for number, text in lines:
            if text.strip().upper() == "MOTION":
                if self.open_blocks or not self.num_channels:
                    raise InputError(f"line {number}: MOTION starts before the hierarchy is complete.")
                return self.nodes
            for statement in re.split(r"([{}])|(?<!\S)(?=CHANNELS\s|JOINT\s|End Site\b)", text):
                if statement and statement.strip() and not text.lstrip().startswith(("#", "//")):
                    self._apply(statement.split(), number)
        raise InputError(f"the file ends at line {number}, before its MOTION section. Is it truncated?")

    def _apply(self, words: list[str], number: int) -> None:
        keyword, arguments = words[0].upper(), words[1:]
        if keyword == "HIERARCHY" or (keyword == "{" and self.open_blocks):
            return
        if keyword == "ROOT" and self.nodes:
            raise InputError(f"line {number}: a second ROOT. Export one skeleton a file.")
        if keyword == "ROOT" or (keyword == "JOINT" and self.open_blocks and not self.in_end_site):
            self._open_joint(" ".join(arguments), number)
        elif self.open_blocks and keyword == "END":
            self.in_end_site = True
        elif self.open_blocks and keyword == "OFFSET":
            offset = _finite_row(arguments, 3, number)
            setattr(self.nodes[self.open_blocks[-1]], "end_offset" if self.in_end_site else "offset", offset)
        elif self.open_blocks and keyword == "CHANNELS":
            self._set_channels(arguments, number)
        elif self.open_blocks and keyword == "}":
            self._close_block(number)
        else:
            raise InputError(f"line {number}: {words[0][:30]!r} does not belong here in a BVH hierarchy.")

    def _open_joint(self, name: str, number: int) -> None:
        if len(self.nodes) == MAX_JOINTS:
            raise InputError(f"line {number}: more than {MAX_JOINTS:,} joints, which is the limit.")
        self.nodes.append(_Node(name, self.open_blocks[-1] if self.open_blocks else -1))
        self.open_blocks.append(len(self.nodes) - 1)

    def _set_channels(self, arguments: list[str], number: int) -> None:
        names = [name.lower() for name in arguments[1:]]
        node = self.nodes[self.open_blocks[-1]]
        if arguments[:1] != [str(len(CHANNEL_NAMES.intersection(names)))] or int(arguments[0]) != len(names):
            raise InputError(f"line {number}: CHANNELS needs a count and that many names, such as Xrotation.")
        if node.channels:
            raise InputError(f"line {number}: {node.name} already has CHANNELS.")
        node.channels = {name: self.num_channels + index for index, name in enumerate(names)}
        self.num_channels += len(names)

    def _close_block(self, number: int) -> None:
        if self.in_end_site:
            self.in_end_site = False
        elif (node := self.nodes[self.open_blocks.pop()]).offset is None:
            raise InputError(f"line {number}: {node.name} has no OFFSET.")


def _setting(lines: Iterator[Line], label: str) -> Line:
    line = next(lines, None)
    if line is None:
        raise InputError(f'the file ends before its "{label}:" line. Is it truncated?')
    found, _, value = line.text.partition(":")
    if found.lower().split() != label.lower().split():
        raise InputError(f'line {line.number}: expected "{label}:".')
    return Line(line.number, value.strip())


def _parse_frames(lines: Iterator[Line], width: int, declared: int, last_line: int) -> Iterator[np.ndarray]:
    count = 0
    for block in in_blocks(lines):
        rows = parse_clean_block(block, width, None)
        if rows is None or not (np.abs(rows) <= MAX_MAGNITUDE).all():
            rows = np.array([_finite_row(text.split(), width, number) for number, text in block])
        count, last_line = count + len(block), block[-1].number
        yield rows.astype(np.float32)
    if count < declared:
        raise InputError(f"the file ends at line {last_line}, after {count} of {declared} frames. Is it truncated?")


def _finite_row(cells: list[str], width: int, number: int) -> list[float]:
    row = parse_cells(cells, width, number)
    if not (usable := np.abs(row) <= MAX_MAGNITUDE).all():
        raise InputError(f"line {number}: {cells[usable.argmin()][:30]!r} is not a finite number of a usual size.")
    return row


def _frame_rate(frame_time: str, number: int) -> float | None:
    """The whole rate that the written digits stand for (0.0333 is 30), or else the exact inverse."""
    seconds = parse_number(frame_time, number)
    if not 1 / MAX_MAGNITUDE < seconds < MAX_MAGNITUDE:
        return None
    last_digit = 10.0 ** int(Decimal(frame_time.replace(",", ".")).as_tuple().exponent)
    whole = max(round(1 / seconds), 1)
    return float(whole) if abs(1 / whole - seconds) < min(last_digit, 0.02 * seconds) + 1e-8 else 1 / seconds
