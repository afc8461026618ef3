"""Speed and memory, each beside its baseline in the same run. Run it on an idle machine."""

import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch
import tyro
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor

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
from train.human.source import DEFAULT_MOTION

_CLIP = DEFAULT_MOTION.parent / "bvh" / "90_05.bvh"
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


def generation(pipeline: DiffSurfPipeline, float32: DiffSurfPipeline) -> None:
    paper = paper_pipeline(pipeline)
    one, batched = seconds(paper, 5), seconds(lambda: paper(4), 2) / 4
    header("dense meshes", "one", "each of a batch")
    row("the paper's configuration", f"{1000 * one:.0f} ms", f"{1000 * batched:.0f} ms")
    for each in (pipeline, float32):
        ours, ours_batched = seconds(each, 31), seconds(partial(each, _BATCH), 3) / _BATCH
        label = str(each.transformer.network.dtype).removeprefix("torch.")
        row(
            label,
            f"{1000 * ours:.1f} ms, {one / ours:.0f}x",
            f"{1000 * ours_batched:.2f} ms, {min(one, batched) / ours_batched:.0f}x",
        )


def features(pipeline: DiffSurfPipeline) -> None:
    pose, fit = DiffSurfPosePipeline.from_pipe(pipeline), DiffSurfFitPipeline.from_pipe(pipeline)
    morph = DiffSurfMorphPipeline.from_pipe(pipeline)
    vertices, (joints, _, _), _ = in_random_frames(people("test"), _BATCH)
    header("task", "one", f"each of {_BATCH}")
    tasks = {
        "pose, 13 joints": lambda count: pose(named(joints[:count], THIRTEEN_JOINTS)),
        "five control points": lambda count: fit(control_points=named(joints[:count], FIVE_POINTS)),
        "five control points on a mesh": lambda count: fit(
            vertices[:count], control_points=named(joints[:count] + 0.02, FIVE_POINTS)
        ),
        "refinement": lambda count: fit(vertices[:count]),
        "17 keypoints": lambda count: fit(
            keypoints_2d=named(joints[:count, :, :2] * torch.tensor([300, -300]), COCO_JOINTS)
        ),
        "frames of a morph": lambda count: morph(vertices[0], vertices[1], count),
    }
    for name, task in tasks.items():
        times = (seconds(partial(task, count), repeats) / count for count, repeats in ((1, 15), (_BATCH, 1)))
        row(name, *(f"{1000 * each:.2f} ms" for each in times))


def against_optimisation(pipeline: DiffSurfPipeline) -> float:
    """Returns the optimiser's seconds for one frame of 13 joints."""
    pose, optimise = DiffSurfPosePipeline.from_pipe(pipeline), BodyOptimiser(people("train"))
    vertices, (joints, _, _), _ = in_random_frames(people("test"), _BATCH)
    hinges = ids_of(both_sides("elbow", "knee"))
    header("given", "method", "vertex error", "elbows and knees", "one", f"each of {_BATCH}")

    def ours(names: tuple[str, ...], count: int) -> tuple[Tensor, Tensor]:
        result = pose(named(joints[:count], names), tolerance=0)
        return torch.from_numpy(result.vertices), torch.from_numpy(result.joints)

    def theirs(names: tuple[str, ...], count: int) -> tuple[Tensor, Tensor]:
        return optimise(joints[:count, ids_of(names)], ids_of(names))

    for names in (FIVE_POINTS, THIRTEEN_JOINTS):
        for method, solve, repeats in (("DiffSurf", ours, 31), ("gradient descent", theirs, 3)):
            one = seconds(partial(solve, names, 1), repeats)
            started, (found, found_joints) = time.perf_counter(), solve(names, _BATCH)
            each = (time.perf_counter() - started) / _BATCH
            errors = (
                f"{error:.1f} mm"
                for error in (millimetres(found, vertices), millimetres(found_joints[:, hinges], joints[:, hinges]))
            )
            row(f"{len(names)} joints", method, *errors, f"{1000 * one:.1f} ms", f"{1000 * each:.2f} ms")
    return one


def animation(pipeline: DiffSurfPipeline, optimiser_seconds: float, folder: Path) -> None:
    animate = DiffSurfAnimatePipeline.from_pipe(pipeline)
    rate = read_motion(_CLIP).num_frames / seconds(
        lambda: write_character(animate(read_motion(_CLIP)), folder / "clip.glb"), 3
    )
    header("animate", "measured")
    row("BVH to GLB", f"{rate:.0f} frames a second, {rate * optimiser_seconds:.0f}x gradient descent on each frame")


def run(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in gigabytes."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - started, peak / 1e9


def command_line(folder: Path, large: bool) -> None:
    commands: dict[str, tuple[object, ...]] = {
        "--help": ("--help",),
        "generate -n 1": ("generate", "-n", 1, "-o", folder / "one.glb"),
        "pose, a frame of a BVH": ("pose", _CLIP, "--frame", 250, "-o", folder / "pose.glb"),
    }
    if large:
        commands["generate -n 10000, to a folder"] = (
            "generate",
            "-n",
            10_000,
            "--format",
            "ply",
            "-o",
            folder / "many",
        )
        clip = read_motion(_CLIP)
        there_and_back = np.concatenate([np.arange(1, clip.num_frames), np.arange(clip.num_frames - 1, 0, -1)])
        for frames in (10_000, 100_000):
            joints = np.stack(list(clip.joints.values()), axis=1)[np.resize(there_and_back, frames)]
            np.savez(folder / f"{frames}.npz", joints=joints, joint_names=list(clip.joints), fps=120)
            commands[f"animate, {frames:,} frames to GLB"] = (
                "animate",
                folder / f"{frames}.npz",
                "-o",
                folder / "long.glb",
            )
    header("command", "time", "peak memory")
    timings = {
        "importing torch and diffusers": run("-c", "import torch; from diffusers import DiffusionPipeline, ModelMixin")
    }
    for name, (duration, peak) in (
        timings | {name: run("-m", "diffsurf", *each) for name, each in commands.items()}
    ).items():
        row(name, f"{duration:.2f} s", f"{peak:.2f} GB")


def main(model: str = "human", large: bool = False) -> None:
    """`--large` adds 10,000 samples and a clip of 100,000 frames, which take minutes."""
    pipeline = DiffSurfPipeline.from_pretrained(model)
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads")
    generation(pipeline, DiffSurfPipeline.from_pretrained(model, dtype=torch.float32))
    features(pipeline)
    with tempfile.TemporaryDirectory() as folder:
        animation(pipeline, against_optimisation(pipeline), Path(folder))
        command_line(Path(folder), large)


if __name__ == "__main__":
    tyro.cli(main)
