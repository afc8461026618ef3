"""Results as one file to download."""

import shutil

import gradio as gr

from diffsurf import DiffSurfOutput
from diffsurf.character import Character
from diffsurf.formats import write_character, write_surfaces
from diffsurf.formats.destination import ONE_MESH_FORMATS
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.surfaces import Surfaces
from diffsurf_demo import scratch

MESH_FORMATS = ("glb", "obj", "ply", "stl", "npz", "png")
RIG_FORMATS = ("rigged glb", "bvh")


def of_surfaces(result: Surfaces, name: str, file_format: str, fps: float | None = None) -> str:
    """A ZIP, where one file of the format cannot hold all the meshes."""
    _announce(file_format)
    path, batches = scratch.new_path(name), list(result.batches())
    if len(result) > 1 and (file_format in ONE_MESH_FORMATS or (file_format == "npz" and len(batches) > 1)):
        write_surfaces(batches, path, count=len(result), format=file_format)
        archive = shutil.make_archive(str(path), "zip", path)
        shutil.rmtree(path)
        return archive
    return str(write_surfaces(batches, f"{path}.{file_format}", count=len(result), fps=fps)[0])


def of_character(character: Character, name: str, file_format: str) -> str:
    _announce(file_format)
    return str(write_character(character, scratch.new_path(f"{name}.{file_format.removeprefix('rigged ')}"))[0])


def of_body(pipeline: SurfacePipeline, result: DiffSurfOutput, name: str, file_format: str) -> str:
    """In any format. A rig is that of the first row."""
    if file_format in RIG_FORMATS:
        return of_character(pipeline.to_character(result), name, file_format)
    return of_surfaces(result, name, file_format)


def _announce(file_format: str) -> None:
    gr.Progress()(0.9, f"Writing {file_format.upper()}")
