"""Every feature through Python, the command line and the demo, at one item and at ten times the usual size."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import skimage.data
from gradio_client import Client, handle_file
from PIL import Image

import diffsurf
from benchmarks.common import header, row, seeded
from diffsurf.formats.motion import read_motion
from tests.demo_server import serving
from train.human.skeleton import FIVE_POINTS
from train.human.source import DEFAULT_MOTION

CLIP = DEFAULT_MOTION.parent / "bvh" / "90_05.bvh"


class Job(NamedTuple):
    name: str
    python: Callable[[], object]
    command: tuple[object, ...]
    request: dict[str, Any] | None  # None if it is beyond the demo's limits


def jobs(model: str, folder: Path) -> Iterator[Job]:
    human, objects = (diffsurf.DiffSurfPipeline.from_pretrained(name) for name in (model, "objects"))
    pose, morph, fit, animate, recover = (
        getattr(diffsurf, f"DiffSurf{task}Pipeline").from_pipe(human)
        for task in ("Pose", "Morph", "Fit", "Animate", "Image")
    )
    people = human(80, generator=seeded())
    pins = {name: people.joints[0, people.joint_names.index(name)].tolist() for name in FIVE_POINTS}
    (folder / "pins.json").write_text(json.dumps(pins))

    def request(name: str, allowed: bool, **arguments: object) -> dict[str, Any] | None:
        return {"api_name": f"/{name}", **arguments} if allowed else None

    command: tuple[object, ...]

    def meshed(count: int) -> object:
        return objects(count, class_label="chair", generator=seeded()).meshes

    for count in (1, 80):
        small, meshes = count == 1, folder / f"{count}.npy"
        np.save(meshes, people.vertices[:count])
        yield Job(
            f"generate {count}",
            partial(human, count),
            ("generate", "-n", count),
            request("generate", small, count=count),
        )
        yield Job(
            f"pose, {'the steady answer' if small else f'{count} samples'}",
            partial(pose, pins, num_samples=None if small else count),
            ("pose", folder / "pins.json", *(() if small else ("-n", count))),
            request("pose", small, pins=pins),
        )
        yield Job(
            f"refine {count}",
            partial(fit, people.vertices[:count]),
            ("fit", meshes),
            request("fit", small, mesh=handle_file(meshes)),
        )
    for count in (1, 40):
        command = ("generate", "--model", "objects", "--label", "chair", "-n", count)
        yield Job(
            f"objects, {count}",
            partial(meshed, count),
            command,
            request("generate", count == 1, model="objects", label="chair", count=count),
        )
    for count in (2, 250):
        yield Job(
            f"morph, {count} frames",
            partial(morph, *np.asarray(people.latents)[:2], count),
            ("morph", 0, 1, "-n", count),
            request("morph", count == 2, frames=count),
        )

    clip = read_motion(CLIP)
    there_and_back = np.r_[1 : clip.num_frames, clip.num_frames - 1 : 0 : -1]
    for count in (1, 10_000):
        path, joints = folder / f"{count}.npz", np.stack(list(clip.joints.values()), axis=1)
        np.savez(path, joints=joints[np.resize(there_and_back, count)], joint_names=list(clip.joints), fps=120)
        command = ("animate", path, "--up", "y")
        yield Job(
            f"animate, {count:,} frame{'s' * (count > 1)}",
            partial(animate, read_motion(path, up="y")),
            command,
            request("animate", True, motion_file=handle_file(path), up="y"),
        )
    for side in (512, 7000):
        path = folder / f"{side}.jpg"
        Image.fromarray(skimage.data.camera()).resize((side, side)).save(path)
        yield Job(
            f"photo, {side**2 / 1e6:.1f} megapixels",
            partial(recover, path),
            ("recover", path),
            request("recover", True, photo_file=handle_file(path)),
        )


def watched(work: Callable[[], object], process: psutil.Process) -> str:
    """The time that the work takes, and the process's peak memory meanwhile."""

    def timed() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    with ThreadPoolExecutor(1) as pool:
        peak, job = process.memory_info().rss, pool.submit(timed)
        while not job.done():
            time.sleep(0.02)
            peak = max(peak, process.memory_info().rss)
    return _figures(job.result(), peak)


def run(*arguments: object, repeats: int = 1) -> str:
    """The quickest of so many runs: starting Python varies by more than most jobs take."""
    return _figures(*min(_run_once(arguments) for _ in range(repeats)))


def _run_once(arguments: tuple[object, ...]) -> tuple[float, int]:
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - started, peak


def _figures(seconds: float, memory: int) -> str:
    return f"{f'{1000 * seconds:.0f} ms' if seconds < 1 else f'{seconds:.1f} s'}, {memory / 1e9:.2f} GB"


def table(model: str, folder: Path) -> None:
    header("time, peak memory", "Python", "command line", "demo")
    row(
        "importing torch and diffusers",
        "",
        run("-c", "import torch; from diffusers import DiffusionPipeline, ModelMixin", repeats=3),
        "",
    )
    row("--help", "", run("-m", "diffsurf", "--help", repeats=3), "")
    with serving(folder) as server:
        client = Client(server.url, verbose=False, download_files=folder / "downloads", analytics_enabled=False)

        def warm(work: Callable[[], object], process: int | None) -> str:
            work()
            return watched(work, psutil.Process(process))

        for name, python, command, request in jobs(model, folder):
            chosen = () if "--model" in command else ("--model", model)
            row(
                name,
                warm(python, None),
                run(
                    "-m",
                    "diffsurf",
                    *command,
                    *chosen,
                    "-o",
                    folder / "out.glb",
                    repeats=3 if name == "generate 1" else 1,
                ),
                "over its limit" if request is None else warm(partial(client.predict, **request), server.process.pid),
            )
        client.close()
