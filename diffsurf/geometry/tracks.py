"""Points over time, as (F, P, 3) NumPy arrays with NaN where missing: gaps, cuts and noise."""

import itertools
import warnings
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.ndimage import median_filter

_WINDOW_SECONDS = 1.6
_SMOOTHNESS_GRID = np.concatenate([[0], np.geomspace(1e-2, 1e10, 37)])


def interpolate(tracks: np.ndarray) -> np.ndarray:
    """Fill each gap linearly, and hold the ends. A point that is never seen stays NaN."""
    frames, filled = np.arange(len(tracks)), tracks.copy()
    for point, seen in enumerate(~np.isnan(tracks[..., 0].T)):
        if seen.any() and not seen.all():
            for axis in range(3):
                filled[:, point, axis] = np.interp(frames, frames[seen], tracks[seen, point, axis])
    return filled


def gap_lengths(missing: np.ndarray) -> np.ndarray:
    """For each entry of (F, P), the length of the run of missing frames that it lies in."""
    frames = np.arange(len(missing), dtype=np.int32)[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, frames), axis=0)
    after = np.minimum.accumulate(np.where(missing, len(missing), frames)[::-1], axis=0)[::-1]
    return (after - before - 1) * missing


def shots(tracks: np.ndarray, least_jump: float) -> list[slice]:
    """The stretches between cuts, such as the one after a file's opening T-pose. `tracks` has no NaN."""
    steps = np.linalg.norm(np.diff(tracks, axis=0), axis=-1).mean(1)
    cuts = np.flatnonzero((steps > least_jump) & (steps > 5 * median_filter(steps, 7, mode="mirror"))) + 1
    return [slice(*ends) for ends in itertools.pairwise([0, *cuts.tolist(), len(tracks)])]


def wobble(tracks: np.ndarray, rigid_pairs: Sequence[tuple[int, int]]) -> float:
    """The error along one axis that would explain how much rigid bones change length. NaN with no such bone."""
    starts, ends = np.array(rigid_pairs, int).reshape(-1, 2).T
    lengths = np.linalg.norm(tracks[:, starts] - tracks[:, ends], axis=-1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a bone that is never seen
        return _deviation(lengths - np.nanmedian(lengths, axis=0)) / 2**0.5


def jitter(tracks: np.ndarray, rigid_pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """Each point's (P,) frame-to-frame noise along one axis.

    Quick motion at a low frame rate looks like noise too, but leaves bones at their length.
    """
    roughness = np.array([_deviation(np.diff(track, 4, axis=0)) for track in tracks.swapaxes(0, 1)]) / 70**0.5
    return np.fmin(np.nan_to_num(roughness), 1.5 * wobble(tracks, rigid_pairs))


def _deviation(errors: np.ndarray) -> float:
    """The root mean square, in which a few wild values, such as those of a cut, count for little."""
    sizes = np.abs(errors[np.isfinite(errors)])
    return float(np.sqrt(np.square(sizes.clip(max=np.quantile(sizes, 0.96))).mean()) * 1.035) if sizes.size else np.nan


def denoise(tracks: np.ndarray, noise: np.ndarray, fps: float) -> np.ndarray:
    """Smooth each point, window by window, just as much as its (P,) noise calls for. `tracks` has no NaN."""
    size = min(len(tracks), int(np.clip(_WINDOW_SECONDS * fps, 16, 128)))
    if size < 5 or noise.max() < 1e-4:
        return tracks
    # What all points share is known far better than any one of them, so it is smoothed apart.
    centre = tracks.mean(1, keepdims=True)
    signals = np.concatenate([centre, tracks - centre], axis=1)
    variances = np.square(np.concatenate([[np.linalg.norm(noise) / len(noise)], noise]))
    modes, gains = _smoothers(size)
    taper = np.hanning(size + 2)[1:-1, None, None]
    total, weight = np.zeros(signals.shape), np.zeros((len(signals), 1, 1))
    for start in sorted({*range(0, len(tracks) - size, size // 4), len(tracks) - size}):
        window = slice(start, start + size)
        spectrum = np.tensordot(modes.T, signals[window], 1)
        # Stein's unbiased estimate of each smoother's error, leaning a little toward the smoother ones.
        risk = np.square(1 - gains) @ np.square(spectrum).mean(-1) + 2.4 * gains.sum(1, keepdims=True) * variances
        total[window] += taper * np.tensordot(modes, gains[risk.argmin(0)].T[..., None] * spectrum, 1)
        weight[window] += taper
    smooth = total / weight
    return (smooth[:, :1] + smooth[:, 1:]).astype(tracks.dtype)


@lru_cache(maxsize=8)
def _smoothers(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The modes (size, size) of the jerk, and each smoother's gain on them. Steady acceleration passes whole."""
    jerk = np.diff(np.eye(size), 3, axis=0)
    roughness, modes = np.linalg.eigh(jerk.T @ jerk)
    return modes, 1 / (1 + _SMOOTHNESS_GRID[:, None] * roughness.clip(0))


def ease_switches(tracks: np.ndarray, seen: np.ndarray, frames: int) -> np.ndarray:
    """Spread out the jumps of guessed points where the set of `seen` (F, P) points changes."""
    eased, steps = tracks.copy(), np.diff(tracks, axis=0)
    fade = np.cos(np.linspace(0, np.pi / 2, frames, endpoint=False))[:, None, None] ** 2
    for last in np.flatnonzero((seen[1:] != seen[:-1]).any(1)):
        usual = np.median(steps[max(0, last - 2) : last + 3], axis=0)
        jump = (steps[last] - usual) * ~(seen[last] & seen[last + 1])[:, None]
        # The side that knows less gives way.
        side, sign = (eased[last + 1 :], -1) if seen[last + 1].sum() < seen[last].sum() else (eased[last::-1], 1)
        side[:frames] += sign * fade[: len(side)] * jump
    return eased
