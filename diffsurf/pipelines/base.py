"""What the pipelines share: components, loading, starting noise and the way from coarse to dense."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from diffusers.pipelines.pipeline_utils import DiffusionPipeline
from diffusers.schedulers.scheduling_utils import KarrasDiffusionSchedulers
from diffusers.utils.torch_utils import randn_tensor
from numpy.typing import ArrayLike
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.geometry.frames import Frame
from diffsurf.geometry.rotations import shortest_arc
from diffsurf.models.conditions import Attributes
from diffsurf.models.precision import has_fast_bfloat16
from diffsurf.models.rig import DiffSurfRig
from diffsurf.models.schedule import NUM_TRAIN_TIMESTEPS
from diffsurf.models.transformer import Denoised, DiffSurfTransformer
from diffsurf.models.upsampler import DiffSurfUpsampler
from diffsurf.pipelines import inputs, loading
from diffsurf.pipelines.output import DiffSurfOutput

# Samples denoised at a time: enough for efficient products, few enough to stay in the cache.
CHUNK_SIZE = 128


class CoarseSurfaces(NamedTuple):
    """In metres."""

    vertices: Tensor  # (B, N, 3)
    attributes: Attributes

    def moved(self, frame: Frame) -> "CoarseSurfaces":
        return CoarseSurfaces(frame.apply(self.vertices), self.attributes.moved(frame))


class SurfacePipeline(DiffusionPipeline):
    """The base of every DiffSurf pipeline. `num_inference_steps` is the model's own default."""

    transformer: DiffSurfTransformer
    upsampler: DiffSurfUpsampler
    scheduler: Any
    rig: DiffSurfRig | None
    _optional_components = ["rig"]  # noqa: RUF012

    def __init__(
        self,
        transformer: DiffSurfTransformer,
        upsampler: DiffSurfUpsampler,
        scheduler: KarrasDiffusionSchedulers,
        rig: DiffSurfRig | None = None,
        num_inference_steps: int = 10,
        format_version: int = loading.FORMAT_VERSION,
    ) -> None:
        super().__init__()
        self.register_modules(transformer=transformer, upsampler=upsampler, scheduler=scheduler, rig=rig)
        self.register_to_config(num_inference_steps=num_inference_steps, format_version=format_version)

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **kwargs: Any) -> Self:
        """Load a bundled model, a folder or a Hub repository.

        Unless a `dtype` is given, the network runs in bfloat16 where the processor has it, and else in float32.
        """
        folder = loading.locate(name, kwargs)
        choose_precision = kwargs.get("dtype", kwargs.get("torch_dtype")) is None
        with loading.quietly():
            pipeline = super().from_pretrained(folder, **{"use_safetensors": True, **kwargs})
        if choose_precision:
            fast = has_fast_bfloat16(pipeline.device)
            pipeline.transformer.network.to(torch.bfloat16 if fast else torch.float32)
        return pipeline

    @classmethod
    def from_pipe(cls, pipeline: "SurfacePipeline", **kwargs: Any) -> Self:
        """Another task on the same components, which are shared and left as they are."""
        # diffusers' own version would cast the shared network to float32.
        return cls(
            **{**pipeline.components, "num_inference_steps": pipeline.config.num_inference_steps, **kwargs}
        )

    @property
    def joint_names(self) -> list[str]:
        return list(self.transformer.config.joint_names)

    @property
    def device(self) -> torch.device:
        return self.transformer.gaussian.basis.device

    def _steps(self, num_inference_steps: int | None) -> int:
        steps = self.config.num_inference_steps if num_inference_steps is None else num_inference_steps
        return inputs.count("num_inference_steps", steps, NUM_TRAIN_TIMESTEPS)

    def _starting_noise(
        self, count: int | None, generator: torch.Generator | None, latents: ArrayLike | None
    ) -> Tensor:
        shape = self.transformer.vertex_shape
        if latents is None:
            return randn_tensor((count or 1, *shape), generator, self.device, torch.float32)
        noise = inputs.batch("latents", latents, shape).to(self.device)
        if count not in (None, len(noise)):
            raise InputError(f"latents has {len(noise)} rows, but {count} samples were asked for")
        return noise

    def _decode(self, estimate: Denoised) -> CoarseSurfaces:
        transformer = self.transformer
        return CoarseSurfaces(
            transformer.decode_vertices(estimate.vertices), transformer.decode_attributes(estimate.conditions)
        )

    def _upright(self, surfaces: CoarseSurfaces) -> CoarseSurfaces:
        if not self.transformer.layout.has_up:
            return surfaces
        up = surfaces.attributes.up[:, 0]
        return surfaces.moved(Frame(shortest_arc(up, up.new_tensor([0, 1, 0])), torch.zeros_like(up)))

    def _finish(
        self,
        chunks: Iterable[CoarseSurfaces],
        count: int,
        latents: Tensor | None = None,
        *,
        on_floor: bool = False,
    ) -> DiffSurfOutput:
        """Upsample `count` surfaces, a chunk at a time, into one result."""
        layout = self.transformer.layout
        vertices = torch.empty(count, self.upsampler.config.num_vertices, 3)
        joints, body = torch.empty(count, layout.num_joints, 3), torch.empty(count, layout.body_size)
        start = 0
        for coarse, attributes in chunks:
            rows = slice(start, start := start + len(coarse))
            vertices[rows], joints[rows], body[rows] = (
                self.upsampler(coarse),
                attributes.joints,
                attributes.body,
            )
            if on_floor:
                lowest = vertices[rows, :, 1].amin(1, keepdim=True)
                vertices[rows, :, 1] -= lowest
                joints[rows, :, 1] -= lowest
        return DiffSurfOutput(
            vertices=vertices.numpy(),
            joints=joints.numpy(),
            joint_names=self.joint_names,
            body=body.numpy(),
            latents=None if latents is None else latents.cpu().numpy(),
            **self._topology,
        )

    @cached_property
    def _topology(self) -> dict[str, Any]:
        upsampler, textured = self.upsampler, self.upsampler.config.num_uv > 0
        return {
            "faces": _shared(upsampler.faces),
            "uv": _shared(upsampler.texture_coordinates()) if textured else None,
            "uv_faces": _shared(upsampler.uv_faces) if textured else None,
        }


def _shared(tensor: Tensor) -> np.ndarray:
    """An array that all results hold, and so none may change."""
    array = tensor.cpu().numpy().copy()
    array.flags.writeable = False
    return array


def chunks_of(count: int, size: int = CHUNK_SIZE) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
