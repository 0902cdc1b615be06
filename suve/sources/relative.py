"""Depth without a unit: one scale for all of a scene's frames, and a made-up one for the scene.

Each map may have its own scale and offset. It is fitted to the map before it, on the pixels that
agree, so that something which enters the picture does not move the rest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suve.errors import SuveError
from suve.images import Size, resize_nearest
from suve.sources.formats import decode_depth
from suve.sources.scene import RGBD, Content, FrameFiles, decode_colour

THUMBNAIL = Size(36, 48)
TRIALS = 48
# Shares of a map's spread: pixels that agree, and the usual error of maps that are unrelated.
TOLERANCE, UNRELATED = 0.01, 0.15
# Each frame moves this share of the way back to its own median, so that errors cannot pile up.
LEAK = 0.01
# Maps that were stretched down to 0 have lost their offset. Their least value becomes this share
# of the median: from 0.9 m for depth with a median of 3 m, and to 10 m for disparity.
FLOOR = 0.3
LEAST_SHARE = 0.02


class Line(NamedTuple):
    gain: float
    offset: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values * self.gain + self.offset


@dataclass(frozen=True)
class RelativeDepth:
    """Decodes a scene's frames. `lines` take each file's values to shares of the scene's median."""

    inverse: bool
    distance: float
    lines: Mapping[str, Line] | None = None

    def __call__(self, colour: Content, depth: Content) -> RGBD:
        values = self._values(depth)
        lines = self.lines or {}
        line = lines.get(depth.name) or Line(1 / float(np.nanmedian(values)), 0)
        shares = np.maximum(line(values), LEAST_SHARE)
        metres = self.distance / shares if self.inverse else self.distance * shares
        return RGBD(decode_colour(colour), metres)

    def aligned(self, frames: Sequence[FrameFiles]) -> "RelativeDepth":
        """Read through the maps once, so that frames can then be decoded in any order."""
        lines, levels, before = {}, [], None
        for frame in frames:
            try:
                depth = FrameFiles(frame.number, frame.blobs[-1:], frame.problem).read()[0]
                values = self._values(depth)
            except SuveError:
                continue  # it is reported when the frame is built
            small = resize_nearest(values, THUMBNAIL).astype(float)
            known = small[np.isfinite(small)]
            if not known.size or (median := float(np.median(known))) <= 0:
                known = values[np.isfinite(values) & (values > 0)]
                median = float(np.median(known))
            line = Line(1 / median, 0)
            if before is not None and (fit := _fit(small, before)):
                line = Line(fit.gain + LEAK * (line.gain - fit.gain), fit.offset * (1 - LEAK))
            lines[depth.name], before = line, line(small)
            levels.append(line(np.array([np.nanmin(values), median])))
        least, median = np.median(levels, axis=0).tolist() if levels else (1, 1)
        lift = (FLOOR * median - least) / (1 - FLOOR) if least < median / 10 else 0
        unit = median + lift
        lines = {name: Line(a / unit, (b + lift) / unit) for name, (a, b) in lines.items()}
        return RelativeDepth(self.inverse, self.distance, lines)

    def _values(self, depth: Content) -> np.ndarray:
        """Float32 from 0 up, with NaN for a hole."""
        stored = decode_depth(depth)
        values = stored.astype(np.float32)
        finite = np.isfinite(values)
        if (below := values[finite & (values < 0)]).size and below.min() < below.max():
            values -= below.min()  # an offset, where a single negative value would mark holes
        positive = values[finite & (values > 0)]
        if not positive.size:
            raise SuveError(f"{depth.name} has no depth reading")
        # An estimator's values run down to 0. A sensor's or a matcher's jump there, for a hole.
        gap = 0.3 if stored.dtype == np.uint8 else 0.03 if self.inverse else 0
        known = values >= 0 if positive.min() < gap * positive.max() else values > 0
        return np.where(known & finite if self.inverse else known, values, np.nan)


def _fit(own: np.ndarray, before: np.ndarray) -> Line | None:
    """The line that takes most of one map to another, if they show the same thing."""
    both = np.isfinite(own) & np.isfinite(before)
    x, y = own[both], before[both]
    if len(x) < 16:
        return None
    spread_x, spread_y = (np.ptp(np.percentile(values, [5, 95])) for values in (x, y))
    if not (spread_x and spread_y):
        return None
    one, other = np.random.default_rng(0).integers(len(x), size=(2, TRIALS))
    rising = (x[one] - x[other]) * (y[one] - y[other]) > 0
    one, other = one[rising], other[rising]
    if not len(one):
        return None
    gains = ((y[one] - y[other]) / (x[one] - x[other]))[:, None]
    # In the units of both maps, or a line that flattens one of them would win.
    errors = np.abs(gains * (x - x[one, None]) + y[one, None] - y)
    errors /= np.sqrt(gains * spread_x * spread_y)
    best = errors[np.minimum(errors, TOLERANCE).sum(axis=1).argmin()]
    if (usual := np.median(best)) > UNRELATED:
        return None
    agree = best <= max(TOLERANCE, 3 * usual)
    # Least squares would flatten every map a little more than the last.
    gain = y[agree].std() / x[agree].std()
    return Line(float(gain), float(y[agree].mean() - gain * x[agree].mean()))
