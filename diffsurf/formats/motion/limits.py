"""How large a motion file may be."""

from diffsurf.errors import InputError

MAX_FRAMES = 1_000_000
MAX_BYTES = 1_000_000_000
MAX_JSON_BYTES = 300_000_000  # parsed JSON takes several times its size in memory


def check_frame_count(count: int) -> None:
    if count == 0:
        raise InputError("there are no frames.")
    if count > MAX_FRAMES:
        raise InputError(f"there are more than {MAX_FRAMES:,} frames, which is the limit. Split the clip.")


def check_size(num_bytes: int, limit: int = MAX_BYTES) -> None:
    if num_bytes > limit:
        raise InputError(f"{num_bytes / 1e6:,.0f} MB is over the limit of {limit / 1e6:,.0f} MB. Split the clip.")
