"""The geometry and the builder behind the objects model."""

from dataclasses import replace

import numpy as np
import pytest
import roma
import torch
import trimesh

from diffsurf import DiffSurfPipeline, InputError
from diffsurf.geometry.cage import box_cage, into_box, out_of_cage
from diffsurf.geometry.poisson import mesh_from_points, without_crumbs
from diffsurf.geometry.quadrics import quadrics_of, squared_error
from diffsurf.training import loop
from tests.support import seeded
from train.objects import source
from train.objects.catalogue import Entry, catalogue, splits
from train.objects.ordering import order_like, put_in_order
from train.objects.scanning import scan
from train.objects.splicing import hybrids
from train.recipes import RECIPES, build_sources


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


def table(width=0.5, height=0.6, inset=0.05):
    corners = [(x * (width - inset), z * (0.3 - inset)) for x in (-1, 1) for z in (-1, 1)]
    legs = [box([x - 0.02, 0, z - 0.02], [x + 0.02, height - 0.04, z + 0.02]) for x, z in corners]
    return trimesh.util.concatenate([box([-width, height - 0.05, -0.3], [width, height, 0.3]), *legs])


@pytest.mark.parametrize("shape", [trimesh.creation.icosphere(radius=0.4), trimesh.creation.torus(0.35, 0.1), table()])
def test_poisson_gives_the_solid_back(shape):
    points, faces = trimesh.sample.sample_surface(shape, 200_000, seed=0)
    oriented = (
        torch.tensor(each).float() for each in (points, shape.face_normals[faces], [shape.area / 2e5] * 200_000)
    )
    mesh = trimesh.Trimesh(*without_crumbs(*mesh_from_points(*oriented, 0.01)))
    assert mesh.is_volume and mesh.body_count == 1
    assert mesh.volume == pytest.approx(shape.volume, rel=0.08)


def test_bubbles_and_specks_go_and_loose_parts_stay():
    bubble = box([0.2] * 3, [0.8] * 3)
    bubble.invert()
    parts = [box([0] * 3, [1] * 3), bubble, box([2] * 3, [2.02] * 3), box([3] * 3, [3.5] * 3)]
    mesh = trimesh.util.concatenate(parts)
    assert trimesh.Trimesh(*without_crumbs(mesh.vertices, mesh.faces)).volume == pytest.approx(1.125)


def test_a_box_cage_gives_points_back_and_any_cage_keeps_normals_normal():
    generator = seeded()
    sizes = 0.3 + torch.rand(5, 3, generator=generator).double()
    normals = torch.nn.functional.normalize(torch.randn(5, 40, 3, generator=generator), dim=-1).double()
    points = torch.cat([0.5 * torch.rand(5, 40, 3, generator=generator) * sizes[:, None], normals], dim=-1)
    boxed = into_box(points, sizes)
    torch.testing.assert_close(out_of_cage(boxed, box_cage(sizes)), points, atol=1e-6, rtol=0)

    cages = box_cage(sizes) + 0.03 * torch.randn(5, 9, 3, generator=generator)
    step = torch.nn.functional.pad(1e-6 * torch.linalg.cross(boxed[..., 3:], normals.roll(1, 1)), (0, 3))
    here, beside = out_of_cage(boxed, cages), out_of_cage(boxed + step, cages)
    assert torch.cosine_similarity((beside - here)[..., :3], here[..., 3:], dim=-1, eps=1e-20).abs().max() < 1e-3


def test_a_point_may_slide_over_a_face_and_along_an_edge_but_not_off_them():
    points, normals = scan(box([0, 0, 0], [1, 1, 1]))["coarse"].float().split(3, dim=1)
    quadrics = quadrics_of(points, normals)
    for place, free in (([0, 1, 0], [True, False, True]), ([0.48, 1, 0], [False, False, True])):
        nearest = ((points - torch.tensor(place)).norm(dim=1) + (normals[:, 1] < 0.9)).argmin()
        costs = squared_error(quadrics[:, [nearest]], torch.eye(3))
        assert (costs < 0.05).tolist() == free
    moves = torch.randn(3, len(points), generator=seeded())
    turn = roma.rotvec_to_rotmat(torch.tensor([0.3, -1.1, 0.6]))
    turned = squared_error(quadrics_of(points @ turn.T, normals @ turn.T), turn @ moves)
    torch.testing.assert_close(turned, squared_error(quadrics, moves), atol=1e-3, rtol=1e-2)


