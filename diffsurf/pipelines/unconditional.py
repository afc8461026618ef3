"""Free samples."""

import torch
from numpy.typing import ArrayLike

from diffsurf.pipelines import inputs
from diffsurf.pipelines.base import SurfacePipeline, chunks_of
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.sampling import make_denoiser, run_scheduler


class DiffSurfPipeline(SurfacePipeline):
    """Generates surfaces of any shape and pose, upright and standing on Y = 0."""

    @torch.inference_mode()
    def __call__(
        self,
        batch_size: int | None = None,
        *,
        generator: torch.Generator | None = None,
        num_inference_steps: int | None = None,
        latents: ArrayLike | None = None,
    ) -> DiffSurfOutput:
        """
        Args:
            batch_size: how many. By default one, or one for each row of `latents`.
            generator: the source of the noise. The same seed gives the same meshes.
            num_inference_steps: by default, the number stored with the model.
            latents: (B, N, 3) starting noise, such as an earlier result's.
        """
        steps = self._steps(num_inference_steps)
        count = None if batch_size is None else inputs.count("batch_size", batch_size)
        noise = self._starting_noise(count, generator, latents)
        denoiser = make_denoiser(self.transformer)
        estimates = (
            run_scheduler(denoiser, self.scheduler, noise[rows], steps, generator)
            for rows in chunks_of(len(noise))
        )
        upright = (self._upright(self._decode(estimate)) for estimate in estimates)
        return self._finish(upright, len(noise), noise, on_floor=True)
