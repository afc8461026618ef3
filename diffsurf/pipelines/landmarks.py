"""Editing objects by their landmarks."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import ArrayLike

from diffsurf.errors import InputError
from diffsurf.models.conditions import ABSENT, EXACT, Conditions
from diffsurf.pipelines import inputs
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.coarse import CoarseSurfaces, chunks_of, rows_of
from diffsurf.pipelines.objects import DiffSurfObjects
from diffsurf.pipelines.sampling import make_denoiser

# Low enough that an object stays itself, and high enough that its other landmarks follow.
_SIGMA = 0.15
_FARTHEST = 3.0


class DiffSurfLandmarkPipeline(SurfacePipeline):
    """Moves some landmarks of objects, and lets the model move the rest. Objects stay centred and on the floor."""

    takes = ("objects",)

    @torch.inference_mode()
    def __call__(
        self, objects: DiffSurfObjects, landmarks: Mapping[str, ArrayLike], *, num_inference_steps: int = 8
    ) -> DiffSurfObjects:
        """
        Args:
            objects: an earlier result of this model.
            landmarks: new positions by name, each (3,) or (B, 3). `misses` says how near each was met.
            num_inference_steps: the parts that the move is made in.
        """
        transformer, steps = self.transformer, self._steps(num_inference_steps)
        if not isinstance(objects, DiffSurfObjects):
            raise InputError("objects must be an earlier result of this model")
        start = inputs.batch("objects", objects.rows, transformer.vertex_shape).to(self.device)
        wanted = inputs.named_points("landmarks", landmarks)
        ids, count = inputs.joint_ids(wanted, self.joint_names), inputs.common_rows({"objects": start, **wanted})
        before = torch.from_numpy(objects.joints).expand(count, -1, -1).to(self.device)
        after = before.clone()
        after[:, ids] = torch.stack([each.expand(count, 3) for each in wanted.values()], dim=1).to(after)
        if after.abs().max() > _FARTHEST:
            raise InputError(f"objects are about 1 long, so landmarks must lie within {_FARTHEST:g} of the origin")
        sigmas = after.new_full((1, len(self.joint_names)), ABSENT)
        sigmas[:, ids] = 2 * EXACT

        def edit(rows: slice) -> CoarseSurfaces:
            vertices = transformer.encode_vertices(rows_of(start, rows)).expand(rows.stop - rows.start, -1, -1)
            for share in np.linspace(0, 1, steps + 1)[1:].tolist():
                joints = torch.lerp(before[rows], after[rows], share).flatten(1) / transformer.config.unit
                denoiser = make_denoiser(transformer, Conditions(joints - transformer.gaussian.condition_mean, sigmas))
                estimate = denoiser(vertices, _SIGMA)
                vertices = estimate.vertices
            return self._decode(estimate, denoiser)

        result = self._finish_objects(map(edit, chunks_of(count)))
        distances = np.linalg.norm(result.joints - after.cpu().numpy(), axis=-1)
        result.misses = {name: distances[:, index] for name, index in zip(wanted, ids, strict=True)}
        return result
