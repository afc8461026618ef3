"""A skeleton as a tree of points to search: its joints, and then its End Sites."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from .names import split_name
from .proportions import sample_frames
from .skeleton import Frames, Skeleton


class RigTree:
    """N nodes, in the file's units and axes.

    Attributes:
        rest: (N, 3), positions with every rotation zero.
        positions, rotations: (S, N, 3) and (S, N, 3, 3), a sample of frames from the whole clip.
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton = skeleton
        self._tipped = np.flatnonzero(np.isfinite(skeleton.end_offsets).all(axis=1))
        self.names = [*skeleton.names, *(f"{skeleton.names[joint]}_End" for joint in self._tipped)]
        self.parents = [*skeleton.parents.tolist(), *self._tipped.tolist()]
        self.sides, words = zip(*map(split_name, self.names), strict=True)
        # A word in nearly every name is a performer's or a tool's, and says nothing about the joint.
        counts = Counter(word for name in words for word in set(name))
        self.words = [[word for word in name if counts[word] < 0.8 * len(words)] for name in words]
        self.children: list[list[int]] = [[] for _ in self.names]
        self.rest = np.concatenate([skeleton.offsets, skeleton.end_offsets[self._tipped]])
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                self.children[parent].append(node)
                self.rest[node] += self.rest[parent]
        self.positions, self.rotations = self.pose(sample_frames(skeleton.num_frames))

    def pose(self, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
        positions, rotations = self.skeleton.pose(frames)
        tip_rotations = rotations[:, self._tipped]
        tip_offsets = np.einsum("fnij,nj->fni", tip_rotations, self.skeleton.end_offsets[self._tipped])
        tips = positions[:, self._tipped] + tip_offsets
        return np.concatenate([positions, tips], axis=1), np.concatenate([rotations, tip_rotations], axis=1)

    def stem(self, node: int) -> str:
        """The name without side, numbers and separators."""
        return "".join(word for word in self.words[node] if not word.isdigit())

    def is_end_site(self, node: int) -> bool:
        return node >= len(self.skeleton.names)

    def ancestors(self, node: int) -> Iterator[int]:
        while (node := self.parents[node]) >= 0:
            yield node

    def descendants(self, node: int) -> list[int]:
        """Nearest first."""
        found = list(self.children[node])
        for child in found:
            found.extend(self.children[child])
        return found

    def distance(self, first: int, second: int) -> float:
        return float(np.linalg.norm(self.positions[0, first] - self.positions[0, second]))
