import json
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from diffusers import DiffusionPipeline
from PIL import Image

from diffsurf import DiffSurfImagePipeline, InputError
from diffsurf.cli import main
from diffsurf.detectors import BodyDetector, Detection, NobodyFoundError
from diffsurf.formats.keypoints import read_keypoints
from diffsurf.pipelines.loading import BUNDLED
from tests.made_photos import CAMERA, SIZE, person_in_view, photo_of, pixels_of

needs_detector = pytest.mark.skipif(find_spec("mediapipe") is None, reason="the photo extra is not installed")

ENTRY = Path(__file__).parents[1] / "pipelines" / "image.py"
UPPER = [
    "nose",
    *(f"{side}_{part}" for side in ("left", "right") for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip")),
]
COCO = [*UPPER, "left_knee", "right_knee", "left_ankle", "right_ankle"]


@pytest.fixture(scope="module")
def pipeline(human):
    return DiffSurfImagePipeline.from_pipe(human)


@pytest.fixture(scope="module")
def truth(pipeline):
    return person_in_view(pipeline)


@pytest.fixture(scope="module")
def photo(truth):
    return photo_of(truth)


def keypoints_of(truth, shift=(0, 0, 0), names=COCO):
    return {name: pixels_of(truth.joints[0, truth.joint_names.index(name)] + shift) for name in names}


def pose_error(joints, truth):
    gaps = joints - truth.joints[0]
    return np.linalg.norm(gaps - gaps.mean(-2, keepdims=True), axis=-1).mean()


def covered(picture):
    return np.asarray(picture)[..., 0] > 55


@pytest.mark.parametrize("fit", [True, False])
def test_keypoints_give_the_body_in_the_cameras_frame(pipeline, truth, fit):
    result = pipeline(keypoints=keypoints_of(truth), image_size=SIZE, fit=fit)
    np.testing.assert_allclose(result.camera[0], CAMERA)
    assert pose_error(result.joints[0], truth) < 0.09
    assert result.joints[0, 0, 2] == pytest.approx(-4, abs=0.5)
    assert set(result.misses) == set(COCO)
    assert np.mean(list(result.misses.values())) < 3


def test_height_sets_the_distance(pipeline, truth):
    near, far = (pipeline(keypoints=keypoints_of(truth), height=height).joints[0, 0, 2] for height in (1.5, 1.9))
    assert far / near == pytest.approx(1.9 / 1.5, rel=0.08)


def test_own_detector_and_the_overlay(pipeline, truth, photo):
    mine = DiffSurfImagePipeline.from_pipe(pipeline)
    mine.detector = lambda image, box: [Detection(keypoints_of(truth))]
    drawn, wanted = covered(mine(Image.new("RGB", SIZE)).overlay), covered(photo)
    assert (drawn & wanted).sum() / (drawn | wanted).sum() > 0.7


def test_hypotheses_differ_only_in_hidden_limbs(pipeline, truth):
    given = keypoints_of(truth, names=UPPER)
    result = pipeline(keypoints=given, image_size=SIZE, num_hypotheses=8, generator=torch.Generator().manual_seed(0))
    spread = dict(zip(result.joint_names, np.linalg.norm(result.joints.std(0), axis=-1), strict=True))
    assert spread["left_wrist"] < 0.015
    assert spread["left_ankle"] > 0.06
    np.testing.assert_array_equal(result.vertices[:1], pipeline(keypoints=given, image_size=SIZE).vertices)


def test_each_person_of_a_group(pipeline, truth):
    group = {"keypoints": [keypoints_of(truth, (1.2, 0, -2)), keypoints_of(truth, (-0.8, 0, 0))], "image_size": SIZE}
    np.testing.assert_allclose(pipeline(**group, person="all").joints[:, 0, 0], [-0.8, 1.2], atol=0.2)
    assert pipeline(**group, person=1).joints[0, 0, 0] > 0
    assert pipeline(**group, box=(400, 100, 600, 400)).joints[0, 0, 0] > 0
    assert pipeline(**group, box=(330, 0, 640, 480)).joints[0, 0, 0] > 0
    with pytest.raises(NobodyFoundError, match="in the box"):
        pipeline(**group, box=(0, 0, 130, 130))
    with pytest.raises(InputError, match="no person 2: 2 found"):
        pipeline(**group, person=2)


def test_a_noisy_sequence_gives_a_steady_body(pipeline, truth):
    random, path = np.random.default_rng(0), np.linspace((-0.6, 0, 0), (0.6, 0, 0), 40)
    frames = [{name: at + random.normal(0, 3, 2) for name, at in keypoints_of(truth, shift).items()} for shift in path]
    frames[12] = []
    frames[25]["left_wrist"] = frames[25]["right_wrist"]
    joints = pipeline.animate(frames, image_size=SIZE).surfaces(np.arange(40)).joints
    assert pose_error(joints, truth) < 0.09
    np.testing.assert_allclose(joints[-1, 0] - joints[0, 0], (1.2, 0, 0), atol=0.2)
    assert np.linalg.norm(np.diff(joints, 2, axis=0), axis=-1).mean() < 0.008


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"keypoints": None}, "nothing to recover"),
        ({"keypoints": "people.json"}, "read_keypoints"),
        ({"keypoints": {"nose": (1, 2)}}, "4 keypoints"),
        ({"keypoints": {"snout": (1, 2)}}, "unknown joint"),
        ({"box": (300, 100, 80, 200)}, "left, top, right, bottom"),
        ({"image_size": (20, 20)}, "outside the picture"),
        ({"focal_length": 35}, "in pixels"),
        ({"num_hypotheses": 0}, "num_hypotheses"),
        ({"person": -1}, "counted from 0"),
    ],
)
def test_bad_arguments_name_the_cause(pipeline, truth, arguments, cause):
    with pytest.raises(InputError, match=cause):
        pipeline(**{"keypoints": keypoints_of(truth), **arguments})


