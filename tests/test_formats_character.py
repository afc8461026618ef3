from dataclasses import replace

import numpy as np
import pybvh
import pytest
from PIL import Image, ImageSequence
from scipy.spatial.transform import Rotation

from diffsurf.errors import InputError
from diffsurf.formats import previews, read_vertices, write_character
from tests import gltf_check
from tests.test_character import random_character


@pytest.mark.parametrize("frames", [1, 20])
def test_rigged_glb_is_valid(tmp_path, frames):
    gltf_check.validate(*write_character(random_character(frames), tmp_path / "out.glb"))


@pytest.mark.parametrize("seed", range(3))
def test_a_clip_plays_back_and_stands_at_rest_when_stopped(tmp_path, seed):
    character = random_character(6, seed)
    (path,) = write_character(character, tmp_path / "out.glb")
    np.testing.assert_allclose([gltf_check.play(path, i) for i in range(6)], character.vertices(), atol=1e-5)
    np.testing.assert_allclose(gltf_check.play(path, None), character.rest.vertices[0], atol=1e-5)
    np.testing.assert_allclose(read_vertices(path), character.vertices(slice(1)), atol=1e-5)


def test_one_frame_shows_posed_without_playing(tmp_path):
    character = random_character(1)
    (path,) = write_character(character, tmp_path / "out.glb")
    np.testing.assert_allclose(gltf_check.play(path, None), character.vertices()[0], atol=1e-5)


def test_glb_keeps_time_and_the_sign_of_quaternions(tmp_path):
    document, array = gltf_check.load(*write_character(random_character(200), tmp_path / "out.glb"))
    *rotations, translation = document["animations"][0]["samplers"]
    np.testing.assert_allclose(array(translation["input"]).ravel(), np.arange(200) / 30, atol=1e-6)
    tracks = np.stack([array(sampler["output"]) for sampler in rotations])
    assert (tracks[:, 1:] * tracks[:, :-1]).sum(-1).min() > 0.9


@pytest.mark.parametrize(("frames", "seed"), [(1, 0), (150, 1), (150, 2)])
def test_another_reader_finds_the_bones_of_a_bvh_in_place(tmp_path, frames, seed):
    character = random_character(frames, seed)
    (path,) = write_character(character, tmp_path / "out.bvh")
    bvh = pybvh.read_bvh_file(path)
    order = [bvh.joint_names.index(name) for name in character.bone_names]
    np.testing.assert_allclose(bvh.joint_positions()[:, order] / 100, character.posed_bone_heads(), atol=1e-4)
    assert 1 / bvh.frame_time == pytest.approx(30)
    assert path.read_text().count("End Site") == 3


@pytest.mark.parametrize("axis", "xyz")
def test_bvh_angles_do_not_jump_through_whole_turns(tmp_path, axis):
    character = random_character(200)
    character.rotations[:, 0] = Rotation.from_euler(axis, np.arange(200)[:, None] * 5, degrees=True).as_quat()
    (path,) = write_character(character, tmp_path / "out.bvh")
    root_angles = np.loadtxt(path.read_text().splitlines()[-200:])[:, 3:6]
    assert np.abs(np.diff(root_angles, axis=0)).max() == pytest.approx(5, abs=0.01)


@pytest.mark.parametrize(("frames", "fps"), [(1, 25), (31, 30), (60, 120), (1000, 30)])
def test_a_gif_lasts_as_long_as_the_clip(tmp_path, monkeypatch, frames, fps):
    monkeypatch.setattr(previews, "_GIF_SIZE", 32)
    with Image.open(*write_character(replace(random_character(frames), fps=fps), tmp_path / "out.gif")) as gif:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert sum(delays) == pytest.approx(1000 * frames / fps, abs=20)
    assert len(delays) <= 150
    assert min(delays) >= 20


def test_npz_and_folders_hold_every_frame(tmp_path):
    character = random_character(130)
    with np.load(*write_character(character, tmp_path / "out.npz")) as saved:
        np.testing.assert_allclose(saved["vertices"], character.vertices(), atol=1e-6)
        assert saved["fps"] == 30
    paths = write_character(character, tmp_path / "frames", format="ply")
    np.testing.assert_allclose(read_vertices(paths[129]), character.vertices(slice(129, 130)), atol=1e-6)


def test_the_sheet_of_a_long_clip_shows_some_frames(tmp_path):
    with Image.open(*write_character(random_character(1000), tmp_path / "out.png")) as sheet:
        assert sheet.size == (6 * 256, 6 * 256)


def test_a_motion_with_nan_is_refused(tmp_path):
    character = random_character(3)
    character.root_positions[1] = np.nan
    with pytest.raises(InputError, match="NaN"):
        write_character(character, tmp_path / "out.bvh")
