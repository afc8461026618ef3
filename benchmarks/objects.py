"""The objects model: meshing, samples, novelty and speed. Shapes are compared at a longest side of 1."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
import trimesh
import tyro
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from benchmarks.common import header, row, seconds, seeded
from benchmarks.surfaces import percentages
from diffsurf import DiffSurfPipeline, DiffSurfPointUpsampler, DiffSurfTransformer, metrics
from diffsurf.formats.previews import sheet_of
from diffsurf.geometry.cage import box_cage
from diffsurf.geometry.poisson import pieces
from diffsurf.models.point_upsampler import pack_rows
from diffsurf.models.schedule import scheduler_config
from diffsurf.pipelines.objects import mesh_object
from train.objects.catalogue import DEFAULT_OBJECTS, Entry, Split, catalogue, splits
from train.objects.recipe import PAPER_POINTS
from train.objects.scanning import Viewer, scanned
from train.objects.source import POINTS, ObjectSource

CLASSES = ("chair", "table", "lamp", "sofa", "cabinet", "car", "boat")
_COMPARED = 2048
_GRID = 32
_SHORTLIST = 8


def surface_points(vertices: np.ndarray, faces: np.ndarray, count: int) -> np.ndarray:
    return trimesh.sample.sample_surface(trimesh.Trimesh(vertices, faces, process=False), count, seed=1)[0]


def f_score(entry: Entry, upsampler: DiffSurfPointUpsampler) -> float:
    """At 1% of the longest side, against what can be seen of the original mesh."""
    mesh = entry.load()
    mesh.apply_scale(1 / mesh.extents.max()).apply_translation(
        -mesh.bounds.mean(0) * (1, 0, 1) - mesh.bounds[0] * (0, 1, 0)
    )
    points, faces = trimesh.sample.sample_surface(mesh, 150_000, seed=1)
    viewer, normals = Viewer(mesh, np.random.default_rng(1)), mesh.face_normals[faces]
    truth = points[np.any([viewer.sees(points + 5e-4 * each, each) for each in (normals, -normals)], axis=0)]
    vertices, faces, _, _ = mesh_object(upsampler, scanned(entry)["coarse"][:POINTS].float().numpy())
    found = surface_points(vertices, faces, 150_000)
    precision, recall = ((KDTree(b).query(a[:10_000])[0] < 0.01).mean() for a, b in ((found, truth), (truth, found)))
    return 2 * precision * recall / (precision + recall)


def normalised(points: np.ndarray, each_axis: bool = False) -> np.ndarray:
    sizes = np.ptp(points, axis=0)
    return (points - points.min(0) - sizes / 2) / (sizes if each_axis else sizes.max())


def chamfer(clouds: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    """Mean distances both ways between each pair, exact for each cloud's nearest few and infinite for the rest."""

    def rough(sources: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> np.ndarray:
        counts = [np.histogramdd(each, _GRID, [(-0.501, 0.501)] * 3)[0] for each in (*sources, *targets)]
        fields = [distance_transform_edt(each == 0).ravel() for each in counts[len(sources) :]]
        return np.stack(counts[: len(sources)]).reshape(len(sources), -1) @ np.stack(fields).T

    trees, distances = [KDTree(each) for each in others], np.full((len(clouds), len(others)), np.inf)
    for index, near in enumerate((rough(clouds, others) + rough(others, clouds).T).argsort(1)[:, :_SHORTLIST]):
        tree = KDTree(clouds[index])
        for other in near:
            distances[index, other] = (trees[other].query(tree.data)[0] + tree.query(others[other])[0]).mean() / 2
    return distances


def largest_share(mesh: trimesh.Trimesh) -> float:
    return np.bincount(pieces(np.asarray(mesh.faces)), mesh.area_faces).max() / mesh.area


def samples(pipeline: DiffSurfPipeline, entries: list[Entry], split: Split, count: int, sheet: Path | None) -> None:
    kits, labels = splits(entries), np.array([entry.label for entry in entries])
    real = [normalised(scanned(entry)["surface"][:_COMPARED].float().numpy()) for entry in entries]
    asked, made, solid, whole, shown = np.repeat(CLASSES, count), [], [], [], []
    for index, label in enumerate(CLASSES):
        # One at a time: a checked mesh takes some 30 MB.
        for number, surface in enumerate(pipeline(count, class_label=label, generator=seeded(index)).batches()):
            (mesh,) = surface.meshes
            made.append(normalised(surface_points(mesh.vertices, mesh.faces, _COMPARED)))
            solid.append(mesh.is_volume)
            whole.append(largest_share(mesh) >= 0.98)
            shown += [surface] * (number < 8)
    if sheet is not None:
        sheet_of(shown, columns=8).save(sheet)
    training = [real[index] for index, entry in enumerate(entries) if kits[entry.kit] == "train"]
    held_out = [index for index, entry in enumerate(entries) if kits[entry.kit] == split and entry.label in CLASSES]
    unseen = [real[index] for index in held_out]

    right = labels[chamfer(made, real).argmin(1)] == asked
    columns = {
        "watertight, outward": np.array(solid),
        "98% in one piece": np.array(whole),
        "nearest real shape's class": right,
    }
    nearness = [chamfer(each, training).min(1) for each in (made, unseen)]
    header("class", *columns, "to training shapes: samples", "unseen shapes")
    for label in (*CLASSES, "all"):
        ours, theirs = ((each == label) | (label == "all") for each in (asked, labels[held_out]))
        distances = (f"{100 * np.median(each[rows]):.2f}%" for each, rows in zip(nearness, (ours, theirs), strict=True))
        row(label, *(f"{column[ours].mean():.0%}" for column in columns.values()), *distances)

    header("all seven classes", "measured")
    in_boxes = [[normalised(cloud, each_axis=True) for cloud in clouds] for clouds in (made, unseen, training)]
    medians = (100 * np.median(chamfer(each, in_boxes[2]).min(1)) for each in in_boxes[:2])
    row("to training shapes, with each axis scaled to 1", "samples {:.2f}%, unseen shapes {:.2f}%".format(*medians))
    wanted = Counter(labels[held_out])
    matched = [made[index] for label in CLASSES for index in np.flatnonzero(asked == label)[: wanted[label]]]
    accuracy = metrics.accuracy_from(torch.from_numpy(chamfer(matched + unseen, matched + unseen)), len(matched))
    row(f"Chamfer 1-NNA against the {len(unseen)} unseen shapes", percentages(accuracy))
    row("coverage of them", f"{len(set(chamfer(matched, unseen).argmin(1))) / len(unseen):.0%}")


def copies(pipeline: DiffSurfPipeline, count: int = 500) -> None:
    """Proportions aside, how many samples are plainly one training example: a fifth nearer to it than to any other."""
    shapes = ObjectSource(DEFAULT_OBJECTS, "train").shapes
    known = pack_rows(shapes["points"], box_cage(shapes["sizes"]))[:, :POINTS].flatten(1)
    header("class", "training meshes", "hybrids", "samples that are a training mesh", "a hybrid", "unclear")
    is_real = torch.arange(len(known)) < len(shapes["origins"])
    for index, label in enumerate(pipeline.transformer.config.class_names):
        made = torch.from_numpy(pipeline(count, class_label=label, generator=seeded(index)).rows)
        distances, nearest = torch.cdist(made[:, :POINTS].flatten(1), known).topk(2, largest=False)
        is_copy, of_real = distances[:, 0] < 0.8 * distances[:, 1], is_real[nearest[:, 0]]
        counts = (int(each[shapes["labels"] == index].sum()) for each in (is_real, ~is_real))
        kinds = (is_copy & of_real, is_copy & ~of_real, ~is_copy)
        row(label, *counts, *(f"{each.float().mean():.0%}" for each in kinds))


def meshing(pipeline: DiffSurfPipeline, entries: list[Entry], split: Split) -> None:
    kits = splits(entries)
    held_out = [entry for entry in entries if kits[entry.kit] == split and entry.label in CLASSES]
    scores = np.array([f_score(entry, pipeline.upsampler) for entry in held_out])
    labels = np.array([entry.label for entry in held_out])
    header("true points", *CLASSES, "all")
    row("shapes", *((labels == label).sum() for label in CLASSES), len(labels))
    row("F-score at 1%", *(f"{scores[labels == label].mean():.3f}" for label in CLASSES), f"{scores.mean():.3f}")


def speed(pipeline: DiffSurfPipeline) -> None:
    known = {
        name: pipeline.transformer.config[name] for name in ("channels", "joint_names", "joint_parents", "class_names")
    }
    paper = DiffSurfPipeline(
        DiffSurfTransformer(**known, **asdict(PAPER_POINTS)),
        DiffSurfPointUpsampler(caged=False),
        DDIMScheduler.from_config(scheduler_config(None)),
    )
    theirs = seconds(partial(paper, class_label="chair", guidance_scale=0), 2)
    ours = [seconds(partial(pipeline, count, class_label="chair")) / count for count in (1, 128)]
    header("speed", "measured")
    row("points, the paper's configuration without guidance", f"{1000 * theirs:.0f} ms")
    for name, each in zip(("points, one object", "points, each of 128"), ours, strict=True):
        row(name, f"{1000 * each:.1f} ms, {theirs / each:.0f}x")

    def finished(label: str, seed: int) -> Callable[[], object]:
        return lambda: pipeline(class_label=label, generator=seeded(seed)).meshes

    times = [seconds(finished(label, seed), 1) for label in CLASSES for seed in range(4)]
    row("a finished mesh", f"{np.median(times):.2f} s, at worst {max(times):.2f} of {len(times)}")


def main(
    parts: tuple[str, ...] = ("meshing", "samples", "copies", "speed"),
    model: str = "objects",
    split: Split = "test",
    count: int = 100,
    sheet: Path | None = None,
) -> None:
    """
    Args:
        count: Samples of each class.
        sheet: A picture to write, of each class's first eight samples.
    """
    pipeline, entries = DiffSurfPipeline.from_pretrained(model), catalogue(DEFAULT_OBJECTS)
    if "meshing" in parts:
        meshing(pipeline, entries, split)
    if "samples" in parts:
        samples(pipeline, entries, split, count, sheet)
    if "copies" in parts:
        copies(pipeline)
    if "speed" in parts:
        speed(pipeline)


if __name__ == "__main__":
    tyro.cli(main)
