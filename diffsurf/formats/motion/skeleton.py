"""A BVH skeleton with its motion, and forward kinematics. Everything is in the file's units and axes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

Frames = slice | np.ndarray


@dataclass(frozen=True)
class Skeleton:
    """J joints, parents before children, over F frames.

    Attributes:
        parents: (J,), -1 for the root.
        offsets: (J, 3), from each joint's parent at rest.
        end_offsets: (J, 3), to each joint's End Site; NaN where it has none.
        channels: For each joint, its channels in file order: a name such as "xrotation" to a column of
            `values`.
        values: (F, C), the MOTION section.
    """

    names: tuple[str, ...]
    parents: np.ndarray
    offsets: np.ndarray
    end_offsets: np.ndarray
    channels: tuple[dict[str, int], ...]
    values: np.ndarray
    fps: float | None

    @property
    def num_frames(self) -> int:
        return len(self.values)

    @cached_property
    def rotations(self) -> np.ndarray:
        """(F, J, 3, 3), each relative to its parent."""
        return np.stack([self._rotation(joint, self.values) for joint in range(len(self.names))], axis=1)

    @property
    def root_positions(self) -> np.ndarray:
        """(F, 3)."""
        return self._translation(0, self.values)

    def pose(self, frames: Frames = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """World positions (F, J, 3) and world rotations (F, J, 3, 3)."""
        values = self.values[frames]
        positions = np.empty((len(self.names), len(values), 3))
        rotations = np.empty((len(self.names), len(values), 3, 3))
        for joint, parent in enumerate(self.parents):
            translation, rotation = self._translation(joint, values), self._rotation(joint, values)
            if parent < 0:
                positions[joint], rotations[joint] = translation, rotation
            else:
                positions[joint] = positions[parent] + np.einsum("fij,fj->fi", rotations[parent], translation)
                rotations[joint] = rotations[parent] @ rotation
        return positions.swapaxes(0, 1), rotations.swapaxes(0, 1)

    def mirrored(self) -> "Skeleton":
        """The same motion with X negated."""
        signs = np.ones(self.values.shape[1], np.float32)
        for channels in self.channels:
            signs[[channels[name] for name in ("xposition", "yrotation", "zrotation") if name in channels]] = -1
        flip = (-1, 1, 1)
        return replace(
            self, offsets=self.offsets * flip, end_offsets=self.end_offsets * flip, values=self.values * signs
        )

    def _rotation(self, joint: int, values: np.ndarray) -> np.ndarray:
        columns = [np.broadcast_to(axis[:, None], (3, len(values))) for axis in np.eye(3)]
        for channel, column in self.channels[joint].items():
            if channel.endswith("rotation"):
                # Turning about one of its own axes mixes only the other two columns of a matrix.
                angle = np.radians(values[:, column], dtype=np.float64)
                cos, sin = np.cos(angle), np.sin(angle)
                a, b = (("xyz".index(channel[0]) + step) % 3 for step in (1, 2))
                columns[a], columns[b] = (
                    cos * columns[a] + sin * columns[b],
                    cos * columns[b] - sin * columns[a],
                )
        return np.ascontiguousarray(np.transpose(columns))

    def _translation(self, joint: int, values: np.ndarray) -> np.ndarray:
        translation = np.tile(self.offsets[joint], (len(values), 1))
        for axis, column in self._position_columns(joint).items():
            translation[:, axis] = values[:, column] + self._channel_origins[joint, axis]
        return translation

    def _position_columns(self, joint: int) -> dict[int, int]:
        channels = self.channels[joint].items()
        return {"xyz".index(name[0]): column for name, column in channels if name.endswith("position")}

    @cached_property
    def _channel_origins(self) -> np.ndarray:
        """(J, 3), what position channels are measured from.

        Most tools write positions that replace the offset; MakeHuman and Poser write ones that add to it.
        Those stay near zero along the offset, where no bone and no pelvis could be.
        """
        origins = np.zeros_like(self.offsets)
        for joint, offset in enumerate(self.offsets):
            if columns := self._position_columns(joint):
                driven = offset[list(columns)]
                along = self.values[:, list(columns.values())] @ driven
                if max(along[0], np.median(along)) < 0.1 * (driven @ driven):
                    origins[joint] = offset
        return origins
