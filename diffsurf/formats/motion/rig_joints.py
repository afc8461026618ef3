"""Finds our joints in a rig.

Names are trusted only for the ends of the limbs and for the head. The rest follows from the hierarchy: the
elbow is the bend above the wrist and the shoulder the bend above that, whatever the rig calls them.
"""

import re

import numpy as np

from .axes import body_axes
from .names import SIDES
from .rig_tree import RigTree

# Our joints from the far end inwards; then patterns for the far joint and, failing that, the middle one.
LIMBS = (
    (("wrist", "elbow", "shoulder"), r"wrist|hand(?!le)|palm", r"elbow|forearm|lo(w|wer)?arm"),
    (("ankle", "knee", "hip"), r"ankle|foot", r"knee|shin|calf|lo(w|wer)?leg"),
)
CONTROL_WORDS = {"ik", "mch", "ctrl", "pole", "target", "weapon", "prop", "vb"}
TWIST = re.compile(r"twist|roll|share|tweak")
# Where a joint is on a person, from the shoulders' midpoint along left, up and forward, and how far from
# there a rig may put it. All in shoulder widths.
LANDMARKS = {
    "neck": ((0.0, 0.2, 0.0), 0.15),
    "left_collar": ((0.07, 0.06, 0.02), 0.11),
    "right_collar": ((-0.07, 0.06, 0.02), 0.11),
}


def find_joints(tree: RigTree, chosen: dict[int, str | None]) -> dict[str, int]:
    """Our names to nodes. `chosen`, the user's name map, overrides what is found."""
    given = {name: node for node, name in chosen.items() if name}
    nodes = dict(given)
    for side in SIDES:
        for parts, end_pattern, middle_pattern in LIMBS:
            names = [f"{side}_{part}" for part in parts]
            ends = [given[names[0]]] if names[0] in given else _ends(tree, side, end_pattern, middle_pattern)
            limb = next(filter(None, (_limb_above(tree, end) for end in ends)), ())
            nodes = dict(zip(names, limb, strict=False)) | nodes
        if f"{side}_ankle" in nodes:
            nodes = _toes(tree, side, nodes[f"{side}_ankle"]) | nodes
    if heads := [node for node in _named(tree, None, r"head(?!top|end|nub|tip)") if not tree.is_end_site(node)]:
        nodes.setdefault("head", heads[0])
    return {name: node for name, node in nodes.items() if chosen.get(node, name) == name}


def find_landmarks(tree: RigTree, nodes: dict[str, int], pose: np.ndarray) -> dict[str, int]:
    """The neck and collars, which rigs put almost anywhere: kept only where they are in `pose`, (N, 3)."""
    axes = body_axes({name: pose[node] for name, node in nodes.items()})
    if axes is None:
        return {}
    left, right = pose[nodes["left_shoulder"]], pose[nodes["right_shoulder"]]
    local = (pose - (left + right) / 2) @ axes / np.linalg.norm(left - right)
    candidates = {"neck": _named(tree, None, "neck")[:1]}
    for side in SIDES:
        above = tree.ancestors(nodes[f"{side}_shoulder"])
        candidates[f"{side}_collar"] = [node for node in above if tree.sides[node] == side]
    return {
        name: node
        for name, (place, tolerance) in LANDMARKS.items()
        for node in candidates[name]
        if np.linalg.norm(local[node] - place) < tolerance
    }


def _named(tree: RigTree, side: str | None, pattern: str) -> list[int]:
    return [
        node
        for node in range(len(tree.names))
        if tree.sides[node] == side
        and re.search(pattern, tree.stem(node))
        and not CONTROL_WORDS.intersection(tree.words[node])
    ]


def _ends(tree: RigTree, side: str, end_pattern: str, middle_pattern: str) -> list[int]:
    named = [node for node in _named(tree, side, end_pattern) if not TWIST.search(tree.stem(node))]
    outermost = [node for node in named if not set(named).intersection(tree.ancestors(node))]
    return outermost or [node for node in _named(tree, side, middle_pattern) if tree.is_end_site(node)]


def _limb_above(tree: RigTree, end: int) -> tuple[int, ...]:
    """The nodes (wrist, elbow, shoulder) or (ankle, knee, hip); empty if those above `end` are no limb."""
    limb = [end]
    shortest = 0.03 * np.ptp(tree.positions[0], axis=0).max()
    for node in tree.ancestors(end):
        if not _continues_parent(tree, node) and tree.distance(node, limb[-1]) > shortest:
            limb.append(node)
        if len(limb) == 3:
            ratio = tree.distance(limb[0], limb[1]) / tree.distance(limb[1], limb[2])
            return tuple(limb) if 0.2 < ratio < 5 and tree.sides[node] == tree.sides[end] else ()
    return ()


def _continues_parent(tree: RigTree, node: int) -> bool:
    """A twist bone, or the second half of a split one: upperarm01, upperarm02. Leg1, Leg2 are two bones."""
    stem, parent = tree.stem(node), tree.parents[node]
    renumbered = parent >= 0 and stem == tree.stem(parent) and tree.words[node] != tree.words[parent]
    return bool(TWIST.search(stem) or (renumbered and re.search(r"up|lo|fore|thigh|shin|calf", stem)))


def _toes(tree: RigTree, side: str, ankle: int) -> dict[str, int]:
    below = [node for node in tree.descendants(ankle) if tree.distance(node, ankle) > 0]
    toes = [node for node in below if re.search(r"toe|ball|foot", tree.stem(node)) and tree.children[node]]
    toes = [node for node in toes if not re.search(r"heel|end$|tip$|nub$|share", tree.stem(node))]
    if not toes:
        return {}
    bases = [node for node in toes if tree.parents[node] == tree.parents[toes[0]]]
    centre = tree.positions[0, bases].mean(axis=0)
    ball = min(bases, key=lambda node: float(np.linalg.norm(tree.positions[0, node] - centre)))
    found = {f"{side}_ball": ball}
    tips = [node for base in bases for node in tree.descendants(base)]
    tip = max(tips, key=lambda node: tree.distance(node, ankle))
    # An End Site is often a placeholder, of zero length or pointing nowhere.
    if 1.2 < tree.distance(tip, ankle) / tree.distance(ball, ankle) < 1.8:
        found[f"{side}_toe"] = tip
    return found
