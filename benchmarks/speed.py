"""Speed and memory, each beside its baseline in the same run. Run it on an idle machine."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
import tyro
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import interfaces
from benchmarks.common import header, ids_of, in_random_frames, millimetres, named, people, row, seconds
from benchmarks.optimisation import BodyOptimiser
from diffsurf import (
    DiffSurfAnimatePipeline,
    DiffSurfFitPipeline,
    DiffSurfMorphPipeline,
    DiffSurfPipeline,
    DiffSurfPosePipeline,
    DiffSurfTransformer,
)
from diffsurf.formats import write_character
from diffsurf.formats.motion import read_motion
from diffsurf.models.schedule import scheduler_config
from train.human.recipe import PAPER_ARCHITECTURE
from train.human.skeleton import COCO_JOINTS, FIVE_POINTS, THIRTEEN_JOINTS, both_sides

_BATCH = 256


def paper_pipeline(like: DiffSurfPipeline) -> DiffSurfPipeline:
    """The paper's configuration, untrained, which costs the same as trained."""
    config = like.transformer.config
    transformer = DiffSurfTransformer(
        joint_names=config.joint_names, joint_parents=config.joint_parents, **asdict(PAPER_ARCHITECTURE)
    )
    return DiffSurfPipeline(
        transformer, like.upsampler, DDIMScheduler.from_config(scheduler_config(None)), num_inference_steps=10
    )


def matrix_throughput(dtype: torch.dtype) -> float:
    """Floating-point operations a second, in a large product."""
    matrix = torch.randn(2048, 2048).to(dtype)
    return 2 * len(matrix) ** 3 / seconds(lambda: matrix @ matrix)


def generation(pipeline: DiffSurfPipeline, bfloat16: DiffSurfPipeline) -> None:
    paper = paper_pipeline(pipeline)
    one, batched = seconds(paper, 5), seconds(lambda: paper(4), 2) / 4
    header("dense meshes", "one", "each of a batch", "share of matrix throughput")
    row("the paper's configuration", f"{1000 * one:.0f} ms", f"{1000 * batched:.0f} ms", "")
    for label, each in (("default", pipeline), ("by request", bfloat16)):
        ours, ours_batched = seconds(each, 101), seconds(partial(each, _BATCH)) / _BATCH
        with FlopCounterMode(display=False) as counter:
            each(_BATCH)
        dtype = (each.free_denoiser or each.transformer).network.dtype
        rate, peak = counter.get_total_flops() / _BATCH / ours_batched, matrix_throughput(dtype)
        row(
            f"{label} ({str(dtype).removeprefix('torch.')})",
            f"{1000 * ours:.1f} ms, {one / ours:.0f}x",
            f"{1000 * ours_batched:.2f} ms, {min(one, batched) / ours_batched:.0f}x",
            f"{rate / peak:.0%} of {peak / 1e9:.0f} GFLOP/s",
        )


def seconds_for_one(task: Callable[[slice], object], repeats: int) -> float:
    """The median over different inputs, since a strained pose takes more passes than others."""
    rows = (slice(start, start + 1) for start in range(repeats + 1))
    return seconds(lambda: task(next(rows)), repeats)


def features(pipeline: DiffSurfPipeline) -> None:
    pose, fit = DiffSurfPosePipeline.from_pipe(pipeline), DiffSurfFitPipeline.from_pipe(pipeline)
    morph = DiffSurfMorphPipeline.from_pipe(pipeline)
    vertices, (joints, _, _), _ = in_random_frames(people("test"), _BATCH)
    header("task", "one", f"each of {_BATCH}")
    tasks = {
        "pose, 13 joints": lambda rows: pose(named(joints[rows], THIRTEEN_JOINTS)),
        "five control points": lambda rows: fit(control_points=named(joints[rows], FIVE_POINTS)),
        "five control points on a mesh": lambda rows: fit(
            vertices[rows], control_points=named(joints[rows] + 0.02, FIVE_POINTS)
        ),
        "refinement": lambda rows: fit(vertices[rows]),
        "17 keypoints": lambda rows: fit(
            keypoints_2d=named(joints[rows, :, :2] * torch.tensor([300, -300]), COCO_JOINTS)
        ),
        "frames of a morph": lambda rows: morph(vertices[0], vertices[1], rows.stop - rows.start),
    }
    for name, task in tasks.items():
        times = seconds_for_one(task, 15), seconds(partial(task, slice(0, _BATCH)), 1) / _BATCH
        row(name, *(f"{1000 * each:.2f} ms" for each in times))


def against_optimisation(pipeline: DiffSurfPipeline) -> float:
    """Returns the optimiser's seconds for one frame of 13 joints."""
    pose, optimise = DiffSurfPosePipeline.from_pipe(pipeline), BodyOptimiser(people("train"))
    vertices, (joints, _, _), _ = in_random_frames(people("test"), _BATCH)
    hinges = ids_of(both_sides("elbow", "knee"))
    header("given", "method", "vertex error", "elbows and knees", "one", f"each of {_BATCH}")

    def ours(names: tuple[str, ...], rows: slice) -> tuple[Tensor, Tensor]:
        result = pose(named(joints[rows], names), tolerance=0)
        return torch.from_numpy(result.vertices), torch.from_numpy(result.joints)

    def theirs(names: tuple[str, ...], rows: slice) -> tuple[Tensor, Tensor]:
        return optimise(joints[rows, ids_of(names)], ids_of(names))

    for names in (FIVE_POINTS, THIRTEEN_JOINTS):
        for method, solve, repeats in (("DiffSurf", ours, 31), ("gradient descent", theirs, 3)):
            one = seconds_for_one(partial(solve, names), repeats)
            started, (found, found_joints) = time.perf_counter(), solve(names, slice(0, _BATCH))
            each = (time.perf_counter() - started) / _BATCH
            errors = (
                f"{error:.1f} mm"
                for error in (millimetres(found, vertices), millimetres(found_joints[:, hinges], joints[:, hinges]))
            )
            row(f"{len(names)} joints", method, *errors, f"{1000 * one:.1f} ms", f"{1000 * each:.2f} ms")
    return one


def animation(pipeline: DiffSurfPipeline, optimiser_seconds: float, folder: Path) -> None:
    animate = DiffSurfAnimatePipeline.from_pipe(pipeline)
    rate = read_motion(interfaces.CLIP).num_frames / seconds(
        lambda: write_character(animate(read_motion(interfaces.CLIP)), folder / "clip.glb"), 3
    )
    header("animate", "measured")
    row("BVH to GLB", f"{rate:.0f} frames a second, {rate * optimiser_seconds:.0f}x gradient descent on each frame")


def main(
    parts: tuple[str, ...] = ("generation", "batches", "optimisation", "interfaces"), model: str = "human"
) -> None:
    pipeline = DiffSurfPipeline.from_pretrained(model)
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        if "generation" in parts:
            generation(pipeline, DiffSurfPipeline.from_pretrained(model, dtype=torch.bfloat16))
        if "interfaces" in parts:
            interfaces.table(model, Path(folder))
        if "batches" in parts:
            features(pipeline)
        if "optimisation" in parts:
            animation(pipeline, against_optimisation(pipeline), Path(folder))


if __name__ == "__main__":
    tyro.cli(main)
