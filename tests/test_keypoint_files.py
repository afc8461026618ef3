import json

import numpy as np
import pytest

from diffsurf.detectors import Box, Detection, choosing
from diffsurf.errors import InputError
from diffsurf.formats.keypoints import read_keypoints, reader
from diffsurf.formats.motion import LAYOUTS

SIDE = {"eye": (4, 20), "ear": (9, 22), "shoulder": (22, 50), "elbow": (30, 80), "wrist": (33, 108)}
SIDE |= {"hip": (12, 110), "knee": (13, 155), "ankle": (14, 198), "heel": (13, 203), "toe": (17, 208)}
PERSON = {"nose": (100, 24)} | {
    f"{side}_{part}": (100 + sign * x, y)
    for side, sign in (("left", 1), ("right", -1))
    for part, (x, y) in SIDE.items()
}
MIDPOINTS = {"neck": (100, 50), "mid_hip": (100, 110)}


def rows(layout, shift=0):
    order = LAYOUTS[layout]
    places = [
        PERSON.get(ours, MIDPOINTS.get(theirs)) for theirs, ours in zip(order.source_names, order.targets, strict=True)
    ]
    return [[place[0] + shift, place[1], 0.8] if place else [0, 0, 0] for place in places]


def flat(layout, shift=0):
    return np.ravel(rows(layout, shift)).tolist()


def openpose(*people):
    return {"version": 1.3, "people": [{"pose_keypoints_2d": person} for person in people]}


def landmarks():
    return [{"x": x / 400, "y": y / 300, "z": -0.2, "visibility": seen} for x, y, seen in rows("mediapipe33")]


@pytest.fixture
def save(tmp_path):
    def write(document, name="keypoints.json"):
        (tmp_path / name).write_text(json.dumps(document), encoding="utf-8-sig")
        return tmp_path / name

    return write


DOCUMENTS = {
    "body25": openpose(flat("body25")),
    "body25b": openpose(flat("body25b")),
    "openpose18": {"people": [{"pose_keypoints": flat("openpose18")}]},
    "coco results": [{"image_id": 7, "keypoints": flat("coco17"), "score": 0.9}],
    "alphapose": [{"image_id": "0.jpg", "keypoints": flat("halpe26")}],
    "alphapose open": {"0.jpg": openpose(flat("openpose18"))},
    "mediapipe": {"landmarks": landmarks(), "world_landmarks": []},
    "mediapipe tasks": {"pose_landmarks": [landmarks()]},
    "mediapipe protobuf": {"landmark": landmarks()},
    "mediapipe array": [[[x, y, -40, seen] for x, y, seen in rows("mediapipe33")]],
    "tfjs": [{"score": 1, "keypoints": [{"name": n, "x": x, "y": y, "score": 0.8} for n, (x, y) in PERSON.items()]}],
    "named": {name.title(): [*place, 0.8] for name, place in PERSON.items()},
}


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_every_tool_gives_the_same_person(save, kind):
    (person,) = read_keypoints(save(DOCUMENTS[kind]), image_size=(400, 300)).people()
    assert len(person.keypoints) >= 17
    for name, point in person.keypoints.items():
        np.testing.assert_allclose(point, [*(MIDPOINTS["mid_hip"] if name == "pelvis" else PERSON[name]), 0.8])


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (openpose(), "no person"),
        (openpose(flat("body25")[:-1]), "not triples"),
        (openpose(flat("body25"), flat("openpose18")), "18 keypoints and others 25"),
        (openpose(flat("body25")[:15] + [0] * 60), "--layout body25b"),
        (openpose(flat("body25")[:33]), "11 keypoints"),
        (rows("coco17"), "--layout coco17"),
        ({"landmarks": landmarks()}, "--image-size"),
        ([[[0.1 * (joint % 3 - 1), -0.5, 0.1] for joint in range(33)]], "3D joints"),
        ({"left_writs": [10, 20]}, "left_wrist"),
        ([{"image_id": 1, "bbox": [0, 0, 1, 1]}], "no 2D keypoints"),
        ({"people": [3]}, "not laid out"),
        ("text", "no 2D keypoints"),
    ],
)
def test_bad_or_ambiguous_files_name_the_cause(save, document, cause):
    with pytest.raises(InputError, match=f"keypoints.json: .*{cause}"):
        read_keypoints(save(document))


def test_null_is_a_missing_keypoint(save):
    for document in (openpose([None, *flat("body25")[1:]]), {**DOCUMENTS["named"], "Nose": [None, 24, 0.8]}):
        (person,) = read_keypoints(save(document)).people()
        assert PERSON.keys() - person.keypoints.keys() == {"nose"}


def test_a_truncated_file_gives_its_line(tmp_path):
    (tmp_path / "cut.json").write_text('{"people":\n[')
    with pytest.raises(InputError, match="line 2"):
        read_keypoints(tmp_path / "cut.json")


def test_a_folder_is_a_video_in_the_order_of_its_numbers(save, tmp_path, monkeypatch):
    for number in (9, 10, 12):
        save(openpose(flat("body25", number)), f"cam2_{number}_keypoints.json")
    (tmp_path / "._cam2_9_keypoints.json").write_bytes(b"\0")
    found = read_keypoints(tmp_path)
    assert [[each.keypoints["nose"][0] for each in frame] for frame in found.frames()] == [[109], [110], [], [112]]
    assert found.people("shots/cam2_10.jpg") == found.frame(10)
    monkeypatch.setattr(reader, "MAX_FRAMES", 3)
    with pytest.raises(InputError, match="limit"):
        found.frames()


def test_results_for_many_photos_are_matched_by_name(save):
    found = read_keypoints(save([{"image_id": key, "keypoints": flat("coco17", key)} for key in (139, 785)]))
    assert found.people("val/000000000785.jpg")[0].keypoints["nose"][0] == 885
    with pytest.raises(InputError, match="none of them"):
        found.people("other.jpg")
    with pytest.raises(InputError, match="frames of one video"):
        found.frames()


def test_people_are_followed_when_their_order_changes():
    def at(shift, scale):
        return Detection({name: np.array([x * scale + shift, y * scale, 1]) for name, (x, y) in PERSON.items()})

    large, small = [at(5 * frame, 1) for frame in range(8)], [at(400, 0.7) for _ in range(10)]
    frames = [[large[frame], small[frame]][:: (-1) ** frame] for frame in range(8)] + [[each] for each in small[8:]]
    assert [list(track.values()) for track in choosing.follow(frames, None)] == [large, small]
    assert [list(track.values()) for track in choosing.follow(frames, Box(420, 0, 520, 160))] == [small]


@pytest.mark.parametrize(
    ("name", "layout", "pictures"),
    [
        ("openpose_body25/im1010_openpose.json", "body25", 1),
        ("openpose_body25/video_000000000000_keypoints.json", "body25", 1),
        ("openpose_body25b/single_cam01.0050.json", "body25b", 1),
        ("openpose_body25b/multi_cam01.0050.json", "body25b", 1),
        ("alphapose/alphapose-results_halpe26.json", "halpe26", 809),
        ("mediapipe/pose_squats.full.json", "mediapipe33", 65),
    ],
)
def test_files_of_real_tools(shared_data, name, layout, pictures):
    found = read_keypoints(shared_data / "keypoints" / name)
    assert f" {layout} " in found.notes[0]
    assert len(found.frames()) == pictures
