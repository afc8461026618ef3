"""Draws objects in random proportions."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from tqdm import tqdm

from diffsurf.errors import InputError
from diffsurf.geometry.cage import LANDMARKS, box_cage, into_box, out_of_cage
from diffsurf.geometry.quadrics import quadrics_of
from diffsurf.models.conditions import Attributes
from diffsurf.models.point_upsampler import pack_rows
from diffsurf.training.data import Examples, ProbedExamples, Template
from train.cache import cached
from train.objects import ordering, scanning, splicing
from train.objects.catalogue import Entry, Split, catalogue, splits

POINTS = 1024
SHAPES = 1250  # hybrids fill the training set up to this
_STRETCH = 0.3  # the logarithm of the largest
_SLIDES = torch.tensor([0, 0.11, 0.07])
_FLARE = 0.2
_STRENGTHS = {"airplane": 0.6, "car": 0.6, "chair": 0.7}  # so that wheels stay round, and a seat fits a person


class ObjectSource:
    """`ordered` shapes are POINTS in a fixed order, then their cage. Otherwise they are the paper's point clouds."""

    def __init__(self, folder: Path, split: Split, *, ordered: bool = True) -> None:
        entries = catalogue(folder)
        kits, names = splits(entries), sorted({entry.label for entry in entries})
        self.folder, self.split, self.ordered = folder, split, ordered
        self.template = Template(
            torch.empty(0, 3, dtype=torch.long),
            joint_names=LANDMARKS,
            joint_parents=(-1,) * len(LANDMARKS),
            class_names=tuple(names),
            caged=ordered,
        )
        # A folder too small to spare a kit is validated on what it trains on.
        self.entries = [entry for entry in entries if kits[entry.kit] == split] or entries
        self.catalogue = [entry[:4] for entry in entries]
        self.strengths = torch.tensor([_STRENGTHS.get(name, 1.0) for name in names])

    def scan(self, index: int) -> dict[str, Tensor]:
        return {name: part.float() for name, part in scanning.scanned(self.entries[index]).items()}

    @cached_property
    def shapes(self) -> dict[str, Tensor]:
        """`points` (S, N, 6) in their boxes, `sizes`, `labels`, and the entry that each of the first `origins` is."""

        def object_shapes() -> dict[str, Tensor]:
            training = (
                None if self.split == "train" else ObjectSource(self.folder, "train", ordered=self.ordered).shapes
            )
            return _build(self.entries, self.template.class_names, self.ordered, training)

        code = (Path(file) for file in (__file__, ordering.__file__, scanning.__file__, splicing.__file__))
        return cached(object_shapes, *code, str([self.ordered, self.split, *self.catalogue]))

    def draw(self, count: int, generator: torch.Generator, vertex_ids: Tensor | None = None) -> Examples:
        return self._examples(torch.randint(len(self.shapes["labels"]), (count,), generator=generator), generator)

    @cached_property
    def quadrics(self) -> Tensor:
        shapes = zip(self.shapes["points"], self.shapes["sizes"], strict=True)
        return torch.stack([quadrics_of(points[:, :3] * size, points[:, 3:]) for points, size in shapes])

    def draw_with_quadrics(self, count: int, generator: torch.Generator) -> tuple[Examples, Tensor]:
        chosen = torch.randint(len(self.quadrics), (count,), generator=generator)
        return self._examples(chosen, generator), self.quadrics[chosen]

    def draw_probed(self, count: int, probes: int, generator: torch.Generator) -> ProbedExamples:
        chosen = torch.randint(len(self.shapes["origins"]), (count,), generator=generator)
        examples = self._examples(chosen, generator)
        all_probes = torch.stack([self.scan(index)["probes"] for index in self.shapes["origins"][chosen].tolist()])
        picked = all_probes[:, torch.randperm(all_probes.shape[1], generator=generator)[:probes]]
        places, normals, distances = picked.split(3, dim=-1)
        feet = into_box(torch.cat([places - distances * normals, normals], dim=-1), self.shapes["sizes"][chosen])
        feet, normals = out_of_cage(feet, examples.attributes.joints).split(3, dim=-1)
        return ProbedExamples(examples, feet + distances * normals, normals, distances[..., 0])

    def _examples(self, chosen: Tensor, generator: torch.Generator) -> Examples:
        points, sizes, labels = (self.shapes[name][chosen] for name in ("points", "sizes", "labels"))
        cages = random_cages(sizes, self.strengths[labels], generator)
        if self.ordered:
            rows = pack_rows(points, cages)
        else:
            rows = out_of_cage(points[:, torch.randperm(points.shape[1], generator=generator)], cages)
        return Examples(rows, Attributes(cages, cages[:, :0], cages[:, :0, 0]), labels)


