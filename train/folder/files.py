"""What one file of a training folder holds."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from trimesh.exchange.ply import load_ply
from trimesh.geometry import triangulate_quads

from diffsurf.errors import InputError
from diffsurf.formats.mesh_reader import read_vertices, reading

Arrays = dict[str, np.ndarray]

# Arrays that describe all meshes. One file may give them for the others.
SHARED = ("faces", "uv", "uv_faces", "joint_regressor", "joint_names", "joint_parents")
_SMPL_NAMES = {"f": "faces", "J_regressor": "joint_regressor"}
_JOINTS_SUFFIX = ".joints.npy"


def list_files(folder: Path, skip: Path) -> list[Path]:
    """Every file below `folder` that training reads, apart from hidden ones and those below `skip`."""
    if not folder.is_dir():
        raise InputError(f"--data must be a folder of meshes, and {folder} is not a folder")
    skip = skip.resolve()
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _READERS
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
        and not path.resolve().is_relative_to(skip)
    )


def read_file(path: Path) -> Arrays:
    """`vertices` (B, V, 3), `joints` (B, J, 3) and the `SHARED` arrays, as far as the file has them."""
    if path.name.endswith(_JOINTS_SUFFIX):
        return {}
    with reading(path):
        arrays = _READERS[path.suffix.lower()](path)
    if "vertices" not in arrays:
        return arrays
    arrays["vertices"] = read_vertices(path)
    if (beside := path.with_suffix(_JOINTS_SUFFIX)).exists():
        arrays["joints"] = read_vertices(beside)
    with reading(path):
        _check_mesh(arrays)
    return arrays


def fingerprint(faces: np.ndarray) -> bytes:
    """The same for the same triangles, in whatever order a file lists them."""
    triangles = np.sort(faces.astype(np.int64), axis=1)
    return hashlib.sha256(triangles[np.lexsort(triangles.T)].tobytes()).digest()


def _check_mesh(arrays: Arrays) -> None:
    count = len(arrays["vertices"])
    if (joints := arrays.pop("joints", None)) is None or not joints.size:
        return
    stacked = joints[None] if joints.ndim == 2 else joints
    if stacked.ndim != 3 or len(stacked) != count or stacked.shape[2] != 3 or not np.isfinite(stacked).all():
        raise InputError(f"its joints must be finite and of shape ({count}, J, 3), and have shape {joints.shape}")
    arrays["joints"] = stacked.astype(np.float32)


def _triangles(polygons: np.ndarray) -> np.ndarray:
    if polygons.dtype.kind not in "iu" or polygons.ndim != 2 or polygons.shape[1] not in (3, 4):
        raise InputError(f"faces must be integers of shape (F, 3) or (F, 4), not {polygons.dtype} {polygons.shape}")
    return triangulate_quads(polygons).astype(np.int64)


# Each reader leaves the vertices to `read_vertices`, and only marks that the file has some.
_HAS_VERTICES = {"vertices": np.empty(0)}


def _read_obj(path: Path) -> Arrays:
    uv: list[list[float]] = []
    corners: list[list[int]] = []
    vertex_count = 0
    for line in path.read_text("utf-8-sig", errors="replace").split("\n"):
        keyword, *fields = line.partition("#")[0].split() or [""]
        vertex_count += keyword == "v"
        if keyword == "vt":
            uv.append([float(field) for field in (*fields, "0")[:2]])
        elif keyword == "f":
            polygon = [[int(index or 0) for index in f"{field}/".split("/")[:2]] for field in fields]
            # Indices count from 1, or back from the latest. A missing one becomes -1.
            polygon = [[v - 1 if v >= 0 else vertex_count + v, t - 1 if t >= 0 else len(uv) + t] for v, t in polygon]
            corners += [polygon[corner] for last in range(2, len(polygon)) for corner in (0, last - 1, last)]
    faces, uv_faces = np.array(corners, np.int64).reshape(-1, 3, 2).transpose(2, 0, 1)
    textured = {"uv": np.array(uv), "uv_faces": uv_faces} if uv and (uv_faces >= 0).all() else {}
    return {**_HAS_VERTICES, "faces": faces, **textured}


def _read_ply(path: Path) -> Arrays:
    with path.open("rb") as file:
        faces = load_ply(file, fix_texture=False, skip_materials=True).get("faces")
    return {**_HAS_VERTICES, **({} if faces is None or not len(faces) else {"faces": _triangles(np.asarray(faces))})}


def _read_npz(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as archive:
        names = {_SMPL_NAMES.get(name, name): name for name in archive.files}
        arrays = {name: archive[names[name]] for name in (*SHARED, "joints") if name in names}
        if "kintree_table" in names:
            arrays["joint_parents"] = np.array([-1, *archive["kintree_table"][0, 1:].tolist()])
    if "faces" in arrays:
        arrays["faces"] = _triangles(arrays["faces"])
    if "vertices" in names:
        return {**_HAS_VERTICES, **arrays}
    if "joints" in arrays or not arrays:
        raise InputError(f"it has no array named 'vertices', only {sorted(names.values())}")
    return arrays


def _read_npy(path: Path) -> Arrays:
    name = _SMPL_NAMES.get(path.stem, path.stem)
    if name not in SHARED:
        return {**_HAS_VERTICES}
    array = np.load(path, allow_pickle=False)
    return {name: _triangles(array) if name == "faces" else array}


_READERS: dict[str, Callable[[Path], Arrays]] = {
    ".obj": _read_obj,
    ".ply": _read_ply,
    ".npz": _read_npz,
    ".npy": _read_npy,
}
