"""From a file's points to a Motion: names, then units, then axes."""

import numpy as np

from diffsurf.errors import InputError
from diffsurf.motion import Motion

from .axes import MIRROR, MIRROR_NOTE, choose_up, is_left_handed
from .markers import joints_from_markers
from .naming import Naming, is_human, name_points
from .options import Options
from .points import FLAT_ERROR, Points
from .proportions import Joints, sample_frames
from .units import choose_units


def motion_from_points(points: Points, options: Options) -> Motion:
    _check_not_flat(points.positions)
    naming = name_points(points, options)
    human = is_human(options.known_names)
    our_names = naming.layout is None and points.names is not None and options.name_map is None
    joints = _gather(points, naming, zero_is_missing=not (points.typed or points.settled))
    notes = [naming.note]
    if human and points.names and not points.typed and (estimated := joints_from_markers(points)):
        joints = joints | estimated if len(joints) < 12 else estimated | joints
        notes = [f"Layout: skin markers, from which {len(estimated)} joints are estimated."]
        our_names = False
    joints = {name: track for name, track in joints.items() if np.isfinite(track).any()}
    if not joints:
        found = f" among {', '.join(points.names[:6])}, ..." if points.names and not naming.columns else ""
        advice = "Name them with --name-map." if found else "All are missing in every frame."
        raise InputError(f"there are no recognisable joints{found}. {advice}".replace("....", "..."))

    frames = sample_frames(len(points.positions))
    sample = {name: track[frames].astype(np.float64) for name, track in joints.items()}
    if naming.layout and naming.layout.name == "mediapipe33" and not options.units:
        _check_not_image_landmarks(sample)
    scale, units_note = choose_units(
        sample, options.units, points.units, human=human and not points.settled, our_names=our_names
    )
    # `diffsurf pose` answers in the frame of its input, so a pose in our own names stays as it is.
    stays = points.settled or not human or (our_names and len(frames) == 1)
    if stays and options.up is None:
        turn, up_note = np.eye(3), "Up axis: +Y, as the joints are kept in their own frame; --up turns them."
    else:
        in_metres = {name: track * scale for name, track in sample.items()}
        turn, up_note = choose_up(in_metres, options.up, may_stay=our_names)
    notes += [units_note, up_note]
    if not stays and is_left_handed(sample):
        turn = MIRROR @ turn
        notes.append(MIRROR_NOTE)
    joints = {name: (track @ (scale * turn.T)).astype(np.float32) for name, track in joints.items()}
    return Motion(joints, options.fps or points.fps, notes=tuple(notes))


def _gather(points: Points, naming: Naming, zero_is_missing: bool) -> Joints:
    joints = {name: points.positions[:, column] for name, column in naming.columns.items()}
    if points.typed and len(points.positions) == 1:
        for name, track in joints.items():
            if np.isnan(track).any():
                raise InputError(f"{name} has no position (NaN, null or zero confidence). Leave it out.")
    if zero_is_missing:
        # Trackers write 0, 0, 0 for a joint they lost. One joint alone at zero may be the origin instead.
        at_zero = ~points.positions.any(axis=-1)
        for name, column in naming.columns.items():
            lost = at_zero[:, column] & (at_zero.all(axis=1) | (name != "pelvis"))
            if name == "pelvis" and not at_zero[:, column].all():
                lost = at_zero[:, column] & (at_zero.sum(axis=1) > 1)
            joints[name] = np.where(lost[:, None], np.float32(np.nan), joints[name])
    return joints


def _check_not_flat(positions: np.ndarray) -> None:
    """Pixels with a confidence as their third value."""
    points = positions[sample_frames(len(positions))].reshape(-1, 3)
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < 10 or not points[:, 2].any():
        return
    if points[:, 2].min() >= 0 and points[:, 2].max() <= 1.5 and points[:, :2].std(axis=0).min() > 8:
        raise InputError(FLAT_ERROR)


def _check_not_image_landmarks(sample: Joints) -> None:
    """MediaPipe's image landmarks measure depth from the hips, but X and Y from the image's corner."""
    if "left_hip" not in sample or "right_hip" not in sample:
        return
    x, y, depth = np.nanmedian(np.abs(sample["left_hip"] + sample["right_hip"]), axis=0)
    if 0 < depth < 0.02 * min(x, y) and np.nanmedian(sample["left_hip"][:, 1]) > 0:
        raise InputError(
            "these are MediaPipe's image landmarks, whose depth is not to scale. "
            "Save its world landmarks instead, or pass --units to read these anyway."
        )
