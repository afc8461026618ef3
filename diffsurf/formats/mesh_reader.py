"""Read vertices in the order that the file holds them, which is how a model knows which is which."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from diffsurf.errors import InputError
from diffsurf.formats.glb_reader import read_glb
from diffsurf.formats.mesh_writers import OBJ_HEADER

_MOST_BYTES = 2**30


def read_vertices(path: str | Path) -> np.ndarray:
    """The (B, V, 3) float32 vertices in an OBJ, PLY, GLB, NPZ or NPY file. Raises `InputError` if bad."""
    path = Path(path)
    with reading(path), np.errstate(all="ignore"):  # what overflows is reported, as infinite
        return _checked(_read(path))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns any failure in the block into an `InputError` that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise InputError(f"Cannot read {path}: it declares more data than memory holds.") from error
    except Exception as error:  # parsers raise all kinds on a file that is not what it claims to be
        raise InputError(f"Cannot read {path}: it is damaged or truncated ({error}).") from error


def _read(path: Path) -> np.ndarray:
    size, suffix = path.stat().st_size, path.suffix.lower()
    if not path.is_file():
        raise InputError("it is not a file")
    if suffix == ".stl":
        raise InputError("STL does not keep the order of vertices. Use OBJ, PLY, GLB or NPZ")
    if suffix not in _READERS:
        raise InputError(f"the suffix of a mesh must be one of {', '.join(_READERS)}")
    if size == 0:
        raise InputError("it is empty")
    _check_size(size)
    return _READERS[suffix](path)


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise InputError(f"it is too large: the limit is {_MOST_BYTES / 2**30:g} GB")


def _checked(vertices: np.ndarray) -> np.ndarray:
    if vertices.size == 0:
        raise InputError("it holds no vertices")
    if vertices.dtype.kind not in "fiu" or vertices.ndim not in (2, 3) or vertices.shape[-1] != 3:
        found = f"{vertices.dtype} of shape {vertices.shape}"
        raise InputError(f"vertices must be numbers of shape (V, 3) or (B, V, 3), not {found}")
    vertices = vertices.astype(np.float32, copy=False).reshape(-1, *vertices.shape[-2:])
    if not (finite := np.isfinite(vertices)).all():
        mesh, vertex, _ = np.unravel_index(finite.argmin(), finite.shape)
        raise InputError(f"vertex {vertex} of mesh {mesh} is NaN or infinite")
    return vertices


def _read_obj(path: Path) -> np.ndarray:
    # Mesh libraries split and reorder OBJ's vertices at UV seams, so the `v` lines are read here.
    text = path.read_text("utf-8-sig", errors="replace")
    vertices, face_count = [], 0
    for number, line in enumerate(text.split("\n"), start=1):
        keyword, *fields = line.partition("#")[0].split() or [""]
        if keyword == "v":
            try:
                x, y, z = map(float, fields[:3])
            except ValueError:
                raise InputError(f"line {number} should hold three numbers: {line[:80]!r}") from None
            vertices.append((x, y, z))
        face_count += keyword == "f" and len(fields) >= 3
    if vertices and not face_count:
        raise InputError("it has no faces, so it looks truncated. Use PLY or NPY for bare points")
    if (stated := re.match(rf"{re.escape(OBJ_HEADER)} (\d+)", text)) and face_count < int(stated[1]):
        raise InputError(f"it is truncated, with {face_count} of the {stated[1]} faces that line 1 states")
    return np.array(vertices)


def _read_ply(path: Path) -> np.ndarray:
    from trimesh.exchange.ply import load_ply

    with path.open("rb") as file:
        mesh = load_ply(file, fix_texture=False, skip_materials=True)
    for name, element in mesh["metadata"]["_ply_raw"].items():
        data = element.get("data", ())
        rows = min(map(len, data.values()), default=0) if isinstance(data, dict) else len(data)
        if rows < element["length"]:
            raise InputError(f"it is truncated, with {rows} of its {element['length']} {name} rows")
    return np.asarray(mesh.get("vertices", ()), float)


def _read_glb(path: Path) -> np.ndarray:
    meshes: list[np.ndarray] = []
    for vertices in read_glb(path.read_bytes()):
        meshes.append(vertices.astype(np.float32))
        if len(vertices) != len(meshes[0]):
            raise InputError(f"its meshes differ in size, with {len(meshes[0])} and {len(vertices)} vertices")
        _check_size(len(meshes) * meshes[0].nbytes)
    return np.array(meshes)


def _read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _read_npz(path: Path) -> np.ndarray:
    with zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        if "vertices" not in names:
            raise InputError(f"it has no array named 'vertices', only {names}")
        _check_size(archive.getinfo("vertices.npy").file_size)
        with archive.open("vertices.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)


_READERS: dict[str, Callable[[Path], np.ndarray]] = {
    ".obj": _read_obj,
    ".ply": _read_ply,
    ".glb": _read_glb,
    ".npz": _read_npz,
    ".npy": _read_npy,
}
