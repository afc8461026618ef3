"""A character's skeleton and motion as BVH: centimetres, Y up, ZXY Euler angles in degrees."""

import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from scipy.spatial.transform import Rotation

from diffsurf.character import Character
from diffsurf.formats.mesh_writers import format_rows

_CENTIMETRES = 100
_ROTATION_CHANNELS = "Zrotation Xrotation Yrotation"
_FRAMES_A_WRITE = 2048


def write_bvh(file: BinaryIO, character: Character) -> None:
    lines = ["HIERARCHY", *_describe(character, 0), "MOTION"]
    lines += [f"Frames: {len(character)}", f"Frame Time: {1 / character.fps:.9f}", ""]
    file.write("\n".join(lines).encode())

    angles = [_continuous_euler(character.rotations[:, bone]) for bone in _depth_first(character, 0)]
    channels = [character.root_positions * _CENTIMETRES, *angles]
    row_format = " ".join(["%.4f"] * 3 * len(channels))
    for start in range(0, len(character), _FRAMES_A_WRITE):
        rows = np.hstack([values[start : start + _FRAMES_A_WRITE] for values in channels])
        file.write(format_rows(row_format, rows))


def _children(character: Character, bone: int) -> list[int]:
    return np.flatnonzero(character.parents == bone).tolist()


def _depth_first(character: Character, bone: int) -> Iterator[int]:
    yield bone
    for child in _children(character, bone):
        yield from _depth_first(character, child)


def _describe(character: Character, bone: int) -> list[str]:
    name = "_".join(character.bone_names[bone].split())
    if bone == 0:
        # Readers differ on whether the root's offset adds to its position. With none, they all agree.
        title = f"ROOT {name}"
        body = [_offset(np.zeros(3)), f"CHANNELS 6 Xposition Yposition Zposition {_ROTATION_CHANNELS}"]
    else:
        title = f"JOINT {name}"
        body = [_offset(character.bone_offsets[bone]), f"CHANNELS 3 {_ROTATION_CHANNELS}"]
    below = [line for child in _children(character, bone) for line in _describe(character, child)]
    return _block(title, body + (below or _block("End Site", [_offset(_tip(character, bone))])))


def _block(title: str, body: list[str]) -> list[str]:
    return [title, "{", *(f"\t{line}" for line in body), "}"]


def _offset(metres: np.ndarray) -> str:
    return "OFFSET {:.4f} {:.4f} {:.4f}".format(*metres * _CENTIMETRES)


def _tip(character: Character, bone: int) -> np.ndarray:
    """From a last bone's head to the far end of the skin that it moves."""
    skin = character.rest.vertices[0, character.bone_weights[:, bone] >= 0.5] - character.bone_heads[bone]
    if not len(skin):
        return character.bone_offsets[bone] / 2
    middle = (skin.min(0) + skin.max(0)) / 2
    return middle * (skin @ middle).max() / max(middle @ middle, 1e-12)


def _continuous_euler(quaternions: np.ndarray) -> np.ndarray:
    """(F, 3) angles without jumps: of a rotation's two triples, the one nearer the previous frame's."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # the angles still give the right rotation
        angles = Rotation.from_quat(quaternions).as_euler("ZXY", degrees=True)
    others = angles * (1, -1, 1) + 180

    def distance_from_previous(triples: np.ndarray) -> np.ndarray:
        return np.abs((triples[1:] - angles[:-1] + 180) % 360 - 180).sum(1)

    switches = distance_from_previous(others) < distance_from_previous(angles)
    use_other = np.append(0, switches).cumsum() % 2 == 1
    return np.unwrap(np.where(use_other[:, None], others, angles), period=360, axis=0)
