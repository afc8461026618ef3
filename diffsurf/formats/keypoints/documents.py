"""The people in a parsed JSON document, whichever tool wrote it."""

from typing import Any, NamedTuple

import numpy as np

from diffsurf.errors import InputError

_LANDMARK_KEYS = ("pose_landmarks", "poseLandmarks", "landmarks", "landmark", "keypoints")
_CONFIDENCE_KEYS = ("score", "confidence", "visibility")
_MEDIAPIPE_COUNT = 33
_EXPECTED = 'there are no 2D keypoints. Expected OpenPose, COCO, AlphaPose or MediaPipe JSON, or {"nose": [x, y], ...}.'
IN_THREE_DIMENSIONS = "these are 3D joints, not places in a picture. Use `diffsurf pose` or `diffsurf animate`."


class Person(NamedTuple):
    points: np.ndarray  # (N, 3): x, y, confidence
    names: list[str] | None = None
    tool: str | None = None  # a bare list does not say, so its order is less certain

    @property
    def seen(self) -> np.ndarray:
        """Tools write a missing keypoint as zeros, or as null."""
        return np.isfinite(self.points).all(1) & (self.points[:, 2] > 0) & self.points[:, :2].any(1)


class Picture(NamedTuple):
    name: str
    people: list[Person]


def pictures_of(document: Any, name: str) -> list[Picture]:
    """`name` is for a document that holds one picture and does not name it."""
    if isinstance(document, dict) and "annotations" in document:
        names = {image["id"]: str(image["file_name"]) for image in document.get("images", ())}
        return _coco(document["annotations"], names)
    if isinstance(document, dict) and document and all(_has(entry, "people") for entry in document.values()):
        return [Picture(key, _people(entry)) for key, entry in document.items()]  # AlphaPose's --format open
    if isinstance(document, list) and document and _has(document[0], "image_id"):
        return _coco(document, {})
    if isinstance(document, list) and not _is_points(document) and not _is_pose_list(document):
        return [Picture(str(index), _people(frame)) for index, frame in enumerate(document)]
    return [Picture(name, _people(document))]


def _coco(entries: list[dict], names: dict[Any, str]) -> list[Picture]:
    people: dict[Any, list[Person]] = {key: [] for key in names}
    for entry in entries:
        if entry.get("keypoints") is not None:
            people.setdefault(entry["image_id"], []).append(Person(_triples(entry["keypoints"]), tool="COCO"))
    if entries and not any(people.values()):
        raise InputError(_EXPECTED)
    return [Picture(names.get(key, str(key)), found) for key, found in people.items()]


def _people(node: Any) -> list[Person]:
    """Everyone in one picture."""
    if node is None or node == []:
        return []
    if _has(node, "people"):
        return [_openpose(person) for person in node["people"]]
    if isinstance(node, dict):
        if (key := next((key for key in _LANDMARK_KEYS if key in node), None)) is not None:
            return _people(node[key])
        if any("world" in key.lower() for key in node):
            raise InputError(IN_THREE_DIMENSIONS)
        if not node or not _is_points(list(node.values())):
            raise InputError(_EXPECTED)
        return [Person(np.array([_point(point, has_depth=False) for point in node.values()]), list(node))]
    if not isinstance(node, list):
        raise InputError(_EXPECTED)
    if _is_number(node[0]):
        return [Person(_triples(node))]
    if not _is_points(node):
        return [person for entry in node for person in _people(entry)]
    names = [str(point["name"]) for point in node] if all(_has(point, "name") for point in node) else None
    return [Person(np.array([_point(point, has_depth=len(node) == _MEDIAPIPE_COUNT) for point in node]), names)]


def _openpose(person: dict) -> Person:
    values = person.get("pose_keypoints_2d", person.get("pose_keypoints"))
    if not values:
        raise InputError(IN_THREE_DIMENSIONS if person.get("pose_keypoints_3d") else _EXPECTED)
    return Person(_triples(values), tool="OpenPose")


def _triples(values: list) -> np.ndarray:
    points = np.array(values, float)
    if points.size % 3 or not points.size or points.shape[1:] not in ((), (3,)):
        raise InputError(f"a person has {points.size} numbers, which are not triples of x, y and confidence.")
    return points.reshape(-1, 3)


def _point(point: Any, has_depth: bool) -> np.ndarray:
    if point is None:
        return np.zeros(3)
    if isinstance(point, dict):
        confidence = next((point[key] for key in _CONFIDENCE_KEYS if point.get(key) is not None), 1)
        return np.array([point["x"], point["y"], confidence], float)
    rest = point[3:] if has_depth else point[2:]
    if len(point) < 2 or len(rest) > 1 + has_depth:  # MediaPipe may follow visibility with presence
        raise InputError(f"a keypoint has {len(point)} numbers. Expected [x, y] or [x, y, confidence].")
    return np.array([*point[:2], rest[0] if rest else 1], float)


def _has(node: Any, key: str) -> bool:
    return isinstance(node, dict) and key in node


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | str)


def _is_points(items: list) -> bool:
    first = next((item for item in items if item), None)
    return _has(first, "x") or (isinstance(first, list) and len(first) <= 5 and any(map(_is_number, first)))


def _is_pose_list(items: list) -> bool:
    """TensorFlow.js gives one picture as a list of poses, each with a score."""
    return all(_has(item, "keypoints") and "score" in item for item in items)
