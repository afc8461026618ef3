"""From a motion to one rigged body that performs it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from diffsurf.character import Character
from diffsurf.errors import InputError
from diffsurf.geometry import tracks
from diffsurf.motion import Motion
from diffsurf.pipelines import footing, inputs, posing
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.coarse import chunks_of
from diffsurf.pipelines.humanoid import LEG_RANGE, RIG_TOLERANCE, Humanoid, as_tensors, finger_bones
from diffsurf.pipelines.rigging import Rigger

MAX_FRAMES = 1_000_000
_FRAMES_AT_A_TIME = 1024
_FEWEST_JOINTS = 3
_SHORT_GAP_SECONDS = 0.35
_CUT = 0.12  # metres, the mean over the joints
# With less noise than this, in metres, the input's limb directions are better than the model's.
_PRECISE = 0.013
# Sizes that differ from the fitted body's by more than this share are not a person's.
_HUMAN_PROPORTIONS = 0.07


class Cleaned(NamedTuple):
    joints: Tensor  # (F, J, 3), NaN where left to the prior
    tolerance: float
    precise: bool


class DiffSurfAnimatePipeline(SurfacePipeline):
    """Fits one body to a clip, solves each frame, and returns the result as a skinned character."""

    @torch.inference_mode()
    def __call__(
        self,
        motion: Motion | Mapping[str, ArrayLike],
        *,
        fps: float | None = None,
        body: ArrayLike | None = None,
        height: float | None = None,
        smoothing: float = 1.0,
    ) -> Character:
        """
        Args:
            motion: what `read_motion` returns, or (F, 3) positions by joint name, in metres with Y up.
                NaN marks a missing joint.
            fps: frames a second. By default the motion's own, or 30.
            body, height: who performs it: a result's `body` or a mesh, and a height in metres. The clip is then
                scaled to their legs, so that the feet do not slide. By default the body is fitted to the clip.
            smoothing: scales the noise found in the clip, which sets how much it is smoothed. 0 turns that off.
        """
        rig = self._needs_rig("animate")
        humanoid, motion = Humanoid(self.transformer, rig), _as_motion(motion)
        fps = inputs.number("fps", (motion.fps or 30.0) if fps is None else fps, 0.1, 10_000)
        self._check_height(height)
        clip = self._clean(humanoid, motion, fps, inputs.number("smoothing", smoothing, 0, 10))

        code, scale, foreign = self._choose_body(humanoid, clip, motion.from_rig)
        chosen = self._body(body)
        if chosen is not None or height is not None:
            if chosen is not None and len(chosen) != 1:
                raise InputError(f"body must be one body, not {len(chosen)}")
            chosen = code[None] if chosen is None else chosen
            chosen = chosen if height is None else self._with_height(chosen, height)
            before, after = (
                humanoid.leg_length(humanoid.measure(rig(each).joints)[0]) for each in (code[None], chosen)
            )
            code, scale, foreign = chosen[0], scale * after / before, True
        clip = clip._replace(joints=clip.joints * scale, precise=clip.precise or foreign)

        rigger = Rigger(rig, self.upsampler, code)
        with self.progress_bar(total=2 * len(clip.joints)) as bar:
            solved = []
            for rows in chunks_of(len(clip.joints), _FRAMES_AT_A_TIME):
                joints = humanoid.resize(clip.joints[rows], code) if foreign else clip.joints[rows]
                targets = humanoid.rough_targets(joints, RIG_TOLERANCE if foreign else clip.tolerance, code)
                solved.append(posing.steady_pose(self.transformer, targets).attributes.joints)
                bar.update(len(joints))
            seen = clip.joints[..., 0].isfinite().cpu().numpy()
            eased = tracks.ease_switches(torch.cat(solved).cpu().numpy(), seen, max(2, round(_SHORT_GAP_SECONDS * fps)))

            poses = []
            for rows in chunks_of(len(clip.joints), _FRAMES_AT_A_TIME):
                given = clip.joints[rows] if clip.precise else None
                orientations = as_tensors(motion.orientations, rows, code)
                targets = humanoid.final_targets(torch.from_numpy(eased[rows]).to(code), code, given, orientations)
                rotations, roots = rigger.fit(posing.steady_pose(self.transformer, targets))
                if given is not None:
                    roots = footing.pin_ankles(rigger, rotations, roots, given[:, humanoid.legs[:, 2]])
                rigger.aim(rotations, finger_bones(as_tensors(motion.fingers, rows, code)))
                poses.append(
                    (rigger.local_quaternions(rotations), roots, footing.sole_heights(rigger, rotations, roots))
                )
                bar.update(len(roots))
        quaternions, roots, soles = map(torch.cat, zip(*poses, strict=True))
        if foreign:
            roots[:, 1] += footing.lift_onto_floor(soles, fps)
        return rigger.character(self._finish([], 0), quaternions, roots, fps, 1.0 if chosen is not None else 1 / scale)

    def _clean(self, humanoid: Humanoid, motion: Motion, fps: float, smoothing: float) -> Cleaned:
        """Bridge short gaps, and smooth as much as the noise calls for."""
        raw = humanoid.lay_out(motion.joints)
        missing = np.isnan(raw[..., 0])
        blind = (~missing).sum(1) < _FEWEST_JOINTS
        if blind.all():
            raise InputError(f"no frame of the motion has the {_FEWEST_JOINTS} joints that a pose needs")
        used = np.flatnonzero(~missing.all(0))
        joints, noise = tracks.interpolate(raw), smoothing * tracks.jitter(raw, humanoid.rigid_pairs)
        for shot in tracks.shots(joints[:, used], _CUT):
            joints[shot, used] = tracks.denoise(joints[shot, used], noise[used], fps)
        joints[(tracks.gap_lengths(missing) > _SHORT_GAP_SECONDS * fps) & ~blind[:, None]] = np.nan
        # Smoothing leaves about this share of the jitter, and none of a tracker's slower errors.
        level = float(np.median(noise[used]))
        tolerance = np.nanmax([0.006, 0.45 * level, 1.2 * tracks.wobble(joints, humanoid.rigid_pairs)])
        return Cleaned(torch.from_numpy(joints).to(self.device), float(tolerance), level < _PRECISE)

    def _choose_body(self, humanoid: Humanoid, clip: Cleaned, from_rig: bool) -> tuple[Tensor, float, bool]:
        """The code, the scale that brings the clip to its size, and whether the clip's proportions are foreign."""
        sample = clip.joints[:: max(1, len(clip.joints) // 48)]
        sizes = humanoid.measure(clip.joints[:: max(1, len(clip.joints) // 2000)]).nanmedian(0).values
        leg = humanoid.leg_length(sizes)
        if leg < 1e-3:
            raise InputError("the motion's limbs have no length")
        if not from_rig and np.isfinite(leg):
            inputs.check_size("the motion's leg", torch.tensor([leg]), sum(LEG_RANGE) / 2, least=0.2)
        # People's legs vary more than a rig needs to, and measured ones are taken as they are over a wider range.
        shortest, longest = LEG_RANGE if from_rig else (0.85 * LEG_RANGE[0], 1.12 * LEG_RANGE[1])
        scale = float(np.clip(leg, shortest, longest) / leg) if np.isfinite(leg) else 1.0
        if not from_rig:
            pose = posing.steady_pose(
                self.transformer, humanoid.rough_targets(sample * scale, clip.tolerance + 0.004, None)
            )
            code = humanoid.fit_body(sizes * scale, pose.attributes.body.median(0).values, from_rig=False)
            fitted = humanoid.measure(humanoid.rig(code[None]).joints)[0]
            if not ((sizes * scale / fitted - 1)[:4].abs() > _HUMAN_PROPORTIONS).any():
                return code, scale, False
        return (
            humanoid.fit_body(sizes * scale, sizes.new_zeros(self.transformer.layout.body_size), from_rig=True),
            scale,
            True,
        )


def _as_motion(motion: Motion | Mapping[str, ArrayLike]) -> Motion:
    if not isinstance(motion, Motion):
        if not isinstance(motion, Mapping) or not motion:
            raise InputError("motion must be a Motion, or a mapping from joint names to (F, 3) positions")
        motion = Motion({name: np.atleast_2d(np.asarray(track, np.float32)) for name, track in motion.items()})
    count = inputs.count("the number of frames", motion.num_frames, MAX_FRAMES)
    for name, track in motion.joints.items():
        if track.shape != (count, 3):
            raise InputError(f"motion[{name!r}] must have shape ({count}, 3), not {track.shape}")
    return motion
