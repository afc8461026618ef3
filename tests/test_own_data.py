"""Training on a folder of meshes, from the command's arguments to the saved pipeline."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

from diffsurf import DiffSurfPipeline, DiffSurfPosePipeline, metrics
from diffsurf.errors import InputError
from diffsurf.geometry.frames import Frame
from train.folder.files import read_file
from train.folder.planning import plan
from train.folder.recipe import RECIPES
from train.toy.source import WormSource
from train.train import run

SCRIPT = Path(__file__).parents[1] / "train" / "train.py"
QUICK = ["--batch-size", "8", "--fit-examples", "300", "--blends", "32", "--num-inference-steps", "6"]
TINY = [*QUICK, "--architecture.num-vertices", "48", "--architecture.rank", "24", "--architecture.num-layers", "1"]
WORM = WormSource()
FACES = WORM.template.faces.numpy()


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def scattered(*points):
    """Each row of the arrays in a random frame of its own."""
    count = len(points[0])
    turns = torch.linalg.matrix_exp((lambda m: m - m.mT)(torch.randn(count, 3, 3, generator=seeded(1))))
    frame = Frame(turns, torch.randn(count, 3, generator=seeded(2)))
    return [frame.apply(torch.as_tensor(each)).numpy() for each in points]


def worms(count):
    examples = WORM.draw(count, seeded())
    return scattered(examples.vertices, examples.attributes.joints)


def write_meshes(folder, meshes, faces=FACES, suffixes=(".obj", ".ply")):
    folder.mkdir(exist_ok=True)
    for number, vertices in enumerate(meshes):
        trimesh.Trimesh(vertices, faces, process=False).export(folder / f"{number}{suffixes[number % len(suffixes)]}")
    return folder


def opened(folder, output, **options):
    return plan(replace(RECIPES["folder"][1], **{"data": folder, "output": output, "blends": 0, **options}))


def test_ten_open_meshes_give_new_ones_in_the_unit_asked_for(tmp_path, capsys):
    meshes = worms(10)[0]
    folder = write_meshes(tmp_path / "data", 100 * meshes, FACES[20:])
    run(["--data", str(folder), "--output", str(tmp_path / "run"), "--units", "cm", "--steps", "2", *QUICK])
    assert "10 meshes of 642 vertices" in capsys.readouterr().out

    result = DiffSurfPipeline.from_pretrained(tmp_path / "run" / "pipeline")(16, generator=seeded())
    assert np.array_equal(result.faces, FACES[20:])
    assert result.joint_names == []
    radii = [np.sqrt(each.var(1).sum(1)).mean() for each in (result.vertices, meshes)]
    assert radii[0] == pytest.approx(radii[1], rel=0.1)
    samples = torch.from_numpy(result.vertices)
    assert (
        min(
            metrics.procrustes_distance(each[None], torch.from_numpy(mesh)[None]) for each in samples for mesh in meshes
        )
        > 0.002
    )


def test_joints_from_an_archive_make_a_model_that_poses(tmp_path):
    vertices, joints = worms(12)
    names = WORM.template.joint_names
    (folder := tmp_path / "data").mkdir()
    np.savez(folder / "all.npz", vertices=vertices, faces=FACES, joints=joints, joint_names=names)
    run(["--data", str(folder), "--output", str(tmp_path / "run"), "--steps", "2", *TINY])

    pipeline = DiffSurfPosePipeline.from_pretrained(tmp_path / "run" / "pipeline")
    assert list(pipeline.transformer.config.joint_parents) == [-1, 0, 1, 2, 3]
    assert pipeline.transformer.config.num_vertices == 48
    result = pipeline(dict(zip(names, joints.swapaxes(0, 1), strict=True)), tolerance=0)
    assert np.linalg.norm(result.joints - joints, axis=-1).mean() < 0.01


def test_meshes_are_aligned_with_their_joints(tmp_path):
    sphere = WORM.sphere.numpy() * [1, 2, 3]
    meshes = np.stack([sphere + (sphere[:, 2:] > 2) * [step / 10, 0, 0] for step in range(6)]).astype(np.float32)
    vertices, joints = scattered(meshes, meshes[:, :3])
    folder = write_meshes(tmp_path / "data", vertices)
    for number, each in enumerate(joints):
        np.save(folder / f"{number}.joints.npy", each)

    examples = opened(folder, tmp_path / "run").source.draw(32, seeded())
    assert metrics.spread(examples.vertices[:, sphere[:, 2] < 2]) < 0.002
    assert torch.allclose(examples.attributes.joints, examples.vertices[:, :3], atol=1e-4)
    assert metrics.spread(opened(folder, tmp_path / "run", align=False).source.draw(32, seeded()).vertices) > 1


def test_a_large_set_takes_its_faces_and_regressor_from_a_file_in_smpls_layout(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for number, part in enumerate(np.split(worms(320)[0], 2)):
        np.save(folder / f"{number}.npy", part)
    regressor = np.eye(642)[[5, 50, 500]]
    np.savez(
        folder / "model.npz", f=FACES, J_regressor=regressor, kintree_table=np.uint32([[2**32 - 1, 0, 0], [0, 1, 2]])
    )

    _, source, validation, _ = opened(folder, tmp_path / "run", blends=None)
    assert source.template.joint_parents == (-1, 0, 0)
    assert (len(source.rows), len(validation.rows)) == (304, 16)
    examples = source.draw(8, seeded(), torch.tensor([5, 50, 500]))
    assert torch.allclose(examples.vertices, examples.attributes.joints, atol=1e-5)


def test_blends_of_bent_meshes_keep_their_length(tmp_path):
    around, along = np.meshgrid(np.linspace(0, 0.1, 3), np.linspace(0, 1, 30))
    corner = np.arange(90).reshape(30, 3)[:-1, :-1].ravel()
    quads = np.stack([corner, corner + 1, corner + 4, corner + 3], axis=1)
    strips = [np.stack([around, np.sin(k * along) / k, (1 - np.cos(k * along)) / k], -1) for k in (-3, -1, 0.1, 1, 3)]
    (folder := tmp_path / "data").mkdir()
    np.savez(folder / "strips.npz", vertices=np.reshape(strips, (5, -1, 3)), faces=quads)

    blends = opened(folder, tmp_path / "run", blends=32).source.vertices[5:]
    assert len(blends) == 32
    assert metrics.spread(blends) > 0.03
    assert (blends[:, ::3].diff(dim=1).norm(dim=-1).sum(1) - 1).abs().max() < 0.03


def test_obj_polygons_keep_their_texture_coordinates(tmp_path):
    lines = ["v 0 0 0", "v 1 0 0", "v 1 1 0", "v 0 1 0", "vt 0 0", "vt 1 1", "f 1/1/1 2/2/1 -2/-1/1 -1/1/1 # a quad"]
    (path := tmp_path / "quad.obj").write_text("\r\n".join(lines), "utf-8-sig")
    arrays = read_file(path)
    assert arrays["faces"].tolist() == [[0, 1, 2], [0, 2, 3]]
    assert arrays["uv_faces"].tolist() == [[0, 1, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("faces", "message"),
    [
        (FACES[1:], "0.ply has 1279 triangles"),
        ((FACES + 1) % 642, "0.ply joins"),
        (FACES[:1], "0.ply has 400 vertices"),
    ],
)
def test_a_mesh_of_another_topology_is_named_before_training(tmp_path, faces, message):
    meshes = worms(5)[0]
    folder = write_meshes(tmp_path / "data", meshes, suffixes=[".ply"])
    write_meshes(folder, meshes[:1, : 400 if len(faces) == 1 else None], faces, [".ply"])
    with pytest.raises(InputError, match=message):
        run(["--data", str(folder), "--output", str(tmp_path / "run")])
    assert not (tmp_path / "run" / "start").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"faces": None}, "no file of .* has faces"),
        ({"faces": FACES + 1}, "indices from 0 to 641"),
        ({"vertices": np.ones((2, 642, 3))}, "at least 4 meshes"),
        ({"vertices": np.tile(WORM.sphere, (5, 1, 1))}, "the same shape"),
        ({"joints": np.zeros((3, 5, 3))}, r"all.npz: its joints must be finite and of shape \(5, J, 3\)"),
        ({"joint_regressor": np.ones((2, 7))}, r"shape \(J, 642\)"),
        ({"joint_regressor": np.eye(2, 642), "joint_names": ["one"]}, "2 different names"),
        ({"joint_regressor": np.eye(2, 642), "joint_parents": [1, -1]}, "an earlier joint"),
        ({"joint_names": np.array([{}], object)}, "Cannot read .*all.npz"),
    ],
)
def test_bad_archives_are_explained(tmp_path, change, message):
    arrays = {"vertices": worms(5)[0], "faces": FACES} | change
    (folder := tmp_path / "data").mkdir()
    np.savez(folder / "all.npz", **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(InputError, match=message):
        opened(folder, tmp_path / "run")


def test_fine_tuning_a_bundled_model_finds_its_frame_and_keeps_its_rig(tmp_path):
    hands = DiffSurfPipeline.from_pretrained("hand")(6, generator=seeded())
    (folder := tmp_path / "data").mkdir()
    np.save(folder / "hands.npy", scattered(hands.vertices)[0])
    attributes = opened(folder, tmp_path / "run", base="hand").source.attributes[:]
    assert np.abs(attributes[:, :63].view(6, 21, 3).numpy() - (hands.joints - hands.joints[:, :1])).mean() < 0.004

    run(["--data", str(folder), "--output", str(tmp_path / "run"), "--base", "hand", "--steps", "2", *QUICK])
    tuned = DiffSurfPipeline.from_pretrained(tmp_path / "run" / "pipeline")
    assert tuned.rig is not None
    assert 0 < np.abs(tuned(6, generator=seeded()).vertices - hands.vertices).mean() < 0.01
    with pytest.raises(InputError, match="--base makes meshes of"):
        opened(write_meshes(tmp_path / "worms", worms(4)[0]), tmp_path / "other", base="hand")


def test_a_killed_run_of_two_processes_goes_on_from_its_checkpoint(tmp_path):
    folder, output = write_meshes(tmp_path / "data", worms(6)[0]), tmp_path / "run"
    arguments = ["--data", str(folder), "--output", str(output), *TINY, "--checkpoint-minutes", "0.002"]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    processes = [
        subprocess.Popen(
            [sys.executable, SCRIPT, *arguments, "--steps", "100000"],
            env=os.environ | group | {"RANK": rank, "LOCAL_RANK": rank, "OMP_NUM_THREADS": "1"},
        )
        for rank in "01"
    ]
    try:
        deadline = time.monotonic() + 240
        while not (output / "checkpoint.pt").exists():
            assert time.monotonic() < deadline and all(process.poll() is None for process in processes)
            time.sleep(0.05)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    steps = torch.load(output / "checkpoint.pt", weights_only=True)["progress"]["step"]

    run([*arguments, "--steps", str(steps + 1)])
    cost = json.loads((output / "pipeline" / "transformer" / "training.json").read_text())["cost"]
    assert cost["examples"] == 16 * steps + 8
    (folder / "0.obj").unlink()
    with pytest.raises(InputError, match="another surface"):
        run([*arguments, "--steps", "1"])


def test_real_faces_blend_into_new_expressions(shared_data, tmp_path):
    recipe, source, _, summary = opened(shared_data / "faces", tmp_path / "run", blends=32, units="cm")
    assert "57 meshes of 6,706 vertices, with 32 blends" in summary
    assert 0.02 < recipe.architecture.unit < 0.1
    assert metrics.spread(source.vertices[57:]) > 0.7 * metrics.spread(source.vertices[:57])
