"""Refinement, control points and 2D keypoints."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import pad

from diffsurf.errors import InputError
from diffsurf.geometry import cameras
from diffsurf.pipelines import inputs, starts
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.coarse import CoarseSurfaces, chunks_of
from diffsurf.pipelines.constraints import Constraints, Handles
from diffsurf.pipelines.fit_inputs import FitInputs, read_fit_inputs
from diffsurf.pipelines.lifting import Keypoints
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.refinement import LossWeights, PointTerms, ScoreDistillation, Start, alternate

_STEPS = {"direct": 6, "sds": 60}
_LAST_SIGMA = 0.008
# A keypoint's error at the subject, in model units: for certain ones, and what each unit of doubt adds.
_KEYPOINT_TOLERANCE = (0.001, 0.06)
_NUM_EXAMPLES = 256


class DiffSurfFitPipeline(SurfacePipeline):
    """Cleans up a mesh, or brings a surface to control points or 2D keypoints, in the frame of its input."""

    @torch.no_grad()
    def __call__(
        self,
        vertices: ArrayLike | None = None,
        *,
        control_points: Mapping[Any, ArrayLike] | None = None,
        keypoints_2d: Mapping[str, ArrayLike] | None = None,
        camera: ArrayLike | None = None,
        initial_joints: Mapping[str, ArrayLike] | None = None,
        body: ArrayLike | None = None,
        method: Literal["direct", "sds"] = "direct",
        weights: LossWeights | None = None,
        num_inference_steps: int | None = None,
        generator: torch.Generator | None = None,
    ) -> DiffSurfOutput:
        """Each argument that holds an array may have a leading batch dimension.

        Args:
            vertices: a dense mesh (V, 3) to refine or, with points, to start from. Its body is kept.
            control_points: positions in metres, by joint name or vertex index. `misses` gives the distance left.
            keypoints_2d: (x, y) or (x, y, confidence) by joint name, in pixels with y down. `misses` is in pixels.
            camera: a 3 x 4 projection, or 3 x 3 intrinsics for a result in the camera's frame. By default a
                weak-perspective camera is estimated.
            initial_joints: another method's result to start from, as named joints.
            body: an earlier result's `body`, or a mesh.
            method: "direct" conditions the model, and "sds" is the paper's score distillation.
            weights, generator: for "sds", its loss terms and its noise.
            num_inference_steps: rounds of improvement.
        """
        if method not in _STEPS:
            raise InputError(f"method must be 'direct' or 'sds', not {method!r}")
        if weights is not None and method != "sds":
            raise InputError("weights are the loss terms of method='sds'")
        steps = self._steps(_STEPS[method] if num_inference_steps is None else num_inference_steps)
        meshes = None if vertices is None else inputs.meshes("vertices", vertices, self.upsampler.config.num_vertices)
        given = read_fit_inputs(
            self.joint_names,
            self.device,
            meshes,
            control_points,
            initial_joints,
            keypoints_2d,
            camera,
            self._body(body),
        )
        distillation = None
        if method == "sds":
            distillation = ScoreDistillation(
                self.transformer, self.upsampler.coarse_edges(), weights or LossWeights(), generator
            )

        results = []
        with self.progress_bar(total=given.count * steps) as bar:
            for rows in chunks_of(given.count):

                def sigmas(first: float, size: int = rows.stop - rows.start) -> Iterator[float]:
                    for sigma in np.geomspace(first, _LAST_SIGMA, steps).tolist():
                        yield sigma
                        bar.update(size)

                results.append(self._fit(given.take(rows), distillation, sigmas))
                bar.update(rows.stop * steps - bar.n)
        output = self._finish((surfaces for surfaces, _ in results), given.count)
        self._report(output, given, [camera for _, camera in results if camera is not None])
        return output

    def _fit(
        self,
        given: FitInputs,
        distillation: ScoreDistillation | None,
        sigmas: Callable[[float], Iterator[float]],
    ) -> tuple[CoarseSurfaces, Tensor | None]:
        """One chunk's surfaces, and its cameras if it has keypoints."""
        transformer, body = self.transformer, given.body
        mesh = None if given.vertices is None else self._locate("vertices", given.vertices)
        if mesh is not None and not given.controls and given.keypoints is None:
            if distillation is None:
                return mesh.surfaces.moved(mesh.to_world), None
            return distillation.refine(
                Start(mesh.surfaces._replace(vertices=mesh.raw), mesh.to_world), body, sigmas(0.015)
            ), None
        if body is None and mesh is not None and self.rig is not None:
            body = mesh.surfaces.attributes.body

        start, first_sigma = None, 0.15
        if mesh is not None:
            start = Start(mesh.surfaces, mesh.to_world)
        elif given.initial_joints:
            start = starts.from_joints(transformer, self.rig, given.initial_joints, body)
        elif given.keypoints is not None and self.lifter is not None:
            start, first_sigma = (
                starts.from_lifter(transformer, self.lifter, given.keypoints, given.camera, body),
                0.03,
            )
        elif given.keypoints is not None:
            start, first_sigma = starts.from_examples(self._examples, given.keypoints, given.camera), 0.4

        parts, camera = [], given.camera
        if given.controls:
            handles = Handles.named(transformer, self.upsampler, list(given.controls))
            points = starts.checked_controls(transformer, handles, given.controls)
            if distillation is not None:
                start, first_sigma = start or starts.from_mean(transformer, handles, points), 1.0
            elif given.keypoints is None:
                surfaces, points = starts.at_controls(
                    transformer, self.rig, list(given.controls), handles, points, start, body
                )
                if surfaces is not None and all(isinstance(key, str) for key in given.controls):
                    return surfaces, None
                if surfaces is not None:
                    start, first_sigma = starts.from_surfaces(transformer, surfaces), 0.05
                else:
                    start, first_sigma = start or starts.from_mean(transformer, handles, points), 0.5
            parts.append(Constraints.at_points(handles, points, points.new_zeros(())))
        assert start is not None
        if given.keypoints is not None:
            if camera is None:
                camera = cameras.fit_weak_perspective(
                    start.to_world.apply(start.surfaces.attributes.joints), *given.keypoints
                )
            parts.append(self._on_sight_lines(given.keypoints, camera))
        constraints = parts[0].join(parts[1]) if len(parts) == 2 else parts[0]

        if distillation is None:
            return alternate(transformer, start, constraints, body, sigmas(first_sigma)), camera
        terms = self._point_terms(given, distillation.weights)
        return distillation.deform(start, constraints, terms, body, sigmas(first_sigma)), camera

    def _on_sight_lines(self, keypoints: Keypoints, camera: Tensor) -> Constraints:
        pixels, confidences = keypoints
        planes = pad(cameras.sight_planes(camera, pixels), (0, 0, 0, 1)) * (confidences > 0)[..., None, None]
        least, doubt = _KEYPOINT_TOLERANCE
        tolerances = (least + doubt * (1 / confidences.clamp(min=1e-3).sqrt() - 1) * 2) * self.transformer.config.unit
        return Constraints(self._joint_handles, planes, tolerances)

    def _point_terms(self, given: FitInputs, weights: LossWeights) -> PointTerms:
        names, coarse = self.joint_names, self.transformer.vertex_shape[0]
        joints = pad(torch.eye(len(names), device=self.device), (coarse, 0))
        mixes = [
            joints[[names.index(key)]]
            if isinstance(key, str)
            else pad(self.upsampler.rows(torch.tensor([int(key)])), (0, len(names)))
            for key in given.controls
        ]
        shares = [joints.new_full((given.count, len(mixes)), weights.control_points)]
        if given.keypoints is not None:
            mixes.append(joints)
            shares.append(weights.keypoints_2d * given.keypoints.confidences.square())
        return PointTerms(torch.cat(mixes), torch.cat(shares, dim=1))

    def _report(self, output: DiffSurfOutput, given: FitInputs, found: list[Tensor]) -> None:
        for key, point in given.controls.items():
            reached = output.joints[:, self.joint_names.index(key)] if isinstance(key, str) else output.vertices[:, key]
            output.misses[key] = np.linalg.norm(reached - point.cpu().numpy(), axis=-1)
        if given.keypoints is not None:
            camera, (pixels, confidences) = torch.cat(found).cpu(), (part.cpu() for part in given.keypoints)
            distances = (cameras.project(camera, torch.from_numpy(output.joints)) - pixels).norm(dim=-1)
            distances = distances.masked_fill(confidences == 0, torch.nan)
            output.camera = camera.numpy()
            for joint in confidences.any(0).nonzero()[:, 0].tolist():
                output.misses.setdefault(self.joint_names[joint], distances[:, joint].numpy())

    @property
    def _joint_handles(self) -> Handles:
        return Handles.named(self.transformer, self.upsampler, self.joint_names)

    @cached_property
    def _examples(self) -> CoarseSurfaces:
        noise = self._starting_noise(_NUM_EXAMPLES, torch.Generator().manual_seed(0), None)
        return self._sample(noise, self._steps(None))
