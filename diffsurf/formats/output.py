"""Write meshes and characters in the format that the output path asks for."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO

import numpy as np

from diffsurf.character import Character
from diffsurf.errors import InputError
from diffsurf.formats import glb_writer, previews
from diffsurf.formats.atomic import NumberedFiles, atomic_file
from diffsurf.formats.bvh_writer import write_bvh
from diffsurf.formats.destination import ONE_MESH_FORMATS, check_output
from diffsurf.formats.gltf import MeshLayout
from diffsurf.formats.mesh_writers import obj_encoder, ply_encoder, stl_encoder, write_npz
from diffsurf.surfaces import ObjectSurface, Surfaces

_ENCODERS = {"obj": obj_encoder, "ply": ply_encoder, "stl": stl_encoder}
_RIG_WRITERS = {"glb": glb_writer.write_rigged, "bvh": write_bvh, "gif": previews.write_character_gif}
_FRAMES_A_BATCH = 128
_FRAMES_ON_A_SHEET = 36


def write_surfaces(
    batches: Iterable[Surfaces], out: str | Path, *, count: int, format: str = "glb", fps: float | None = None
) -> list[Path]:
    """Write `count` meshes, taking `batches` one at a time, and return the files made.

    `out` is a file whose suffix picks the format, or a folder that gets a numbered file in `format` for
    each mesh. With `fps` the meshes are frames: a GLB plays them if they share their faces, and
    otherwise sets them side by side.
    """
    destination = check_output(out, count, format, fps=fps)
    path, format = destination.path, destination.format
    batches = _checked(batches, count)
    if destination.is_folder:
        return _write_each(batches, NumberedFiles(path, "mesh", f".{format}"), format)
    first = next(batches)
    batches = chain([first], batches)
    if count > 1 and (format in ONE_MESH_FORMATS or (format == "npz" and isinstance(first, ObjectSurface))):
        return _write_each(batches, NumberedFiles(path.parent, path.stem, path.suffix), format)
    with atomic_file(path) as file:
        _write_together(file, batches, format, count, fps)
    return [path]


def write_character(character: Character, out: str | Path, *, format: str = "glb") -> list[Path]:
    """Write a rigged body and its motion, and return the files made.

    A .glb is skinned and animated, a .bvh holds the skeleton's motion, and a .gif or .png is a preview.
    Any other `out` gets the posed mesh of each frame, as from `write_surfaces`.
    """
    destination = check_output(out, len(character), format, fps=character.fps, rigged=True)
    if not (np.isfinite(character.rotations).all() and np.isfinite(character.root_positions).all()):
        raise InputError("Cannot write a motion that holds NaN or infinity.")
    if not destination.is_folder and destination.format in _RIG_WRITERS:
        with atomic_file(destination.path) as file:
            _RIG_WRITERS[destination.format](file, character)
        return [destination.path]

    frames = np.arange(len(character))
    if not destination.is_folder and destination.format == "png":
        frames = np.linspace(0, frames[-1], min(len(frames), _FRAMES_ON_A_SHEET)).round().astype(int)
    batches = map(character.surfaces, np.split(frames, range(_FRAMES_A_BATCH, len(frames), _FRAMES_A_BATCH)))
    return write_surfaces(batches, out, count=len(frames), format=format, fps=character.fps)


def _write_together(file: BinaryIO, batches: Iterable[Surfaces], format: str, count: int, fps: float | None) -> None:
    if format == "npz":
        write_npz(file, _of_one_topology(batches), count, fps)
        return
    groups = [_joined(list(alike)) for _, alike in groupby(batches, _topology)]
    if format == "gif":
        previews.write_gif(file, groups, fps)
    elif format == "png":
        previews.write_sheet(file, groups)
    elif format in _ENCODERS:
        file.write(_ENCODERS[format](groups[0])(groups[0].vertices[0]))
    elif fps is not None and count > 1 and len(groups) == 1:
        glb_writer.write_morph(file, MeshLayout.of(groups[0]), groups[0].vertices, fps)
    else:
        glb_writer.write_static(file, [(MeshLayout.of(group), group.vertices) for group in groups])


def _joined(parts: list[Surfaces]) -> Surfaces:
    vertices, joints = (
        np.concatenate([part.vertices for part in parts]),
        np.concatenate([part.joints for part in parts]),
    )
    return replace(parts[0], vertices=vertices, joints=joints)


def _write_each(batches: Iterable[Surfaces], files: NumberedFiles, format: str) -> list[Path]:
    paths = []
    for _, alike in groupby(batches, _topology):
        encode = None
        for batch in alike:
            encode = encode or _encoder(batch, format)
            for row in range(len(batch)):
                paths.append(
                    files.add(encode(replace(batch, vertices=batch.vertices[[row]], joints=batch.joints[[row]])))
                )
    return paths


def _encoder(topology: Surfaces, format: str) -> Callable[[Surfaces], bytes]:
    """Turns one mesh into a file's contents. What depends on the topology alone is worked out once."""
    if format in _ENCODERS:
        encode_vertices = _ENCODERS[format](topology)
        return lambda mesh: encode_vertices(mesh.vertices[0])
    layout = MeshLayout.of(topology)

    def encode(mesh: Surfaces) -> bytes:
        file = io.BytesIO()
        if format == "glb":
            glb_writer.write_static(file, [(layout, mesh.vertices)])
        else:
            _write_together(file, [mesh], format, count=1, fps=None)
        return file.getvalue()

    return encode


def _topology(batch: Surfaces) -> tuple[int, bytes]:
    return batch.vertices.shape[1], batch.faces.astype(np.int32).tobytes()


def _of_one_topology(batches: Iterable[Surfaces]) -> Iterator[Surfaces]:
    for changes, (_, alike) in enumerate(groupby(batches, _topology)):
        if changes:
            raise InputError("Meshes with different faces cannot share this file. Write them to a folder.")
        yield from alike


def _checked(batches: Iterable[Surfaces], count: int) -> Iterator[Surfaces]:
    seen = 0
    for batch in batches:
        seen += len(batch)
        if seen > count:
            raise InputError(f"count is {count}, but the batches hold more meshes.")
        if not np.isfinite(batch.vertices).all():
            raise InputError("Cannot write a mesh that holds NaN or infinity.")
        yield batch
    if seen < count:
        raise InputError(f"count is {count}, but the batches hold only {seen} meshes.")
