"""The human model's quality: generation and posing."""

import numpy as np
import roma
import torch
import trimesh
import tyro
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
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
from benchmarks.surfaces import coarse_samples, compare, percentages
from diffsurf import DiffSurfPipeline, DiffSurfPosePipeline, metrics
from diffsurf.geometry.render import vertex_normals
from diffsurf.geometry.skinning import chain_rotations
from train.human.motion import Split
from train.human.skeleton import FIVE_POINTS, JOINT_NAMES, THIRTEEN_JOINTS

_DRAWS = 5  # one draw's 1-NNA is uncertain by a point


def random_parameters(count: int, deviations: float, vertex_ids: Tensor) -> Tensor:
    """The paper's baseline: each pose and shape parameter drawn on its own, about the data's mean."""
    source, generator = people("train"), seeded()
    chosen = torch.searchsorted(source.cumulative, torch.rand(20_000, generator=generator))
    spread, mean = torch.std_mean(roma.rotmat_to_rotvec(source.local_poses[chosen]), dim=0)
    local = roma.rotvec_to_rotmat(mean + deviations * spread * torch.randn(count, *mean.shape, generator=generator))
    codes = deviations * torch.randn(count, source.codes.shape[1], generator=generator)
    return source.poser.pose(chain_rotations(local, source.retargeter.parents), codes, vertex_ids)[0]


def generation(pipeline: DiffSurfPipeline, split: Split, count: int) -> None:
    samples, ids = coarse_samples(pipeline, 2 * count * _DRAWS), pipeline.upsampler.coarse_ids.long()
    header("generation", "measured")
    for figure in compare(pipeline, people("train"), samples, _DRAWS).items():
        row(*figure)
    unseen = people(split).draw(count, seeded(2), ids).vertices
    rivals = {"samples": samples[0][:count], "training meshes": people("train").draw(count, seeded(3), ids).vertices}
    rivals |= {f"random parameters, SD x {scale}": random_parameters(count, scale, ids) for scale in (0.2, 1.0, 3.0)}
    for name, meshes in rivals.items():
        row(
            f"RA-1-NNA against the {split} subjects: {name}",
            percentages(metrics.nearest_neighbour_accuracy(meshes, unseen, rigid=True)),
        )
    dense = people(split).draw(200, seeded(4)).vertices
    row("upsampler error", f"{millimetres(pipeline.upsampler(dense[:, ids]), dense):.2f} mm")


def crossings(pipeline: DiffSurfPipeline, meshes: np.ndarray) -> np.ndarray:
    """For each dense mesh, how many edges pass through a face that lies over 20 cm from them at rest."""
    assert pipeline.rig is not None
    rest = pipeline.upsampler(pipeline.rig(torch.zeros(1, pipeline.rig.config.body_size)).coarse_vertices)[0].numpy()
    faces = pipeline.upsampler.faces.numpy()
    starts, ends = trimesh.Trimesh(rest, faces, process=False).edges_unique.T
    counts = []
    for vertices in meshes:
        scene = EmbreeScene()
        TriangleMesh(scene, np.ascontiguousarray(vertices), faces)
        lifted = vertices + 2e-4 * vertex_normals(vertices, faces)  # off the edges' own faces
        hits = scene.run(lifted[starts], lifted[ends] - lifted[starts], dists=np.ones(len(starts), np.float32))
        counts.append((np.linalg.norm(rest[starts] - rest[faces[hits, 0]], axis=1) > 0.2)[hits >= 0].sum())
    return np.array(counts)


def self_intersection(pipeline: DiffSurfPipeline, count: int) -> None:
    header("self-intersection", "meshes with any", "crossing edges, mean")
    sets = {
        "samples": pipeline(count, generator=seeded(5)).vertices,
        "training meshes": people("train").draw(count, seeded(6)).vertices.numpy(),
    }
    for name, meshes in sets.items():
        counts = crossings(pipeline, meshes)
        row(name, f"{np.mean(counts > 0):.1%}", f"{counts.mean():.1f} ± {counts.std() / count**0.5:.1f}")


def vertex_areas(mesh: Tensor, faces: Tensor) -> Tensor:
    """Each vertex's share of the surface. Seven in ten vertices lie on the head, hands and feet."""
    first, second, third = mesh[faces].unbind(1)
    areas = torch.linalg.cross(second - first, third - first).norm(dim=-1)
    return torch.zeros(len(mesh)).index_add(0, faces.flatten(), areas.repeat_interleave(3)) / (3 * areas.sum())


def posing(pipeline: DiffSurfPipeline, split: Split, count: int) -> None:
    pose = DiffSurfPosePipeline.from_pipe(pipeline)
    vertices, (joints, _, _), _ = in_random_frames(people(split), count)
    noisy = joints + 0.01 * torch.randn(joints.shape, generator=seeded(5))
    areas = vertex_areas(vertices[0], pipeline.upsampler.faces.long())
    header("given", "vertex error", "weighted by area", "given joints missed by", "asymmetry")
    for label, names, points, options in (
        ("all joints, zero tolerance", JOINT_NAMES, joints, {"tolerance": 0}),
        ("13 joints, zero tolerance", THIRTEEN_JOINTS, joints, {"tolerance": 0}),
        ("13 joints, one sample", THIRTEEN_JOINTS, joints, {"tolerance": 0, "num_samples": 1, "generator": seeded()}),
        ("13 joints with 10 mm of noise, default tolerance", THIRTEEN_JOINTS, noisy, {}),
        ("5 points, zero tolerance", FIVE_POINTS, joints, {"tolerance": 0}),
    ):
        result = pose(named(points, names), **options)  # type: ignore[arg-type]
        misses = 1000 * (joints_of(result) - points)[:, ids_of(names)].norm(dim=-1)
        asymmetry = metrics.asymmetry(limb_lengths(joints_of(result)))
        row(
            label,
            f"{millimetres(result.vertices, vertices):.1f} mm",
            f"{1000 * ((torch.from_numpy(result.vertices) - vertices).norm(dim=-1) @ areas).mean():.1f} mm",
            f"{misses.mean():.1f} mm, at worst {misses.max():.1f}",
            f"{asymmetry:.2%}",
        )

    first = pipeline(count, generator=seeded(6))
    header("a sample's body, passed back in", "change of limb lengths")
    for label, result in (
        ("new free poses", pipeline(body=first.body, generator=seeded(7))),
        ("other people's 13 joints", pose(named(joints, THIRTEEN_JOINTS), body=first.body)),
        ("other people's 5 points", pose(named(joints, FIVE_POINTS), body=first.body)),
    ):
        row(label, f"{(limb_lengths(joints_of(result)) / limb_lengths(joints_of(first)) - 1).abs().mean():.2%}")


def main(model: str = "human", split: Split = "test", count: int = 1000) -> None:
    """Tune on `--split validation` only."""
    pipeline = DiffSurfPipeline.from_pretrained(model)
    generation(pipeline, split, count)
    self_intersection(pipeline, count)
    posing(pipeline, split, count)


if __name__ == "__main__":
    tyro.cli(main)
