"""How large a set of joints is next to an adult, and how far its proportions are from one."""

import numpy as np

from .names import SIDES

Joints = dict[str, np.ndarray]

SAMPLE_SIZE = 300
# Distances in metres, on an adult of 1.72 m, that posing hardly changes. Limbs are the surest guide to size.
_LIMBS = {
    ("hip", "knee"): 0.42,
    ("knee", "ankle"): 0.41,
    ("shoulder", "elbow"): 0.28,
    ("elbow", "wrist"): 0.25,
}
_OTHERS = {("hip", "shoulder"): 0.5, ("ankle", "heel"): 0.08, ("ankle", "ball"): 0.14, ("ankle", "toe"): 0.19}
_OTHERS |= {("eye", "ear"): 0.1}
_WIDTHS = {"shoulder": 0.35, "hip": 0.19, "ear": 0.15, "eye": 0.06}


def _both_sides(lengths: dict[tuple[str, str], float]) -> dict[tuple[str, str], float]:
    return {(f"{side}_{a}", f"{side}_{b}"): length for (a, b), length in lengths.items() for side in SIDES}


LIMB_LENGTHS = _both_sides(_LIMBS)
LEG_LENGTHS = {bone: length for bone, length in LIMB_LENGTHS.items() if "knee" in "".join(bone)}
ALL_LENGTHS = LIMB_LENGTHS | _both_sides(_OTHERS)
ALL_LENGTHS |= {(f"left_{part}", f"right_{part}"): width for part, width in _WIDTHS.items()}
ALL_LENGTHS |= {("nose", f"{side}_eye"): 0.05 for side in SIDES}
ALL_LENGTHS |= {("nose", f"{side}_shoulder"): 0.28 for side in SIDES}
ALL_LENGTHS |= {("neck", f"{side}_shoulder"): 0.19 for side in SIDES}
ALL_LENGTHS |= {("pelvis", f"{side}_hip"): 0.1 for side in SIDES}
ALL_LENGTHS |= {("pelvis", "neck"): 0.55, ("neck", "head"): 0.11}


def sample_frames(count: int) -> np.ndarray:
    """Indices spread over a clip, so that judging it costs the same at any length."""
    return np.linspace(0, count - 1, min(count, SAMPLE_SIZE)).round().astype(int)


def finite_median(values: np.ndarray) -> float | None:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if values.size else None


def body_size(joints: Joints) -> float | None:
    """The body's size in file units, where an adult in metres is 1. None if no bone has both its ends."""
    for lengths in (LEG_LENGTHS, LIMB_LENGTHS, ALL_LENGTHS):
        measured, expected = _measure(joints, lengths)
        if measured.sum() > 0:
            return float(measured.sum() / expected.sum())
    return None


def misfit(joints: Joints) -> float:
    """How unlike a person's the proportions are: about 0.1 for real people, over 0.4 for shuffled joints."""
    measured, expected = _measure(joints, ALL_LENGTHS)
    if len(measured) < 3 or np.median(measured) == 0:
        return np.inf
    slack = 0.1  # metres; keeps short distances, which detectors get wrong, from dominating
    errors = np.log((measured / np.median(measured / expected) + slack) / (expected + slack))
    return float(np.sqrt(np.mean(errors**2)))


def _measure(joints: Joints, lengths: dict[tuple[str, str], float]) -> np.ndarray:
    """(2, bones): the median length in the clip and the expected one."""
    pairs = [
        (finite_median(np.linalg.norm(joints[a] - joints[b], axis=-1)), length)
        for (a, b), length in lengths.items()
        if a in joints and b in joints
    ]
    return np.array([pair for pair in pairs if pair[0] is not None]).reshape(-1, 2).T
