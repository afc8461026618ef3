import json

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from scipy.spatial import KDTree

from diffsurf import (
    DiffSurfFitPipeline,
    DiffSurfLandmarkPipeline,
    DiffSurfMorphPipeline,
    DiffSurfPipeline,
    DiffSurfPosePipeline,
    InputError,
)
from diffsurf.cli import main
from diffsurf.geometry.partition import farthest_points
from diffsurf.pipelines.objects import mesh_object
from tests import gltf_check
from tests.support import seeded

CLASSES = ("chair", "table", "lamp", "sofa", "cabinet", "car", "boat")


@pytest.fixture(scope="module")
def objects():
    return DiffSurfPipeline.from_pretrained("objects")


def gap(first, second):
    return (KDTree(first).query(second)[0].mean() + KDTree(second).query(first)[0].mean()) / 2


@pytest.mark.parametrize("label", CLASSES)
def test_meshes_are_solids_on_the_floor_through_their_points(objects, label):
    result = objects(2, class_label=label, generator=seeded())
    for mesh, points, surface in zip(result.meshes, result.points, result.surfaces, strict=True):
        assert mesh.is_volume
        assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_volume  # with close vertices merged, as importers do
        assert mesh.bounds[0, 1] == 0 and 0.6 < mesh.extents.max() < 1.5
        assert np.median(KDTree(mesh.vertices).query(points)[0]) < 0.008
        assert len(surface.points) >= 5 * len(points)
        np.testing.assert_allclose(np.linalg.norm(surface.normals, axis=1), 1, atol=1e-3)


def test_a_cabinet_rests_on_its_feet_and_not_on_a_stray_point(objects):
    for mesh in objects(3, class_label="cabinet", generator=seeded()).meshes:
        touching = mesh.vertices[mesh.vertices[:, 1] < 0.003]
        assert np.ptp(touching[:, 0]) > 0.6 * mesh.extents[0]


def test_labels_give_their_proportions_and_samples_vary(objects):
    def sizes(label):
        return np.ptp(objects(64, class_label=label, generator=seeded()).points, axis=1).T

    (width, height, length), lamps, sofas = sizes("car"), sizes("lamp"), sizes("sofa")
    assert np.mean((length > width) & (length > height)) > 0.9
    assert np.mean(lamps[1] > lamps[0]) > 0.7
    assert np.mean(sofas[0] > sofas[1]) > 0.9
    chairs = objects(16, class_label="chair", generator=seeded()).points
    assert min(gap(chairs[0], other) for other in chairs[1:]) > 0.01


def test_the_detailer_makes_table_tops_flat(objects):
    def unevenness(pipeline):
        tables = pipeline(16, class_label="table", generator=seeded())
        tops = [points[normals[:, 1] > 0.9, 1] for points, normals in zip(tables.points, tables.normals, strict=True)]
        return np.median([np.median(np.abs(top - np.median(top))) for top in tops])

    assert unevenness(objects) < 0.001 < unevenness(DiffSurfPipeline.from_pipe(objects, detailer=None))


def test_noise_gives_the_same_object_again_also_after_saving(objects, tmp_path):
    first = objects(3, class_label="lamp", generator=seeded())
    objects.save_pretrained(tmp_path)
    again = DiffSurfPipeline.from_pretrained(tmp_path)(latents=first.latents, class_label="lamp")
    np.testing.assert_allclose(again.points, first.points, atol=1e-6)


def test_an_unseen_table_comes_back_flat_and_whole_from_its_points(objects):
    top = trimesh.creation.box(bounds=[[-0.5, 0.55, -0.3], [0.5, 0.6, 0.3]])
    legs = [
        trimesh.creation.cylinder(0.015, segment=[[x, 0, z], [x, 0.55, z]]) for x in (-0.4, 0.4) for z in (-0.2, 0.2)
    ]
    table = trimesh.util.concatenate([top, *legs])
    points, faces = trimesh.sample.sample_surface(table, 60_000, seed=0)
    oriented = np.hstack([points, table.face_normals[faces]])[:8000]
    coarse = oriented[farthest_points(torch.tensor(oriented * np.repeat([1, 0.02], 3)), 1024)]
    mesh = trimesh.Trimesh(*mesh_object(objects.upsampler, coarse)[:2], process=False)
    assert mesh.body_count == 1 and mesh.euler_number == 2
    assert np.quantile(KDTree(points).query(mesh.vertices)[0], 0.99) < 0.01
    on_top = mesh.vertices[(mesh.vertices[:, 1] > 0.58) & (np.abs(mesh.vertices[:, ::2]) < (0.46, 0.26)).all(1)]
    assert on_top[:, 1].std() < 5e-4


