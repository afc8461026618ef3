import numpy as np
import pytest
import trimesh

from diffsurf.geometry.render import BACKGROUND, render, render_sheet, vertex_normals

BALL = trimesh.creation.icosphere(3)
FRONT = {"size": 96, "azimuth": 0, "elevation": 0}
CUBE = np.array([[-1.0] * 3, [1.0] * 3])


def covered(picture):
    return np.abs(np.asarray(picture, int) - BACKGROUND).max(-1) > 25


@pytest.mark.parametrize("seed", range(5))
def test_a_large_triangle_covers_its_area_from_either_side(seed):
    corners = np.random.default_rng(seed).uniform(-1, 1, (3, 3)) * (1, 1, 0)
    ball_area = covered(render(BALL.vertices, BALL.faces, bounds=CUBE, **FRONT)).sum()
    expected = trimesh.triangles.area([corners])[0] / np.pi * ball_area
    pictures = [render(corners, [face], bounds=CUBE, **FRONT) for face in ([0, 1, 2], [2, 1, 0])]
    assert covered(pictures[0]).sum() == pytest.approx(expected, abs=80)
    assert pictures[0] == pictures[1]


def test_small_triangles_leave_no_cracks():
    picture = np.asarray(render(BALL.vertices, BALL.faces, **FRONT), int)[28:68, 28:68]
    assert max(np.abs(np.diff(picture, axis=axis)).max() for axis in (0, 1)) < 10


@pytest.mark.parametrize(("azimuth", "hidden"), [(0, True), (180, False)])
def test_the_nearer_surface_wins(azimuth, hidden):
    behind = trimesh.Trimesh(BALL.vertices * 0.4 - (0, 0, 3), BALL.faces)
    view = FRONT | {"azimuth": azimuth, "bounds": CUBE}
    for both in (BALL + behind, behind + BALL):
        same = render(both.vertices, both.faces, **view) == render(BALL.vertices, BALL.faces, **view)
        assert same == hidden


def test_x_is_right_and_y_is_up_for_meshes_and_markers():
    vertices = BALL.vertices * 0.2 + (0.6, 0.6, 0)
    markers = np.array([[-0.6, -0.6, 0], [np.nan] * 3])
    mask = covered(render(vertices, BALL.faces, bounds=CUBE, markers=markers, **FRONT))
    assert mask.reshape(2, 48, 2, 48).any((1, 3)).tolist() == [[False, True], [True, False]]
    assert mask[:48].sum() > mask[48:].sum()


def test_bounds_give_a_close_up_or_an_empty_view():
    assert covered(render(BALL.vertices, BALL.faces, bounds=CUBE / 10, **FRONT)).all()
    assert not covered(render(BALL.vertices, BALL.faces, bounds=CUBE + 10, **FRONT)).any()


def test_the_floor_stays_put_when_the_camera_moves():
    def view(shift):
        return render(BALL.vertices + shift, BALL.faces, size=64, elevation=30, floor=-1)

    assert view(0) != view((0.25, 0, 0))


def test_a_sheet_has_one_scale():
    sheet = render_sheet(np.stack([BALL.vertices, BALL.vertices / 2 + 5]), BALL.faces, **FRONT)
    large, small = covered(sheet).reshape(96, 2, 96).sum((0, 2))
    assert large / small == pytest.approx(4, rel=0.05)


def test_normals_point_outwards_and_unused_vertices_get_one():
    normals = vertex_normals(np.vstack([BALL.vertices, [9, 9, 9]]), BALL.faces)
    np.testing.assert_allclose(normals[:-1], BALL.vertices, atol=0.02)
    assert np.linalg.norm(normals[-1]) == 1