def test_without_the_extra_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.protobuf", None)
    with pytest.raises(InputError, match=r'pip install "\.\[photo\]"'):
        BodyDetector()


@needs_detector
def test_a_photo(pipeline, truth, photo):
    assert pose_error(pipeline(np.asarray(photo)).joints[0], truth) < 0.13


@needs_detector
def test_a_small_person_in_fifty_megapixels(pipeline, truth, photo):
    huge = Image.new("RGB", (8660, 5770), (50, 70, 90))
    huge.paste(photo.resize((1280, 960)), (6000, 4000))
    result = pipeline(huge)
    wanted = 2 * pixels_of(truth.joints[0]) + (6000, 4000)
    assert np.linalg.norm(pixels_of(result.joints[0], result.camera[0]) - wanted, axis=-1).mean() < 25


@needs_detector
def test_half_a_person_leaves_the_legs_outside(pipeline, photo):
    result = pipeline(photo.crop((200, 40, 480, 250)))
    assert "left_ankle" not in result.misses
    assert pixels_of(result.joints[0, result.joint_names.index("left_ankle")], result.camera[0])[1] > 210


@needs_detector
@pytest.mark.parametrize("size", [(1, 1), (90, 20)])
def test_nobody(pipeline, size):
    noise = np.random.default_rng(0).integers(0, 255, (*size, 3))
    for box in (None, (0, 0, 20, 90)):
        with pytest.raises(NobodyFoundError, match="no person"):
            pipeline(noise, box=box)


@needs_detector
def test_a_real_group_photo(pipeline, shared_data):
    path = shared_data / "photos/coco_open/000000252219.jpg"
    labelled = read_keypoints(path.with_name("person_keypoints.json")).people(path)
    result = pipeline(path, person="all")
    assert len(result) == 3
    for label in labelled:
        assert min(label.distance(person) for person in result.detections) < 0.1


def test_the_command(truth, photo, tmp_path):
    people = [keypoints_of(truth, (x, 0, 0)) for x in (-0.8, 0.8)]
    document = [{"score": 1, "keypoints": {name: at.tolist() for name, at in each.items()}} for each in people]
    (tmp_path / "people.json").write_text(json.dumps(document))
    photo.save(tmp_path / "photo.png")

    def run(options):
        words = f"photo.png --keypoints people.json {options}".split()
        main(["recover", *(str(tmp_path / word) if "." in word else word for word in words)])

    run("--person all -o both.glb --overlay over.jpg --save-camera camera.json")
    np.testing.assert_allclose(trimesh.load(tmp_path / "both.glb").bounds.mean(0), (0.15, 0, -4), atol=0.5)
    assert Image.open(tmp_path / "over.jpg").size == SIZE
    assert json.loads((tmp_path / "camera.json").read_text())[0] == [800, 0, 320]
    with pytest.raises(SystemExit, match="would be overwritten"):
        run("-o photo.png")


def test_the_custom_pipeline_entry(truth):
    loaded = DiffusionPipeline.from_pretrained(BUNDLED / "human", custom_pipeline=str(ENTRY), trust_remote_code=True)
    assert pose_error(loaded(keypoints=keypoints_of(truth), image_size=SIZE).joints[0], truth) < 0.09


@needs_detector
def test_the_example(photo, tmp_path, monkeypatch):
    photo.save(tmp_path / "photo.webp")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["image.py", "photo.webp"])
    runpy.run_path(str(ENTRY), run_name="__main__")
    assert trimesh.load(tmp_path / "recovered.glb").bounds.mean(0)[2] == pytest.approx(-4, abs=0.6)
