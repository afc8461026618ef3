"""What the pipelines share: components, starting noise and the way from coarse to dense."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from diffusers.schedulers.scheduling_utils import KarrasDiffusionSchedulers
from diffusers.utils.torch_utils import randn_tensor
from numpy.typing import ArrayLike
from torch import Tensor
from tqdm.auto import tqdm

from diffsurf.character import Character
from diffsurf.errors import InputError
from diffsurf.geometry.frames import Frame
from diffsurf.geometry.rotations import shortest_arc
from diffsurf.models.conditions import Attributes
from diffsurf.models.detailer import DiffSurfDetailer
from diffsurf.models.free import DiffSurfFreeDenoiser
from diffsurf.models.lifter import DiffSurfLifter
from diffsurf.models.mirroring import mirror_rig, mirror_transformer, mirror_upsampler
from diffsurf.models.point_upsampler import DiffSurfPointUpsampler
from diffsurf.models.rig import DiffSurfRig
from diffsurf.models.schedule import NUM_TRAIN_TIMESTEPS
from diffsurf.models.transformer import Denoised, DiffSurfTransformer
from diffsurf.models.upsampler import DiffSurfUpsampler
from diffsurf.pipelines import inputs, loading
from diffsurf.pipelines.coarse import CoarseSurfaces, chunks_of
from diffsurf.pipelines.contacts import contacts_of
from diffsurf.pipelines.humanoid import as_tensors, finger_bones
from diffsurf.pipelines.locating import Located, locate
from diffsurf.pipelines.objects import DiffSurfObjects
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.rigging import Rigger
from diffsurf.pipelines.sampling import body_conditions, free_denoiser_of, make_denoiser, sample, settle
from diffsurf.pipelines.stepping import Denoiser, plan_of
from diffsurf.pipelines.stored import StoredPipeline

# The sparse product's result is read across its rows, which is quick only while it fits in the cache.
_UPSAMPLED_AT_A_TIME = 16


class SurfacePipeline(StoredPipeline):
    """The base of every DiffSurf pipeline. `num_inference_steps` is the model's own default."""

    transformer: DiffSurfTransformer
    upsampler: Any
    scheduler: Any
    rig: DiffSurfRig | None
    lifter: DiffSurfLifter | None
    free_denoiser: DiffSurfFreeDenoiser | None
    detailer: DiffSurfDetailer | None
    _optional_components = ["rig", "lifter", "free_denoiser", "detailer"]  # noqa: RUF012
    # The kinds of model that the task works with.
    takes: tuple[str, ...] = ("bodies",)

    def __init__(
        self,
        transformer: DiffSurfTransformer,
        upsampler: DiffSurfUpsampler | DiffSurfPointUpsampler,
        scheduler: KarrasDiffusionSchedulers,
        rig: DiffSurfRig | None = None,
        lifter: DiffSurfLifter | None = None,
        free_denoiser: DiffSurfFreeDenoiser | None = None,
        detailer: DiffSurfDetailer | None = None,
        num_inference_steps: int = 10,
        format_version: int = loading.FORMAT_VERSION,
    ) -> None:
        super().__init__()
        self.register_modules(
            transformer=transformer,
            upsampler=upsampler,
            scheduler=scheduler,
            rig=rig,
            lifter=lifter,
            free_denoiser=free_denoiser,
            detailer=detailer,
        )
        self.register_to_config(num_inference_steps=num_inference_steps, format_version=format_version)
        if self.makes_objects and "objects" not in self.takes:
            raise InputError(
                f"{type(self).__name__} needs a model whose meshes share one topology. "
                "Objects can be generated, morphed, and edited by their landmarks"
            )
        if not self.makes_objects and "bodies" not in self.takes:
            raise InputError(f"{type(self).__name__} needs a model of objects")

    @classmethod
    def from_pipe(cls, pipeline: "SurfacePipeline", **kwargs: Any) -> Self:
        """Another task on the same components, which are shared and left as they are."""
        # diffusers' own version would cast the shared network to float32.
        return cls(**{**pipeline.components, "num_inference_steps": pipeline.config.num_inference_steps, **kwargs})

    def mirrored(self) -> Self:
        """The pipeline of the mirror-image surface: of left hands, if this one makes right hands."""
        if self.makes_objects:
            raise InputError("a model of objects has no mirror image")
        return self.from_pipe(
            self,
            transformer=mirror_transformer(self.transformer),
            upsampler=mirror_upsampler(self.upsampler),
            rig=None if self.rig is None else mirror_rig(self.rig),
            lifter=None,
        )

    @torch.inference_mode()
    def to_character(
        self, result: DiffSurfOutput, index: int = 0, *, fingers: Mapping[str, np.ndarray] | None = None
    ) -> Character:
        """One surface of a result as a skinned body in that pose. `fingers` are a `Motion`'s, of one frame."""
        rig = self._needs_rig("a rigged export")
        vertices, joints, body = (
            torch.tensor(each[index]).to(self.device) for each in (result.vertices, result.joints, result.body)
        )
        rigger = Rigger(rig, self.upsampler, body)
        coarse = vertices[self.upsampler.coarse_ids.long()]
        rotations, roots = rigger.fit(
            CoarseSurfaces(coarse[None], Attributes(joints[None], joints[None, :0], body[None]))
        )
        rigger.aim(rotations, finger_bones(as_tensors(fingers or {}, slice(1), body)))
        return rigger.character(result, rigger.local_quaternions(rotations), roots, fps=30.0)

    @property
    def joint_names(self) -> list[str]:
        return list(self.transformer.config.joint_names)

    @property
    def makes_objects(self) -> bool:
        """Whether results are `DiffSurfObjects`, each with a topology of its own."""
        return isinstance(self.upsampler, DiffSurfPointUpsampler)

    @property
    def device(self) -> torch.device:
        return self.transformer.gaussian.basis.device

    def progress_bar(self, iterable: Iterable | None = None, total: int | None = None) -> tqdm:
        """A bar that shows only once the job has proved long."""
        return tqdm(
            iterable,
            total=total,
            **{"delay": 1.0, "leave": False, "disable": None, **getattr(self, "_progress_bar_config", {})},
        )

    def _steps(self, num_inference_steps: int | None, guidance_scale: float = 0.0) -> int:
        # Guidance overshoots on purpose, and above a scale of one the overshoots grow unless steps are short.
        usual = round(self.config.num_inference_steps * max(1, 3 * guidance_scale - 2))
        steps = usual if num_inference_steps is None else num_inference_steps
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

    def _body(self, body: ArrayLike | None) -> Tensor | None:
        """(B, K) codes from codes, or from dense meshes."""
        if body is None:
            return None
        self._needs_rig("body")
        if inputs.shape_of("body", body)[1:][-1:] == (3,):
            return self._locate("body", body).surfaces.attributes.body
        codes = inputs.batch("body", body, (self.transformer.layout.body_size,))
        if codes.abs().max() > 10:
            raise InputError("body must be a result's `body` or a mesh: these values are far outside any body's code")
        return codes.to(self.device)

    @property
    def _label_guidance(self) -> float:
        """The default. Objects keep to a label by themselves, and guidance would only cost variety and time."""
        return 0.0 if self.transformer.config.latent_token else 1.0

    def _class_id(self, label: str | None) -> int | None:
        known = list(self.transformer.config.class_names)
        if label is not None and label not in known:
            raise InputError(f"unknown label {label!r}. This model has: {', '.join(known) or 'no labels'}")
        return None if label is None else known.index(label)

    def _check_height(self, height: float | None) -> None:
        if height is not None:
            inputs.number("height in metres", height, *self._needs_rig("height").height_range())

    def _with_height(self, body: Tensor, height: float) -> Tensor:
        return self._needs_rig("height").with_height(body, body.new_tensor(height))

    def _sample(
        self,
        noise: Tensor,
        steps: int,
        generator: torch.Generator | None = None,
        body: Tensor | None = None,
        class_id: int | None = None,
        guidance_scale: float = 0.0,
    ) -> CoarseSurfaces:
        """Surfaces in any pose, in the model's frame."""
        denoiser = self._denoiser(len(noise), steps, body, class_id, guidance_scale)
        estimate = sample(self.transformer, denoiser, self.scheduler, noise, steps, generator)
        return self._decode(estimate, denoiser)

    def _decode(self, estimate: Denoised, denoiser: Denoiser) -> CoarseSurfaces:
        if self.detailer is None:
            return CoarseSurfaces.decode(self.transformer, estimate)
        surfaces = CoarseSurfaces.decode(self.transformer, settle(self.transformer, denoiser, estimate))
        return surfaces._replace(vertices=self.detailer.sharpen(self.transformer, surfaces.vertices))

    def _denoiser(self, count: int, steps: int, body: Tensor | None, class_id: int | None, guidance: float) -> Denoiser:
        if self.free_denoiser is not None and body is None and class_id is None:
            free = free_denoiser_of(self.transformer, self.free_denoiser, plan_of(self.scheduler, steps).sigmas)
            return (
                free
                if self.rig is None
                else contacts_of(self.transformer, self.upsampler, self.rig, self.device).around(free)
            )
        conditions = body_conditions(self.transformer, body, count)
        return make_denoiser(self.transformer, conditions, guidance * (class_id is not None), class_id)

    def _needs_rig(self, purpose: str) -> DiffSurfRig:
        if self.rig is None:
            raise InputError(f"{purpose} needs a model with a rig, and this one has none")
        return self.rig

    def _locate(self, name: str, vertices: ArrayLike) -> Located:
        dense = inputs.meshes(name, vertices, self.upsampler.config.num_vertices)
        return locate(name, self.transformer, self.upsampler, dense.to(self.device))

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
        for coarse, attributes in (
            chunk.take(rows) for chunk in chunks for rows in chunks_of(len(chunk.vertices), _UPSAMPLED_AT_A_TIME)
        ):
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

    def _finish_objects(self, chunks: Iterable[CoarseSurfaces], latents: Tensor | None = None) -> DiffSurfObjects:
        parts = [(rows, self.upsampler.unpack(rows), attributes.joints) for rows, attributes in chunks]
        rows, points, joints = (torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True))
        noise = None if latents is None else latents.cpu().numpy()
        return DiffSurfObjects(points[..., :3], points[..., 3:], joints, self.joint_names, noise, rows, self.upsampler)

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
