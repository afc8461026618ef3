"""The three kinds of GLB: still meshes, a morph, and a skinned character."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from diffsurf.character import Character
from diffsurf.formats.gltf import SIDE_BY_SIDE, GlbBuilder, MeshLayout
from diffsurf.geometry.render import bounding_box

_SHORTEST_ROW = 8
_SPACING = 1.15


def write_static(file: BinaryIO, groups: Sequence[tuple[MeshLayout, np.ndarray]]) -> None:
    """A node for each mesh of each layout's (B, V, 3) vertices. One mesh stays where it is; several are spread out."""
    glb = GlbBuilder()
    placements = _placements(np.concatenate([bounding_box(vertices) for _, vertices in groups]))
    nodes: list[int] = []
    for layout, vertices in groups:
        glb.use(layout)
        for points in vertices:
            name = f"mesh_{len(nodes)}"
            mesh = glb.add_mesh(name, len(points), layout.attributes(points))
            nodes.append(glb.add("nodes", name=name, mesh=mesh, **placements[len(nodes)]))
    glb.write(file, nodes)


def write_morph(file: BinaryIO, layout: MeshLayout, vertices: np.ndarray, fps: float) -> None:
    """The first mesh, a morph target for each later one, and an animation that passes through them."""
    glb = GlbBuilder()
    glb.use(layout)
    base = layout.attributes(vertices[0])
    later = map(layout.attributes, vertices[1:])
    targets = [{name: frame[name] - base[name] for name in base} for frame in later]
    node = glb.add("nodes", name="morph", mesh=glb.add_mesh("morph", vertices.shape[1], base, targets))
    weights = np.eye(len(vertices), dtype="<f4")[:, 1:]
    glb.add_animation(len(vertices), fps, {(node, "weights"): weights.ravel()})
    glb.write(file, [node])


def write_rigged(file: BinaryIO, character: Character) -> None:
    """The body bound in its rest pose, with a rotation track for each bone and the root's translation."""
    layout = MeshLayout.of(character.rest)
    glb = GlbBuilder()
    glb.use(layout)
    rotations = [_continuous(track) for track in character.rotations.swapaxes(0, 1)]
    bones = _add_bones(glb, character, rotations)
    armature = glb.add("nodes", name="Armature", children=bones[:1])

    inverse_binds = np.tile(np.eye(4, dtype="<f4"), (len(bones), 1, 1))
    inverse_binds[:, 3, :3] = -character.bone_heads  # glTF's matrices are column-major
    skin = glb.add("skins", joints=bones, skeleton=bones[0], inverseBindMatrices=glb.add_array(inverse_binds))
    rest = character.rest.vertices[0]
    mesh = glb.add_mesh("Body", len(rest), layout.attributes(rest) | _skin_attributes(character, layout))
    body = glb.add("nodes", name="Body", mesh=mesh, skin=skin)

    tracks = {(bone, "rotation"): rotations[bone] for bone in bones}
    tracks[bones[0], "translation"] = character.root_positions.astype("<f4")
    glb.add_animation(len(character), character.fps, tracks)
    glb.write(file, [armature, body])


def _placements(boxes: np.ndarray) -> list[dict[str, Any]]:
    """Node fields that set the meshes in rows on the floor, clear of each other."""
    if len(boxes) == 1:
        return [{}]
    columns = min(len(boxes), max(_SHORTEST_ROW, math.isqrt(len(boxes))))
    row, column = np.divmod(np.arange(len(boxes)), columns)
    cells = np.stack([column - (columns - 1) / 2, np.zeros(len(boxes)), -row], axis=-1)
    shifts = cells * (boxes[:, 1] - boxes[:, 0]).max(0) * _SPACING - boxes.mean(1) * (1, 0, 1)
    return [{"translation": shift, "extras": {SIDE_BY_SIDE: True}} for shift in shifts.tolist()]


def _add_bones(glb: GlbBuilder, character: Character, rotations: list[np.ndarray]) -> list[int]:
    """The file's first nodes, so that a bone's index is its node's.

    Those of a clip stand at rest, which engines retarget from. Those of a single frame stand in its
    pose, for viewers that play no animation.
    """
    is_still = len(character) == 1
    translations = character.bone_offsets
    if is_still:
        translations[0] = character.root_positions[0]
    nodes = []
    for bone, name in enumerate(character.bone_names):
        fields = {"name": name, "translation": translations[bone].tolist()}
        if is_still:
            fields["rotation"] = rotations[bone][0].tolist()
        if children := np.flatnonzero(character.parents == bone).tolist():
            fields["children"] = children
        nodes.append(glb.add("nodes", **fields))
    return nodes


def _skin_attributes(character: Character, layout: MeshLayout) -> dict[str, np.ndarray]:
    """glTF wants each bone once for a vertex, weights that sum to one, and bone 0 in unused places."""
    shares = np.pad(character.bone_weights[layout.sources], ((0, 0), (0, 3)))  # four places, however few bones
    bones = np.argsort(-shares, axis=1)[:, :4]
    weights = np.take_along_axis(shares, bones, axis=1)
    return {"JOINTS_0": np.where(weights > 0, bones, 0).astype("<u2"), "WEIGHTS_0": weights.astype("<f4")}


def _continuous(quaternions: np.ndarray) -> np.ndarray:
    """Unit quaternions (F, 4), each on the same side as the one before, so blending takes the short way."""
    signs = np.where(np.einsum("fi,fi->f", quaternions[1:], quaternions[:-1]) < 0, -1, 1)
    scales = np.cumprod(np.append(1, signs)) / np.linalg.norm(quaternions.astype(float), axis=1)
    return (quaternions * scales[:, None]).astype("<f4")
