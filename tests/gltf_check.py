"""Checks on GLB files that share no code with the writer: Khronos's validator, and a plain player."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from trimesh.transformations import quaternion_matrix, translation_matrix

_PROJECT = Path(__file__).resolve().parents[1]
_VALIDATE = """
require("gltf-validator")
  .validateBytes(new Uint8Array(require("fs").readFileSync(process.argv[1])))
  .then((report) => console.log(JSON.stringify(report.issues)));
"""
_DTYPES = {5121: np.uint8, 5123: np.uint16, 5125: np.uint32, 5126: np.float32}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def validate(path):
    """Assert that the Khronos validator finds no error and has no warning."""
    if not (shutil.which("node") and (_PROJECT / "node_modules" / "gltf-validator").is_dir()):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the glTF validator is not installed: run `npm install`")
    command = ["node", "-e", _VALIDATE, str(Path(path).resolve())]
    issues = json.loads(subprocess.run(command, cwd=_PROJECT, stdout=subprocess.PIPE, check=True).stdout)
    assert issues["numErrors"] == issues["numWarnings"] == 0, issues["messages"]


def load(path):
    """The file's JSON, and a function from an accessor's index to its array."""
    contents = Path(path).read_bytes()
    end_of_json = 20 + int.from_bytes(contents[12:16], "little")
    document = json.loads(contents[20:end_of_json])

    def array(index):
        accessor = document["accessors"][index]
        start = end_of_json + 8 + document["bufferViews"][accessor["bufferView"]]["byteOffset"]
        width, dtype = _WIDTHS[accessor["type"]], _DTYPES[accessor["componentType"]]
        return np.frombuffer(contents, dtype, accessor["count"] * width, start).reshape(-1, width)

    return document, array


def play(path, frame):
    """The (V, 3) vertices of a skinned or morphing GLB at a key frame. `None` plays no animation."""
    document, array = load(path)
    nodes = document["nodes"]
    for animation in document["animations"] if frame is not None else []:
        for channel in animation["channels"]:
            sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
            keys = array(sampler["output"]).reshape(len(array(sampler["input"])), -1)
            nodes[target["node"]][target["path"]] = keys[frame]

    body = next(node for node in nodes if "mesh" in node)
    mesh = document["meshes"][body["mesh"]]
    (primitive,) = mesh["primitives"]
    attributes = {name: array(index) for name, index in primitive["attributes"].items()}
    vertices = attributes["POSITION"].astype(float)
    for weight, target in zip(body.get("weights", []), primitive.get("targets", []), strict=False):
        vertices += weight * array(target["POSITION"])
    if "skin" in body:
        skin = document["skins"][body["skin"]]
        rest, vertices = np.c_[vertices, np.ones(len(vertices))], np.zeros_like(vertices)
        for bone, inverse_bind in enumerate(array(skin["inverseBindMatrices"])):
            matrix = _world_matrix(nodes, skin["joints"][bone]) @ inverse_bind.reshape(4, 4, order="F")
            share = (attributes["WEIGHTS_0"] * (attributes["JOINTS_0"] == bone)).sum(1, keepdims=True)
            vertices += share * (rest @ matrix.T)[:, :3]
    return vertices[: mesh["extras"]["diffsurf_vertex_count"]]


def _world_matrix(nodes, index):
    x, y, z, w = nodes[index].get("rotation", (0, 0, 0, 1))
    local = translation_matrix(nodes[index].get("translation", (0, 0, 0))) @ quaternion_matrix((w, x, y, z))
    parent = next((other for other, node in enumerate(nodes) if index in node.get("children", [])), None)
    return local if parent is None else _world_matrix(nodes, parent) @ local
