"""The demo's endpoints through gradio_client, and what the server leaves behind."""

import json
import os
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import skimage.data
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from diffsurf import DiffSurfPipeline
from diffsurf.formats import read_vertices
from diffsurf.formats.motion import read_motion
from diffsurf.pipelines.loading import bundled_names
from tests.demo_server import DEMO, serving
from tests.support import distance, seeded

PINS = {
    "head": [0, 1.6, 0.05],
    "left_wrist": [0.45, 1.6, 0.1],
    "right_wrist": [-0.3, 0.95, 0.1],
    "left_ankle": [0.15, 0.08, 0],
    "right_ankle": [-0.15, 0.08, 0],
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("demo")) as server:
        yield server


@pytest.fixture(scope="module")
def connect(server, tmp_path_factory):
    clients = []

    def connect():
        folder = tmp_path_factory.mktemp("downloads")
        clients.append(Client(server.url, verbose=False, download_files=folder, analytics_enabled=False))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture(scope="module")
def client(connect):
    return connect()


@pytest.fixture
def upload(tmp_path):
    def upload(name, contents):
        path = tmp_path / name
        if isinstance(contents, dict):
            path.write_text(json.dumps(contents))
        elif isinstance(contents, bytes):
            path.write_bytes(contents)
        elif path.suffix == ".npy":
            np.save(path, contents)
        else:
            Image.fromarray(contents).save(path)
        return handle_file(path)

    return upload


def joint(archive, name):
    return archive["joints"][:, list(archive["joint_names"]).index(name)]


def test_the_endpoints_are_the_documented_ones(client):
    endpoints = set(client.view_api(print_info=False, return_format="dict")["named_endpoints"])
    assert endpoints == {"/pose", "/generate", "/vary_body", "/morph", "/fit", "/animate", "/recover"}
    manual = (DEMO.parent / "docs" / "demo.md").read_text()
    assert all(f"`{endpoint}`" in manual for endpoint in endpoints)


@pytest.mark.parametrize("model", bundled_names())
def test_generate_gives_what_the_package_gives(client, model):
    pipeline = DiffSurfPipeline.from_pretrained(model)
    label = next(iter(pipeline.transformer.config.class_names), None)
    path, _ = client.predict(model, label or "any", seed=5, count=1, file_format="ply", api_name="/generate")
    expected = pipeline(1, generator=seeded(5), class_label=label).meshes[0].vertices
    np.testing.assert_allclose(read_vertices(path)[0], expected, atol=1e-5)


def test_several_meshes_in_a_format_for_one_come_zipped(client):
    path, _ = client.predict(model="dog", count=3, file_format="obj", api_name="/generate")
    assert [Path(name).suffix for name in zipfile.ZipFile(path).namelist()] == [".obj"] * 3


def test_pose_meets_its_pins(client):
    result = np.load(client.predict(PINS, file_format="npz", api_name="/pose"))
    assert max(distance(joint(result, name), place) for name, place in PINS.items()) < 0.005
    assert read_motion(client.predict(PINS, file_format="bvh", api_name="/pose")).num_frames == 1


def test_vary_body_takes_a_file_of_joints(client, upload):
    path, view = client.predict(
        joints_file=upload("pose.json", PINS), count=4, file_format="npz", api_name="/vary_body"
    )
    result = np.load(path)
    assert len(result["vertices"]) == 4
    assert (joint(result, "left_wrist")[:, 1] > joint(result, "right_wrist")[:, 1] + 0.4).all()
    assert np.ptp(joint(result, "head")[:, 1]) > 0.03
    assert "The pose is the file's." in view["notes"]


def test_morph_runs_between_uploaded_meshes(client, upload, people):
    ends = {"mesh_a": upload("a.npy", people.vertices[0]), "mesh_b": upload("b.npy", people.vertices[1])}
    frames = read_vertices(client.predict(**ends, frames=3, api_name="/morph")[0])
    assert len(frames) == 3
    assert distance(frames[[0, 2]], people.vertices[:2]) < 0.003


def test_fit_cleans_a_mesh_and_meets_control_points(client, upload, people):
    noisy = people.vertices[0] + np.random.default_rng(0).normal(0, 0.01, people.vertices[0].shape)
    path, _ = client.predict(mesh=upload("noisy.npy", noisy), api_name="/fit")
    assert distance(read_vertices(path)[0], people.vertices[0]) < 0.003
    path, _ = client.predict(points_file=upload("points.json", PINS), file_format="npz", api_name="/fit")
    assert distance(joint(np.load(path), "left_wrist"), PINS["left_wrist"]) < 0.01


def test_animate_keeps_the_frames_and_their_rate(client, upload, people):
    clip = {name: [place.tolist()] * 6 for name, place in zip(people.joint_names, people.joints[0], strict=True)}
    path, view = client.predict(upload("clip.json", clip), fps=24, file_format="bvh", api_name="/animate")
    assert (read_motion(path).num_frames, round(read_motion(path).fps)) == (6, 24)
    assert view["notes"][0] == "6 frames at 24 fps."


