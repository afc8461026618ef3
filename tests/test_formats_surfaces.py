import errno
import os
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageSequence

from diffsurf.errors import InputError
from diffsurf.formats import FOLDER_FORMATS, check_output, read_vertices, write_surfaces
from tests import gltf_check
from tests.test_character import random_surfaces


def write(surfaces, out, **options):
    return write_surfaces([surfaces], out, count=len(surfaces), **options)


def everything_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply", "stl", "GLB", "Obj"])
@pytest.mark.parametrize("textured", [True, False])
def test_another_library_reads_the_same_triangles(tmp_path, suffix, textured):
    surfaces = random_surfaces(1) if textured else replace(random_surfaces(1), uv=None, uv_faces=None)
    (path,) = write(surfaces, tmp_path / "new" / f"body.{suffix}")
    (mesh,) = trimesh.load_scene(path, process=False).geometry.values()
    np.testing.assert_allclose(mesh.triangles, surfaces.vertices[0, surfaces.faces], atol=1e-6)
    if textured and suffix.lower() in ("glb", "obj"):
        np.testing.assert_allclose(mesh.visual.uv[mesh.faces], surfaces.uv[surfaces.uv_faces], atol=1e-6)


@pytest.mark.parametrize(("count", "fps", "textured"), [(1, None, False), (1, 8, True), (9, None, True), (3, 8, True)])
def test_glb_is_valid(tmp_path, count, fps, textured):
    surfaces = random_surfaces(count) if textured else replace(random_surfaces(count), uv=None, uv_faces=None)
    gltf_check.validate(*write(surfaces, tmp_path / "out.glb", fps=fps))


def test_glb_sets_meshes_apart_at_their_own_height(tmp_path):
    surfaces = random_surfaces(11)
    meshes = trimesh.load_scene(*write(surfaces, tmp_path / "out.glb")).dump()
    low, high = np.stack([mesh.bounds for mesh in meshes], axis=1)
    np.testing.assert_array_equal((low[:, None] < high).all(-1) & (high[:, None] > low).all(-1), np.eye(11))
    np.testing.assert_allclose(np.sort(low[:, 1]), np.sort(surfaces.vertices[..., 1].min(1)), atol=1e-6)


def test_a_morph_plays_each_mesh(tmp_path):
    surfaces = random_surfaces(4)
    (path,) = write(surfaces, tmp_path / "out.glb", fps=8)
    np.testing.assert_allclose([gltf_check.play(path, i) for i in range(4)], surfaces.vertices, atol=1e-6)


def test_npz_joins_the_batches(tmp_path):
    batches = [random_surfaces(2, seed=1), random_surfaces(3, seed=2)]
    with np.load(*write_surfaces(iter(batches), tmp_path / "out.npz", count=5, fps=24)) as saved:
        for name in ("vertices", "joints"):
            expected = np.concatenate([getattr(batch, name) for batch in batches])
            np.testing.assert_allclose(saved[name], expected, atol=1e-7)
        np.testing.assert_array_equal(saved["faces"], batches[0].faces)
        assert (saved["joint_names"].tolist(), saved["fps"]) == (batches[0].joint_names, 24)


@pytest.mark.parametrize("out", ["folder", "all.npz"])
def test_batches_are_streamed(tmp_path, out):
    batch = random_surfaces(2, subdivisions=4)
    batches = (replace(batch, vertices=batch.vertices.copy()) for _ in range(100))
    tracemalloc.start()
    write_surfaces(batches, tmp_path / out, count=200, format="ply")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 25 * batch.vertices.nbytes


def test_previews_show_every_mesh(tmp_path):
    surfaces = random_surfaces(3)
    with Image.open(*write(surfaces, tmp_path / "out.png")) as sheet:
        assert sheet.width == 3 * sheet.height
    with Image.open(*write(surfaces, tmp_path / "out.gif", fps=10)) as gif:
        assert [frame.info["duration"] for frame in ImageSequence.Iterator(gif)] == [100] * 3


