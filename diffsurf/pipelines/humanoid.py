"""Another skeleton's motion on a plausible human body: its bone directions are kept, and not its proportions."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from diffsurf.errors import InputError
from diffsurf.geometry.rotations import frame_from, rotate
from diffsurf.geometry.skinning import ancestry
from diffsurf.models.rig import DiffSurfRig
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.motion import Motion
from diffsurf.pipelines import inputs, posing
from diffsurf.pipelines.posing import Targets

SIDES = ("left", "right")
_ARM, _LEG = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle")
# The joints that each of a rig's orientations carries along.
_CARRIED = {
    "head": ("head_top", "nose", "left_eye", "right_eye", "left_ear", "right_ear"),
    **{f"{side}_hand": (f"{side}_index", f"{side}_pinky") for side in SIDES},
    **{f"{side}_foot": (f"{side}_heel", f"{side}_ball") for side in SIDES},
}
# Hip to ankle, in metres. A skeleton outside this range is solved at its edge.
LEG_RANGE = (0.74, 0.95)
RIG_TOLERANCE = 0.015
FINAL_TOLERANCE = 0.003


class Humanoid:
    """Joints are (F, J, 3) in the model's order, with NaN where missing."""

    def __init__(self, transformer: DiffSurfTransformer, rig: DiffSurfRig) -> None:
        self.transformer, self.rig = transformer, rig
        self.index = {name: joint for joint, name in enumerate(transformer.config.joint_names)}
        if not all(name in self.index for names in _CARRIED.values() for name in names):
            raise InputError("a motion or a rig needs a model with the human joints")
        self.arms, self.legs = (
            torch.tensor([[self.index[f"{side}_{part}"] for part in limb] for side in SIDES]) for limb in (_ARM, _LEG)
        )
        self.limb_ends = torch.cat([self.legs[:, 1:], self.arms[:, 1:]]).flatten().tolist()
        self.rigid_pairs = [(transformer.bone_starts[end], end) for end in self.limb_ends]

    def lay_out(self, tracks: Mapping[str, np.ndarray]) -> np.ndarray:
        joints = np.full((len(next(iter(tracks.values()))), len(self.index), 3), np.nan, np.float32)
        joints[:, inputs.joint_ids(tracks, list(self.index))] = np.stack(list(tracks.values()), axis=1)
        joints[~np.isfinite(joints).all(-1)] = np.nan
        return joints

    def measure(self, joints: Tensor) -> Tensor:
        """(F, 6): thigh, shin, upper arm, forearm, and the widths of the hips and the shoulders."""
        limbs = joints[:, torch.stack([self.legs, self.arms])]
        lengths = limbs.diff(dim=3).norm(dim=-1).nanmean(2).flatten(1)
        return torch.cat([lengths, limbs[:, :, :, 0].diff(dim=2).norm(dim=-1).flatten(1)], dim=1)

    def leg_length(self, sizes: Tensor) -> float:
        """From (6,) sizes. Without legs it is guessed from the arms, and without those it is NaN."""
        return float(torch.where(sizes[:2].sum().isnan(), 1.57 * sizes[2:4].sum(), sizes[:2].sum()))

    def fit_body(self, sizes: Tensor, guess: Tensor, *, from_rig: bool) -> Tensor:
        """The plausible code near `guess` (K,) that best has these (6,) sizes.

        A rig is trusted on its legs alone, which must match for the feet to stay put.
        """
        if from_rig and sizes[:2].isfinite().all():
            usual = self.measure(self.rig(guess[None]).joints)[0]
            usual = usual * sizes[:2].sum() / usual[:2].sum()
            leeway = sizes.new_tensor([0.25, 0.25, 0.15, 0.15, 0.4, 0.15]) * usual
            sizes = sizes.clamp(usual - leeway, usual + leeway)
        errors = sizes.new_tensor([1, 1, 20, 25, 6, 25] if from_rig else [1, 1, 1.5, 1.5, 10, 15]) / 1000
        trust = sizes.isfinite() / errors
        steps = torch.cat([torch.zeros_like(guess[None]), 0.1 * torch.eye(len(guess)).to(guess)])
        body = guess
        for _ in range(3):
            measured = self.measure(self.rig(body + steps).joints)
            slopes = (measured[1:] - measured[:1]).T / 0.1 * trust[:, None]
            misses = (sizes - measured[0]).nan_to_num() * trust + slopes @ (body - guess)
            body = guess + slopes.T @ torch.linalg.solve(slopes @ slopes.T + torch.eye(6).to(guess), misses)
        return posing.plausible_body(body[None])[0]

    def resize(self, joints: Tensor, body: Tensor) -> Tensor:
        """The limbs and the head at the body's proportions, about the same pelvis. Other joints become NaN."""
        rest, head = self.rig(body[None]).joints, self.index["head"]

        def reach(start: Tensor, end: Tensor, rest_start: Tensor, rest_end: Tensor) -> Tensor:
            return normalize(end - start, dim=-1) * (rest_end - rest_start).norm(dim=-1, keepdim=True)

        hips, shoulders, rest_hips, rest_shoulders = (
            each[:, limb[:, 0]].mean(1, keepdim=True) for each in (joints, rest) for limb in (self.legs, self.arms)
        )
        top = hips + reach(hips, shoulders, rest_hips, rest_shoulders)
        top = torch.where(top.isnan(), shoulders, top)
        resized = torch.full_like(joints, torch.nan)
        resized[:, [head]] = top + reach(shoulders, joints[:, [head]], rest_shoulders, rest[:, [head]])
        for limb, middle, rest_middle, start in (
            (self.legs, hips, rest_hips, hips),
            (self.arms, shoulders, rest_shoulders, top),
        ):
            given, usual = (
                torch.cat([mid[:, None].expand(-1, 2, 1, 3), each[:, limb]], dim=2)
                for mid, each in ((middle, joints), (rest_middle, rest))
            )
            resized[:, limb] = start[:, None] + reach(
                given[:, :, :-1], given[:, :, 1:], usual[:, :, :-1], usual[:, :, 1:]
            ).cumsum(2)
        # Where a chain is broken there is nothing to measure from, and the positions stand.
        return torch.where(resized.isnan().all(1, keepdim=True) | (hips.isnan() & shoulders.isnan()), joints, resized)

    def final_targets(
        self, solved: Tensor, body: Tensor, given: Tensor | None, orientations: Mapping[str, Tensor]
    ) -> Targets:
        """The `solved` skeleton at the body's exact lengths, with its limbs along the `given` ones where known."""
        starts, rest = self.transformer.bone_starts, self.rig(body[None]).joints[0]
        rest_bones = rest - rest[starts]
        bones = solved - solved[:, starts]
        if given is not None:
            limbs = (given - given[:, starts])[:, self.limb_ends]
            bones[:, self.limb_ends] = torch.where(
                limbs.isnan() | (limbs == 0).all(-1, keepdim=True), bones[:, self.limb_ends], limbs
            )
        tolerances = solved.new_full((1, len(rest)), FINAL_TOLERANCE)
        for part, rotations in orientations.items():
            carried = [self.index[name] for name in _CARRIED[part]]
            turned = rotate((rotations @ self._rest_axes(part, rest_bones).T)[:, None], rest_bones[carried])
            bones[:, carried] = torch.where(turned.isnan(), bones[:, carried], turned)
            if part.endswith("foot"):
                tolerances[0, self.index[part.replace("foot", "toe")]] = torch.inf
        bones = normalize(bones, dim=-1) * rest_bones.norm(dim=-1, keepdim=True)
        return Targets(
            solved[:, :1] + ancestry(self.transformer.config.joint_parents).to(bones) @ bones,
            tolerances,
            body=body[None],
        )

    def _rest_axes(self, part: str, rest_bones: Tensor) -> Tensor:
        """A part's axes in the rest pose, by the conventions of `Motion.orientations`."""
        if not part.endswith("hand"):
            return torch.eye(3).to(rest_bones)
        index, pinky = (rest_bones[self.index[name]] for name in _CARRIED[part])
        forward = torch.lerp(index, pinky, 0.3)
        back = torch.linalg.cross(index - pinky, forward) * (1 if part == "left_hand" else -1)
        return frame_from(back, forward).roll(1, dims=-1)

    def rough_targets(self, joints: Tensor, tolerance: float, body: Tensor | None) -> Targets:
        seen = joints[..., 0].isfinite()
        middle = joints.nanmean(1, keepdim=True)
        tolerances = torch.where(seen[:1] if bool((seen == seen[:1]).all()) else seen, tolerance, torch.inf)
        # With the legs or the arms unseen, the joints alone leave the lean of the body open.
        partial = bool((seen[:, self.limb_ends].sum(1) < 6).any())
        up = joints.new_tensor([[0, 1, 0]]) if partial else None
        return Targets(
            torch.where(seen[..., None], joints, middle), tolerances, up, None if body is None else body[None]
        )

    def targets_of_rig(self, motion: Motion, body: Tensor | None) -> Targets:
        """What to ask of the model so that it strikes a rig's poses."""
        joints = torch.from_numpy(self.lay_out(motion.joints)).to(self.rig.tables.shapes)
        if body is None:
            sizes = self.measure(joints).nanmedian(0).values
            leg = self.leg_length(sizes)
            sizes = sizes * float(np.clip(leg, *LEG_RANGE)) / leg
            body = self.fit_body(sizes, sizes.new_zeros(self.transformer.layout.body_size), from_rig=True)
        solved = posing.steady_pose(
            self.transformer, self.rough_targets(self.resize(joints, body), RIG_TOLERANCE, body)
        )
        return self.final_targets(
            solved.attributes.joints, body, joints, as_tensors(motion.orientations, slice(None), body)
        )


def as_tensors(tracks: Mapping[str, np.ndarray], rows: slice, like: Tensor) -> dict[str, Tensor]:
    return {name: torch.tensor(track[rows]).to(like) for name, track in tracks.items()}


def finger_bones(fingers: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """From `left_index_1` to `mixamorig:LeftHandIndex1`."""
    return {"mixamorig:{}Hand{}{}".format(*name.title().split("_")): each for name, each in fingers.items()}
