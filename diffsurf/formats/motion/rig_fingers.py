"""Finds the fingers of a rig's hand."""

import re

from .rig_tree import RigTree

FINGERS = {"thumb": "thumb", "index": "index", "middle": "mid", "ring": "ring", "pinky": "pinky|little|small"}
PALM_BONES = re.compile(r"carpal|inhand|palm")


def find_fingers(tree: RigTree, wrist: int) -> dict[str, list[int]]:
    """Each finger's nodes, from its first joint to its tip. A stub has fewer than three."""
    below = [node for node in tree.descendants(wrist) if not tree.names[node].startswith("__")]
    numbers = {node: number for node in below if (number := _finger_number(tree, node)) is not None}
    thumb_number = min(numbers.values(), default=0)  # 0 in 3ds Max, 1 in MakeHuman and Rokoko
    fingers = {}
    for place, (finger, pattern) in enumerate(FINGERS.items()):
        if len(set(numbers.values())) == len(FINGERS):
            members = [node for node in numbers if numbers[node] == thumb_number + place]
        else:
            members = [node for node in below if _is_named(tree, node, pattern)]
        if finger != "thumb":  # the thumb's first bone is its metacarpal
            members = [node for node in members if not PALM_BONES.search(tree.stem(node))]
        if members:
            fingers[finger] = _chain(tree, members[0])
    return fingers


def _is_named(tree: RigTree, node: int, pattern: str) -> bool:
    return any(re.match(f"(hand|finger|f)?({pattern})", word) for word in tree.words[node])


def _finger_number(tree: RigTree, node: int) -> int | None:
    """Finger12 and finger1-2 both belong to finger 1."""
    match = re.search(r"finger(\d)", "".join(tree.words[node]))
    return int(match[1]) if match else None


def _chain(tree: RigTree, first: int) -> list[int]:
    chain = [first]
    for node in tree.descendants(first):
        if chain[-1] in tree.ancestors(node) and tree.distance(node, chain[-1]) > 0:
            chain.append(node)
    return chain[:4]
