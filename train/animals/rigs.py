"""Reads a skinned glTF animal: its skin, its skeleton and its clips."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from diffsurf.formats.glb_reader import _Glb

FPS = 30


@dataclass(frozen=True)
class Rig:
    """In the bind pose, in the file's own unit."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray
    weights: np.ndarray  # (V, K)
    bone_names: list[str]
    bone_parents: list[int]
    bone_heads: np.ndarray  # (K, 3)
    clips: dict[str, np.ndarray]  # (F, K, 4, 4): from the bind pose to each frame


def read_rig(path: Path) -> Rig:
    return _RigFile(path).rig()


class _RigFile(_Glb):
    def __init__(self, path: Path) -> None:
        if path.suffix == ".glb":
            super().__init__(path.read_bytes())
        else:
            self.document, self._tracks = json.loads(path.read_text()), {}
            self._binary = memoryview(base64.b64decode(self.document["buffers"][0].pop("uri").partition(",")[2]))

    def rig(self) -> Rig:
        nodes = self.document["nodes"]
        skinned = [(self.document["meshes"][node["mesh"]], node["skin"]) for node in nodes if "skin" in node]
        mesh, skin_index = max(skinned, key=lambda pair: len(self._attribute(pair[0], "POSITION")))
        skin = self.document["skins"][skin_index]
        bones = skin["joints"]
        unbind = self._array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2).astype(float)
        parent_of = {child: index for index, node in enumerate(nodes) for child in node.get("children", [])}
        return Rig(
            *self._body(mesh, len(bones)),
            bone_names=[nodes[bone]["name"] for bone in bones],
            bone_parents=[bones.index(parent_of[bone]) if parent_of.get(bone) in bones else -1 for bone in bones],
            bone_heads=np.linalg.inv(unbind)[:, :3, 3],
            clips={
                clip["name"]: self._play(clip, parent_of, bones) @ unbind
                for clip in self.document.get("animations", [])
            },
        )

    def _body(self, mesh: dict[str, Any], bone_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The largest welded piece, which leaves out horns, eyes and backpacks."""
        positions = self._attribute(mesh, "POSITION").astype(float)
        starts = np.cumsum([0] + [len(self._array(part["attributes"]["POSITION"])) for part in mesh["primitives"]])
        corners = [
            self._array(part["indices"]) + start for part, start in zip(mesh["primitives"], starts, strict=False)
        ]
        weights = np.zeros((len(positions), bone_count))
        rows = np.arange(len(positions))[:, None]
        np.add.at(weights, (rows, self._attribute(mesh, "JOINTS_0")), self._attribute(mesh, "WEIGHTS_0"))

        first, welded = trimesh.grouping.unique_rows(positions / np.ptp(positions), digits=5)
        faces = welded[np.concatenate(corners).reshape(-1, 3)]
        piece = np.sort(max(trimesh.graph.connected_components(trimesh.geometry.faces_to_edges(faces)), key=len))
        faces = np.searchsorted(piece, faces[np.isin(faces[:, 0], piece)])
        weights = weights[first[piece]]
        return positions[first[piece]], faces, weights / weights.sum(1, keepdims=True)

    def _play(self, clip: dict[str, Any], parent_of: dict[int, int], bones: list[int]) -> np.ndarray:
        """(F, K, 4, 4) the bones' places in the world."""
        samplers = {
            (channel["target"]["node"], channel["target"]["path"]): clip["samplers"][channel["sampler"]]
            for channel in clip["channels"]
        }
        times = np.arange(0, max(self._array(each["input"]).max() for each in clip["samplers"]) + 1e-4, 1 / FPS)

        def track(node: int, path: str, default: list[float]) -> np.ndarray:
            if (sampler := samplers.get((node, path))) is None:
                return np.tile(self.document["nodes"][node].get(path, default), (len(times), 1))
            keys, values = self._array(sampler["input"])[:, 0], self._array(sampler["output"]).astype(float)
            if path == "rotation":  # q and -q are one rotation, and a blend of them is none
                values[1:] *= np.cumprod(np.where((values[1:] * values[:-1]).sum(1) < 0, -1, 1))[:, None]
            return np.stack([np.interp(times, keys, column) for column in values.T], axis=1)

        world: dict[int | None, np.ndarray] = {None: np.eye(4)}

        def place(node: int | None) -> np.ndarray:
            if node is not None and node not in world:
                local = np.tile(np.eye(4), (len(times), 1, 1))
                turns = Rotation.from_quat(track(node, "rotation", [0, 0, 0, 1])).as_matrix()
                local[:, :3, :3] = turns * track(node, "scale", [1, 1, 1])[:, None]
                local[:, :3, 3] = track(node, "translation", [0, 0, 0])
                world[node] = place(parent_of.get(node)) @ local
            return world[node]

        return np.stack([place(bone) for bone in bones], axis=1)
