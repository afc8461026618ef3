"""One pass over a folder, which checks that its meshes belong together and copies them into flat files."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from tqdm import tqdm

from diffsurf.errors import InputError
from train.folder.files import SHARED, Arrays, fingerprint, read_file
from train.folder.store import Table

FEWEST_MESHES = 4
_FEWEST_VERTICES = 16
_Trait = TypeVar("_Trait", bound=Hashable)


class Scan(NamedTuple):
    vertices: Table
    joints: Table
    shared: Arrays
    digest: str
    """Changes with the meshes' content, and not with their files' names or dates."""


def scan(folder: Path, paths: list[Path], metres: float, cache: Path) -> Scan:
    tables = {name: Table(cache / name) for name in ("vertices", "joints")}
    vertex_counts, joint_counts, connectivity = {}, {}, {}
    shared: Arrays = {}
    digest = hashlib.sha256(str(metres).encode())
    for path in tqdm(paths, desc="Reading", unit=" files", delay=2, leave=False):
        arrays = read_file(path)
        if "faces" in arrays:
            connectivity[path] = (len(arrays["faces"]), fingerprint(arrays["faces"]))
        # Texture coordinates go face by face, so they count only with the face list that is kept.
        names = [name for name in SHARED if not (name.startswith("uv") and "faces" in shared)]
        shared = {name: arrays[name] for name in names if name in arrays and arrays[name].size} | shared
        if "vertices" in arrays:
            vertex_counts[path] = arrays["vertices"].shape[1]
            arrays.setdefault("joints", arrays["vertices"][:, :0])
            joint_counts[path] = arrays["joints"].shape[1]
            for name, table in tables.items():
                table.append(arrays[name] * metres)
                digest.update(arrays[name].tobytes())

    if not vertex_counts:
        raise InputError(f"{folder} holds no OBJ, PLY, NPZ or NPY meshes")
    num_vertices = _agreed(vertex_counts, lambda odd, usual: f"has {odd} vertices, where the others have {usual}")
    if connectivity:
        _agreed(connectivity, _other_faces)
    _agreed(joint_counts, lambda odd, usual: f"has {odd} joints, where the others have {usual}")
    if (count := len(tables["vertices"])) < FEWEST_MESHES:
        raise InputError(f"training needs at least {FEWEST_MESHES} meshes, and {folder} holds {count}")
    if num_vertices < _FEWEST_VERTICES:
        raise InputError(f"meshes need at least {_FEWEST_VERTICES} vertices, and those of {folder} have {num_vertices}")
    for name, size in (("faces", num_vertices), ("uv_faces", len(shared.get("uv", ())))):
        if name in shared and not 0 <= shared[name].min() <= shared[name].max() < size:
            raise InputError(f"the {name} of {next(iter(connectivity), folder)} must be indices from 0 to {size - 1}")
    for name in sorted(shared):
        digest.update(shared[name].tobytes())
    return Scan(tables["vertices"], tables["joints"], shared, digest.hexdigest())


def _other_faces(odd: tuple[int, bytes], usual: tuple[int, bytes]) -> str:
    if odd[0] != usual[0]:
        return f"has {odd[0]} triangles, where the others have {usual[0]}"
    return "joins its vertices into other triangles than the rest do"


def _agreed(traits: Mapping[Path, _Trait], describe: Callable[[_Trait, _Trait], str]) -> _Trait:
    """What all files have in common. The majority is right, so that an odd first file is the one named."""
    usual = Counter(traits.values()).most_common(1)[0][0]
    if odd := [path for path, trait in traits.items() if trait != usual]:
        lines = [f"{path} {describe(traits[path], usual)}" for path in odd[:10]]
        lines += [f"and {len(odd) - 10} more files differ"] * (len(odd) > 10)
        raise InputError("\n  ".join(["all meshes must have one topology, but", *lines]))
    return usual