def test_recover_gives_a_mesh_and_an_overlay(client, upload):
    pytest.importorskip("mediapipe")
    path, _, overlay = client.predict(upload("photo.png", skimage.data.camera()), hypotheses=2, api_name="/recover")
    assert len(read_vertices(path)) == 2
    assert np.ptp(np.asarray(Image.open(overlay), int), axis=2).max() > 15  # the photo has no colour of its own
    with pytest.raises(AppError, match=r"No person was found .* crop the photo"):
        client.predict(upload("wall.png", np.full((64, 64), 128, np.uint8)), api_name="/recover")


def test_recover_takes_keypoints_in_place_of_the_detector(client, upload, people):
    pixels = dict(zip(people.joint_names, (people.joints[0, :, :2] * (200, -200) + (250, 450)).tolist(), strict=True))
    photo, keypoints = upload("wall.png", np.full((500, 500), 128, np.uint8)), upload("keypoints.json", pixels)
    path, *_ = client.predict(photo, keypoints_file=keypoints, file_format="rigged glb", api_name="/recover")
    assert b'"skins"' in Path(path).read_bytes()


def test_eight_visitors_at_once_get_what_each_gets_alone(connect):
    def visit(client, seed):
        paths = [
            client.predict(seed=seed, count=2, file_format="npz", api_name="/generate")[0],
            client.predict(PINS, seed=seed, file_format="npz", api_name="/pose"),
            client.predict("dog", "random", seed, 2, file_format="npz", api_name="/vary_body")[0],
        ]
        return np.concatenate([np.load(path)["vertices"].ravel() for path in paths])

    clients, seeds = [connect() for _ in range(8)], range(10, 18)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(visit, clients, seeds))
    for seed, result in zip(seeds, together, strict=True):
        np.testing.assert_array_equal(result, visit(clients[0], seed))
    assert len({result.tobytes() for result in together}) == 8


@pytest.mark.parametrize(
    ("endpoint", "arguments", "message"),
    [
        ("generate", {"count": 17}, "maximum value 16"),
        ("generate", {"seed": -1}, "^The seed must be a whole number from 0 to"),
        ("generate", {"model": "hand", "label": "pug"}, "^Unknown label 'pug'"),
        ("morph", {"frames": 49}, "maximum value 48"),
        ("pose", {"pins": PINS, "model": "../weights/human"}, "^There is no model"),
        ("pose", {"pins": PINS, "file_format": "exe"}, "^The format must be one of"),
        ("pose", {"pins": PINS | {"tail": [0, 0, 0]}}, "^Unknown joint 'tail'"),
        ("pose", {"pins": {str(vertex): [0, 0, 0] for vertex in range(25)}}, "pins must be .* to 24"),
        ("fit", {}, "^Upload a mesh"),
        ("fit", {"mesh": ("scan.obj", b"v 1 2")}, r"^Cannot read scan\.obj: line 1"),
        ("fit", {"points_file": ("many.json", {"head": [[0, 1, 0]] * 500})}, "one surface at a time"),
        ("animate", {"motion_file": ("dance.bvh", b"HIERARCHY")}, r"^dance\.bvh: "),
        ("animate", {"motion_file": ("long.json", {k: [v] * 10_001 for k, v in PINS.items()})}, "up to 10,000"),
        ("recover", {"photo_file": ("photo.jpg", b"no picture")}, r"^photo\.jpg: this is not a picture"),
    ],
)
def test_bad_input_gets_a_sentence(client, server, upload, endpoint, arguments, message):
    given = {name: upload(*value) if isinstance(value, tuple) else value for name, value in arguments.items()}
    with pytest.raises(AppError, match=message) as caught:
        client.predict(**given, api_name=f"/{endpoint}")
    assert str(caught.value).endswith((".", "?"))
    assert str(server.temporary) not in str(caught.value)


def test_a_left_hands_joints_get_advice_that_suits_the_demo(client):
    hand = DiffSurfPipeline.from_pretrained("hand")(generator=seeded(), class_label="fist")
    pins = dict(zip(hand.joint_names, (hand.joints[0] * (-1, 1, 1)).tolist(), strict=True))
    with pytest.raises(AppError, match=r"this is a right hand\.$"):
        client.predict(pins, model="hand", api_name="/pose")


def test_a_large_upload_is_refused(server):
    response = httpx.post(f"{server.url}/gradio_api/upload", files={"files": ("big.bvh", bytes(21 * 2**20))})
    assert response.status_code == 413


def test_the_sweep_removes_what_is_old_or_does_not_fit(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(DEMO)
    from diffsurf_demo import scratch

    for name, age in {"new": 0, "recent": 60, "old": 2 * scratch.KEEP_SECONDS}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_bytes(bytes(100_000))
        for path in (tmp_path / name / "file", tmp_path / name):
            os.utime(path, (time.time() - age,) * 2)
    scratch.sweep(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"new", "recent"}
    monkeypatch.setattr(scratch, "KEEP_BYTES", 150_000)
    scratch.sweep(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"new"}


def test_the_server_stays_on_loopback_and_leaves_no_files(server, client):
    """It comes last, since it stops the server."""
    client.predict(count=1, api_name="/generate")
    assert {each.laddr.ip for each in psutil.Process(server.process.pid).net_connections()} == {"127.0.0.1"}
    assert list(server.temporary.rglob("*.glb"))
    server.stop()
    assert "OUTSIDE" not in server.log.read_text()
    assert "A job failed" not in server.log.read_text()
    assert [path for path in server.temporary.rglob("*") if path.is_file()] == []
