"""From named joints to a mesh."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.motion import Motion
from diffsurf.pipelines import inputs, posing
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.coarse import CoarseSurfaces, chunks_of
from diffsurf.pipelines.humanoid import Humanoid
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.posing import Targets
from diffsurf.pipelines.sampling import MAX_GUIDANCE, make_denoiser, sample
from diffsurf.pipelines.targets import Tolerance, misses_of, read_targets


class DiffSurfPosePipeline(SurfacePipeline):
    """Finds the surface that goes with any subset of joints, and returns it in the joints' own frame."""

    @torch.inference_mode()
    def __call__(
        self,
        joints: Mapping[str, ArrayLike] | Motion,
        *,
        tolerance: Tolerance = None,
        up: ArrayLike | None = None,
        body: ArrayLike | None = None,
        height: float | None = None,
        num_samples: int | None = None,
        guidance_scale: float = 0.0,
        generator: torch.Generator | None = None,
        num_inference_steps: int | None = None,
        latents: ArrayLike | None = None,
    ) -> DiffSurfOutput:
        """Give the steady answer for each pose or, with `num_samples` or `latents`, varied ones.

        Joints that no plausible body can reach are missed, and `misses` says by how much.

        Args:
            joints: positions in metres by name, each (3,) or (B, 3). Or a `Motion`: of a rig's, only the
                bone directions are kept.
            tolerance: the error of the positions along each axis, in metres: one number, or one for each
                name. The default, 10 mm for a person, suits real measurements. At 0 the joints are met.
            up: the direction opposite to gravity, if known. It helps when joints are few.
            body: an earlier result's `body`, or a mesh. If the joints are someone else's, their bone
                directions are kept.
            height: the standing height in metres, with the same effect on the joints as `body`.
            num_samples: varied answers for each pose, in consecutive rows.
            guidance_scale: the s of the paper's equation 6. Joints are met without it, so the default is 0.
            generator, num_inference_steps, latents: as for DiffSurfPipeline. Guidance or a step count without
                samples runs the sampler from zero noise.
        """
        guidance_scale = inputs.number("guidance_scale", guidance_scale, 0, MAX_GUIDANCE)
        targets = self._read(joints, tolerance, up, self._body(body))
        self._check_height(height)
        if height is not None:
            free = posing.steady_pose(self.transformer, targets).attributes.body
            codes = posing.plausible_body(free) if targets.body is None else targets.body
            targets = targets._replace(body=self._with_height(codes, height))
        reachable, steady = posing.plausible_pose(self.transformer, self.rig, targets)

        poses = len(targets.joints)
        count = (
            None
            if num_samples is None
            else inputs.count("num_samples x poses", inputs.count("num_samples", num_samples) * poses)
        )
        varied = count is not None or latents is not None
        if varied or guidance_scale or num_inference_steps is not None:
            noise = self._starting_noise(count, generator, latents) if varied else torch.zeros_like(steady.vertices)
            if len(noise) == 1:
                noise = noise.expand(poses, -1, -1)
            if len(noise) % poses:
                raise InputError(f"latents has {len(noise)} rows, which is no multiple of the {poses} poses")
            rows = torch.arange(poses).repeat_interleave(len(noise) // poses)
            targets = targets.take(rows)
            output = self._sample_poses(
                reachable.take(rows), noise, self._steps(num_inference_steps, guidance_scale), guidance_scale, generator
            )
        else:
            output = self._finish([steady], poses)
        output.misses = misses_of(output, targets)
        return output

    @torch.inference_mode()
    def vary_body(
        self,
        joints: Mapping[str, ArrayLike] | Motion,
        num_bodies: int = 8,
        *,
        tolerance: Tolerance = None,
        height: float | None = None,
        generator: torch.Generator | None = None,
        num_inference_steps: int | None = None,
    ) -> DiffSurfOutput:
        """Each pose in `num_bodies` bodies, with other heights and segment lengths, in consecutive rows.

        The paper's two steps: generate skeletons, then give the pose their segment lengths and condition on it.
        """
        transformer, steps = self.transformer, self._steps(num_inference_steps)
        targets = self._read(joints, tolerance)
        poses, num_bodies = len(targets.joints), inputs.count("num_bodies", num_bodies)
        inputs.count("num_bodies x poses", num_bodies * poses)
        self._check_height(height)

        noise = self._starting_noise(num_bodies, generator, None)
        others = CoarseSurfaces.join(self._sample(noise[rows], steps, generator) for rows in chunks_of(num_bodies))
        skeletons, codes = others.attributes.joints, None
        if self.rig is not None:
            codes = others.attributes.body if height is None else self._with_height(others.attributes.body, height)
            skeletons, codes = self.rig(codes).joints, codes.repeat(poses, 1)
        pose = posing.plausible_pose(transformer, self.rig, targets)[1].take(
            torch.arange(poses).repeat_interleave(num_bodies)
        )
        lengths = posing.bone_lengths(transformer, skeletons).repeat(poses, 1)
        resized = posing.on_other_skeleton(transformer, pose.attributes, lengths)
        targets = Targets(resized, resized.new_full((1, resized.shape[1]), 0.005 * transformer.config.unit), body=codes)
        if codes is None:  # with no code to say who it is, the noise has to
            return self._sample_poses(targets, noise.repeat(poses, 1, 1), steps, 0.0, generator)
        return self._finish([posing.steady_pose(transformer, targets)], len(resized))

    def _read(
        self,
        joints: Mapping[str, ArrayLike] | Motion,
        tolerance: Tolerance,
        up: ArrayLike | None = None,
        body: Tensor | None = None,
    ) -> Targets:
        if isinstance(joints, Motion):
            if joints.from_rig:
                humanoid = Humanoid(self.transformer, self._needs_rig("a rig's pose"))
                return humanoid.targets_of_rig(joints, None if body is None else body[0])
            joints = {name: track for name, track in joints.joints.items() if np.isfinite(track).all()}
        return read_targets(self.transformer, "joints", joints, tolerance, up, body)

    def _sample_poses(
        self,
        targets: Targets,
        noise: Tensor,
        steps: int,
        guidance_scale: float,
        generator: torch.Generator | None,
    ) -> DiffSurfOutput:
        def answer(rows: slice) -> CoarseSurfaces:
            conditions, to_world = posing.place(self.transformer, targets.take(rows))
            denoiser = make_denoiser(self.transformer, conditions, guidance_scale)
            estimate = sample(self.transformer, denoiser, self.scheduler, noise[rows], steps, generator)
            return CoarseSurfaces.decode(self.transformer, estimate).moved(to_world)

        return self._finish(map(answer, chunks_of(len(noise))), len(noise), noise)
