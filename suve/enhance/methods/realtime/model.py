"""The network: from a thumbnail's quantiles to three curves and a colour matrix.

It is written against the array functions that NumPy and torch share: training uses torch, and
enhancing never has to import it. Colours run from 0 to 1.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from suve.ensembles import layer_shapes, sigmoid
from suve.settings import Count, Schema

THUMBNAIL = 96
# A "quantile" is the mean of the sorted values between two of these shares: it moves smoothly.
_LOWER_SHARES = (0, 0.002, 0.008, 0.03, 0.08, 0.17, 0.3, 0.43)
SHARES = (*_LOWER_SHARES, *(1 - share for share in reversed(_LOWER_SHARES)))
QUANTILES = len(SHARES) - 1
# Of a stretched channel. A curve is straight between two; its toe and shoulder lie beyond 0 and 1.
KNOTS = np.array([-9, 0, 0.25, 0.5, 0.75, 1, 9], np.float32)
PIECES = len(KNOTS) - 1
LEAST_SPAN = 0.12  # A nearly empty channel is stretched as if it were this wide.
FEATURES, OUTPUTS = 91, 4 * PIECES + 13
# A large product wakes BLAS's threads, which then spin on a core until the next frame.
PIECES_OF_A_PRODUCT = 32

_EDGES = np.round(np.array(SHARES) * THUMBNAIL**2).astype(int)
BANDS = np.repeat(np.diag(1 / np.diff(_EDGES)), np.diff(_EDGES), 0).astype(np.float32)
# Red, green, blue, red less green, and green less blue.
SIGNALS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 0], [0, 1, -1]], np.float32)


class RealtimeConfig(Schema, frozen=True):
    """The outputs of `members` small networks are averaged."""

    width: Count = 48
    members: Count = 8

    def shapes(self) -> dict[str, tuple[int, ...]]:
        layers = {
            "first": (FEATURES, self.width),
            "second": (self.width, self.width),
            "head": (self.width, OUTPUTS),
        }
        return layer_shapes(self.members, layers)


def quantiles_of(xp: ModuleType, thumbnail: Any) -> Any:
    """(THUMBNAIL,THUMBNAIL,3) to (5,QUANTILES). It has no gradient, so torch never runs it."""
    ranked = xp.sort(SIGNALS @ thumbnail.reshape(-1, 3).T).reshape(5, PIECES_OF_A_PRODUCT, 1, -1)
    sums = ranked @ BANDS.reshape(PIECES_OF_A_PRODUCT, -1, QUANTILES)
    return sums.mean(1)[:, 0] * PIECES_OF_A_PRODUCT


def features_of(xp: ModuleType, quantiles: Any) -> Any:
    """(N,5,QUANTILES) to the features (N,FEATURES), each of about unit spread."""
    colour = quantiles[:, :3]
    low, span = _range(colour)
    ramp = _like(xp, np.linspace(0, 1, QUANTILES), colour)
    parts = [
        3 * (colour[:, :, 1::2] - 0.45),
        3 * quantiles[:, 3:, 1::3],
        4 * ((colour - low) / span - ramp),
        xp.log(span) + 0.5,
        0.7 * xp.log(colour[:, :, :2] + 0.01) + 2,  # the room left below black
        0.7 * xp.log(1.01 - colour[:, :, -2:]) + 1.75,  # and above white
    ]
    return xp.concatenate([part.reshape(len(part), -1) for part in parts], 1)


def member_outputs(xp: ModuleType, weights: Mapping[str, Any], features: Any) -> Any:
    """Features (M,N,FEATURES), where M may be 1, to each member's outputs (M,N,OUTPUTS)."""

    def layer(name: str, x: Any) -> Any:
        return x @ weights[f"{name}_weight"] + weights[f"{name}_bias"]

    def swish(x: Any) -> Any:
        return x * sigmoid(xp, x)

    return 0.15 * layer("head", swish(layer("second", swish(layer("first", features)))))


def colour_terms(xp: ModuleType, outputs: Any, quantiles: Any, values: Any) -> tuple[Any, Any]:
    """`values` (N,3,P) on their curves, and the matrix (N,3,3): enhanced = matrix @ that + 0.5.

    Outputs of zero give nearly the plain stretch, and no outputs make a curve fall.
    """
    low, span = _range(quantiles[:, :3])
    clear = sigmoid(xp, 10 * outputs[:, -1:, None] - 2)  # at 1, nothing is stretched
    stretched = (values - low * (1 - clear)) / (span * (1 - clear) + clear)
    logs = outputs[:, : 4 * PIECES].reshape(-1, 4, 1, PIECES)
    slopes = xp.exp(logs[:, :3] + logs[:, 3:])
    starts, ends = (_like(xp, knots[:, None], values) for knots in (KNOTS[:-1], KNOTS[1:]))
    from_middle = _like(xp, np.clip(0.5, KNOTS[:-1], KNOTS[1:])[:, None], values)
    pieces = xp.minimum(xp.maximum(stretched[:, :, None], starts), ends) - from_middle
    curved = (slopes @ pieces)[:, :, 0] + outputs[:, -13:-10, None] / 2
    return curved, _like(xp, np.eye(3), values) + outputs[:, -10:-1].reshape(-1, 3, 3)


def _range(colour: Any) -> tuple[Any, Any]:
    """Each channel's 0.5 percentile, and the span to its 99.5 percentile."""
    low, high = colour[:, :, 1:2], colour[:, :, -2:-1]
    return low, (((high - low) ** 2) ** 2 + LEAST_SPAN**4) ** 0.25


def _like(xp: ModuleType, constant: np.ndarray, other: Any) -> Any:
    return xp.asarray(constant, dtype=other.dtype, device=other.device)
