"""Smoothing what a method estimates from each frame, which alone would flicker."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from suve.images import Size, resize, resize_nearest

RATE = 0.04
# At a cut, most cells of a coarse grid change by more than this many levels, and this many times
# more than they lately did.
CUT_LEVELS, CUT_RATIO = 4, 4
# New light, as in a fade, moves most cells one way. Between these levels, the rate rises to 1.
RELIT_LEVELS = 2, 10


def with_smoothed(
    estimate: Callable[[np.ndarray], np.ndarray], frames: Iterable[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame, with the running mean of the estimates since the last cut."""
    smoothed, before, usual = np.zeros(0), None, 0.0
    suited: np.ndarray = np.zeros(0)  # the cells that `smoothed` suits
    for frame in frames:
        cells = resize(resize_nearest(frame, Size(64, 64)), Size(8, 8)).astype(np.float32)
        change = 0 if before is None else float(np.median(np.abs(cells - before)))
        if before is None or change > max(CUT_LEVELS, CUT_RATIO * usual):
            smoothed, suited = estimate(frame), cells
        else:
            low, high = np.percentile(cells - suited, [20, 80], axis=(0, 1))
            relit = np.maximum(low, -high).clip(0).mean()
            rate = float(np.interp(relit, RELIT_LEVELS, (RATE, 1)))
            smoothed = smoothed + rate * (estimate(frame) - smoothed)
            suited = suited + rate * (cells - suited)
        before, usual = cells, usual + 0.2 * (change - usual)
        yield frame, smoothed
