"""The parts of a pipeline that are fitted in closed form, before the network trains."""

from dataclasses import asdict
from functools import partial

import numpy as np
import roma
import torch
from diffusers.schedulers.scheduling_dpmsolver_multistep import DPMSolverMultistepScheduler
from torch import Tensor

from diffsurf import metrics
from diffsurf.errors import InputError
from diffsurf.geometry.frames import Frame
from diffsurf.geometry.partition import farthest_points, patch_order
from diffsurf.models.conditions import Attributes, ConditionLayout
from diffsurf.models.detailer import DiffSurfDetailer
from diffsurf.models.free import DiffSurfFreeDenoiser
from diffsurf.models.lifter import DiffSurfLifter
from diffsurf.models.point_upsampler import DiffSurfPointUpsampler
from diffsurf.models.rig import DiffSurfRig, RestPose
from diffsurf.models.schedule import scheduler_config
from diffsurf.models.transformer import DiffSurfTransformer
from diffsurf.models.upsampler import DiffSurfUpsampler
from diffsurf.pipelines.coarse import chunks_of
from diffsurf.pipelines.unconditional import DiffSurfPipeline
from diffsurf.training.data import Examples, RestShapes, SurfaceSource, Template
from diffsurf.training.recipe import Architecture, Recipe

_DENSE_EXAMPLES = 600
_LEAST_MOTION = 0.12  # the vertices' spread over the shape's radius
# Roughly how far a frame found from a few joints is off: radians, and model units.
_FRAME_ERROR = (0.08, 0.015)


def starting_pipeline(recipe: Recipe, source: SurfaceSource) -> DiffSurfPipeline:
    if recipe.base is None:
        pipeline = untrained_pipeline(recipe, source)
    else:
        pipeline = DiffSurfPipeline.from_pretrained(recipe.base, dtype=torch.float32)
        if not _suits(pipeline, source.template):
            raise InputError(f"{recipe.base} is a model of another surface than '{recipe.surface}'")
    transformer = pipeline.transformer
    own = ["lifter", "free_denoiser"]
    if pipeline.makes_objects:
        own = ["upsampler", "detailer"] if pipeline.upsampler.config.caged else ["upsampler"]
    if recipe.component not in ("transformer", *own):
        raise InputError(f"a model of '{recipe.surface}' has no {recipe.component} to train")
    if recipe.component == "transformer":
        pipeline.register_modules(free_denoiser=None)  # it would go on making the old data's samples
    if recipe.component == "free_denoiser" and pipeline.free_denoiser is None:
        pipeline.register_modules(free_denoiser=DiffSurfFreeDenoiser.beside(transformer.gaussian, transformer.bones))
    if recipe.component == "detailer" and pipeline.detailer is None:
        num_points = transformer.config.num_vertices - transformer.layout.num_joints
        pipeline.register_modules(detailer=DiffSurfDetailer(transformer.gaussian.rank, num_points))
    if recipe.component == "lifter" and pipeline.lifter is None:
        mean = transformer.decode_attributes(torch.zeros(1, transformer.layout.size))
        pipeline.register_modules(lifter=DiffSurfLifter([round(y, 3) for y in mean.joints[0, :, 1].tolist()]))
    return pipeline


def _suits(pipeline: DiffSurfPipeline, template: Template) -> bool:
    if pipeline.makes_objects:
        names = tuple(pipeline.transformer.config.class_names)
        return not len(template.faces) and (pipeline.upsampler.config.caged, names) == (
            template.caged,
            template.class_names,
        )
    return np.array_equal(pipeline.upsampler.faces, template.faces)