@pytest.mark.parametrize("format", FOLDER_FORMATS)
def test_a_folder_is_numbered_on_from_earlier_results(tmp_path, format):
    earlier = tmp_path / f"mesh_000007.{format}"
    earlier.write_text("mine")
    paths = write(random_surfaces(2), tmp_path, format=format)
    assert [path.name for path in paths] == [f"mesh_000008.{format}", f"mesh_000009.{format}"]
    assert earlier.read_text() == "mine"
    assert len(everything_in(tmp_path)) == 3


def test_two_runs_into_one_folder_lose_nothing(tmp_path):
    def interleaved():
        yield random_surfaces(1)
        write(random_surfaces(2), tmp_path)
        yield random_surfaces(1)

    write_surfaces(interleaved(), tmp_path, count=2)
    assert len(everything_in(tmp_path)) == 4


def test_several_meshes_to_one_obj_go_beside_it(tmp_path):
    surfaces = random_surfaces(2)
    paths = write(surfaces, tmp_path / "body (1).obj") + write(surfaces, tmp_path / "body (1).obj")
    assert everything_in(tmp_path) == [f"body (1)_00000{number}.obj" for number in range(4)]
    np.testing.assert_allclose(read_vertices(paths[3])[0], surfaces.vertices[1], atol=1e-6)


def test_only_a_folder_takes_meshes_with_different_faces(tmp_path):
    batches = [random_surfaces(1), random_surfaces(1, subdivisions=2)]
    paths = write_surfaces(batches, f"{tmp_path}/v1.2/", count=2)
    assert [read_vertices(path).shape[1] for path in paths] == [42, 162]
    with pytest.raises(InputError, match="different faces"):
        write_surfaces(batches, tmp_path / "out.npz", count=2)


def test_a_named_file_is_replaced_through_its_link_and_keeps_its_mode(tmp_path):
    target, link = tmp_path / "target.ply", tmp_path / "link.ply"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write(random_surfaces(1), link)
    assert target.read_bytes().startswith(b"ply")
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("out", ["old.npz", "old.glb", "new/deep/out.npz"])
def test_an_interrupt_changes_nothing(tmp_path, out):
    def interrupted():
        yield random_surfaces(1)
        raise KeyboardInterrupt

    for name in ("old.glb", "old.npz"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        write_surfaces(interrupted(), tmp_path / out, count=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


def test_a_full_disk_leaves_no_part_of_a_file(tmp_path, monkeypatch):
    def fill_up(path, contents):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match="No space"):
        write(random_surfaces(2), tmp_path / "people")
    assert not everything_in(tmp_path)


@pytest.mark.parametrize(("count", "value", "cause"), [(1, 0, "more"), (3, 0, "only 2"), (2, np.nan, "NaN")])
def test_bad_batches_write_nothing(tmp_path, count, value, cause):
    surfaces = random_surfaces(2)
    surfaces.vertices[1, 0] = value
    with pytest.raises(InputError, match=cause):
        write_surfaces([surfaces], tmp_path / "out.npz", count=count)
    assert not everything_in(tmp_path)


@pytest.mark.parametrize(
    ("out", "options", "cause"),
    [
        ("out.fbx", {}, "unknown suffix .fbx"),
        ("out.bvh", {}, "rigged"),
        ("folder", {"format": "gif"}, "Unknown format"),
        ("taken", {}, "is a file"),
        ("taken/out.glb", {}, "is a file"),
        ("x" * 300 + ".glb", {}, "too long"),
        ("out.png", {"count": 257}, "at most 256"),
        ("out.gif", {"count": 301}, "at most 300"),
        ("out.glb", {"count": 1001}, "at most 1000"),
        ("out.glb", {"count": 257, "fps": 30}, "at most 256"),
        ("out.glb", {"count": 0}, "nothing to write"),
        ("out.glb", {"fps": 0}, "fps"),
    ],
)
def test_bad_outputs_are_refused_ahead(tmp_path, out, options, cause):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match=cause):
        check_output(tmp_path / out, **options)
    assert everything_in(tmp_path) == ["taken"]


def test_an_unwritable_folder_is_refused(tmp_path):
    tmp_path.chmod(0o500)
    if os.access(tmp_path, os.W_OK):
        pytest.skip("this user can write anywhere")
    with pytest.raises(InputError, match="Permission denied"):
        check_output(tmp_path / "new" / "out.glb")
