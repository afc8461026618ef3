"""The vertices in a GLB, as a viewer would place them, without the copies made at UV seams."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from diffsurf.errors import InputError
from diffsurf.formats import gltf

# Parts and morph targets can all point at the same bytes, so a small file can describe any amount.
_MOST_VERTICES = 50_000_000


def read_glb(contents: bytes) -> Iterator[np.ndarray]:
    """(V, 3) for each mesh and each frame of a morph. A skinned mesh is posed at its first frame."""
    glb = _Glb(contents)
    transforms = glb.world_transforms()
    for index, transform in transforms.items():
        node = glb.document["nodes"][index]
        if "mesh" not in node:
            continue
        mesh = glb.document["meshes"][node["mesh"]]
        if "skin" in node:
            transform = glb.skinning_transforms(mesh, glb.document["skins"][node["skin"]], transforms)
        count = glb.count_without_seam_copies(mesh)
        for vertices in glb.shapes(index, mesh):
            placed = np.einsum("...ij,...j->...i", transform[..., :3, :3], vertices) + transform[..., :3, 3]
            yield placed[:count]


def _extra(item: dict[str, Any], key: str) -> Any:
    return item["extras"].get(key) if isinstance(item.get("extras"), dict) else None


def _check_count(vertices: int) -> None:
    if vertices > _MOST_VERTICES:
        raise InputError(f"a mesh has over {_MOST_VERTICES:,} vertices, its morph targets included")


class _Glb:
    def __init__(self, contents: bytes) -> None:
        if not contents.startswith(b"glTF\x02\0\0\0"):
            raise InputError("it is not a binary glTF 2 file")
        _, _, length, text_length, _ = gltf.HEADER.unpack_from(contents)
        if len(contents) < length:
            raise InputError(f"it is truncated, with {len(contents)} of its {length} bytes")
        text_end = gltf.HEADER.size + text_length
        self.document = json.loads(contents[gltf.HEADER.size : text_end])
        if extensions := self.document.get("extensionsRequired"):
            raise InputError(f"it needs {', '.join(extensions)}. Export it without compression or extensions")
        self._binary = memoryview(contents)[text_end + gltf.CHUNK_HEADER.size :]
        # For a node and a property of it, the accessor of the values that the first animation gives it.
        self._tracks = {
            (channel["target"].get("node"), channel["target"]["path"]): animation["samplers"][channel["sampler"]]
            for animation in self.document.get("animations", [])[:1]
            for channel in animation["channels"]
        }

    def world_transforms(self) -> dict[int, np.ndarray]:
        """(4, 4) for each node of the scene, in the scene's order."""
        transforms: dict[int, np.ndarray] = {}

        def visit(nodes: list[int], parent: np.ndarray) -> None:
            for index in nodes:
                if index in transforms:
                    raise InputError("its nodes do not form a tree")
                transforms[index] = parent @ self._local_transform(index)
                visit(self.document["nodes"][index].get("children", []), transforms[index])

        visit(self.document["scenes"][self.document.get("scene", 0)].get("nodes", []), np.eye(4))
        return transforms

    def count_without_seam_copies(self, mesh: dict[str, Any]) -> int:
        positions = self._attribute(mesh, "POSITION")
        count = _extra(mesh, gltf.VERTEX_COUNT) or len(positions)
        if not np.isin(positions[count:], positions[:count]).all():
            raise InputError("another program has changed the order of its vertices. Use OBJ or PLY")
        return count

    def shapes(self, node: int, mesh: dict[str, Any]) -> Iterator[np.ndarray]:
        """The mesh's vertices at each key of its morph, before any transform."""
        base = self._attribute(mesh, "POSITION")
        target_count = len(mesh["primitives"][0].get("targets", []))
        _check_count(len(base) * target_count)
        weights = self._keys(node, "weights", target_count, mesh.get("weights", [0] * target_count))
        targets = [self._attribute(mesh, "POSITION", target) for target in range(target_count)]
        for key in weights:
            yield base + sum(key[target] * targets[target] for target in np.flatnonzero(key))

    def skinning_transforms(
        self, mesh: dict[str, Any], skin: dict[str, Any], transforms: dict[int, np.ndarray]
    ) -> np.ndarray:
        """(V, 4, 4) each vertex's blend of its bones' transforms."""
        bones = np.stack([transforms[node] for node in skin["joints"]])
        if "inverseBindMatrices" in skin:
            bones = bones @ self._array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)
        weights = self._attribute(mesh, "WEIGHTS_0")
        return np.einsum("vb,vbij->vij", weights, bones[self._attribute(mesh, "JOINTS_0")])

    def _local_transform(self, index: int) -> np.ndarray:
        node = self.document["nodes"][index]
        if "matrix" in node:
            return np.reshape(node["matrix"], (4, 4)).T
        transform = np.eye(4)
        rotation = Rotation.from_quat(self._keys(index, "rotation", 4, [0, 0, 0, 1])[0].astype(float))
        transform[:3, :3] = rotation.as_matrix() * self._keys(index, "scale", 3, [1, 1, 1])[0]
        if not _extra(node, gltf.SIDE_BY_SIDE):
            transform[:3, 3] = self._keys(index, "translation", 3, [0, 0, 0])[0]
        return transform

    def _keys(self, node: int, path: str, size: int, default: list[float]) -> np.ndarray:
        """(keys, size) the values that a node's property takes: a single one if it is not animated."""
        if (sampler := self._tracks.get((node, path))) is None:
            return np.array([self.document["nodes"][node].get(path, default)])
        values = self._array(sampler["output"]).reshape(-1, size)
        return values[1::3] if sampler.get("interpolation") == "CUBICSPLINE" else values

    def _attribute(self, mesh: dict[str, Any], name: str, target: int | None = None) -> np.ndarray:
        tables = [part["attributes"] if target is None else part["targets"][target] for part in mesh["primitives"]]
        _check_count(sum(self.document["accessors"][table[name]]["count"] for table in tables))
        return np.concatenate([self._array(table[name]) for table in tables])

    def _array(self, index: int) -> np.ndarray:
        accessor = self.document["accessors"][index]
        if "sparse" in accessor or "bufferView" not in accessor:
            raise InputError("it uses sparse accessors. Save it as OBJ or PLY")
        view = self.document["bufferViews"][accessor["bufferView"]]
        if "uri" in self.document["buffers"][view["buffer"]]:
            raise InputError("its data is in another file. Export it as one self-contained GLB")
        dtype, size = (
            np.dtype(gltf.COMPONENT_TYPES[accessor["componentType"]]),
            gltf.ELEMENT_SIZES[accessor["type"]],
        )
        offset = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = view.get("byteStride") or size * dtype.itemsize, dtype.itemsize
        array = np.ndarray((accessor["count"], size), dtype, self._binary, offset, strides)
        return array / np.iinfo(dtype.name).max if accessor.get("normalized") else array
