import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from diffsurf.cli import main
from diffsurf.formats import read_vertices
from tests import gltf_check
from tests.support import distance, limb_lengths, named
from train.human.skeleton import COCO_JOINTS, FIVE_POINTS, THIRTEEN_JOINTS


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    main(line.split())


def save_json(path, points):
    path.write_text(json.dumps({name: np.asarray(point).tolist() for name, point in points.items()}))


def test_help_needs_no_torch():
    code = "import sys, diffsurf.cli; assert 'torch' not in sys.modules; diffsurf.cli.main(['--help'])"
    assert "generate" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_generate_writes_the_same_meshes_as_python_in_each_format(people, tmp_path):
    run("generate -n 48 -o all.npz")
    np.testing.assert_array_equal(np.load("all.npz")["vertices"], people.vertices)
    run("generate -n 1 --seed 4 -o one.npz")
    for suffix in ("glb", "obj", "ply"):
        run(f"generate -n 1 --seed 4 -o one.{suffix}")
        np.testing.assert_allclose(read_vertices(f"one.{suffix}"), read_vertices("one.npz"), atol=1e-5)
    run("generate -n 3 --format stl -o folder")
    assert len(list(tmp_path.glob("folder/*.stl"))) == 3
    run("generate -n 2 -o sheet.png")
    assert np.asarray(Image.open("sheet.png").convert("L")).std() > 5


def test_pose_answers_in_the_files_frame_and_can_be_rigged(people, tmp_path):
    save_json(tmp_path / "joints.json", named(people.joints[0] + 5, THIRTEEN_JOINTS))
    run("pose joints.json -o posed.npz")
    assert distance(read_vertices("posed.npz")[0], people.vertices[0] + 5) < 0.04
    run("pose joints.json --rig -o rigged.glb")
    gltf_check.validate(tmp_path / "rigged.glb")
    assert distance(read_vertices("rigged.glb"), read_vertices("posed.npz")) < 0.008
    run("pose joints.json --bodies 4 -o bodies.npz")
    assert limb_lengths(np.load("bodies.npz")["joints"]).std(0).mean() > 0.005


def test_pose_streams_more_samples_than_a_batch_and_tells_each_miss_once(people, tmp_path, capsys):
    joints = named(people.joints[0], FIVE_POINTS)
    save_json(tmp_path / "joints.json", joints | {"left_wrist": joints["head"] + [1.8, 0, 0]})
    run("pose joints.json -n 130 --steps 3 -o many.npz")
    assert len(np.unique(np.load("many.npz")["joints"], axis=0)) == 130
    assert capsys.readouterr().err.count("left_wrist was missed") == 1
    with pytest.raises(SystemExit, match="--bodies must be from 1"):
        run("pose joints.json --bodies 0 -o none.npz")


def test_a_bvh_gives_a_pose_and_an_animation(shared_data, tmp_path, capsys):
    path = shared_data / "bvh" / "141_01.bvh"
    run(f"animate {path} -o clip.npz")
    run(f"pose {path} --frame 40 -o frame.npz")
    assert "Units" in capsys.readouterr().err
    assert distance(np.load("frame.npz")["joints"][0], np.load("clip.npz")["joints"][40]) < 0.05
    with pytest.raises(SystemExit, match=r"75 frames.*--frame"):
        run(f"pose {path} -o frame.npz")


def test_morph_and_fit_read_our_own_files(people, tmp_path):
    run("generate -n 1 --seed 1 -o a.obj")
    run("generate -n 1 --seed 2 -o b.glb")
    run("morph a.obj b.glb -n 5 -o morph.glb")
    gltf_check.validate(tmp_path / "morph.glb")
    assert distance(read_vertices("morph.glb")[-1], read_vertices("b.glb")[0]) < 0.005
    run("morph 1 2 -n 3 -o seeds.npz")
    assert distance(read_vertices("seeds.npz")[0], read_vertices("a.obj")[0]) < 0.003
    run("fit a.obj -o refined.ply")
    assert distance(read_vertices("refined.ply"), read_vertices("a.obj")) < 0.003


def test_fit_takes_points_and_keypoints_and_reports_misses(people, tmp_path, capsys):
    points = named(people.joints[0], FIVE_POINTS)
    save_json(tmp_path / "points.json", points | {"left_wrist": points["head"] + [3, 0, 0]})
    run("fit --points points.json -o reach.npz")
    assert "left_wrist was missed by" in capsys.readouterr().err
    save_json(tmp_path / "pixels.json", named(people.joints[0, :, :2] * [300, -300], COCO_JOINTS))
    run("fit --keypoints pixels.json -o lifted.npz")
    assert "pixels from their joints" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "content", "message"),
    [
        ("generate -n 0 -o out.glb", "", "-n must be"),
        ("generate -o out.xyz", "", "xyz"),
        ("generate --model nobody -o out.glb", "", "no model 'nobody'"),
        ("generate --rig -o out.glb", "", "one body at a time"),
        ("pose absent.json -o out.glb", "", "absent.json"),
        ("pose in.json -o out.glb", '{"hed": [0, 0, 0]}', "hed"),
        ("pose in.json -o out.glb", '{"head": [0, NaN, 0]}', "head"),
        ("animate in.json -o out.glb", "", "empty|JSON"),
        ("fit --points in.json -o out.glb", '{"head": [0, 1]', "in.json"),
        ("fit --points in.json -o out.glb", '{"head": [0, 1, 2], "Head": [0, 0, 0]}', "twice"),
        ("fit --keypoints in.json -o out.glb", '{"head": [[0, 1], [2]]}', "head"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_files_alone(tmp_path, line, content, message):
    (tmp_path / "in.json").write_text(content)
    (tmp_path / "out.glb").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        run(line)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.json", "out.glb"]
    assert (tmp_path / "out.glb").read_text() == "mine"
