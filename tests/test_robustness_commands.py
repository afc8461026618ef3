"""Each command with bad and oversized input, with nowhere to write, and stopped halfway."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
import torch

from diffsurf.cli import main
from diffsurf.formats import write_surfaces
from tests.fuzz import samples

COMMANDS = {
    "generate": "generate -n 2",
    "pose": "pose motion-pose.json",
    "animate": "animate motion-rig.bvh",
    "morph": "morph mesh.npz mesh.npz -n 2",
    "fit": "fit mesh.npz",
    "recover": "recover keypoints-named.json",
}
each_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


@pytest.fixture(scope="module")
def inputs(people, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, data in samples().items():
        (folder / name).write_bytes(data)
    write_surfaces([people.with_points(people.vertices[:1], people.joints[:1])], folder / "mesh.npz", count=1)
    (folder / "far.json").write_text("[[1e38, 0, 320], [0, 800, 240], [0, 0, 1]]")
    (folder / "long.json").write_text(f"[[{10**400}, 0, 320], [0, 800, 240], [0, 0, 1]]")
    (folder / "out.glb").write_text("mine")
    return folder


@pytest.fixture
def fail(inputs, tmp_path, monkeypatch):
    """Runs a command that must fail and leave the folder as it was, and gives its message or status."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "here"))

    def state():
        return {path: path.is_file() and (path.stat().st_size, path.stat().st_mtime_ns) for path in Path().rglob("*")}

    def run(line):
        before = state()
        with pytest.raises(SystemExit) as end:
            main(line.split())
        assert state() == before
        return end.value.code

    return run


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("generate -n 1000001", "-n must be"),
        ("generate -n 1001", "at most 1000 meshes"),
        ("generate --steps 999999", "from 1 to 1,000"),
        ("generate --height nan", "height"),
        ("pose motion-pose.json --tolerance inf", "tolerance"),
        ("pose motion-pose.json --units 1e30", "Are the units right"),
        ("pose motion-pose.json --name-map /dev/zero", "over the limit of 100 MB"),
        ("pose photo-lens.png", "joints are read from"),
        ("animate motion-rig.bvh --fps 1e-30", "fps must be"),
        ("animate motion-rig.bvh --smooth nan", "smoothing"),
        ("morph 1 2 --fps 1e30", "fps must be"),
        ("morph mesh.npz mesh-box.obj", "has 8 vertices"),
        ("fit --keypoints keypoints-named.json --camera far.json", "too large"),
        ("fit --keypoints keypoints-named.json --camera long.json", "array of numbers"),
        ("fit --points absent.json", "absent.json"),
        ("recover mesh-box.obj", "not a picture"),
        (f"recover keypoints-mediapipe.json --image-size 1 {10**400}", "--image-size"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_input(fail, line, message):
    assert message in fail(f"{line} -o out.glb")


@pytest.mark.parametrize("command", ["pose", "animate", "fit", "recover"])
def test_an_oversized_file_is_refused_unread(fail, command):
    huge = Path("huge.obj" if command == "fit" else "huge.json")
    huge.touch()
    os.truncate(huge, 2**31)
    assert "limit" in fail(f"{command} {huge} -o out.glb")


@pytest.mark.parametrize(
    "line",
    [
        "animate motion-rig.bvh -o motion-rig.bvh",
        "pose motion-rig.bvh --frame 0 -o ./motion-rig.bvh",
        "pose motion-pose.json --body mesh.npz -o mesh.npz",
        "fit mesh.npz -o mesh.npz",
    ],
)
def test_an_input_is_not_written_over(fail, line):
    assert "would be overwritten" in fail(line)


@each_command
def test_nowhere_to_write(fail, command):
    assert "out.glb is a file, not a folder" in fail(f"{command} -o out.glb/meshes/")


@pytest.mark.parametrize(
    "line",
    [
        *(f"{command} -o out.glb" for command in COMMANDS.values()),
        *(f"generate -n 1 -o new/{name}" for name in ("folder/", "a.obj", "a.npz", "a.png", "a.gif", "a.bvh")),
    ],
)
def test_a_disk_that_fills_up(fail, line, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))  # writes then fail partway, as on a full disk
    try:
        message = fail(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in message
    assert "Wrote" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "stop"), [*((each, signal.SIGINT) for each in COMMANDS.values()), ("generate", signal.SIGTERM)]
)
def test_stopped_while_writing(fail, command, stop, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(stop))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        assert fail(f"{command} -o out.glb") == 128 + stop
    finally:
        signal.signal(signal.SIGINT, before)


def test_running_out_of_memory(fail, monkeypatch):
    monkeypatch.setattr("diffsurf.DiffSurfPipeline.__call__", lambda *_, **__: torch.empty(2**55))
    assert "out of memory" in fail("generate -o out.glb")
