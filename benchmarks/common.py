"""What the benchmarks share: held-out people in random frames, timing and tables."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import roma
import torch
from torch import Tensor

from diffsurf import metrics
from diffsurf.geometry.frames import Frame
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.training.data import Examples, SurfaceSource
from train.human import skeleton
from train.human.motion import Split
from train.human.source import DEFAULT_MOTION, HumanSource


def seeded(seed: int = 0) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


@cache
def people(split: Split) -> HumanSource:
    return HumanSource(DEFAULT_MOTION, split)


def in_random_frames(source: SurfaceSource, count: int, seed: int = 0) -> Examples:
    """Dense examples, each turned any way and moved by metres."""
    generator = seeded(seed)
    examples = source.draw(count, generator)
    quaternions = torch.nn.functional.normalize(torch.randn(count, 4, generator=generator), dim=1)
    frame = Frame(roma.unitquat_to_rotmat(quaternions), 2 * torch.randn(count, 3, generator=generator))
    return Examples(frame.apply(examples.vertices), examples.attributes.moved(frame))


def ids_of(names: Iterable[str]) -> list[int]:
    return [skeleton.JOINT_NAMES.index(name) for name in names]


def named(points: Tensor, names: Sequence[str]) -> dict[str, Tensor]:
    """Some of the human joints (B, J, D), as pipelines take them."""
    return dict(zip(names, points[:, ids_of(names)].unbind(1), strict=True))


def limb_lengths(joints: Tensor) -> Tensor:
    """(B, 2, 4): each side's upper arm, forearm, thigh and shin."""
    ends = torch.tensor(ids_of(skeleton.both_sides("elbow", "wrist", "knee", "ankle"))).view(2, 4)
    return metrics.limb_lengths(joints, torch.stack([torch.tensor(skeleton.JOINT_PARENTS)[ends], ends], dim=-1))


def joints_of(result: DiffSurfOutput) -> Tensor:
    return torch.from_numpy(result.joints)


def millimetres(points: object, truth: object) -> float:
    return 1000 * metrics.mean_distance(torch.as_tensor(points), torch.as_tensor(truth))


def seconds(work: Callable[[], object], repeats: int = 7) -> float:
    """The median time, after one run to warm up."""
    work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
