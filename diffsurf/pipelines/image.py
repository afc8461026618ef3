"""From a photo to a mesh: 2D keypoints, 3D joints, the surface that goes with them, and a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from diffsurf.character import Character
from diffsurf.detectors import Box, Detection, Detector, choosing, default_detector
from diffsurf.errors import InputError
from diffsurf.formats.photos import PhotoLike, open_photo
from diffsurf.motion import Motion
from diffsurf.pipelines import image_inputs, inputs, recovery
from diffsurf.pipelines.animate import DiffSurfAnimatePipeline
from diffsurf.pipelines.base import SurfacePipeline
from diffsurf.pipelines.coarse import chunks_of
from diffsurf.pipelines.fit_inputs import FEWEST_KEYPOINTS
from diffsurf.pipelines.image_inputs import People
from diffsurf.pipelines.image_output import DiffSurfImageOutput
from diffsurf.pipelines.output import DiffSurfOutput
from diffsurf.pipelines.targets import fits_mirror_image

MAX_HYPOTHESES = 256
_FRAMES_FOR_A_BODY = 32
_TOO_FEW = f" with {FEWEST_KEYPOINTS} keypoints or more"


class DiffSurfImagePipeline(SurfacePipeline):
    """Recovers people, or hands, from a photo or from 2D keypoints. Assign to `detector` to use your own."""

    @cached_property
    def detector(self) -> Detector:
        return default_detector(self.joint_names)

    @torch.inference_mode()
    def __call__(
        self,
        photo: PhotoLike | None = None,
        *,
        keypoints: People | None = None,
        person: choosing.Choice = 0,
        box: ArrayLike | None = None,
        focal_length: float | None = None,
        image_size: tuple[int, int] | None = None,
        body: ArrayLike | None = None,
        height: float | None = None,
        fit: bool = True,
        num_hypotheses: int = 1,
        generator: torch.Generator | None = None,
        num_inference_steps: int | None = None,
    ) -> DiffSurfImageOutput:
        """Raises `NobodyFoundError` if the photo shows nobody.

        Args:
            photo: a path, a PIL image or an RGB array. It may be left out if `keypoints` are given.
            keypoints: in place of the detector, one person or a list: each a `Detection`, or (x, y) or
                (x, y, confidence) by joint name, in the upright photo's pixels.
            person: which one, counted from 0 with the most prominent first, or "all".
            box: (left, top, right, bottom) around the person meant.
            focal_length: in pixels. By default from the photo's EXIF data, or else its diagonal.
            image_size: width and height, for keypoints without their photo.
            body, height: who it is, if known: a result's `body` or a mesh, and a height in metres.
            fit: bring the surface to the 2D keypoints.
            num_hypotheses: answers for each person, which differ where the keypoints leave the pose open.
            generator, num_inference_steps: for the hypotheses after the first.
        """
        if photo is None and keypoints is None:
            raise InputError("there is nothing to recover: give a photo or keypoints")
        inputs.count("num_hypotheses", num_hypotheses, MAX_HYPOTHESES)
        self._check_height(height)
        image, lens = (None, None) if photo is None else open_photo(photo)
        if image is not None and image_size is not None and tuple(image_size) != image.size:
            raise InputError(f"image_size is {tuple(image_size)}, but the photo is {image.width} x {image.height}")
        size = image_size if image is None else image.size
        people = self._find(image, keypoints, person, image_inputs.read_box(box, size))
        intrinsics = image_inputs.intrinsics_of(size, lens if focal_length is None else focal_length, people)

        if self._subject == "hand":
            people = [self._with_side_checked(each) for each in people]
        if len({each.mirrored for each in people}) > 1:
            raise InputError("left and right hands have different meshes, so ask for each by its number")
        model = self._mirror_image if people[0].mirrored else self
        result = recovery.recover(model, people, intrinsics, model._who(people, intrinsics, body, height), fit)
        if num_hypotheses > 1:
            result = recovery.with_hypotheses(model, result, people, num_hypotheses, generator, num_inference_steps)
        recovery.report(result, people, intrinsics)
        return DiffSurfImageOutput(**vars(result), detections=people, photo=image, intrinsics=intrinsics)

    @torch.inference_mode()
    def animate(
        self,
        frames: Sequence[People],
        *,
        fps: float = 30.0,
        person: int = 0,
        box: ArrayLike | None = None,
        focal_length: float | None = None,
        image_size: tuple[int, int] | None = None,
        body: ArrayLike | None = None,
        height: float | None = None,
        smoothing: float = 1.0,
    ) -> Character:
        """Follow one person through the keypoints of a video's frames, and return one steady, rigged body.

        `box` is where the person first appears. `smoothing` is as for DiffSurfAnimatePipeline, and the other
        arguments are as for a photo.
        """
        fps, smoothing = inputs.number("fps", fps, 0.1, 10_000), inputs.number("smoothing", smoothing, 0, 10)
        self._check_height(height)
        if person == "all":
            raise InputError("a sequence gives one person at a time: choose by number or by box")
        tracks = choosing.follow(
            [image_inputs.read_people(frame, self.joint_names) for frame in frames],
            image_inputs.read_box(box, image_size),
        )
        (track,) = choosing.choose(tracks, person, self._subject, _TOO_FEW)
        numbers, people = list(track), list(track.values())
        intrinsics = image_inputs.intrinsics_of(image_size, focal_length, people)

        # One body for all frames, or a change of its size would pass for a change of distance.
        sample = people[:: max(1, len(people) // _FRAMES_FOR_A_BODY)]
        codes = self._who(sample, intrinsics, body, height)
        if codes is None:
            codes = torch.from_numpy(recovery.recover(self, sample, intrinsics, None, fit=False).body)
        code = codes.median(0, keepdim=True).values.to(self.device)
        joints = np.full((len(frames), len(self.joint_names), 3), np.nan, np.float32)
        for rows in self.progress_bar(list(chunks_of(len(people)))):
            joints[numbers[rows]] = recovery.recover(self, people[rows], intrinsics, code, fit=True).joints
        steady = recovery.steadied(joints, fps, smoothing)
        return DiffSurfAnimatePipeline.from_pipe(self)(
            Motion(dict(zip(self.joint_names, steady.swapaxes(0, 1), strict=True)), fps),
            body=None if body is None and height is None else code,
            smoothing=smoothing,
        )

    def to_character(
        self, result: DiffSurfOutput, index: int = 0, *, fingers: Mapping[str, np.ndarray] | None = None
    ) -> Character:
        is_left = isinstance(result, DiffSurfImageOutput) and result.detections[0].mirrored
        return SurfacePipeline.to_character(self._mirror_image if is_left else self, result, index, fingers=fingers)

    def _find(
        self, image: Image.Image | None, keypoints: People | None, person: choosing.Choice, box: Box | None
    ) -> list[Detection]:
        where = "" if box is None else " in the box"
        if keypoints is not None:
            given = choosing.rank(image_inputs.read_people(keypoints, self.joint_names), box)
            return choosing.choose(given, person, self._subject, _TOO_FEW + where)
        assert image is not None
        found = (image_inputs.read_person(each, self.joint_names) for each in self.detector(image, box))
        advice = where or " in the photo. If there is one, give a box around them"
        return choosing.choose(filter(None, found), person, self._subject, advice)

    def _with_side_checked(self, hand: Detection) -> Detection:
        """Where the detector's 3D joints contradict its left or right, they are believed."""
        model = self._mirror_image if hand.mirrored else self
        joints = torch.tensor(np.array([list(hand.joints.values())]), dtype=torch.float32, device=self.device)
        is_wrong = fits_mirror_image(model.transformer, inputs.joint_ids(hand.joints, self.joint_names), joints)
        return replace(hand, mirrored=hand.mirrored != is_wrong)

    def _who(
        self, people: list[Detection], intrinsics: np.ndarray, body: ArrayLike | None, height: float | None
    ) -> Tensor | None:
        """The body codes that the caller asked for, if any."""
        codes = self._body(body)
        if height is None:
            return codes
        if codes is None:
            codes = torch.from_numpy(recovery.recover(self, people, intrinsics, None, fit=False).body)
        return self._with_height(codes.to(self.device), height)

    @property
    def _subject(self) -> str:
        return "hand" if "thumb_tip" in self.joint_names else "person"

    @cached_property
    def _mirror_image(self) -> "DiffSurfImagePipeline":
        return self.mirrored()
