"""Example files, made when they are asked for. Each function returns a path."""

import json
from typing import Any

import numpy as np
import skimage.data
from PIL import Image
from scipy.interpolate import CubicSpline

from diffsurf import DiffSurfAnimatePipeline, DiffSurfOutput
from diffsurf.formats import write_character, write_surfaces
from diffsurf.geometry.render import render
from diffsurf_demo import models, scratch, stances

_SEED = 0
_FPS = 30
_LIMB_JOINTS = [
    f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
]


def mesh(stance: str) -> str:
    return str(write_surfaces([_person(stance)], scratch.new_path(f"{stance}.ply"), count=1)[0])


def noisy_mesh() -> str:
    person = _person("kicking")
    noise = np.random.default_rng(_SEED).normal(0, 0.008, person.vertices.shape)
    noisy = person.with_points(person.vertices + noise.astype(np.float32), person.joints)
    return str(write_surfaces([noisy], scratch.new_path("noisy.ply"), count=1)[0])


def control_points() -> str:
    return _json("points.json", stances.pins("human", _SEED, "star"))


def keypoints() -> str:
    joints = _limb_joints(_person("kicking"))
    return _json("keypoints.json", {name: (400 + 300 * x, 700 - 300 * y) for name, (x, y, _) in joints.items()})


def joints() -> str:
    return _json("joints.json", _limb_joints(_person("running")))


def jumping_jacks() -> str:
    closed, spread = (np.array(stances.STANCES[name]) for name in ("standing", "star"))
    airborne = (closed + spread) / 2 + (0, 0.12, 0)
    airborne[1:3, 0] = (0.66, -0.66)  # the arms swing out, and do not cut the corner
    dip = np.array([(0, -0.05, 0)] * 3 + [(0, 0, 0)] * 2)
    tracks = _cycle([closed + dip, airborne, spread + dip, airborne], seconds=1.2, repeats=3)
    character = models.load(DiffSurfAnimatePipeline, "human")(tracks, fps=_FPS, body=models.body("human", _SEED))
    return str(write_character(character, scratch.new_path("jumping-jacks.bvh"))[0])


def walk(noise: float = 0.0) -> str:
    """The head, wrists and ankles alone, as a headset and its trackers give them."""
    step = np.array([(0, -0.05, 0.05), (0.25, -0.26, -0.14), (-0.22, -0.2, 0.26), (0.08, 0, 0.3), (-0.08, 0.05, -0.3)])
    passing = np.array([(0.02, -0.01, 0.05), (0.25, -0.26, 0.06), (-0.25, -0.26, 0.06), (0.07, 0, 0), (-0.09, 0.1, 0)])
    other_side = [each[[0, 2, 1, 4, 3]] * (-1, 1, 1) for each in (step, passing)]
    tracks = _cycle([step, passing, *other_side], seconds=1.2, repeats=4, stride=1.45)
    generator = np.random.default_rng(_SEED)
    tracks = {name: track + generator.normal(0, noise, track.shape) for name, track in tracks.items()}
    return _json("shaky-walk.json" if noise else "walk.json", {"fps": _FPS, "joints": tracks})


def cameraman() -> str:
    return _picture("cameraman.png", Image.fromarray(skimage.data.camera()))


def rendered_person() -> str:
    person = _person("kicking")
    return _picture("render.png", render(person.vertices[0], person.faces, size=640, floor=0))


def rendered_hand() -> str:
    hand = models.sample("hand", _SEED, "victory")
    return _picture("hand.png", render(hand.vertices[0], hand.faces, size=640))


def _person(stance: str) -> DiffSurfOutput:
    return models.puppet("human", _SEED)(stances.pins("human", _SEED, stance))


def _limb_joints(person: DiffSurfOutput) -> dict[str, np.ndarray]:
    return {name: person.joints[0, person.joint_names.index(name)] for name in ("nose", *_LIMB_JOINTS)}


def _cycle(keys: list[np.ndarray], seconds: float, repeats: int, stride: float = 0.0) -> dict[Any, np.ndarray]:
    """Tracks that pass through the stances in turn, and go forward by `stride` each time round."""
    phase = np.arange(round(seconds * repeats * _FPS)) / (seconds * _FPS)
    frames = CubicSpline(np.linspace(0, 1, len(keys) + 1), [*keys, keys[0]], bc_type="periodic")(phase)
    frames[:, 3:, 1] = frames[:, 3:, 1].clip(0)
    frames[..., 2] += stride * phase[:, None]
    return stances.on_person(models.puppet("human", _SEED), frames)


def _json(name: str, document: dict) -> str:
    path = scratch.new_path(name)
    path.write_text(json.dumps(document, default=lambda array: array.astype(float).round(4).tolist()))
    return str(path)


def _picture(name: str, picture: Image.Image) -> str:
    path = scratch.new_path(name)
    picture.save(path)
    return str(path)
