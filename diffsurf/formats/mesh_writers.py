"""OBJ, PLY, STL and NPZ. An encoder prepares what a topology shares, then turns vertices into bytes."""

import zipfile
from collections.abc import Callable, Iterable
from itertools import chain
from typing import BinaryIO

import numpy as np

from diffsurf.geometry.render import face_normals, unit_normals
from diffsurf.surfaces import ObjectSurface, Surfaces

Encoder = Callable[[np.ndarray], bytes]

OBJ_HEADER = "# DiffSurf mesh, in metres with Y up. Faces:"


def format_rows(row_format: str, rows: np.ndarray) -> bytes:
    """A line of text for each row, several times faster than `np.savetxt`."""
    return (f"{row_format}\n" * len(rows) % tuple(rows.ravel().tolist())).encode()


def obj_encoder(topology: Surfaces) -> Encoder:
    header = f"{OBJ_HEADER} {len(topology.faces)}\n".encode()
    if topology.uv is None or topology.uv_faces is None:
        uv, faces = b"", format_rows("f %d %d %d", topology.faces + 1)
    else:
        corners = np.stack([topology.faces, topology.uv_faces], axis=-1) + 1
        uv, faces = format_rows("vt %.6f %.6f", topology.uv), format_rows("f %d/%d %d/%d %d/%d", corners)
    shared = uv + b"s 1\n" + faces
    return lambda vertices: header + format_rows("v %.6f %.6f %.6f", vertices) + shared


def ply_encoder(topology: Surfaces) -> Encoder:
    header = (
        "ply\nformat binary_little_endian 1.0\ncomment DiffSurf mesh, in metres with Y up\n"
        f"element vertex {topology.vertices.shape[1]}\nproperty float x\nproperty float y\nproperty float z\n"
        f"element face {len(topology.faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()
    faces = np.empty(len(topology.faces), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, topology.faces
    return lambda vertices: header + vertices.astype("<f4").tobytes() + faces.tobytes()


def stl_encoder(topology: Surfaces) -> Encoder:
    faces = topology.faces
    header = b"DiffSurf mesh, in metres with Y up".ljust(80) + len(faces).to_bytes(4, "little")
    facets = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])

    def encode(vertices: np.ndarray) -> bytes:
        facets["normal"] = unit_normals(face_normals(vertices, faces))
        facets["corners"] = vertices.take(faces, axis=0)
        return header + facets.tobytes()

    return encode


def write_npz(file: BinaryIO, batches: Iterable[Surfaces], count: int, fps: float | None) -> None:
    """Vertices go to the file batch by batch, which `np.savez` cannot do."""
    batches = iter(batches)
    first = next(batches)
    joints = np.empty((count, *first.joints.shape[1:]), np.float32)
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("vertices.npy", "w", force_zip64=True) as member:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, *first.vertices.shape[1:])}
            np.lib.format.write_array_header_1_0(member, header)
            row = 0
            for batch in chain([first], batches):
                member.write(batch.vertices.astype("<f4", copy=False).tobytes())
                joints[row : row + len(batch)] = batch.joints
                row += len(batch)
        arrays = {"faces": first.faces, "joints": joints, "joint_names": np.array(first.joint_names, str)}
        if isinstance(first, ObjectSurface):
            arrays |= {"points": first.points, "normals": first.normals}
        if fps is not None:
            arrays["fps"] = np.array(fps, float)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
