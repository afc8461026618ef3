"""The parts of binary glTF 2.0 that every GLB here is built from."""

import json
import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from diffsurf.errors import InputError
from diffsurf.geometry.render import bounding_box, vertex_normals
from diffsurf.surfaces import Surfaces

# Magic, version, file length, then the first chunk's length and type.
HEADER = struct.Struct("<4sIII4s")
CHUNK_HEADER = struct.Struct("<I4s")
COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
ELEMENT_SIZES = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
# Keys in `extras`: a mesh's vertex count without seam copies, and a node moved only to stand beside others.
VERTEX_COUNT = "diffsurf_vertex_count"
SIDE_BY_SIDE = "diffsurf_side_by_side"

_COMPONENT_CODES = {np.dtype(name): code for code, name in COMPONENT_TYPES.items()}
_ELEMENT_TYPES = {size: name for name, size in ELEMENT_SIZES.items()}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_CLAY = {"baseColorFactor": [0.62, 0.55, 0.5, 1.0], "metallicFactor": 0.0, "roughnessFactor": 0.7}


@dataclass(frozen=True)
class MeshLayout:
    """A topology as glTF needs it, with one UV for each vertex.

    A vertex on a UV seam needs copies. They follow the originals, so dropping them gives the mesh back.
    """

    faces: np.ndarray  # (F, 3) into the originals
    sources: np.ndarray  # (N,) the original of each glTF vertex
    indices: np.ndarray  # (3F,) into the glTF vertices
    uv: np.ndarray | None  # (N, 2), origin at the top left

    @classmethod
    def of(cls, topology: Surfaces) -> "MeshLayout":
        vertex_count = topology.vertices.shape[1]
        sources, indices, uv = np.arange(vertex_count), topology.faces.ravel(), None
        if topology.uv is not None and topology.uv_faces is not None:
            keys = indices.astype(np.int64) * len(topology.uv) + topology.uv_faces.ravel()
            pairs, pair_of_corner = np.unique(keys, return_inverse=True)
            vertex, uv_index = np.divmod(pairs, len(topology.uv))
            is_copy = np.diff(vertex, prepend=-1) == 0
            slots = np.where(is_copy, vertex_count + is_copy.cumsum() - 1, vertex)
            sources, indices = np.concatenate([sources, vertex[is_copy]]), slots[pair_of_corner]
            uv = np.zeros((len(sources), 2), "<f4")
            uv[slots] = topology.uv[uv_index] * (1, -1) + (0, 1)
        return cls(topology.faces, sources, indices.astype("<u2" if len(sources) < 2**16 else "<u4"), uv)

    def attributes(self, vertices: np.ndarray) -> dict[str, np.ndarray]:
        """Positions and normals. The normals come from the unsplit mesh, so seams do not show."""
        values = {"POSITION": vertices.astype("<f4"), "NORMAL": vertex_normals(vertices, self.faces)}
        return {name: array.take(self.sources, axis=0) for name, array in values.items()}


class GlbBuilder:
    """Collects the objects and arrays of a GLB."""

    def __init__(self) -> None:
        self._objects: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._arrays: list[np.ndarray] = []
        self._length = 0
        self._material = self.add("materials", name="clay", pbrMetallicRoughness=_CLAY, doubleSided=True)

    def use(self, layout: MeshLayout) -> None:
        """Set the layout that the following meshes share."""
        self._indices = self.add_array(layout.indices, target=_INDEX_BUFFER)
        self._shared = {} if layout.uv is None else self._add_attributes({"TEXCOORD_0": layout.uv})

    def add(self, kind: str, **fields: Any) -> int:
        """Append to one of glTF's top-level lists, and return the new index."""
        self._objects[kind].append(fields)
        return len(self._objects[kind]) - 1

    def add_array(self, array: np.ndarray, *, bounded: bool = False, **view_fields: int) -> int:
        """Store (N,) or (N, size) values, and return their accessor."""
        array = np.ascontiguousarray(array).reshape(len(array), -1)
        view = self.add("bufferViews", buffer=0, byteOffset=self._length, byteLength=array.nbytes, **view_fields)
        padding = np.zeros(-array.nbytes % 4, np.uint8)
        self._arrays += [array, padding]
        self._length += array.nbytes + padding.nbytes
        bounds = dict(zip(("min", "max"), bounding_box(array).tolist(), strict=True)) if bounded else {}
        return self.add(
            "accessors",
            bufferView=view,
            componentType=_COMPONENT_CODES[array.dtype],
            type=_ELEMENT_TYPES[array.shape[1]],
            count=len(array),
            **bounds,
        )

    def add_mesh(
        self,
        name: str,
        vertex_count: int,
        attributes: dict[str, np.ndarray],
        targets: list[dict[str, np.ndarray]] | None = None,
    ) -> int:
        primitive = {
            "attributes": self._add_attributes(attributes) | self._shared,
            "indices": self._indices,
            "material": self._material,
        }
        if targets:
            primitive["targets"] = [self._add_attributes(target) for target in targets]
        return self.add("meshes", name=name, primitives=[primitive], extras={VERTEX_COUNT: vertex_count})

    def add_animation(self, frames: int, fps: float, tracks: dict[tuple[int, str], np.ndarray]) -> None:
        """`tracks` maps a node and a property of it to the values at every frame."""
        times = self.add_array((np.arange(frames) / fps).astype("<f4"), bounded=True)
        samplers = [{"input": times, "output": self.add_array(values)} for values in tracks.values()]
        channels = [
            {"sampler": index, "target": {"node": node, "path": path}} for index, (node, path) in enumerate(tracks)
        ]
        self.add("animations", name="motion", samplers=samplers, channels=channels)

    def write(self, file: BinaryIO, root_nodes: list[int]) -> None:
        document = {
            "asset": {"version": "2.0", "generator": "DiffSurf"},
            "scene": 0,
            "scenes": [{"nodes": root_nodes}],
            "buffers": [{"byteLength": self._length}],
            **self._objects,
        }
        text = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
        text += b" " * (-len(text) % 4)
        length = HEADER.size + len(text) + CHUNK_HEADER.size + self._length
        if length >= 2**32:
            raise InputError("A GLB file holds at most 4 GB. Write fewer frames or meshes.")
        file.write(HEADER.pack(b"glTF", 2, length, len(text), b"JSON") + text)
        file.write(CHUNK_HEADER.pack(self._length, b"BIN\0"))
        for array in self._arrays:
            file.write(array.data)

    def _add_attributes(self, attributes: dict[str, np.ndarray]) -> dict[str, int]:
        return {
            name: self.add_array(array, bounded=name == "POSITION", target=_VERTEX_BUFFER)
            for name, array in attributes.items()
        }
