"""The terms of Eq. (1) that describe one water."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class WaterTerms(NamedTuple):
    """The terms of Eq. (1), with J = light * (mixing @ bend(clean, curve) + lift).

    A is `ambient` and T is exp(-attenuation z). `light` and `ambient` are coarse (h,w,3) maps that
    are stretched over the frame. J is cut off at `brightest`, and I at 0 and 1.
    """

    attenuation: np.ndarray
    curve: np.ndarray
    mixing: np.ndarray
    light: np.ndarray
    ambient: np.ndarray
    parameters: Mapping[str, Any]
    lift: np.ndarray = np.zeros(3)
    brightest: float = 1.0


def bend(value: Any, curve: Any) -> Any:
    """A rising tone curve through 0 and 1, for `curve` in -1..1."""
    return value + curve * value * (1 - value)
