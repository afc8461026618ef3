"""Free samples."""

from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.pipelines import inputs
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.coarse import CoarseSurfaces, chunks_of, rows_of
from diffsurf.pipelines.posing import hold_body
from diffsurf.pipelines.sampling import MAX_GUIDANCE


class DiffSurfPipeline(SurfacePipeline):
    """Generates surfaces of any shape and pose, upright and standing on Y = 0."""

    takes = ("bodies", "objects")

    @torch.inference_mode()
    def __call__(
        self,
        batch_size: int | None = None,
        *,
        generator: torch.Generator | None = None,
        num_inference_steps: int | None = None,
        latents: ArrayLike | None = None,
        class_label: str | None = None,
        guidance_scale: float | None = None,
        body: ArrayLike | None = None,
        height: float | None = None,
    ) -> Any:
        """Returns a `DiffSurfOutput`, or `DiffSurfObjects` from a model of objects.

        Args:
            batch_size: how many. By default one, or one for each row of `latents` or `body`.
            generator: the source of the noise. The same seed gives the same meshes.
            num_inference_steps: by default, the number stored with the model.
            latents: (B, N, 3) starting noise, such as an earlier result's.
            class_label: for a model that has labels, such as "chair" or a species.
            guidance_scale: how strongly samples are pushed toward `class_label`: the s of the paper's equation 6.
                By default 1, and 0 for objects.
            body: an earlier result's `body`, or a mesh, to get that individual in new poses.
            height: the standing height in metres.
        """
        steps, codes, class_id = (
            self._steps(num_inference_steps),
            self._body(body),
            self._class_id(class_label),
        )
        count = None if batch_size is None else inputs.count("batch_size", batch_size)
        if count is None and latents is None and codes is not None:
            count = len(codes)
        noise = self._starting_noise(count, generator, latents)
        if codes is not None and len(codes) not in (1, len(noise)):
            raise InputError(f"body has {len(codes)} rows, but {len(noise)} samples were asked for")
        self._check_height(height)
        guidance = self._label_guidance if guidance_scale is None else guidance_scale
        guidance = inputs.number("guidance_scale", guidance, 0, MAX_GUIDANCE)

        def sample(rows: slice, codes: Tensor | None) -> CoarseSurfaces:
            if height is not None:
                codes = (
                    self._sample(noise[rows], steps, generator, None, class_id, guidance).attributes.body
                    if codes is None
                    else codes
                )
                codes = self._with_height(codes, height)
            surfaces = self._upright(
                self._sample(noise[rows], steps, generator, codes, class_id, guidance * (codes is None))
            )
            if codes is None or self.rig is None:
                return surfaces
            return hold_body(self.transformer, self.rig, surfaces, codes, noise.new_ones(1, len(self.joint_names)))

        chunks = (sample(rows, None if codes is None else rows_of(codes, rows)) for rows in chunks_of(len(noise)))
        if self.makes_objects:
            return self._finish_objects(chunks, noise)
        return self._finish(chunks, len(noise), noise, on_floor=True)
