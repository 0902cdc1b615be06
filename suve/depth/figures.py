"""The two figures by which a wrong depth scale or a poor sensor shows."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

# Rooms that are filmed by hand have their median depth in here.
USUAL_METRES = (0.6, 5.0)
LEAST_USUAL_SHARE = 0.3


class DepthFigures(NamedTuple):
    """The median of the measured depth in metres, and the share of the pixels that have one."""

    median_depth: float
    measured_share: float

    @classmethod
    def of_frame(cls, millimetres: np.ndarray, measured: np.ndarray) -> "DepthFigures":
        step = max(min(measured.shape) // 32, 1)
        depth, known = millimetres[::step, ::step], measured[::step, ::step]
        median = np.median(depth[known] if known.any() else depth)
        return cls(float(median) / 1000, np.count_nonzero(measured) / measured.size)

    @classmethod
    def overall(cls, parts: Iterable["DepthFigures"]) -> "DepthFigures":
        medians, shares = zip(*parts, strict=True)
        return cls(round(float(np.median(medians)), 3), round(float(np.mean(shares)), 4))

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> "DepthFigures | None":
        stored = "median_depth" in attributes
        return cls(*(float(attributes[key]) for key in cls._fields)) if stored else None

    def doubt(self, scale_was_given: bool) -> str:
        """What is implausible about these figures, if anything."""
        if scale_was_given and not USUAL_METRES[0] <= self.median_depth <= USUAL_METRES[1]:
            return (
                f"a median depth of {self.median_depth:.2f} m is unusual. Is --depth-scale right?"
            )
        # None is measured only where the source never claimed any.
        if 0 < self.measured_share < LEAST_USUAL_SHARE:
            return f"only {self.measured_share:.0%} of the depth is measured. The rest is a guess."
        return ""
