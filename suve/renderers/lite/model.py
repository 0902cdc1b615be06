"""The `lite` renderer's network: from a style to the terms of Eq. (1).

It never sees a frame, so it runs once a video and cannot flicker. It is written against the array
functions that NumPy and torch share: training uses torch, and a build never has to import it.
"""

import math
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from suve.ensembles import layer_shapes, sigmoid
from suve.settings import Count, Schema

OVERALL_FEATURES, LOCAL_FEATURES = 13, 9
TRAINING_DEPTH = 3.0
# The share of light left at that depth. The bounds make every style fade with distance.
LEAST_TRANSMISSION, MOST_TRANSMISSION = 0.2, 0.8
USUAL_BRIGHTNESS = 0.45  # of a cleaned photo


class LiteConfig(Schema, frozen=True):
    """The network's shape: `members` small networks, whose outputs are averaged."""

    width: Count = 32
    members: Count = 4

    def shapes(self) -> dict[str, tuple[int, ...]]:
        layers = {
            "overall_1": (OVERALL_FEATURES, self.width),
            "overall_2": (self.width, self.width),
            "overall_head": (self.width, 15),
            "overall_to_local": (self.width, self.width),
            "local_1": (LOCAL_FEATURES, self.width),
            "local_2": (self.width, self.width),
            "local_head": (self.width, 6),
        }
        return layer_shapes(self.members, layers)


def run_members(xp: ModuleType, weights: Mapping[str, Any], overall: Any, local: Any) -> Any:
    """Features (M,N,13) and (M,N,16,16,9), where M may be 1, to each member's two outputs."""

    def layer(name: str, x: Any) -> Any:
        weight, bias = weights[f"{name}_weight"], weights[f"{name}_bias"]
        rows = x.reshape(len(x), -1, x.shape[-1]) @ weight + bias
        return rows.reshape(len(rows), *x.shape[1:-1], -1)

    def swish(x: Any) -> Any:
        return x * sigmoid(xp, 1.7 * x)

    code = swish(layer("overall_2", swish(layer("overall_1", overall))))
    places = swish(layer("local_1", local) + layer("overall_to_local", code)[:, :, None, None])
    return layer("overall_head", code), layer("local_head", swish(layer("local_2", places)))


def water_terms(
    xp: ModuleType, overall: Any, local: Any, mean_colour: Any, log_shading: Any
) -> tuple[Any, ...]:
    """The outputs (N,15) and (N,16,16,6) as attenuation, curve, mixing, light and ambient light.

    Whatever the outputs, no light is negative, red fades faster than green, and the ambient light
    has the style's mean colour.
    """

    def shaded(logs: Any) -> Any:
        shading = xp.exp(logs)
        return mean_colour[:, None, None] * shading / shading.mean((1, 2))[:, None, None]

    span = MOST_TRANSMISSION - LEAST_TRANSMISSION
    green, blue = sigmoid(xp, overall[:, 1] + 0.5), sigmoid(xp, overall[:, 2] + 0.5)
    red = green * sigmoid(xp, overall[:, 0] + 2)
    transmission = LEAST_TRANSMISSION + span * xp.stack([red, green, blue], 1)
    curve = xp.tanh(overall[:, 3:6])
    shares = xp.exp(overall[:, 6:].reshape(-1, 3, 3))
    shares = shares * (1 + math.exp(3) * xp.eye(3, dtype=shares.dtype, device=shares.device))
    mixing = shares / shares.sum(2)[..., None]
    light = (shaded(log_shading) + 0.01) / USUAL_BRIGHTNESS * xp.exp(local[..., 3:])
    ambient = shaded(log_shading + local[..., :3]).clip(0, 1)
    return -xp.log(transmission) / TRAINING_DEPTH, curve, mixing, light, ambient
