"""Morphing, refinement, control points and 2D fitting on held-out people, and the paper's ablations of them."""

from dataclasses import replace

import torch
import tyro
from torch import Tensor

from benchmarks.common import (
    header,
    ids_of,
    in_random_frames,
    joints_of,
    limb_lengths,
    millimetres,
    named,
    people,
    row,
    seeded,
)
from diffsurf import (
    DiffSurfFitPipeline,
    DiffSurfMorphPipeline,
    DiffSurfOutput,
    DiffSurfPosePipeline,
    LossWeights,
    metrics,
)
from diffsurf.geometry import cameras
from diffsurf.training.data import Examples
from train.human.motion import Split
from train.human.skeleton import COCO_JOINTS, FIVE_POINTS, LIMB_JOINTS, THIRTEEN_JOINTS, both_sides

_HINGES = ids_of(both_sides("elbow", "knee"))
_INTRINSICS = torch.tensor([[1000.0, 0, 500], [0, 1000, 500], [0, 0, 1]])


def morphing(fit: DiffSurfFitPipeline, examples: Examples) -> None:
    morph, ends, changes = DiffSurfMorphPipeline.from_pipe(fit), [], []
    for pair, joints in zip(examples.vertices.split(2), examples.attributes.joints.split(2), strict=True):
        result = morph(pair[0], pair[1], num_frames=9)
        ends.append(millimetres(result.vertices[[0, -1]], pair))
        first, last = limb_lengths(joints)
        blend = first.lerp(last, torch.linspace(0, 1, 9)[:, None, None])
        changes.append((limb_lengths(joints_of(result)) / blend - 1).abs())
    header("morph", "measured")
    row("distance of the ends from the given meshes", f"{sum(ends) / len(ends):.1f} mm, at worst {max(ends):.1f}")
    row(
        "limb lengths against the blend of the ends'",
        f"{torch.stack(changes).mean():.2%}; {torch.stack(changes)[:, 4].mean():.2%} halfway",
    )


def refinement(fit: DiffSurfFitPipeline, examples: Examples) -> None:
    clean = examples.vertices
    noisy = clean + 0.02 * torch.randn(clean.shape, generator=seeded())
    header("refinement", "left of 20 mm noise an axis", "a clean mesh moves")
    for method in ("direct", "sds"):
        results = (fit(meshes, method=method, generator=seeded()) for meshes in (noisy, clean))
        row(method, *(f"{millimetres(result.vertices, clean):.1f} mm" for result in results))


def _five_point_row(label: str, result: DiffSurfOutput, joints: Tensor) -> None:
    found, given = joints_of(result), ids_of(FIVE_POINTS)
    errors = (millimetres(found[:, ids], joints[:, ids]) for ids in (given, _HINGES))
    row(label, *(f"{error:.1f} mm" for error in errors), f"{metrics.asymmetry(limb_lengths(found)):.2%}")


def control_points(fit: DiffSurfFitPipeline, examples: Examples, slow_count: int) -> None:
    joints = examples.attributes.joints
    header("head, wrists and ankles", "missed by", "elbows and knees", "asymmetry")
    _five_point_row("direct", fit(control_points=named(joints, FIVE_POINTS)), joints)
    joints = joints[:slow_count]
    _five_point_row(f"direct, the first {slow_count}", fit(control_points=named(joints, FIVE_POINTS)), joints)
    _five_point_row(
        f"sds, the first {slow_count}",
        fit(control_points=named(joints, FIVE_POINTS), method="sds", generator=seeded()),
        joints,
    )


def loss_terms(fit: DiffSurfFitPipeline, examples: Examples) -> None:
    """The paper's figure 4. The gap is between each given joint and the skin that should be around it."""
    vertices, (joints, _, _), _ = examples
    given = ids_of(FIVE_POINTS)
    around = torch.cdist(joints[0, given], vertices[0]).topk(60, largest=False).indices
    first, second = (torch.tensor(fit.upsampler.faces[:, corner].numpy()).long() for corner in (0, 1))
    header("loss terms", "joints missed by", "skin's distance from the points, less the true", "edge length error")
    alone = LossWeights(edge=0, laplacian=0, consistency=0)
    for label, weights in (
        ("SDS and control points", alone),
        ("and consistency", replace(alone, consistency=LossWeights().consistency)),
        ("and edges and Laplacian", LossWeights()),
    ):
        result = fit(control_points=named(joints, FIVE_POINTS), method="sds", weights=weights, generator=seeded())
        found = torch.from_numpy(result.vertices)
        gap = millimetres(found[:, around].mean(2), joints[:, given]) - millimetres(
            vertices[:, around].mean(2), joints[:, given]
        )
        edges, true_edges = ((mesh[:, first] - mesh[:, second]).norm(dim=-1) for mesh in (found, vertices))
        row(
            label,
            f"{millimetres(result.joints[:, given], joints[:, given]):.1f} mm",
            f"{gap:.1f} mm",
            f"{(edges / true_edges - 1).abs().mean():.1%}",
        )


