"""Joints over time, as the readers return them and the pipelines take them."""

from dataclasses import dataclass, field, replace

import numpy as np

from diffsurf.errors import InputError

# Beyond any place in any unit, and low enough for float32 to hold products of coordinates.
MAX_MAGNITUDE = 1e9


@dataclass(frozen=True)
class Motion:
    """A clip of F frames, in metres with +Y up.

    Attributes:
        joints: Joint name to positions, (F, 3) float32, NaN where the joint is missing.
        fps: Frames a second, or None when unknown.
        orientations: World rotations, (F, 3, 3), of `head`, `left_hand`, `right_hand`, `left_foot` and
            `right_foot`, where known. For the head and feet the columns are the subject's left, up and
            forward. For a hand, column 2 points from the wrist to the middle knuckle and column 1 out of
            the back of the hand.
        fingers: Unit world directions, (F, 3), of finger bones such as `left_index_1` (nearest the palm).
        from_rig: The joints come from a rig that need not be human: trust only its bone directions.
        notes: Which layout, units and up axis were chosen, and why.
    """

    joints: dict[str, np.ndarray]
    fps: float | None = None
    orientations: dict[str, np.ndarray] = field(default_factory=dict)
    fingers: dict[str, np.ndarray] = field(default_factory=dict)
    from_rig: bool = False
    notes: tuple[str, ...] = ()

    @property
    def num_frames(self) -> int:
        return len(next(iter(self.joints.values())))

    def frame(self, index: int) -> "Motion":
        """One frame, counted from 0, as a clip of length 1."""
        if not 0 <= index < self.num_frames:
            raise InputError(f"There is no frame {index}: frames run from 0 to {self.num_frames - 1}.")

        def pick(tracks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {name: track[index : index + 1] for name, track in tracks.items()}

        return replace(self, joints=pick(self.joints), orientations=pick(self.orientations), fingers=pick(self.fingers))
