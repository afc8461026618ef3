"""A skinned body and its motion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from diffsurf.surfaces import Surfaces

_EVERY_FRAME = slice(None)


@dataclass(eq=False)
class Character:
    """A rigged body with one or more frames of motion, in metres with Y up.

    Every bone's rest orientation is the identity, so rotations are about the world's axes at rest.

    Attributes:
        rest: one mesh in A-pose, with its J landmarks.
        bone_names: the K bones' names.
        parents: (K,) each bone's parent, which comes before it. The first bone is the root, with -1.
        bone_heads: (K, 3) the point that each bone turns about, at rest.
        skin_indices: (V, 4) the bones that move each vertex.
        skin_weights: (V, 4) their shares.
        joint_bones: (J,) the bone that carries each landmark.
        rotations: (F, K, 4) xyzw quaternions, each relative to the bone's parent.
        root_positions: (F, 3) the root bone's head in the world.
        fps: frames a second.
    """

    rest: Surfaces
    bone_names: list[str]
    parents: np.ndarray
    bone_heads: np.ndarray
    skin_indices: np.ndarray
    skin_weights: np.ndarray
    joint_bones: np.ndarray
    rotations: np.ndarray
    root_positions: np.ndarray
    fps: float

    def __len__(self) -> int:
        return len(self.rotations)

    @property
    def bone_offsets(self) -> np.ndarray:
        """(K, 3) each head from its parent's head at rest; the root's from the origin."""
        return np.concatenate([self.bone_heads[:1], self.bone_heads[1:] - self.bone_heads[self.parents[1:]]])

    @cached_property
    def bone_weights(self) -> np.ndarray:
        """(V, K) each bone's share of each vertex. Rows sum to one."""
        weights = np.zeros((len(self.skin_weights), len(self.parents)), np.float32)
        np.add.at(weights, (np.arange(len(weights))[:, None], self.skin_indices), self.skin_weights)
        return weights / weights.sum(1, keepdims=True)

    def vertices(self, frames: slice | np.ndarray = _EVERY_FRAME) -> np.ndarray:
        """(n, V, 3) posed vertices, by linear blend skinning."""
        return self._skin(self.transforms(frames))

    def posed_bone_heads(self, frames: slice | np.ndarray = _EVERY_FRAME) -> np.ndarray:
        """(n, K, 3) the bones' heads in the world."""
        return _apply(self.transforms(frames), self.bone_heads)

    def joints(self, frames: slice | np.ndarray = _EVERY_FRAME) -> np.ndarray:
        """(n, J, 3) the landmarks in the world."""
        return _apply(self.transforms(frames)[:, self.joint_bones], self.rest.joints[0])

    def surfaces(self, frames: slice | np.ndarray = _EVERY_FRAME) -> Surfaces:
        """The posed meshes and their landmarks."""
        return self.rest.with_points(self.vertices(frames), self.joints(frames))

    def transforms(self, frames: slice | np.ndarray = _EVERY_FRAME) -> np.ndarray:
        """(n, K, 3, 4) the affine map from rest to posed, for each bone."""
        local = self.rotations[frames]
        turns = Rotation.from_quat(local.reshape(-1, 4)).as_matrix().reshape(*local.shape[:2], 3, 3)
        heads = np.empty(turns.shape[:3])
        heads[:, 0] = self.root_positions[frames]
        for bone, offset in enumerate(self.bone_offsets[1:], start=1):
            parent = self.parents[bone]
            heads[:, bone] = heads[:, parent] + turns[:, parent] @ offset
            turns[:, bone] = turns[:, parent] @ turns[:, bone]
        shifts = heads[..., None] - turns @ self.bone_heads[..., None]
        return np.concatenate([turns, shifts], axis=-1, dtype=np.float32)

    @cached_property
    def _weighted_rest(self) -> np.ndarray:
        """(4K, V) homogeneous rest vertices times each bone's weight: skinning is linear in these."""
        points = np.pad(self.rest.vertices[0].T.astype(np.float32), ((0, 1), (0, 0)), constant_values=1)
        return (self.bone_weights.T[:, None] * points).reshape(-1, points.shape[1])

    def _skin(self, transforms: np.ndarray) -> np.ndarray:
        terms, vertex_count = self._weighted_rest.shape
        coordinates = transforms.transpose(2, 0, 1, 3).reshape(-1, terms) @ self._weighted_rest
        return np.stack(list(coordinates.reshape(3, -1, vertex_count)), axis=-1)


def _apply(transforms: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.einsum("nkij,kj->nki", transforms[..., :3], points.astype(np.float32)) + transforms[..., 3]
