"""Which meshes there are, of which class and kit, and which are held out."""

import csv
import hashlib
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import trimesh

from diffsurf.errors import InputError
from diffsurf.formats.mesh_reader import reading

Split = Literal["train", "validation", "test"]

DEFAULT_OBJECTS = Path(__file__).resolve().parents[3] / "shared" / "data" / "objects"
_FURNITURE = Path("/usr/share/sweethome3d/furniture")
_SUFFIXES = (".obj", ".ply", ".stl", ".off", ".glb")
_HELD_OUT: dict[Split, float] = {"test": 0.14, "validation": 0.07}  # the most that any class loses


class Entry(NamedTuple):
    name: str
    label: str
    kit: str
    stamp: str  # changes when the mesh does
    load: Callable[[], trimesh.Trimesh]


def catalogue(folder: Path) -> list[Entry]:
    """The meshes of a folder of class folders, and those that its sweethome3d_index.csv lists, if it has one."""
    index = folder / "sweethome3d_index.csv"
    entries = [*_in_folders(folder / "meshes"), *_in_furniture(index)] if index.exists() else [*_in_folders(folder)]
    if not entries:
        raise InputError(f"{folder} must hold a folder for each class, with meshes ({' '.join(_SUFFIXES)}) inside")
    return entries


def splits(entries: list[Entry]) -> dict[str, Split]:
    """Each kit's split. A kit's meshes are often near copies, so they stay together."""
    sizes, kits = Counter(entry.label for entry in entries), dict[str, Counter[str]]()
    for entry in entries:
        kits.setdefault(entry.kit, Counter())[entry.label] += 1
    taken, chosen = {split: Counter[str]() for split in _HELD_OUT}, dict[str, Split]()
    # Large kits go first, or single meshes would fill the room.
    for kit in sorted(kits, key=lambda kit: (-min(kits[kit].total(), 5), hashlib.sha256(kit.encode()).digest())):
        chosen[kit] = "train"
        for split, share in _HELD_OUT.items():
            if all(count <= share * sizes[label] for label, count in (taken[split] + kits[kit]).items()):
                chosen[kit] = split
                taken[split] += kits[kit]
                break
    return chosen


def _in_folders(folder: Path) -> Iterator[Entry]:
    for path in sorted(folder.glob("*/**/*")):
        parts = path.relative_to(folder).parts
        if path.suffix.lower() in _SUFFIXES and not any(part.startswith(".") for part in parts):
            kit = parts[1] if len(parts) > 2 else path.stem.partition("_")[0]
            stamp = f"{path.stat().st_size} {path.stat().st_mtime_ns}"
            yield Entry(str(path), parts[0], kit, stamp, partial(_load_file, path))


def _in_furniture(index: Path) -> Iterator[Entry]:
    if not _FURNITURE.is_dir():
        raise InputError(f"{index} lists models of Debian's sweethome3d-furniture: install that package")
    for row in csv.DictReader(index.read_text("utf-8").splitlines()):
        yield Entry(row["obj_in_library"], row["class"], row["creator"], str(row), partial(_load_furniture, row))


def _load_file(path: Path) -> trimesh.Trimesh:
    with reading(path):
        mesh = trimesh.load_mesh(path, skip_materials=True)
        if not mesh.area > 0:
            raise InputError("it has no faces")
        return mesh


def _load_furniture(row: dict[str, str]) -> trimesh.Trimesh:
    with zipfile.ZipFile(_FURNITURE / row["library"]) as archive:
        text = archive.read(row["obj_in_library"]).decode("latin-1")
    mesh = trimesh.load_mesh(io.StringIO(text), "obj", skip_materials=True, process=False)
    if row["model_rotation"]:
        mesh.vertices = mesh.vertices @ np.array(row["model_rotation"].split(), float).reshape(3, 3).T
    mesh.vertices *= np.array([row[f"{side}_cm"] for side in ("width", "height", "depth")], float) / mesh.extents
    return mesh
