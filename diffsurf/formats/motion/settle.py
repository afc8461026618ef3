"""From a file's points to a Motion: names, then units, then axes."""

import numpy as np

from diffsurf.errors import InputError
from diffsurf.motion import Motion

from .axes import MIRROR, MIRROR_NOTE, choose_up, is_left_handed
from .markers import joints_from_markers
from .naming import Naming, is_human, name_points
from .options import Options
from .points import FLAT_ERROR, Points, without_lost_points
from .proportions import Joints, finite_median, sample_frames
from .units import choose_units

FEWEST_JOINTS_OF_A_BODY = 12
ALL_MISSING = "every joint is missing in every frame."


def motion_from_points(points: Points, options: Options) -> Motion:
    if not points.typed and np.isnan(points.positions).all():
        raise InputError(ALL_MISSING)
    _check_not_flat(points.positions)
    naming = name_points(points, options)
    joints = _gather(points, naming)
    layout_note = naming.note
    human = is_human(options.known_names)
    our_names = naming.layout is None and points.names is not None
    if human and not points.typed and not options.name_map and (estimated := joints_from_markers(points)):
        # Some files have joint centres beside their markers. In the others, "RKnee" is a marker on the skin.
        has_centres = len(joints) >= FEWEST_JOINTS_OF_A_BODY and "left_hip" in joints
        if not has_centres:
            joints, our_names = estimated, False
            layout_note = f"Layout: skin markers, from which {len(joints)} joints are estimated."
    joints = _present(joints, points)

    sample = _sample(joints)
    if naming.layout and naming.layout.name == "mediapipe33" and not options.units:
        _check_not_image_landmarks(sample)
    scale, units_note = choose_units(
        sample, options.units, points.units, human=human and not points.settled, our_names=our_names
    )
    # `diffsurf pose` answers in the frame of its input, so a pose in our own names stays as it is.
    stays = points.settled or not human or (our_names and len(points.positions) == 1)
    if stays and options.up is None:
        turn, up_note = np.eye(3), "Up axis: +Y, as the joints are kept in their own frame; --up turns them."
    else:
        in_metres = {name: track * scale for name, track in sample.items()}
        turn, up_note = choose_up(in_metres, options.up, may_stay=our_names)
    notes = [layout_note, units_note, up_note]
    if not stays and is_left_handed(sample):
        turn = MIRROR @ turn
        notes.append(MIRROR_NOTE)
    joints = {name: (track @ (scale * turn.T)).astype(np.float32) for name, track in joints.items()}
    return Motion(joints, options.fps or points.fps, notes=tuple(notes))


def _gather(points: Points, naming: Naming) -> Joints:
    positions = points.positions
    if points.typed and len(positions) == 1:
        for name, column in naming.columns.items():
            if np.isnan(positions[0, column]).any():
                raise InputError(f"{name} has no position (NaN, null or zero confidence). Leave it out.")
    elif not points.settled and (not points.typed or naming.layout):
        positions = without_lost_points(positions, origin=naming.columns.get("pelvis"))
    return {name: positions[:, column] for name, column in naming.columns.items()}


def _present(joints: Joints, points: Points) -> Joints:
    if not joints:
        among = f" ({', '.join(points.names[:6])}, ...)" if points.names else ""
        raise InputError(f"none of the joints{among} is recognisable. Name them with --name-map.")
    joints = {name: track for name, track in joints.items() if np.isfinite(track).any()}
    if not joints:
        raise InputError(ALL_MISSING)
    return joints


def _sample(joints: Joints) -> Joints:
    filled = np.flatnonzero(np.any([np.isfinite(track[:, 0]) for track in joints.values()], axis=0))
    frames = filled[sample_frames(len(filled))]
    return {name: track[frames].astype(np.float64) for name, track in joints.items()}


def _check_not_flat(positions: np.ndarray) -> None:
    """Pixels with a confidence as their third value."""
    sample = positions[sample_frames(len(positions))]
    third = sample[..., 2][np.isfinite(sample[..., 2])]
    if len(third) < FEWEST_JOINTS_OF_A_BODY or third.min() < 0 or not 0 < third.max() <= 1.5:
        return
    spans = np.fmax.reduce(sample[..., :2], axis=1) - np.fmin.reduce(sample[..., :2], axis=1)
    if (finite_median(spans) or 0) > 20:
        raise InputError(FLAT_ERROR)


def _check_not_image_landmarks(sample: Joints) -> None:
    """MediaPipe's image landmarks measure depth from the hips, but X and Y from the image's top corner."""
    if not {"left_hip", "right_hip", "left_shoulder"} <= sample.keys():
        return
    hips = (sample["left_hip"] + sample["right_hip"]) / 2
    x, y, depth, shoulder_y = (finite_median(v) or 0 for v in (*abs(hips).T, sample["left_shoulder"][:, 1]))
    if depth < 0.02 * min(x, y) and 0 < shoulder_y < y:
        raise InputError(
            "these are MediaPipe's image landmarks, whose depth is not to scale. "
            "Save its world landmarks instead, or pass --units to read these anyway."
        )
