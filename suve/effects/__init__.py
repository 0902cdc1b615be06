"""Effects: what light, water and camera do to a variant, beyond its renderer's tint."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
import numpy as np

from suve.parts import EFFECTS, Part

if TYPE_CHECKING:
    from suve.effects.shot import Shot

# Places along the light's way. Before PARTICLES, a shot's veil is kept apart from its image.
LIGHT, WATER, PARTICLES, LENS, SENSOR = 10, 20, 30, 40, 50

Amount = Annotated[float, msgspec.Meta(ge=0, le=100)]
Metres = Annotated[float, msgspec.Meta(ge=0.01, le=1000)]
PerChannel = tuple[Amount, Amount, Amount]
Change = Callable[["Shot"], None]


def with_seed(random: np.random.Generator, **settings: Any) -> dict[str, Any]:
    """The `draw` of an effect whose parameters are its settings and a seed."""
    return {"seed": int(random.integers(2**23)), **settings}  # index.csv keeps seven digits


@dataclass(frozen=True, kw_only=True)
class Effect(Part):
    """`draw(random, **settings)` gives one variant's parameters, which are stored with it.

    `start(**parameters)` gives the function that changes a `Shot` in place. Effects run by rising
    `order`. One that `needs_pose` lives in the scene, so the camera's motion has to be known. With
    `in_order`, the function gets a clip's frames one after another, and may remember a few.
    """

    kind = EFFECTS
    draw: Callable[..., Mapping[str, Any]] = lambda random, **settings: settings
    start: Callable[..., Change]
    order: int = LENS
    needs_pose: bool = False
    in_order: bool = False


class DrawnEffect(NamedTuple):
    """An effect as it was drawn for one variant."""

    effect: Effect
    parameters: Mapping[str, Any]

    def start(self) -> Change:
        # Parameters read back from a file are NumPy's, which would widen float32 arithmetic.
        plain = {key: np.asarray(value).tolist() for key, value in self.parameters.items()}
        return self.effect.start(**plain)

    def attributes(self) -> dict[str, Any]:
        """The parameters, under the names that they are stored by."""
        return {f"{self.effect.name}_{key}": value for key, value in self.parameters.items()}
