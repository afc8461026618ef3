"""Estimates joints from the skin markers of gait labs: Plug-in Gait and OpenSim's marker sets."""

import re

import numpy as np

from .axes import frame_from, rejection, unit
from .names import SIDES
from .points import Points, without_lost_points
from .proportions import Joints, finite_median

# A joint lies midway between an outer and an inner marker. Names are without side, case and separators.
PAIRS = {
    "knee": ("kne|kneelat|latknee|knee|lek|fle|lfc|lepi", "knm|mkne|kneemed|medknee|mknee|mek|fme|mfc|mepi"),
    "ankle": ("ank|anklelat|latankle|ankle|lm|fal|lmal", "med|mank|anklemed|medankle|mankle|mm|tam|mmal"),
    "elbow": ("elb|elbowlat|lelbow|elbow|lee|lel", "melb|elbowmed|melbow|mee|mel"),
    "wrist": ("wra|wristlat|lwrist|faradius", "wrb|wristmed|mwrist|faulna"),
}
# The rest are in widths of the pelvis between its front spines, about 24 cm.
HALF_WIDTHS = {"knee": 0.23, "ankle": 0.16, "elbow": 0.0, "wrist": 0.0}
SHOULDER_BELOW_ACROMION = 0.17
HIP_FROM_FRONT_SPINES = (0.36, -0.30, -0.19)  # outwards, up and forwards: Bell's regression


def joints_from_markers(points: Points) -> Joints:
    """Empty unless the pelvis has its markers, which tells a marker set from a list of joints."""
    columns = {re.sub(r"[\W_]|study", "", name.split(":")[-1].lower()): c for c, name in enumerate(points.names or ())}

    def marker(side: str, pattern: str) -> np.ndarray | None:
        prefix = f"({side[0]}|{side})" if side else ""
        column = next((c for name, c in columns.items() if re.fullmatch(f"{prefix}({pattern})", name)), None)
        return None if column is None else without_lost_points(points.positions[:, column])

    left, right = (marker(side, "asis?|ias") for side in SIDES)
    behind = [track for side in SIDES if (track := marker(side, "psis?|ips")) is not None]
    back = (behind[0] + behind[1]) / 2 if len(behind) == 2 else marker("", "v?sacr(al|um)?")
    if left is None or right is None or back is None:
        return {}
    front, width = (left + right) / 2, finite_median(np.linalg.norm(left - right, axis=-1)) or np.nan
    pelvis = frame_from(np.cross(front - back, left - right), rejection(front - back, unit(left - right)))

    joints: Joints = {}
    for side, sign in zip(SIDES, (1, -1), strict=True):
        hip = front + width * pelvis @ np.multiply(HIP_FROM_FRONT_SPINES, (sign, 1, 1))
        found = {"hip": hip, "heel": marker(side, "hee|heel|calc?|fcc"), "toe": marker(side, "toetip")}
        found["ball"] = marker(side, "toe|mt2|fm2")
        if (acromion := marker(side, "sho|shoulder|acr|acromi[ou][nm]")) is not None:
            found["shoulder"] = acromion - SHOULDER_BELOW_ACROMION * width * unit(acromion - hip)
        for part, patterns in PAIRS.items():
            outer, inner = (marker(side, pattern) for pattern in patterns)
            if outer is not None:
                inwards = -sign * HALF_WIDTHS[part] * width * pelvis[..., 0]
                found[part] = outer + inwards if inner is None else (outer + inner) / 2
        joints |= {f"{side}_{part}": track for part, track in found.items() if track is not None}
    return joints