def untrained_pipeline(recipe: Recipe, source: SurfaceSource) -> DiffSurfPipeline:
    generator = torch.Generator().manual_seed(recipe.seed)
    template, architecture = source.template, recipe.architecture
    meshes, attributes, _ = source.draw(_DENSE_EXAMPLES, generator)
    if architecture.num_vertices > meshes.shape[1] or architecture.rank > architecture.num_vertices * meshes.shape[2]:
        raise InputError(
            f"--architecture.num-vertices must be at most the meshes' {meshes.shape[1]}, "
            "and --architecture.rank at most the number of their coordinates"
        )
    transformer = DiffSurfTransformer(
        channels=meshes.shape[2],
        joint_names=template.joint_names,
        joint_parents=template.joint_parents,
        class_names=template.class_names,
        has_up=architecture.gaussian_first and attributes.up.shape[1] > 0,
        body_size=attributes.body.shape[1] if architecture.gaussian_first else 0,
        **asdict(architecture),
    )
    scheduler = DPMSolverMultistepScheduler.from_config(scheduler_config(architecture.noise_knots))
    assemble = partial(
        DiffSurfPipeline, transformer, scheduler=scheduler, num_inference_steps=recipe.num_inference_steps
    )
    if not len(template.faces):
        if architecture.num_vertices != meshes.shape[1]:
            raise InputError(f"--architecture.num-vertices must be {meshes.shape[1]} for these objects")
        _fit_gaussian(transformer, source, None, recipe.fit_examples, generator)
        return assemble(DiffSurfPointUpsampler(caged=template.caged))

    meshes = _with_plain_motion(meshes)
    coarse_ids = _choose_coarse_vertices(meshes[:48], template.faces, architecture)
    _fit_gaussian(transformer, source, coarse_ids, recipe.fit_examples, generator)
    rig = None
    if template.rest_shapes is not None and transformer.layout.body_size:
        rig = _make_rig(template.rest_shapes, coarse_ids)
        # Rest meshes go through the upsampler too.
        shapes = template.rest_shapes.vertices
        meshes = torch.cat([meshes, shapes[0] + torch.tensordot(attributes.body[:40], shapes[1:], 1)])
    return assemble(DiffSurfUpsampler.fit(meshes, coarse_ids, template.faces, template.uv, template.uv_faces), rig=rig)


def draw_for(
    layout: ConditionLayout, source: SurfaceSource, count: int, generator: torch.Generator, ids: Tensor | None
) -> Examples:
    """Examples without the attributes that the model does not have."""
    vertices, (joints, up, body), labels = source.draw(count, generator, ids)
    return Examples(vertices, Attributes(joints, up[:, : int(layout.has_up)], body[:, : layout.body_size]), labels)


def _with_plain_motion(meshes: Tensor) -> Tensor:
    """Magnify slight motion, such as a face's, which the shape's bulk would hide from fits that go by distance."""
    mean = meshes.mean(0)
    gain = _LEAST_MOTION * float(mean.var(0).sum().sqrt()) / metrics.spread(meshes)
    return meshes if gain <= 1 else torch.lerp(mean, meshes, gain)


def _choose_coarse_vertices(meshes: Tensor, faces: Tensor, architecture: Architecture) -> Tensor:
    """Vertices that cover all motions, denser where the mesh is, in the order of their patches."""
    tracks = meshes.transpose(0, 1).flatten(1)
    edge_lengths = (meshes[0, faces] - meshes[0, faces.roll(1, 1)]).norm(dim=-1).flatten()
    spacing = torch.ones(len(tracks)).scatter_reduce(0, faces.flatten(), edge_lengths, "mean", include_self=False)
    ids = farthest_points(tracks, architecture.num_vertices, spacing.clamp(min=spacing.median()).pow(-0.4))
    return ids[patch_order(tracks[ids], architecture.num_patches)] if architecture.num_patches else ids


def _fit_gaussian(
    transformer: DiffSurfTransformer,
    source: SurfaceSource,
    ids: Tensor | None,
    count: int,
    generator: torch.Generator,
) -> None:
    vertices, conditions = [], []
    for rows in chunks_of(count, 1024):
        size = rows.stop - rows.start
        coarse, attributes, _ = draw_for(transformer.layout, source, size, generator, ids)
        if transformer.layout.num_joints and ids is not None:
            # A body is modelled in the frame found for its joints, so the basis must span that frame's errors.
            turn, shift = torch.randn(2, size, 3, generator=generator) * torch.tensor(_FRAME_ERROR).view(2, 1, 1)
            frame = Frame(roma.rotvec_to_rotmat(turn), shift * transformer.config.unit)
            coarse, attributes = frame.apply(coarse), attributes.moved(frame)
        vertices.append(transformer.encode_vertices(coarse).flatten(1))
        conditions.append(transformer.encode_attributes(attributes))
    transformer.gaussian.fit(torch.cat(vertices), torch.cat(conditions))


def _make_rig(shapes: RestShapes, coarse_ids: Tensor) -> DiffSurfRig:
    rig = DiffSurfRig(
        body_size=len(shapes.vertices) - 1,
        num_coarse=len(coarse_ids),
        num_vertices=len(shapes.skin_weights),
        bone_names=shapes.bone_names,
        bone_parents=shapes.bone_parents,
        joint_bones=shapes.joint_bones,
    )
    rig.fill(RestPose(shapes.vertices[:, coarse_ids], shapes.joints, shapes.bone_heads), shapes.skin_weights)
    return rig
