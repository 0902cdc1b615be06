"""Smoothing what a method estimates from each frame, which alone would flicker."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from suve.images import Size, resize, resize_nearest

RATE = 0.04
# At a cut, most cells of a coarse grid change by more than this many levels, and this many times
# more than they lately did.
CUT_LEVELS, CUT_RATIO = 4, 4


def with_smoothed(
    estimate: Callable[[np.ndarray], np.ndarray], frames: Iterable[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame, with the running mean of the estimates since the last cut."""
    smoothed, before, usual = np.zeros(0), None, 0.0
    for frame in frames:
        cells = resize(resize_nearest(frame, Size(64, 64)), Size(8, 8)).astype(np.float32)
        change = 0 if before is None else float(np.median(np.abs(cells - before)))
        if before is None or change > max(CUT_LEVELS, CUT_RATIO * usual):
            smoothed = estimate(frame)
        else:
            smoothed = smoothed + RATE * (estimate(frame) - smoothed)
        before, usual = cells, usual + 0.2 * (change - usual)
        yield frame, smoothed
