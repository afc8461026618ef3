"""Readers and writers. They take and return arrays, and import neither torch nor any model."""

from diffsurf.formats.destination import FOLDER_FORMATS, check_output
from diffsurf.formats.mesh_reader import read_vertices
from diffsurf.formats.output import write_character, write_surfaces

__all__ = ["FOLDER_FORMATS", "check_output", "read_vertices", "write_character", "write_surfaces"]
