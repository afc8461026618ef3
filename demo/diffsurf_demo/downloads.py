"""Results as one file to download."""

import shutil

import gradio as gr

from diffsurf import DiffSurfOutput
from diffsurf.character import Character
from diffsurf.formats import write_character, write_surfaces
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.surfaces import Surfaces
from diffsurf_demo import scratch

MESH_FORMATS = ("glb", "obj", "ply", "stl", "npz", "png")
RIG_FORMATS = ("rigged glb", "bvh")


def of_surfaces(result: Surfaces, name: str, file_format: str, fps: float | None = None) -> str:
    """A ZIP, where one file of the format cannot hold all the meshes."""
    _announce(file_format)
    paths = write_surfaces(result.batches(), scratch.new_path(f"{name}.{file_format}"), count=len(result), fps=fps)
    if len(paths) == 1:
        return str(paths[0])
    archive = shutil.make_archive(str(scratch.new_path(name)), "zip", paths[0].parent)
    shutil.rmtree(paths[0].parent)
    return archive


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