def test_a_landmark_stretches_the_same_object(objects):
    tables = objects(6, class_label="table", generator=seeded())
    corner = tables.joints[:, tables.joint_names.index("top_front_left")]
    edited = DiffSurfLandmarkPipeline.from_pipe(objects)(tables, {"top_front_left": corner * (1.3, 0.8, 1)})
    assert edited.misses["top_front_left"].max() < 0.02
    np.testing.assert_allclose(
        np.ptp(edited.points, axis=1) / np.ptp(tables.points, axis=1), [[1.3, 0.8, 1]] * 6, atol=0.1
    )
    assert (edited.normals * tables.normals).sum(-1).mean() > 0.97


@pytest.mark.parametrize("labels", [("chair", "chair"), ("chair", "table")])
def test_a_morph_runs_from_one_object_to_the_other(objects, labels):
    ends = [objects(class_label=label, generator=seeded(seed)) for seed, label in enumerate(labels)]
    morph = DiffSurfMorphPipeline.from_pipe(objects)(ends[0].latents, ends[1].latents, 7, class_label=labels)
    assert max(gap(morph.points[-row], end.points[0]) for row, end in enumerate(ends)) < 1e-3
    whole_way = gap(morph.points[0], morph.points[-1])
    assert max(map(gap, morph.points, morph.points[1:])) < 0.7 * whole_way
    assert next(each for row, each in enumerate(morph.batches()) if row == 3).meshes[0].is_volume


def test_what_objects_cannot_do_is_refused_in_words(objects, human):
    with pytest.raises(InputError, match=r"unknown label 'chiar'.*boat, cabinet, car, chair"):
        objects(class_label="chiar")
    for task in (DiffSurfPosePipeline, DiffSurfFitPipeline):
        with pytest.raises(InputError, match="share one topology"):
            task.from_pipe(objects)
    with pytest.raises(InputError, match="needs a model of objects"):
        DiffSurfLandmarkPipeline.from_pipe(human)
    with pytest.raises(InputError, match="needs a model with a rig"):
        objects(height=1.0)
    with pytest.raises(InputError, match="latents"):
        DiffSurfMorphPipeline.from_pipe(objects)(np.zeros((50, 3)), np.zeros((50, 3)))
    with pytest.raises(InputError, match="within 3"):
        DiffSurfLandmarkPipeline.from_pipe(objects)(objects(), {"top_front_left": [400, 750, 300]})


def test_the_command_line_writes_objects(objects, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wide.json").write_text(json.dumps({"top_front_left": [0.7, 0.5, 0.3]}))
    for line in ("-n 2 -o two.glb", "-n 2 -o two.npz", "-n 1 --landmarks wide.json -o wide.stl"):
        main(f"generate --model objects --label table {line}".split())
    main(["morph", "0", "1", "--model", "objects", "--label", "car", "boat", "-n", "2", "-o", "morph.gif"])
    expected = objects(2, class_label="table", generator=seeded()).surfaces[1]
    saved = np.load("two_000001.npz")
    for name in ("vertices", "faces", "points", "normals"):
        np.testing.assert_array_equal(saved[name], getattr(expected, name))
    assert len(trimesh.load_scene("two.glb").geometry) == 2
    np.testing.assert_allclose(trimesh.load_mesh("wide.stl").extents, [1.4, 0.5, 0.6], atol=0.06)
    assert Image.open("morph.gif").n_frames == 2
    gltf_check.validate(tmp_path / "two.glb")
