"""Turning a depth map's numbers into metres, and refusing those that cannot be."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suve.errors import SuveError
from suve.sources.formats import decode_depth
from suve.sources.scene import FARTHEST_METRES, RGBD, Content, FrameFiles, decode_colour

PLAUSIBLE_METRES = (0.05, 50)
SKY_METRES = 1000
NOT_METRIC = "give --depth-kind relative, or disparity if near is bright"


def to_metres(values: np.ndarray, units_per_metre: float, name: str) -> np.ndarray:
    """Float32 metres. Values that cannot be in this unit are refused."""
    if values.dtype == np.uint8 and units_per_metre > 255:
        raise SuveError(
            f"{name} has 8 bits, which at {units_per_metre:g} units a metre cannot reach 1 m. "
            f"Use the 16-bit originals or the right --depth-scale, or {NOT_METRIC}."
        )
    with np.errstate(over="ignore"):
        metres = np.divide(values, units_per_metre, dtype=np.float32)
    # Sensors mark a hole so, and copies in wider types keep it. At coarser scales it is sky.
    if units_per_metre >= 1000 and np.can_cast(np.uint16, values.dtype):
        metres[values == 65535] = 0
    median = _median_without_sky(metres[::8, ::8])
    if median is not None and not PLAUSIBLE_METRES[0] <= median <= PLAUSIBLE_METRES[1]:
        raise SuveError(
            f"{name} would lie {median:.3g} m away at {units_per_metre:g} units a metre. "
            f"Check its unit, and --depth-scale. If it has no unit, {NOT_METRIC}."
        )
    return metres


def _median_without_sky(metres: np.ndarray) -> float | None:
    known = metres[(metres > 0) & np.isfinite(metres)]
    if not known.size:
        return None
    if (median := np.median(known)) > FARTHEST_METRES:
        ground = known[known < min(0.99 * known.max(), SKY_METRES)]
        median = np.median(ground) if ground.size else median
    return float(median)


@dataclass(frozen=True)
class MetricDepth:
    """Decodes a scene's frames. `witnesses` are a few of them, read only if a map is in doubt."""

    units_per_metre: float
    witnesses: Sequence[FrameFiles]

    def __call__(self, colour: Content, depth: Content) -> RGBD:
        rgb, values = decode_colour(colour), decode_depth(depth)
        if self.units_per_metre == 1000 and _is_rotated(values[::8, ::8]):
            raise SuveError(
                f"{depth.name} would lie {np.median(values[values > 0]) / 1000:.3g} m away, likely "
                "because its bits are rotated by 3, as SUN RGB-D's are. Save (d >> 3) | (d << 13), "
                "or give --depth-scale 8000, which is right up to 8.19 m."
            )
        if _is_stretched(values) and self._all_are_stretched:
            raise SuveError(
                f"{depth.name} is normalised: the scene's maps all peak at "
                f"{np.nanmax(values):g}, so they hold no metres. In place of --depth-scale, "
                f"{NOT_METRIC}."
            )
        return RGBD(rgb, to_metres(values, self.units_per_metre, depth.name))

    @cached_property
    def _all_are_stretched(self) -> bool:
        for frame in self.witnesses:
            with suppress(SuveError):
                if not _is_stretched(decode_depth(frame.read()[-1])):
                    return False
        return True


def _is_stretched(values: np.ndarray) -> bool:
    top = float(np.fmax.reduce(values, axis=None))
    # Scripts add an epsilon to the divisor, and round down.
    if 0.99999 <= top <= 1:
        return bool(((values > 0) & (values < top)).any())
    if top not in (254, 255, 65534, 65535):
        return False
    # Holes and sky heap up at the top value, where a stretched map only just arrives.
    return bool(2 * np.count_nonzero(values == top) <= np.count_nonzero(values >= 0.8 * top))


def _is_rotated(values: np.ndarray) -> bool:
    """Whether these are far millimetres in steps of 8, but for the few that wrapped round."""
    if values.dtype != np.uint16 or np.count_nonzero(values & 7) > 0.3 * np.count_nonzero(values):
        return False
    known = values[values > 0]
    steps = np.diff(np.unique(known[known & 7 == 0]))
    return len(steps) > 16 and np.gcd.reduce(steps) == 8 and bool(np.median(known) > 4000)
