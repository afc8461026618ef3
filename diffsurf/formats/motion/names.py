"""Joint names: ours, how other spellings reduce to a side and a part, and the user's name map."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from diffsurf.errors import InputError
from diffsurf.formats.small_json import read_json

SIDES = ("left", "right")
_CENTRAL = "pelvis spine chest neck head head_top nose"
_PAIRED = "eye ear collar shoulder elbow wrist index pinky hip knee ankle heel ball toe"
HUMAN_JOINT_NAMES = (*_CENTRAL.split(), *(f"{side}_{part}" for side in SIDES for part in _PAIRED.split()))

NameMap = Mapping[str, str | None] | Mapping[int, str | None] | Sequence[str | None] | str | Path

_SIDE_WORDS = {"left": "left", "l": "left", "lft": "left", "right": "right", "r": "right", "rgt": "right"}
# Sides run into the part where there is no capital or separator: "lhand", "LEFTHAND", "HIPLEFT".
_PARTS = "hip|femur|thigh|knee|tibia|shin|ankle|foot|toe|bigtoe|smalltoe|heel|clav|collar|sh[ol]|humerus|elb"
_PARTS += "|radius|forearm|wrist|hand|finger|thumb|eye|ear"
_GLUED_SIDE = re.compile(rf"^(left|right|[lr](?={_PARTS}))(.+)$|^(.+)(left|right)$")
_OFTEN_MEANT = {"hand": "wrist", "foot": "ankle", "hips": "pelvis", "root": "pelvis"}


def split_name(name: str) -> tuple[str | None, list[str]]:
    """The side and the other words: "mixamorig:LeftForeArm" gives ("left", ["fore", "arm"])."""
    bare = re.split(r"[:|]", name)[-1]
    words: list[str] = []
    for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", bare):
        glued = _GLUED_SIDE.match(word.lower())
        words += filter(None, glued.groups()) if glued else [word.lower()]
    side = next((word for word in words if word in _SIDE_WORDS), None)
    if side is None:
        return None, words
    words.remove(side)
    return _SIDE_WORDS[side], words


def name_key(name: str) -> str:
    """What "left_big_toe", "LBigToe" and "BIG TOE LEFT" have in common."""
    side, words = split_name(name)
    return f"{side or ''}.{''.join(words)}"


def unknown_name_error(name: str, known_names: Sequence[str], advice: str = "") -> InputError:
    side, words = split_name(name)
    spelled = "_".join(filter(None, [side, *(_OFTEN_MEANT.get(word, word) for word in words)]))
    close = get_close_matches(spelled, known_names, n=3)
    hint = f"Close matches: {', '.join(close)}." if close else f"The joints are: {', '.join(known_names)}."
    return InputError(f"unknown joint {name[:60]!r}. {hint} {advice}".strip())


def resolve_name_map(
    name_map: NameMap | None, source_names: Sequence[str], known_names: Sequence[str]
) -> dict[int, str | None]:
    """The user's choices, as the index of a source joint to our name, or to None to leave it out."""
    if name_map is None:
        return {}
    entries = _load(Path(name_map)) if isinstance(name_map, str | Path) else name_map
    if not isinstance(entries, Mapping):
        if len(entries) != len(source_names):
            raise InputError(f"--name-map lists {len(entries)} names for {len(source_names)} joints.")
        entries = dict(enumerate(entries))
    ours = {name_key(name): name for name in known_names}
    theirs = {str(index): index for index in range(len(source_names))}
    theirs |= {name_key(name): index for index, name in enumerate(source_names)}
    theirs |= {name: index for index, name in enumerate(source_names)}
    pairs = [(str(source), None if target in (None, "") else str(target)) for source, target in entries.items()]
    backwards = any(target and name_key(target) not in ours for _, target in pairs)
    if backwards and all(target in theirs and name_key(source) in ours for source, target in pairs):
        pairs = [(str(target), source) for source, target in pairs]

    resolved: dict[int, str | None] = {}
    for source, target in pairs:
        index = theirs.get(source, theirs.get(name_key(source)))
        if index is None:
            raise InputError(f"--name-map names {source!r}, which is not among the input's joints.")
        if target and name_key(target) not in ours:
            raise unknown_name_error(target, known_names, "Correct it in --name-map.")
        if target and ours[name_key(target)] in resolved.values():
            raise InputError(f"--name-map gives {target!r} twice.")
        resolved[index] = ours[name_key(target)] if target else None
    return resolved


def _load(path: Path) -> Mapping | list:
    entries = read_json(path)
    if not isinstance(entries, dict | list):
        raise InputError(f"--name-map {path} must hold a JSON object or list.")
    return entries