def random_cages(sizes: Tensor, strength: Tensor, generator: torch.Generator) -> Tensor:
    """Stretch each axis and slide the middle. What may be round stays so, and may flare."""
    amounts = (2 * torch.rand(len(sizes), 7, generator=generator) - 1) * strength[:, None]
    stretch, slide, flare = amounts.split(3, dim=1)
    is_round = (sizes[:, 0] / sizes[:, 2]).log().abs() < 0.03
    stretch[is_round, 2], slide[is_round, 2] = stretch[is_round, 0], 0
    sizes = sizes * (_STRETCH * (stretch - 0.5 * stretch.mean(1, keepdim=True))).exp()
    cages = box_cage(sizes)
    cages[:, -1] += slide * _SLIDES * sizes
    cages[..., ::2] *= 1 + _FLARE * (flare * is_round[:, None])[..., None] * (
        cages[..., 1:2] / sizes[:, None, 1:2] - 0.5
    )
    return cages


def _build(
    entries: list[Entry], names: tuple[str, ...], ordered: bool, training: dict[str, Tensor] | None
) -> dict[str, Tensor]:
    """Held-out shapes come with the `training` shapes. They get the order of those, and no hybrids."""
    scans = ((index, scanning.scanned(entry)) for index, entry in enumerate(tqdm(entries, "Scanning", delay=2)))
    kept = {index: scan["coarse"].float() for index, scan in scans if _is_usable(scan)}
    if not kept:
        raise InputError("no mesh is usable: each is in several pieces, or too intricate for the model's points")
    clouds, labels = torch.stack(list(kept.values())), [entries[index].label for index in kept]
    count = POINTS if ordered else scanning.COARSE_POINTS
    hybrids, their_labels = splicing.hybrids(clouds, labels, max(0, SHAPES - len(kept)) * (training is None), count)
    points = torch.stack([*clouds[:, :count], *hybrids])
    ids = torch.tensor([names.index(label) for label in labels + their_labels])
    if ordered:
        order = (
            ordering.put_in_order(points, ids)
            if training is None
            else ordering.order_like(training["points"], training["labels"], points, ids)
        )
        points = points.take_along_dim(order[..., None], 1)
    sizes = points[..., :3].amax(1) - points[..., :3].amin(1)
    return {"points": into_box(points, sizes), "sizes": sizes, "labels": ids, "origins": torch.tensor(list(kept))}


def _is_usable(scan: dict[str, Tensor]) -> bool:
    """In one piece, and plain enough that POINTS tell where the other points are."""
    cells = ((scan["surface"].float() + 0.6) * 50).long().numpy()
    occupied = np.zeros(cells.max(0) + 1, bool)
    occupied[tuple(cells.T)] = True
    pieces = ndimage.label(occupied, np.ones((3, 3, 3)))[0][tuple(cells.T)]
    kept, others = scan["coarse"].float().split(POINTS)
    offsets = others[:, None, :3] - kept[torch.cdist(others[:, :3], kept[:, :3]).topk(3, largest=False).indices, :3]
    is_foreseen = (offsets * others[:, None, 3:]).sum(-1).abs().amin(1) < 0.005
    return bool(np.bincount(pieces).max() >= 0.98 * len(pieces) and is_foreseen.float().mean() > 0.6)
