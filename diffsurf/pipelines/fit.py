"""Refinement, control points and 2D keypoints."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import normalize, pad

from diffsurf.errors import InputError
from diffsurf.geometry import cameras
from diffsurf.pipelines import inputs, starts
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.coarse import CoarseSurfaces, chunks_of
from diffsurf.pipelines.constraints import Constraints, Handles
from diffsurf.pipelines.fit_inputs import FitInputs, read_fit_inputs
from diffsurf.pipelines.lifting import Keypoints, lift
from diffsurf.pipelines.locating import Located
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.refinement import LossWeights, PointTerms, ScoreDistillation, Start, alternate

_STEPS = {"direct": 6, "sds": 60}
# The noise level to begin at, by how near the start is to the answer.
_FIRST_SIGMA = {"refine": 0.015, "conditioned": 0.035, "given": 0.15, "far": 0.7}
_LAST_SIGMA = 0.008
# A keypoint's error at the subject, in model units: for certain ones, and what each unit of doubt adds.
_KEYPOINT_TOLERANCE = (0.001, 0.06)
_DEPTH_TOLERANCE = 0.04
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
        with self.progress_bar(total=given.size * steps) as bar:
            for rows in chunks_of(given.size):

                def sigmas(first: float, size: int = rows.stop - rows.start) -> Iterator[float]:
                    for sigma in np.geomspace(first, _LAST_SIGMA, steps).tolist():
                        yield sigma
                        bar.update(size)

                results.append(self._fit(given.take(rows), distillation, sigmas))
                bar.update(rows.stop * steps - bar.n)
        output = self._finish((surfaces for surfaces, _ in results), given.size)
        self._report(output, given, [camera for _, camera in results if camera is not None])
        return output

    def _fit(
        self,
        given: FitInputs,
        distillation: ScoreDistillation | None,
        sigmas: Callable[[float], Iterator[float]],
    ) -> tuple[CoarseSurfaces, Tensor | None]:
        """One chunk's surfaces, and its cameras if it has keypoints."""
        transformer = self.transformer
        mesh = None if given.vertices is None else self._locate("vertices", given.vertices)
        if mesh is not None and not given.controls and given.keypoints is None:
            if distillation is None:
                return mesh.surfaces.moved(mesh.to_world), None
            as_given = Start(mesh.surfaces._replace(vertices=mesh.raw), mesh.to_world)
            return distillation.refine(as_given, given.body, sigmas(_FIRST_SIGMA["refine"])), None
        body = given.body
        if body is None and mesh is not None and self.rig is not None:
            body = mesh.surfaces.attributes.body
        start, origin = self._start(given, mesh, body)

        constraints, camera = None, given.camera
        if given.controls:
            handles = Handles.named(transformer, self.upsampler, list(given.controls))
            points = starts.checked_controls(transformer, handles, given.controls)
            if distillation is None and given.keypoints is None and transformer.layout.num_joints:
                keys = list(given.controls)
                surfaces, points = starts.at_controls(transformer, self.rig, keys, handles, points, start, body)
                if all(isinstance(key, str) for key in keys):
                    return surfaces, None
                start, origin = starts.from_surfaces(transformer, surfaces), "conditioned"
            else:
                start, origin = start or starts.from_mean(transformer, handles, points), "far"
            constraints = Constraints.at_points(handles, points, points.new_zeros(()))
        assert start is not None
        if given.keypoints is not None:
            joints = start.to_world.apply(start.surfaces.attributes.joints)
            camera = cameras.fit_weak_perspective(joints, *given.keypoints) if camera is None else camera
            sights = self._on_sight_lines(given.keypoints, camera, None if origin == "far" else joints)
            constraints = sights if constraints is None else constraints.join(sights)
        assert constraints is not None

        levels = sigmas(_FIRST_SIGMA[origin])
        if distillation is None:
            return alternate(transformer, start, constraints, body, levels), camera
        terms = self._point_terms(given, distillation.weights)
        return distillation.deform(start, constraints, terms, body, levels), camera

    def _start(self, given: FitInputs, mesh: Located | None, body: Tensor | None) -> tuple[Start | None, str]:
        """The best start that does not depend on control points, and its key in `_FIRST_SIGMA`."""
        transformer, keypoints = self.transformer, given.keypoints
        if mesh is not None:
            return Start(mesh.surfaces, mesh.to_world), "given"
        if given.initial_joints:
            return starts.from_joints(transformer, self.rig, given.initial_joints, body), "given"
        if keypoints is None:
            return None, "far"
        if self.lifter is None:
            return starts.from_examples(self._examples, keypoints, given.camera), "far"
        lifted = lift(self.lifter, keypoints, given.camera)
        return starts.from_lifter(transformer, self.rig, lifted, keypoints, given.camera, body), "conditioned"

    def _on_sight_lines(self, keypoints: Keypoints, camera: Tensor, start: Tensor | None) -> Constraints:
        """Two planes for each keypoint, and a third, much weaker, that holds the joint near its `start` depth."""
        (pixels, confidences), unit = keypoints, self.transformer.config.unit
        planes = pad(cameras.sight_planes(camera, pixels), (0, 0, 0, 1))
        least, doubt = _KEYPOINT_TOLERANCE
        tolerances = (least + doubt * (1 / confidences.clamp(min=1e-3).sqrt() - 1) * 2) * unit
        if start is not None:
            along = normalize(torch.linalg.cross(planes[:, :, 0, :3], planes[:, :, 1, :3]), dim=-1)
            depth = torch.cat([along, -(along * start).sum(-1, keepdim=True)], dim=-1)
            planes[:, :, 2] = depth * (tolerances / (_DEPTH_TOLERANCE * unit)).clamp(max=1)[..., None]
        return Constraints(Handles.of_joints(self.transformer), planes * (confidences > 0)[..., None, None], tolerances)

    def _point_terms(self, given: FitInputs, weights: LossWeights) -> PointTerms:
        names, coarse = self.joint_names, self.transformer.vertex_shape[0]
        joints = pad(torch.eye(len(names), device=self.device), (coarse, 0))
        mixes = [
            joints[[names.index(key)]]
            if isinstance(key, str)
            else pad(self.upsampler.rows(torch.tensor([int(key)])), (0, len(names)))
            for key in given.controls
        ]
        shares = [joints.new_full((given.size, len(mixes)), weights.control_points)]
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

    @cached_property
    def _examples(self) -> CoarseSurfaces:
        noise = self._starting_noise(_NUM_EXAMPLES, torch.Generator().manual_seed(0), None)
        return self._sample(noise, self._steps(None))
