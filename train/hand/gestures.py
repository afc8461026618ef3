"""Names for common poses, given by rules on their geometry."""

import torch
from torch import Tensor

GESTURES = ("fist", "open", "pointing", "victory", "thumbs_up", "pinch")
NO_GESTURE = len(GESTURES)


def gestures_of(joints: Tensor) -> Tensor:
    """(B,) indices into `GESTURES`, or `NO_GESTURE`, for (B, 21, 3) joints at any scale and in any frame."""
    digits = joints[:, 1:].unflatten(1, (5, 4))
    bones = torch.cat([digits[:, :, :1] - joints[:, :1, None], digits.diff(dim=2)], dim=2)
    bends = torch.cosine_similarity(bones[:, :, :-1], bones[:, :, 1:], dim=-1).clamp(-1, 1).acos().rad2deg()
    curl = bends[:, 1:, :2].sum(-1)
    straight, curled = curl < 45, curl > 115

    # Distances are in lengths of the middle finger, about 9 cm.
    digits = digits / bones[:, 2, 1:].norm(dim=-1).sum(-1)[:, None, None, None]
    from_thumb = (digits[:, 1:] - digits[:, :1, -1:]).norm(dim=-1)
    clearance = from_thumb.amin((1, 2))
    thumb_straight = bends[:, 0, 1:].sum(-1) < 50
    parted = (digits[:, 1, -1] - digits[:, 2, -1]).norm(dim=-1) > 0.4
    rules = {
        "fist": (curl > 145).all(1) & (clearance < 0.3) & (from_thumb[:, 1, 0] > 0.42),
        "open": straight.all(1) & thumb_straight & (clearance > 0.4),
        "pointing": straight[:, 0] & curled[:, 1:].all(1) & (clearance < 0.4),
        "victory": straight[:, :2].all(1) & curled[:, 2:].all(1) & parted & (clearance < 0.4),
        "thumbs_up": curled.all(1) & thumb_straight & (clearance > 0.45),
        "pinch": (from_thumb[:, 0, -1] < 0.2) & (from_thumb[:, 1, -1] > 0.3) & ~curled.all(1),
    }
    matches = torch.stack([*(rules[name] for name in GESTURES), torch.ones_like(parted)], dim=1)
    return matches.int().argmax(1)
