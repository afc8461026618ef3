"""One body, posed by pinning points of it and dragging them."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import torch
from numpy.typing import ArrayLike

from diffsurf.errors import InputError
from diffsurf.pipelines import inputs, posing
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.fit import DiffSurfFitPipeline
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.pose import DiffSurfPosePipeline
from diffsurf.pipelines.targets import misses_of, read_targets

Point = str | int  # a joint's name, or a vertex's index
Pins = Mapping[Point, ArrayLike]

FEWEST_JOINTS = 3
# In the model's unit.
_TOLERANCE = 0.002
_FLOOR_CLEARANCE = 0.07
# Of a path along the bones. Pulled any straighter, the trunk swells, and legs that do the splits grow.
_STRAIGHTEST, _WIDEST_SPLIT = 0.95, 0.75
_ROUNDS_OF_PROJECTION = 8
_ROUNDS_OF_FITTING = 3


class Puppet:
    """Keeps no pose of its own, so the same pins always give the same surface, and threads can share one.

    Args:
        pipeline: any pipeline of a model with a rig.
        body: one result's `body`, or a mesh.
    """

    @torch.inference_mode()
    def __init__(self, pipeline: SurfacePipeline, body: ArrayLike) -> None:
        rig, config = pipeline._needs_rig("a puppet"), pipeline.transformer.config
        self._pose, self._fit = DiffSurfPosePipeline.from_pipe(pipeline), DiffSurfFitPipeline.from_pipe(pipeline)
        self._names, self._parents, self._unit = pipeline.joint_names, list(config.joint_parents), config.unit
        self._stands = pipeline.transformer.layout.has_up
        self._body = pipeline._body(body)
        coarse, joints, _ = rig(self._body)
        vertices = pipeline.upsampler(coarse)
        floor = vertices.new_tensor([0, 1, 0]) * vertices[..., 1].min()
        self._vertices, self._joints = ((each[0] - floor).cpu().numpy() for each in (vertices, joints))

    @property
    def height(self) -> float:
        return float(self._vertices[:, 1].max())

    def at_rest(self, point: Point) -> np.ndarray:
        """Where the point is when the body stands at rest on Y = 0."""
        if isinstance(point, str):
            return self._joints[inputs.joint_ids([point], self._names)[0]]
        if not 0 <= point < len(self._vertices):
            raise InputError(f"there is no vertex {point}: they run from 0 to {len(self._vertices) - 1:,}")
        return self._vertices[point]

    def __call__(self, pins: Pins) -> DiffSurfOutput:
        """The surface through the pins, in metres with Y up. `misses` says how near it came to each."""
        places = _places(pins)
        joints = {point: place for point, place in places.items() if isinstance(point, str)}
        if len(joints) < FEWEST_JOINTS:
            raise InputError(f"at least {FEWEST_JOINTS} joints must stay pinned")
        up = (0, 1, 0) if self._stands else None
        posed = self._through(joints, up)
        if len(joints) == len(places):
            return posed
        return self._fit(posed.vertices, control_points=places, body=self._body, num_inference_steps=_ROUNDS_OF_FITTING)

    @torch.inference_mode()
    def _through(self, joints: dict[str, np.ndarray], up: ArrayLike | None) -> DiffSurfOutput:
        pose, tolerance = self._pose, _TOLERANCE * self._unit
        if any(np.linalg.norm(joints[a] - joints[b]) > 1.02 * self._span(a, b)[1] for a, b in combinations(joints, 2)):
            return pose(joints, tolerance=tolerance, up=up, body=self._body)
        # The pipeline lets joints give way in poses that it finds unlikely, and a pin within reach must hold.
        targets = read_targets(pose.transformer, "pins", joints, tolerance, up, self._body)
        steady, rig = posing.steady_pose(pose.transformer, targets), pose._needs_rig("a puppet")
        assert targets.body is not None
        result = pose._finish([posing.hold_body(pose.transformer, rig, steady, targets.body, targets.tolerances)], 1)
        result.misses = misses_of(result, targets)
        return result

    def within_reach(self, pins: Pins, dragged: Point) -> np.ndarray:
        """The dragged pin, drawn back to where it can be with the others in their places, and above the floor."""
        anchors = _places(pins)
        if dragged not in anchors:
            raise InputError(f"{dragged!r} is not among the pins")
        place = anchors.pop(dragged)
        lowest = min(self.at_rest(dragged)[1], _FLOOR_CLEARANCE * self._unit) if self._stands else -np.inf
        # The shortest leash comes last, and so is the one that is met exactly.
        leashes = sorted(
            ((*self._span(dragged, point), anchor) for point, anchor in anchors.items()), key=lambda leash: -leash[1]
        )
        for _ in range(_ROUNDS_OF_PROJECTION):
            for least, most, anchor in leashes:
                distance = max(float(np.linalg.norm(place - anchor)), 1e-9)
                place = anchor + (place - anchor) * np.clip(distance, least, most) / distance
            place[1] = max(place[1], lowest)
        return place

    def _span(self, a: Point, b: Point) -> tuple[float, float]:
        """The least and the most distance between two points, if limbs bend freely and the trunk does not."""
        at_rest = float(np.linalg.norm(self.at_rest(a) - self.at_rest(b)))
        up, down = self._limb(a), self._limb(b)
        is_a_bone = self._parents[up[0]] == down[0] or self._parents[down[0]] == up[0]
        if is_a_bone and isinstance(a, str) and isinstance(b, str):
            return at_rest, at_rest
        split = up[-1] != down[-1] and self._parents[up[-1]] == self._parents[down[-1]] == 0
        while len(up) > 1 and len(down) > 1 and up[-2:] == down[-2:]:
            del up[-1], down[-1]
        path = [self.at_rest(a), *self._joints[up + down[::-1]], self.at_rest(b)]
        length = float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())
        return 0, max(at_rest, length * (_WIDEST_SPLIT if split else _STRAIGHTEST))

    def _limb(self, point: Point) -> list[int]:
        """The joints from the one nearest to the point up to where the skeleton branches."""
        limb = [int(np.linalg.norm(self._joints - self.at_rest(point), axis=1).argmin())]
        while (parent := self._parents[limb[-1]]) >= 0 and self._parents.count(parent) == 1:
            limb.append(parent)
        return limb


def _places(pins: Pins) -> dict[Point, np.ndarray]:
    """In one order, whatever the caller's, since rounding depends on it."""
    checked = inputs.named_points("pins", pins)
    if inputs.common_rows(checked) != 1:
        raise InputError("each pin must be one point, [x, y, z]")
    return {point: checked[point][0].double().numpy() for point in sorted(checked, key=str)}
