"""The arguments of a fit, checked and brought to one batch size."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from diffsurf.errors import InputError
from diffsurf.geometry import cameras
from diffsurf.pipelines import inputs
from diffsurf.pipelines.lifting import Keypoints

FEWEST_KEYPOINTS = 4


class FitInputs(NamedTuple):
    """Each part is None or has B rows."""

    size: int
    vertices: Tensor | None
    controls: dict[Any, Tensor]
    initial_joints: dict[str, Tensor]
    keypoints: Keypoints | None
    camera: Tensor | None
    body: Tensor | None

    def take(self, rows: slice) -> "FitInputs":
        def cut(part: Any) -> Any:
            if isinstance(part, dict):
                return {key: value[rows] for key, value in part.items()}
            if isinstance(part, Keypoints):
                return Keypoints(*(each[rows] for each in part))
            return None if part is None else part[rows]

        return FitInputs(rows.stop - rows.start, *map(cut, self[1:]))


def read_fit_inputs(
    joint_names: list[str],
    device: torch.device,
    vertices: Tensor | None,
    control_points: Mapping[Any, ArrayLike] | None,
    initial_joints: Mapping[str, ArrayLike] | None,
    keypoints_2d: Mapping[str, ArrayLike] | None,
    camera: ArrayLike | None,
    body: Tensor | None,
) -> FitInputs:
    if vertices is None and control_points is None and keypoints_2d is None:
        raise InputError("there is nothing to fit: give vertices, control_points or keypoints_2d")
    if vertices is not None and initial_joints is not None:
        raise InputError("a fit starts from vertices or from initial_joints, not both")
    if camera is not None and keypoints_2d is None:
        raise InputError("a camera is of use only with keypoints_2d")
    if keypoints_2d is not None and control_points is not None and camera is None:
        raise InputError("control_points and keypoints_2d together need the camera that relates them")
    named = {
        "control_points": {} if control_points is None else inputs.named_points("control_points", control_points),
        "initial_joints": {} if initial_joints is None else inputs.named_points("initial_joints", initial_joints),
        "keypoints_2d": {}
        if keypoints_2d is None
        else inputs.named_points("keypoints_2d", _with_confidences(keypoints_2d)),
    }
    whole = {"vertices": vertices, "camera": None if camera is None else _read_camera(camera), "body": body}
    count = inputs.common_rows(
        {f"{name}[{key!r}]": value for name, points in named.items() for key, value in points.items()}
        | {name: value for name, value in whole.items() if value is not None}
    )

    def spread(value: Tensor) -> Tensor:
        return value.to(device).expand(count, *value.shape[1:])

    controls, initial, seen = ({key: spread(value) for key, value in points.items()} for points in named.values())
    meshes, cameras_, codes = (None if value is None else spread(value) for value in whole.values())
    return FitInputs(count, meshes, controls, initial, _lay_out(seen, joint_names) if seen else None, cameras_, codes)


def _with_confidences(keypoints: Any) -> Any:
    """A keypoint given as (x, y) alone is certain."""
    if not isinstance(keypoints, Mapping):
        return keypoints
    return {
        name: torch.nn.functional.pad(inputs.batch(f"keypoints_2d[{name!r}]", point, (2,)), (0, 1), value=1.0)
        if inputs.shape_of(f"keypoints_2d[{name!r}]", point)[-1:] == (2,)
        else point
        for name, point in keypoints.items()
    }


def _lay_out(keypoints: dict[str, Tensor], joint_names: list[str]) -> Keypoints:
    given = torch.stack(list(keypoints.values()), dim=1)
    if given[..., 2].min() < 0 or given[..., 2].max() > 1:
        raise InputError("keypoints_2d are (x, y) or (x, y, confidence), and a confidence runs from 0 to 1")
    table = given.new_zeros(len(given), len(joint_names), 3)
    table[:, inputs.joint_ids(keypoints, joint_names)] = given
    pixels, confidences = table[..., :2], table[..., 2]
    seen = confidences > 0
    if (fewest := int(seen.sum(1).min())) < FEWEST_KEYPOINTS:
        raise InputError(f"a fit needs {FEWEST_KEYPOINTS} keypoints with a confidence above zero, and got {fewest}")
    first = pixels[torch.arange(len(pixels)), seen.int().argmax(1)]
    pixels = torch.where(seen[..., None], pixels, first[:, None])
    if not (pixels != first[:, None]).flatten(1).any(1).all():
        raise InputError("all keypoints_2d are at one place")
    return Keypoints(pixels, confidences)


def _read_camera(camera: ArrayLike) -> Tensor:
    if inputs.shape_of("camera", camera)[-2:] == (3, 3):
        matrix = cameras.pinhole(inputs.batch("camera", camera, (3, 3)))
    else:
        matrix = inputs.batch("camera, unless it is 3 x 3 intrinsics,", camera, (3, 4))
    if (torch.linalg.matrix_rank(torch.nn.functional.normalize(matrix.double(), dim=-1)) < 3).any():
        raise InputError("camera is singular: it must be 3 x 3 intrinsics or a 3 x 4 projection")
    return matrix
