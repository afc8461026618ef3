"""Ways in which animals of one kind differ, as displacements of a registered shape."""

import numpy as np

from train.animals.animal import along_and_across, smoothstep
from train.animals.skeleton import BONE_AIMS, EARS, HEAD, LEGS, NECK, NOSE, PAWS, PELVIS, SPINE, TAIL, indices


def proportion_changes(points: np.ndarray, weights: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(M, P, 3) one standard deviation of each change, for `points` with skin `weights`. All keep the paws level."""

    def share(*bones: int) -> np.ndarray:
        return weights[:, bones].sum(1, keepdims=True)

    def from_heads(bones: list[int]) -> np.ndarray:
        return share(*bones) * points - weights[:, bones] @ joints[bones]

    def along(start: int, end: int) -> np.ndarray:
        return along_and_across(points, joints[start], joints[end])[0][:, None]

    head, neck, trunk = share(HEAD, *EARS), share(NECK, BONE_AIMS[NECK]), share(PELVIS, SPINE)
    elbow, shoulder = (joints[indices(name)[0]] for name in ("elbow", "shoulder"))
    limbs = indices("elbow", "wrist", "knee", "hock")
    limb_girth = sum(share(bone) * along_and_across(points, joints[bone], joints[BONE_AIMS[bone]])[1] for bone in limbs)
    below_spine = np.minimum(points - joints[SPINE], 0) * (0, 1, 0)
    return np.stack(
        [
            0.13 * share(*LEGS) * np.minimum(points - elbow, 0) * (0, 1, 0),
            0.06 * np.where(head > 0.5, shoulder, np.clip(points, joints[PELVIS], shoulder)) * (0, 0, 1),
            0.08 * (1 - head - share(*TAIL)) * points * (1, 0, 0) + 0.1 * trunk * below_spine,
            0.12 * (head + neck * np.clip(along(NECK, HEAD), 0, 1)) * (joints[HEAD] - joints[NECK]),
            0.06 * head * (points - joints[HEAD]),
            0.08 * share(HEAD) * smoothstep(along(HEAD, NOSE), 0.3, 1) * (joints[NOSE] - joints[HEAD]),
            0.15 * from_heads(EARS),
            0.13 * share(*TAIL) * (points - joints[TAIL[0]]),
            0.1 * (limb_girth + from_heads(PAWS) * (1, 0, 1)),
        ]
    )
