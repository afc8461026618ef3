"""What fuzz.py found in the readers, and a few of its cases each run."""

import io
import json
import zipfile

import numpy as np
import pytest

from diffsurf.errors import InputError
from diffsurf.formats.motion import read_motion
from tests import fuzz
from tests.fuzz import glb_with, npy_with, samples

DIGITS = "9" * 5000


def swapped(name, old, new):
    assert old.encode() in samples()[name]
    return name, samples()[name].replace(old.encode(), new.encode(), 1)


def as_json(name, document):
    return name, json.dumps(document).encode()


def edited(name, **changes):
    return as_json(name, json.loads(samples()[name]) | changes)


def archived(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for key, data in ({"joints": samples()["motion-array.npy"]} | members).items():
            archive.writestr(f"{key}.npy", data)
    return "motion-array.npz", file.getvalue()


def with_one_array_many_times(text):
    document = json.loads(text)
    (primitive,) = document["meshes"][0]["primitives"]
    document["meshes"][0]["primitives"] = [primitive | {"targets": [{}] * 3000}, *[primitive] * 3000]
    return json.dumps(document).encode()


FOUND = {
    "a shape beyond a C long": (("motion-array.npy", npy_with((10**30, 17, 3))), "not a NumPy file"),
    "a header cut short": (("motion-array.npy", samples()["motion-array.npy"].replace(b"}", b" ", 1)), "not a NumPy"),
    "complex joints": (("motion-array.npy", npy_with((1, 17, 3), "<c8", bytes(408))), "must be numbers"),
    "items of no size": (("motion-array.npy", npy_with((10**6, 10**6, 3), "V0")), "must be numbers|not a NumPy"),
    "joints that only declare their size": (archived(joints=npy_with((10**12, 17, 3))), "truncated"),
    "names of no size": (archived(names=npy_with((10**12,), "V0")), "up to 2,000 names"),
    "characters that do not exist": (archived(names=npy_with((17,), "<U1", b"\0\0\x20\0" * 17)), "names|NumPy"),
    "ragged names": (edited("motion-array.json", names=["nose", ["neck"]]), "list of up to"),
    "a rate beyond floats": (edited("motion-array.json", fps=10**400), "fps must be a number"),
    "a unit that overflows": (edited("motion-pose.json", units=1e38, left_hip=[0, 9, 0]), "units|tall"),
    "thousands of digits": (swapped("motion-array.json", '"fps": 30', f'"fps": {DIGITS}'), "thousands of digits"),
    "deep nesting": (("motion-array.json", b"[" * 100_000), "nested too deeply"),
    "frames that share no joint": (as_json("motion-a.json", [{f"j{n}": [0, 0, 1]} for n in range(9000)]), "nearly all"),
    "one frame among nulls": (as_json("motion-a.json", [[[0, 0, 1]] * 9000, *[None] * 9000]), "nearly all"),
    "rows that share no joint": (
        ("motion-a.csv", "\n".join(["frame,joint,x,y,z", *(f"{n},j{n},0,0,1" for n in range(2000))]).encode()),
        "nearly all",
    ),
    "a label that regular expressions choke on": (swapped("motion-wide.csv", "nose_x", "_" * 100_000), "no x column"),
    "a cell beyond float32": (swapped("motion-long.csv", "0.037600", "1e39"), "over 1e.09"),
    "an offset beyond float32": (swapped("motion-rig.bvh", "OFFSET 0.000000", "OFFSET 1e39"), "line 4"),
    "thousands of digits of frames": (swapped("motion-rig.bvh", "Frames: 3", f"Frames: {DIGITS}"), "number of frames"),
    "a keypoint beyond floats": (edited("keypoints-named.json", nose=[1e308, 5]), "no place in a picture"),
    "a word that fills the screen": (edited("keypoints-named.json", nose=["a" * 30_000, 5]), "not laid out"),
    "a picture named by a list": (swapped("keypoints-coco.json", '"0.jpg"', "[]"), "not numbered"),
    "a picture with a huge number": (swapped("keypoints-coco.json", "0.jpg", f"{DIGITS}.jpg"), "not numbered"),
    "a vertex with a huge number": (as_json("points-a.json", {DIGITS: [0, 0, 0]}), "unknown joint"),
    "a GLB that repeats one array": (
        ("mesh-a.glb", glb_with(samples()["mesh-still.glb"], with_one_array_many_times)),
        "over 50,000,000 vertices",
    ),
    "EXIF data that points nowhere": (("photo-a.jpeg", fuzz.mutant("photo-lens.jpeg", 3)), "damaged"),
}


@pytest.mark.parametrize("fault", FOUND)
@pytest.mark.filterwarnings("error")
def test_what_the_fuzzer_found_is_refused_in_a_few_words(fault, tmp_path):
    (name, data), message = FOUND[fault]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message) as refusal:
        fuzz.read(tmp_path / name)
    assert len(str(refusal.value)) < fuzz.LONGEST_MESSAGE


@pytest.mark.parametrize("name", samples())
def test_a_sample_is_read_and_its_mutants_are_read_or_refused(name, tmp_path):
    path, accepted = tmp_path / name, []
    for data in (samples()[name], *(fuzz.mutant(name, seed) for seed in range(40))):
        path.write_bytes(data)
        accepted.append(fuzz.check(path))
    assert accepted[0] and not all(accepted)


def test_a_frame_time_too_short_to_invert_is_no_frame_rate(tmp_path):
    name, data = swapped("motion-rig.bvh", "0.0333333", "1e-320")
    (tmp_path / name).write_bytes(data)
    assert read_motion(tmp_path / name).fps is None


def test_the_minus_sign_that_some_spreadsheets_write(tmp_path):
    text = samples()["motion-wide.csv"].decode()
    (tmp_path / "plain.csv").write_text(text)
    (tmp_path / "typeset.csv").write_text(text.replace("-", "\N{MINUS SIGN}"), encoding="utf-8")
    np.testing.assert_equal(*(read_motion(tmp_path / name).joints for name in ("plain.csv", "typeset.csv")))
