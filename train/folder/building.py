"""From a folder to aligned, memory-mapped tables in the run's folder, built once."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.formats.motion.units import UNITS, parse_unit
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.training.checkpoint import save_atomically
from train.folder import alignment, skeleton
from train.folder.blending import Blender
from train.folder.files import Arrays, fingerprint, list_files
from train.folder.options import FolderRecipe
from train.folder.scan import scan
from train.folder.store import Table

FEW_MESHES = 300
_DEFAULT_BLENDS = 2000
_SAMPLE = 200


def built(recipe: FolderRecipe, base: SurfacePipeline | None) -> tuple[Path, dict[str, Any]]:
    """The tables' folder and their index. They are built anew if a file, an option or this code has changed."""
    if recipe.data is None:
        raise InputError("give a folder of meshes: --data FOLDER")
    if (unit := parse_unit(recipe.units)) is None:
        raise InputError(f"--units must be one of {', '.join(UNITS)} or a number of metres, not {recipe.units!r}")
    if (recipe.blends or 0) < 0:
        raise InputError("--blends must not be negative")
    if recipe.data.resolve().is_relative_to(recipe.output.resolve()):
        raise InputError(f"{recipe.data} lies in {recipe.output}, which the run writes to: choose another --output")
    paths = list_files(recipe.data, skip=recipe.output)
    options = [recipe.align, recipe.blends, recipe.seed, recipe.base]
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.exists()]
    code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    key = _digest([stamps, code, unit.metres, options])

    cache = recipe.output / ".meshes"
    index = cache / f"{key}.pt"
    with FileLock(recipe.output / ".meshes.lock"):
        if not index.exists():
            shutil.rmtree(cache, ignore_errors=True)
            cache.mkdir()
            try:
                contents = _build(recipe, recipe.data, paths, unit.metres, base, cache)
            except InputError:
                shutil.rmtree(cache)
                raise
            for table in cache.iterdir():
                with table.open("ab") as file:
                    os.fsync(file.fileno())
            # The index comes last, so that a build that was killed is never taken for a whole one.
            save_atomically({**contents, "digest": _digest([contents["digest"], options])}, index)
    return cache, torch.load(index, weights_only=True)


def _digest(values: list[Any]) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


def _build(
    recipe: FolderRecipe, folder: Path, paths: list[Path], metres: float, base: SurfacePipeline | None, cache: Path
) -> dict[str, Any]:
    vertices, joints, shared, digest = scan(folder, paths, metres, cache)
    count, num_vertices, _ = vertices.shape
    faces = _faces(folder, shared, num_vertices, base)
    regressor = None if joints.shape[1] else skeleton.given_regressor(shared, num_vertices)
    if base is not None:
        aligner = alignment.to_model(base, f"a mesh of {folder}")
    else:
        aligner = alignment.to_each_other(vertices.sample(_SAMPLE)) if recipe.align else alignment.as_they_are

    attributes = Table(cache / "attributes")
    for rows in vertices.chunks():
        examples = aligner(vertices[rows], joints[rows] if regressor is None else regressor @ vertices[rows])
        vertices[rows] = examples.vertices
        attributes.append(examples.attributes.flatten())
    num_joints = examples.attributes.joints.shape[1]
    sample = vertices.sample(_SAMPLE)
    sample_joints = attributes.sample(_SAMPLE)[:, : 3 * num_joints].unflatten(1, (num_joints, 3))
    if sample.std(0).max() <= 1e-5 * sample[0].std(0).max():
        raise InputError(f"the meshes of {folder} all have the same shape, so there is nothing to learn")
    if base is None:
        names, parents = skeleton.joint_names(shared, num_joints), skeleton.joint_parents(shared, sample_joints)
    else:
        names, parents = base.joint_names, list(base.transformer.config.joint_parents)

    # A small set needs every mesh, and is checked on its own training set.
    held_out = torch.arange(0) if count < FEW_MESHES else torch.arange(0, count, max(20, count // 1000))
    if blends := _DEFAULT_BLENDS * (count < FEW_MESHES) if recipe.blends is None else recipe.blends:
        regressor = skeleton.fitted_regressor(sample, sample_joints) if regressor is None else regressor
        generator = torch.Generator().manual_seed(recipe.seed)
        order = torch.randperm(count, generator=generator)
        blender = Blender(vertices[order[~torch.isin(order, held_out)][:FEW_MESHES]], faces)
        for batch in filter(len, blender.blends(blends, generator)):
            examples = aligner(batch, regressor @ batch)
            vertices.append(examples.vertices)
            attributes.append(examples.attributes.flatten())

    textured = base is None and "uv" in shared and "uv_faces" in shared
    return {
        "digest": digest,
        "count": count,
        "held_out": held_out,
        "shapes": {"vertices": vertices.shape, "attributes": attributes.shape},
        "layout": (num_joints, examples.attributes.up.shape[1] > 0, examples.attributes.body.shape[1]),
        "faces": faces,
        "uv": torch.from_numpy(shared["uv"]).float() if textured else None,
        "uv_faces": torch.tensor(shared["uv_faces"].astype("int64")) if textured else None,
        "joint_names": names,
        "joint_parents": parents,
    }


def _faces(folder: Path, shared: Arrays, num_vertices: int, base: SurfacePipeline | None) -> Tensor:
    if base is None:
        if "faces" not in shared:
            raise InputError(f"no file of {folder} has faces: add them to an NPZ as 'faces', or as faces.npy")
        return torch.tensor(shared["faces"])
    faces, expected = base.upsampler.faces, base.upsampler.config.num_vertices
    if num_vertices != expected:
        raise InputError(f"--base makes meshes of {expected} vertices, and those of {folder} have {num_vertices}")
    if "faces" in shared and fingerprint(shared["faces"]) != fingerprint(faces.numpy()):
        raise InputError(f"--base makes meshes with other triangles than those of {folder}")
    return faces.long()
