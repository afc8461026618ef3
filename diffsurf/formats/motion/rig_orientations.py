"""The anatomical axes of a rig's head, hands and feet, each in the frame of the bone that carries it.

Most rigs stand upright when every rotation is zero, and that rest pose gives the axes. Rigs that come
through FBX often lay every bone along one axis instead; there the axes come from the clip.
"""

from typing import NamedTuple

import numpy as np

from .axes import body_axes, frame_from, nearest_axis, rejection, unit
from .names import SIDES
from .rig_tree import RigTree

ANKLE_TO_BALL_PITCH = np.radians(25)  # below the sole's direction
SPLAYED_LEG = np.sin(np.radians(12))


class Part(NamedTuple):
    bone: int
    axes: np.ndarray


def rest_axes(tree: RigTree, nodes: dict[str, int]) -> np.ndarray | None:
    """Left, up and forward (columns) of the rest pose, or None if it is not a standing person."""
    rest = {name: tree.rest[node] for name, node in nodes.items()}
    axes = body_axes(rest)
    if axes is None:
        return None
    left, up = nearest_axis(axes[:, 0]), nearest_axis(axes[:, 1])

    def points(start: str, end: str, direction: np.ndarray, cosine: float) -> bool:
        return start not in rest or end not in rest or unit(rest[end] - rest[start]) @ direction > cosine

    standing = (
        axes[:, 0] @ left > 0.95
        and axes[:, 1] @ up > 0.95
        and all(points(f"{side}_ankle", f"{side}_hip", up, 0.8) for side in SIDES)
        and points("right_elbow", "left_elbow", left, 0.9)
    )
    return np.stack([left, up, np.cross(left, up)], axis=1) if standing else None


def find_parts(
    tree: RigTree, nodes: dict[str, int], fingers: dict[str, dict[str, list[int]]], rest: np.ndarray | None
) -> dict[str, Part]:
    """The parts whose axes can be told. `fingers` is by side, and `rest` comes from `rest_axes`."""
    parts = {"head": _head(tree, nodes, rest)}
    for side in SIDES:
        parts[f"{side}_hand"] = _hand(tree, nodes, side, fingers.get(side, {}), rest)
        parts[f"{side}_foot"] = _foot(tree, nodes, side, rest)
    return {
        name: part
        for name, part in parts.items()
        if part and not tree.is_end_site(part.bone) and np.isclose(np.linalg.det(part.axes), 1)
    }


def _usual_body_axes(tree: RigTree, nodes: dict[str, int], bone: int) -> np.ndarray | None:
    """The trunk's axes as the bone sees them, averaged over the clip."""
    trunk = body_axes({name: tree.positions[:, node] for name, node in nodes.items()})
    return None if trunk is None else (tree.rotations[:, bone].swapaxes(1, 2) @ trunk).mean(axis=0)


def _head(tree: RigTree, nodes: dict[str, int], rest: np.ndarray | None) -> Part | None:
    if "head" not in nodes:
        return None
    if rest is not None:
        return Part(nodes["head"], rest)
    usual = _usual_body_axes(tree, nodes, nodes["head"])
    if usual is None:
        return None
    return Part(nodes["head"], frame_from(nearest_axis(usual[:, 1]), nearest_axis(usual[:, 2])))


def _foot(tree: RigTree, nodes: dict[str, int], side: str, rest: np.ndarray | None) -> Part | None:
    if f"{side}_ankle" not in nodes or f"{side}_knee" not in nodes:
        return None
    ankle, ball = nodes[f"{side}_ankle"], nodes.get(f"{side}_ball")
    instep = None if ball is None else unit(tree.rest[ball] - tree.rest[ankle])
    if rest is not None and (instep is None or instep @ rest[:, 2] > 0.5):
        _, up, forward = rest.T
        # CMU's rest pose swings the whole leg out by 20 degrees, and the sole with it.
        shin = unit(rejection(tree.rest[nodes[f"{side}_knee"]] - tree.rest[ankle], forward))
        up = shin if abs(shin @ rest[:, 0]) > SPLAYED_LEG else up
        return Part(ankle, frame_from(up, forward if instep is None else rejection(instep, up)))
    usual = _usual_body_axes(tree, nodes, ankle)
    if instep is None or usual is None:
        return None
    left = unit(rejection(nearest_axis(usual[:, 0]), instep))
    forward = np.cos(ANKLE_TO_BALL_PITCH) * instep + np.sin(ANKLE_TO_BALL_PITCH) * np.cross(instep, left)
    return Part(ankle, frame_from(np.cross(forward, left), forward))


def _hand(
    tree: RigTree, nodes: dict[str, int], side: str, fingers: dict[str, list[int]], rest: np.ndarray | None
) -> Part | None:
    if f"{side}_wrist" not in nodes or f"{side}_elbow" not in nodes:
        return None
    wrist = nodes[f"{side}_wrist"]
    thumb = fingers.get("thumb", [])
    bone = wrist
    # CMU twists the forearm at LeftHand and bends the wrist at a child in the same place.
    while len(onward := [child for child in tree.children[bone] if child not in thumb]) == 1:
        if tree.distance(onward[0], wrist) > 0 or tree.is_end_site(onward[0]):
            break
        bone = onward[0]

    def seen(node: int) -> np.ndarray:
        return (tree.positions[0, node] - tree.positions[0, wrist]) @ tree.rotations[0, bone]

    forearm = unit(tree.rest[wrist] - tree.rest[nodes[f"{side}_elbow"]])
    if "middle" in fingers:
        forward = unit(seen(fingers["middle"][0]))
    else:
        reach = unit(sum((seen(child) for child in onward), np.zeros(3)))
        forward = reach if reach @ forearm > 0.7 else forearm

    if "index" in fingers and (outer := fingers.get("pinky") or fingers.get("ring")):
        thumb_side = seen(fingers["index"][0]) - seen(outer[0])
    else:
        # A thumb lies off the plane of the palm, so it only tells which way the hand is turned at rest.
        spread = unit(rejection(tree.rest[thumb[-1]] - tree.rest[wrist], forward)) if thumb else np.zeros(3)
        if rest is not None and (not spread.any() or spread @ rest[:, 2] > 0.6):
            thumb_side = rest[:, 2]
        elif spread.any():
            thumb_side = nearest_axis(spread)
        else:
            return None
    back = np.cross(thumb_side, forward) * (1 if side == "left" else -1)
    return Part(bone, frame_from(back, forward))
