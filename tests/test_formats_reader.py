import numpy as np
import pytest
import trimesh

from diffsurf.errors import InputError
from diffsurf.formats import mesh_reader, read_vertices, write_surfaces
from tests.test_character import random_surfaces

BODY = random_surfaces(1)
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


def saved(path):
    return write_surfaces([BODY], path, count=1)[0]


@pytest.mark.parametrize(
    ("name", "count", "fps"),
    [
        ("a.obj", 1, None),
        ("a.PLY", 1, None),
        ("a.glb", 1, None),
        ("a.glb", 9, None),
        ("a.glb", 4, 8),
        ("a.npz", 3, None),
    ],
)
def test_our_files_load_back_in_order(tmp_path, name, count, fps):
    surfaces = random_surfaces(count)
    vertices = read_vertices(*write_surfaces([surfaces], tmp_path / name, count=count, fps=fps))
    assert vertices.dtype == np.float32
    np.testing.assert_allclose(vertices, surfaces.vertices, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options"), [("a.obj", {}), ("a.ply", {}), ("a.ply", {"encoding": "ascii"}), ("a.glb", {})]
)
def test_another_library_s_files_load_in_order(tmp_path, name, options):
    BODY.meshes[0].export(tmp_path / name, **options)
    np.testing.assert_allclose(read_vertices(tmp_path / name), BODY.vertices, atol=1e-6)


def test_a_glb_moved_by_another_library_loads_in_its_new_place(tmp_path):
    path = saved(tmp_path / "a.glb")
    transform = trimesh.transformations.compose_matrix(scale=(1, 2, 3), angles=(1, 2, 3), translate=(4, 5, 6))
    trimesh.load_scene(path, process=False).apply_transform(transform).export(path)
    expected = trimesh.transform_points(BODY.vertices[0], transform)
    np.testing.assert_allclose(read_vertices(path)[0], expected, atol=1e-5)


def test_a_reordered_glb_is_refused(tmp_path):
    path = saved(tmp_path / "a.glb")
    scene = trimesh.load_scene(path, process=False)
    (mesh,) = scene.geometry.values()
    mesh.update_vertices(np.argsort(mesh.vertices[:, 0]))
    scene.export(path)
    with pytest.raises(InputError, match="changed the order"):
        read_vertices(path)


def test_obj_may_have_a_bom_tabs_comments_and_colours(tmp_path):
    text = "\ufeffv\t1 2 3 0.5 0.5 0.5\r\n\r\n  v 4e0 +5 6# note\r\nvn 0 0 1\r\nv 7 8 9\r\nf -1 -2 -3"
    (tmp_path / "a.obj").write_bytes(text.encode())
    assert read_vertices(tmp_path / "a.obj").ravel().tolist() == list(range(1, 10))


def test_npy_may_hold_one_mesh(tmp_path):
    np.save(tmp_path / "a.npy", BODY.vertices[0].astype(float))
    np.testing.assert_array_equal(read_vertices(tmp_path / "a.npy"), BODY.vertices)


@pytest.mark.parametrize("name", ["a.obj", "a.ply", "ascii.ply", "a.glb", "a.npz", "a.npy"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    path = tmp_path / name
    if name == "a.npy":
        np.save(path, BODY.vertices)
    elif name == "ascii.ply":
        BODY.meshes[0].export(path, encoding="ascii")
    else:
        saved(path)
    contents = path.read_bytes()
    for length in np.linspace(0, len(contents) - 20, 60).astype(int):
        path.write_bytes(contents[:length])
        with pytest.raises(InputError, match=name):
            read_vertices(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.stl", "solid", "order of vertices"),
        ("a.fbx", "?", "suffix"),
        ("a.obj", "", "empty"),
        ("a.obj", "<html>", "no vertices"),
        ("a.obj", TRIANGLE.replace("1 0 0", "1,5 0 0"), "line 2"),
        ("a.obj", TRIANGLE.replace("1 0 0", "nan 0 0"), "vertex 1 of mesh 0 is NaN"),
        ("a.obj", TRIANGLE.replace("1 0 0", "1e300 0 0"), "infinite"),
        ("a.ply", TRIANGLE, "damaged"),
        ("a.glb", TRIANGLE, "not a binary glTF"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_vertices(tmp_path / name)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"points": BODY.vertices}, "no array named 'vertices'"),
        ({"vertices": np.zeros((3, 5))}, "shape"),
        ({"vertices": np.array([{}])}, "allow_pickle"),
        ({"vertices": np.zeros((10_000, 3))}, "too large"),
    ],
)
def test_bad_archives_name_their_cause(tmp_path, monkeypatch, arrays, cause):
    monkeypatch.setattr(mesh_reader, "_MOST_BYTES", 10_000)
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_vertices(tmp_path / "a.npz")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.obj: No such file"):
        read_vertices(tmp_path / "absent.obj")
