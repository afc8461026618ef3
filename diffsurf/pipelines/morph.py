"""From one surface to another, through noise."""

from typing import Any

import numpy as np
import roma
import torch
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.geometry.frames import Frame
from diffsurf.models.conditions import Attributes
from diffsurf.models.transformer import Denoised
from diffsurf.pipelines import inputs
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.coarse import CHUNK_SIZE, CoarseSurfaces, chunks_of
from diffsurf.pipelines.objects import DiffSurfObjects
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.sampling import body_conditions, follow_flow, make_denoiser, sample

_MESH_STEPS = 16
_SIGMA_RANGE = (0.008, 3.0)
WEIGHT_RANGE = (-1.0, 2.0)


class DiffSurfMorphPipeline(SurfacePipeline):
    """Blends two surfaces by SLERP of their noise, so that limbs turn where a plain blend would shrink them.

    Objects have no shapes between them for noise to find. Their points are paired, and travel straight.
    """

    takes = ("bodies", "objects")

    @torch.inference_mode()
    def __call__(
        self,
        a: ArrayLike,
        b: ArrayLike,
        num_frames: int = 9,
        *,
        weights: ArrayLike | None = None,
        class_label: str | tuple[str | None, str | None] | None = None,
        num_inference_steps: int | None = None,
    ) -> Any:
        """
        Args:
            a, b: two dense meshes (V, 3), each in any position and orientation, or two results' `latents` (N, 3).
            num_frames: evenly spaced steps from `a` to `b`, both included.
            weights: the steps themselves, 0 at `a` and 1 at `b`. From -1 to 2, to extrapolate.
            class_label: the label that the latents were used with, or one for each.
            num_inference_steps: for each frame.
        """
        if weights is None:
            weights = np.linspace(0, 1, inputs.count("num_frames", num_frames))
        blend = inputs.batch("weights", weights, ()).to(self.device)
        for extreme in blend.aminmax():
            inputs.number("each weight", float(extreme), *WEIGHT_RANGE)
        is_noise = [
            inputs.shape_of(name, end)[-2:] == self.transformer.vertex_shape for name, end in (("a", a), ("b", b))
        ]
        if is_noise[0] != is_noise[1]:
            raise InputError("a and b must both be meshes or both be latents")
        if not is_noise[0] and (self.makes_objects or class_label is not None):
            raise InputError("for objects, and with a class_label, a and b must be two results' latents")
        labels = class_label if isinstance(class_label, tuple | list) else (class_label, class_label)
        if len(labels) != 2:
            raise InputError("class_label must be one label, or two")
        class_ids, shape = [self._class_id(label) for label in labels], self.transformer.vertex_shape
        ends = [
            inputs.batch(name, end, shape)
            if is_noise[0]
            else inputs.meshes(name, end, self.upsampler.config.num_vertices)
            for name, end in (("a", a), ("b", b))
        ]
        if max(map(len, ends)) > 1:
            raise InputError(f"a and b must each be one surface, not {len(ends[0])} and {len(ends[1])}")
        if is_noise[0]:
            between = self._between_objects if self.makes_objects else self._between_noises
            return between(torch.cat(ends).to(self.device), blend, class_ids, self._steps(num_inference_steps))
        return self._between_meshes(torch.cat(ends), blend, self._steps(num_inference_steps or _MESH_STEPS))

    def _between_noises(self, ends: Tensor, blend: Tensor, class_ids: list[int | None], steps: int) -> DiffSurfOutput:
        transformer, noise = self.transformer, slerp(ends, blend)

        def frames(rows: slice) -> CoarseSurfaces:
            count = rows.stop - rows.start
            denoisers = [
                self._denoiser(count, steps, None, each, self._label_guidance) for each in dict.fromkeys(class_ids)
            ]
            shares = blend[rows].clamp(0, 1)

            def mixed(noisy: Tensor, sigma: float) -> Denoised:
                pairs = zip(*(each(noisy, sigma) for each in denoisers), strict=True)
                return Denoised(*(torch.lerp(a, b, shares.view(-1, *[1] * (a.ndim - 1))) for a, b in pairs))

            denoiser = denoisers[0] if len(denoisers) == 1 else mixed
            estimate = sample(transformer, denoiser, self.scheduler, noise[rows], steps)
            return self._upright(CoarseSurfaces.decode(transformer, estimate))

        return self._finish(map(frames, chunks_of(len(blend))), len(blend), noise, on_floor=True)

    def _between_objects(
        self, noise: Tensor, blend: Tensor, class_ids: list[int | None], steps: int
    ) -> DiffSurfObjects:
        rows, attributes = CoarseSurfaces.join(
            self._sample(noise[[end]], steps, None, None, class_ids[end], self._label_guidance) for end in range(2)
        )
        points = rows[:, : self.upsampler.num_points(rows)]
        # Normals count double, or the two sides of a board would swap on the way.
        features = points * points.new_tensor([1, 2]).repeat_interleave(3)
        points[1] = points[1, linear_sum_assignment(torch.cdist(*features).square().cpu())[1]]
        chunks = (
            CoarseSurfaces(_lerp(rows, weights), Attributes(*(_lerp(part, weights) for part in attributes)))
            for weights in blend.split(CHUNK_SIZE)
        )
        return self._finish_objects(chunks)

    def _between_meshes(self, meshes: Tensor, blend: Tensor, steps: int) -> DiffSurfOutput:
        transformer = self.transformer
        located = [self._locate(name, mesh) for name, mesh in zip("ab", meshes, strict=True)]
        ends = CoarseSurfaces.join(each.surfaces for each in located)
        rotations, shifts = (torch.cat(parts) for parts in zip(*(each.to_world for each in located), strict=True))
        sigmas = np.geomspace(*_SIGMA_RANGE, steps + 1).tolist()

        def flow(noisy: Tensor, codes: Tensor, levels: list[float]) -> tuple[Tensor, CoarseSurfaces]:
            # Noise does not hold the body, so it is given all the way. That keeps the limbs' lengths.
            conditions = body_conditions(transformer, codes if self.rig is not None else None, len(noisy))
            noisy, estimate = follow_flow(make_denoiser(transformer, conditions), noisy, levels)
            return noisy, CoarseSurfaces.decode(transformer, estimate)

        noise = flow(transformer.encode_vertices(ends.vertices), ends.attributes.body, sigmas)[0]
        rebuilt = flow(noise, ends.attributes.body, sigmas[::-1])[1]

        def frames(weights: Tensor) -> CoarseSurfaces:
            vertices, (joints, up, body) = flow(
                slerp(noise, weights), _lerp(ends.attributes.body, weights), sigmas[::-1]
            )[1]
            # The round trip through noise loses a little. Each end's loss is given back in proportion.
            vertices = vertices + _lerp(ends.vertices - rebuilt.vertices, weights)
            joints = joints + _lerp(ends.attributes.joints - rebuilt.attributes.joints, weights)
            turn = roma.rotmat_to_rotvec(rotations[0].T @ rotations[1])
            to_world = Frame(rotations[0] @ roma.rotvec_to_rotmat(weights[:, None] * turn), _lerp(shifts, weights))
            return CoarseSurfaces(vertices, Attributes(joints, up, body)).moved(to_world)

        return self._finish((frames(blend[rows]) for rows in chunks_of(len(blend))), len(blend))


def slerp(ends: Tensor, weights: Tensor) -> Tensor:
    """Along the great circle between the two rows of `ends`."""
    angle = torch.cosine_similarity(ends[0].flatten(), ends[1].flatten(), dim=0).clamp(-0.9999, 0.999999).acos()
    shares = torch.stack([1 - weights, weights], dim=1)
    return torch.tensordot((shares * angle).sin() / angle.sin(), ends, 1)


def _lerp(ends: Tensor, weights: Tensor) -> Tensor:
    return torch.tensordot(torch.stack([1 - weights, weights], dim=1), ends, 1)