def keypoints(fit: DiffSurfFitPipeline, examples: Examples, slow_count: int) -> None:
    joints = examples.attributes.joints
    joints = joints - joints[:, :1] - torch.tensor([0, 0, 4.0])
    flat = named(300 * joints[..., :2] * torch.tensor([1, -1]) + 500, COCO_JOINTS)
    seen = named(cameras.project(cameras.pinhole(_INTRINSICS[None]), joints), COCO_JOINTS)
    few = {name: points[:slow_count] for name, points in flat.items()}
    rough = named(joints + 0.035 * torch.randn(joints.shape, generator=seeded()), THIRTEEN_JOINTS)
    header("17 true keypoints, from any direction", "PA-MPJPE, those 17", "12 limb joints")

    def report(label: str, result: DiffSurfOutput) -> None:
        errors = (
            metrics.procrustes_distance(joints_of(result)[:, ids_of(names)], joints[: len(result), ids_of(names)])
            for names in (COCO_JOINTS, LIMB_JOINTS)
        )
        row(label, *(f"{1000 * error:.1f} mm" for error in errors))

    report("weak perspective, camera estimated", fit(keypoints_2d=flat))
    report("perspective at 4 m, camera given", fit(keypoints_2d=seen, camera=_INTRINSICS))
    report("perspective at 4 m, camera estimated", fit(keypoints_2d=seen))
    report(f"weak perspective, the first {slow_count}", fit(keypoints_2d=few))
    report("those by sds", fit(keypoints_2d=few, method="sds", generator=seeded()))
    report("those with no lifter", DiffSurfFitPipeline.from_pipe(fit, lifter=None)(keypoints_2d=few))
    report(
        "a start from 13 joints with 35 mm of noise, unfitted",
        DiffSurfPosePipeline.from_pipe(fit)(rough, tolerance=0.025),
    )
    report("that start, fitted, camera given", fit(keypoints_2d=seen, camera=_INTRINSICS, initial_joints=rough))


def sampling(fit: DiffSurfFitPipeline, examples: Examples) -> None:
    """The paper's tables 4b and 4c, from 13 joints with 10 mm of noise."""
    pose, (vertices, (joints, _, _), _) = DiffSurfPosePipeline.from_pipe(fit), examples
    given = named(joints + 0.01 * torch.randn(joints.shape, generator=seeded()), THIRTEEN_JOINTS)
    for name, option, values in (
        ("steps", "num_inference_steps", (1, 3, 5, 10, 20, 30)),
        ("guidance", "guidance_scale", (0, 0.1, 0.3, 0.5, 1, 3)),
    ):
        header(name, *map(str, values))
        results = [pose(given, num_samples=1, generator=seeded(), **{option: value}) for value in values]  # type: ignore[arg-type]
        row("vertex error, mm", *(f"{millimetres(result.vertices, vertices):.1f}" for result in results))
        row("asymmetry", *(f"{metrics.asymmetry(limb_lengths(joints_of(result))):.1%}" for result in results))


def main(model: str = "human", split: Split = "test", count: int = 1000, slow_count: int = 64) -> None:
    """Tune on `--split validation` only. `slow_count` examples go to morphs, score distillation and ablations."""
    fit = DiffSurfFitPipeline.from_pretrained(model)
    fit.set_progress_bar_config(disable=True)
    many, few = in_random_frames(people(split), count), in_random_frames(people(split), slow_count, seed=1)
    morphing(fit, few)
    refinement(fit, few)
    control_points(fit, many, slow_count)
    keypoints(fit, many, slow_count)
    loss_terms(fit, few)
    sampling(fit, few)


if __name__ == "__main__":
    tyro.cli(main)
