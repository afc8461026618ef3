"""Opening and saving a pipeline: bundled, in a folder or on the Hub."""

import os
from typing import Any, Self

import torch
from diffusers.pipelines.pipeline_utils import DiffusionPipeline

from diffsurf.models.precision import has_fast_bfloat16
from diffsurf.pipelines import loading


class StoredPipeline(DiffusionPipeline):
    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **kwargs: Any) -> Self:
        """Load a bundled model, a folder or a Hub repository.

        Unless a `dtype` is given, networks run in bfloat16 where the processor has it, and else in float32.
        """
        folder = loading.locate(name, kwargs)
        choose_precision = kwargs.get("dtype", kwargs.get("torch_dtype")) is None
        with loading.quietly():
            pipeline = super().from_pretrained(folder, **{"use_safetensors": True, **kwargs})
        if choose_precision:
            pipeline.cast_networks(torch.bfloat16 if has_fast_bfloat16(pipeline.device) else torch.float32)
        return pipeline

    def cast_networks(self, dtype: torch.dtype) -> None:
        """Set the precision of the learned parts. Geometry stays in float32."""
        for part in self.components.values():
            if hasattr(part, "network"):
                part.network.to(dtype)
