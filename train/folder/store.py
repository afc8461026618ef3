"""Arrays on disk, which may be larger than memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from diffsurf.pipelines.coarse import chunks_of

_CHUNK_BYTES = 2**24


class Table:
    """Rows of float32 in a file, read and written through a memory map."""

    def __init__(self, path: Path, shape: tuple[int, ...] = (0,)) -> None:
        self.path, self.shape = path, tuple(shape)
        self._map: np.ndarray | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Tensor) -> Tensor:
        return torch.tensor(self._array()[rows.numpy() if isinstance(rows, Tensor) else rows])

    def __setitem__(self, rows: slice, values: Tensor) -> None:
        self._array()[rows] = values.numpy()

    def append(self, rows: np.ndarray | Tensor) -> None:
        with self.path.open("ab") as file:
            file.write(np.asarray(rows, np.float32).tobytes())
        self.shape, self._map = (len(self) + len(rows), *rows.shape[1:]), None

    def chunks(self) -> Iterator[slice]:
        return chunks_of(len(self), max(1, _CHUNK_BYTES // (4 * int(np.prod(self.shape[1:])))))

    def sample(self, most: int) -> Tensor:
        """Evenly spaced rows, the first among them."""
        return self[torch.linspace(0, len(self) - 1, min(most, len(self))).round().long()]

    def _array(self) -> np.ndarray:
        if self._map is None:
            # An empty file cannot be mapped.
            self._map = np.memmap(self.path, np.float32, "r+", shape=self.shape) if all(self.shape) else None
        return np.empty(self.shape, np.float32) if self._map is None else self._map