def test_order_pairs_like_points_of_like_shapes_also_of_new_ones():
    shapes = torch.stack([scan(table(inset=inset))["coarse"][:256].float() for inset in (0.05, 0.08, 0.11, 0.07)])
    labels = torch.zeros(4, dtype=torch.long)
    known = shapes[:3].take_along_dim(put_in_order(shapes[:3], labels[:3])[..., None], 1)
    (order,) = order_like(known, labels[:3], shapes[3:], labels[3:])
    assert sorted(order.tolist()) == list(range(256))
    for other in (known[1], shapes[3, order]):
        assert (other - known[0])[:, :3].norm(dim=1).median() < 0.1
        assert (other * known[0])[:, 3:].sum(1).mean() > 0.8


def test_a_scan_ignores_winding_inner_faces_and_units():
    soup = trimesh.util.concatenate([box([-1, 0, -1], [1, 2, 1]), box([-0.5, 0.5, -0.5], [0.5, 1.5, 0.5])])
    soup = trimesh.Trimesh(250 * soup.vertices + 40, np.r_[soup.faces[::2], soup.faces[1::2, ::-1]], process=False)
    scanned = {name: part.float() for name, part in scan(soup).items()}
    offsets = scanned["coarse"][:, :3] - torch.tensor([0, 0.5, 0])
    assert ((offsets * scanned["coarse"][:, 3:]).sum(1) - 0.5).abs().max() < 0.002
    beyond = (scanned["probes"][:, :3] - torch.tensor([0, 0.5, 0])).abs() - 0.5
    truth = beyond.clamp(min=0).norm(dim=1) + beyond.amax(1).clamp(max=0)
    assert (scanned["probes"][:, 6] - truth).abs().median() < 0.001


def test_a_sheet_gets_two_sides():
    sheet = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    coarse = scan(sheet)["coarse"].float()
    assert (coarse[:, 2] * coarse[:, 5]).median() == pytest.approx(0.008, abs=0.001)
    assert abs(coarse[:, 5].mean()) < 0.1


def test_a_hybrid_has_ones_legs_under_the_others_top():
    shapes = torch.stack([scan(each)["coarse"].float() for each in (table(height=0.5), table(inset=0.17))])
    made, labels = hybrids(shapes, ["table"] * 2, 5, 1024)
    assert labels == ["table"] * 2
    found = sorted((float(each[:, 1].max()), float(each[each[:, 1] < 0.2, 0].max())) for each in made)
    np.testing.assert_allclose(found, [(0.5, 0.35), (0.6, 0.47)], atol=0.02)


def test_kits_stay_whole_and_each_class_keeps_most_of_its_shapes():
    entries = [Entry(str(n), "ab"[n % 2], f"kit{n // 6}", "", None) for n in range(300)]
    chosen = [splits(entries)[entry.kit] for entry in entries]
    assert (chosen.count("train"), chosen.count("test"), chosen.count("validation")) == (240, 42, 18)


def test_a_folder_without_classes_is_refused(tmp_path):
    table().export(tmp_path / "table.obj")
    with pytest.raises(InputError, match="a folder for each class"):
        catalogue(tmp_path)


def test_a_folder_of_class_folders_trains_by_each_recipe(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(source, "SHAPES", 3)
    shapes = {
        "04379243/1a2b/models/model_normalized.obj": table(),
        "04379243/3c4d/models/model_normalized.obj": table(0.3),
        "crates/Tall.PLY": box([0, 0, 0], [40, 100, 30]),
    }
    for name, shape in shapes.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        shape.export(tmp_path / "data" / name)

    def run(name, architecture, steps=2, **changes):
        recipe = replace(RECIPES[name][1], data=tmp_path / "data", output=tmp_path / name, minutes=None, **changes)
        recipe = replace(
            recipe, steps=steps, fit_examples=200, architecture=replace(recipe.architecture, **architecture)
        )
        loop.train(recipe, *build_sources(recipe))
        return DiffSurfPipeline.from_pretrained(recipe.output / "pipeline")

    denoiser = run("objects", {"rank": 16, "width": 48, "num_layers": 1, "mlp_width": 64}, 300, batch_size=64)
    crate, other = (denoiser(class_label=label, generator=seeded()) for label in ("crates", "04379243"))
    assert crate.meshes[0].is_volume
    assert crate.meshes[0].volume == pytest.approx(np.ptp(crate.points[0], axis=0).prod(), rel=0.25)
    run("objects-detailer", {}, 60, base=str(tmp_path / "objects" / "pipeline"), batch_size=32)
    trained = run("objects-upsampler", {}, base=str(tmp_path / "objects-detailer" / "pipeline"))
    detailed = trained(class_label="crates", generator=seeded())
    to_crate, to_other = (np.abs(detailed.rows - each.rows)[:, : source.POINTS].mean() for each in (crate, other))
    assert 0 < to_crate < to_other
    paper = run("objects-paper", {"width": 16, "num_layers": 1, "num_heads": 1, "mlp_width": 16}, num_inference_steps=1)
    assert paper(class_label="crates").points.shape == (1, 2048, 3)
