"""Controls that several tabs have."""

from typing import Any

import gradio as gr

from diffsurf import InputError
from diffsurf.formats.motion import LAYOUTS, read_motion
from diffsurf.formats.motion.units import UNITS
from diffsurf.motion import Motion
from diffsurf_demo import limits

AUTOMATIC = "automatic"


def seed(label: str = "Seed", value: int = 0) -> gr.Number:
    return gr.Number(value, label=label, precision=0, min_width=100)


def count(label: str, value: int, most: int, least: int = 1, info: str | None = None) -> gr.Slider:
    return gr.Slider(least, most, value, step=1, precision=0, label=label, info=info)


def height() -> gr.Number:
    return gr.Number(None, label="Height in metres", placeholder="any", step=0.05, min_width=100)


def upload(label: str) -> gr.File:
    """Of any type, since the package's readers say best what is wrong with a file."""
    return gr.File(label=label, height=104, elem_classes="upload")


def reading() -> list[gr.Dropdown]:
    """Labelled with the options that the reader's messages name."""
    options: dict[str, Any] = {
        "Joint order (--layout)": LAYOUTS,
        "Units (--units)": UNITS,
        "Up axis (--up)": ("x", "y", "z", "-x", "-y", "-z"),
    }
    return [gr.Dropdown([AUTOMATIC, *choices], label=label, filterable=False) for label, choices in options.items()]


def read_joints(path: str, joint_names: list[str], layout: str, units: str, up: str) -> Motion:
    """With the values of `reading`."""
    given: dict[str, Any] = {"layout": layout, "units": units, "up": up}
    options = {name: value for name, value in given.items() if value != AUTOMATIC}
    motion = read_motion(path, known_names=joint_names, **options)
    if motion.num_frames > limits.MOTION_FRAMES:
        raise InputError(
            f"the clip has {motion.num_frames:,} frames, and this demo takes up to {limits.MOTION_FRAMES:,}. "
            "Cut it, or use the diffsurf command"
        )
    return motion
