"""How large a motion file may be."""

from diffsurf.errors import InputError

MAX_FRAMES = 1_000_000
MAX_BYTES = 1_000_000_000
MAX_JSON_BYTES = 300_000_000  # parsed JSON takes several times its size in memory
MAX_JOINTS = 2000
_FEW_POINTS, _MOST_GAPS_A_POINT = 1_000_000, 50


def check_frame_count(count: int) -> None:
    if count == 0:
        raise InputError("there are no frames.")
    if count > MAX_FRAMES:
        raise InputError(f"there are more than {MAX_FRAMES:,} frames, which is the limit. Split the clip.")


def check_gaps(given: int, frames: int, joints: int) -> None:
    """Each joint gets a place in each frame, so a small file of nearly all gaps could fill the memory."""
    if frames * joints > max(_FEW_POINTS, _MOST_GAPS_A_POINT * given):
        raise InputError(f"nearly all of its {joints:,} joints are missing in nearly all of its {frames:,} frames.")


def check_size(num_bytes: int, limit: int = MAX_BYTES) -> None:
    if num_bytes > limit:
        raise InputError(f"{num_bytes / 1e6:,.0f} MB is over the limit of {limit / 1e6:,.0f} MB. Split the clip.")
