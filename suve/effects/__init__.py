"""Effects: what is added to a variant after its renderer, such as a camera's noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from suve.parts import EFFECTS, Part
from suve.stages import Frame, Stage, each


@dataclass(frozen=True, kw_only=True)
class Effect(Part):
    """`draw(random)` gives one variant's parameters, which are stored with it.

    `start(**parameters)` gives the function from an RGB uint8 image and its frame to a new image.
    With `in_order`, that gets a clip's frames one after another, and may remember a few.
    """

    kind = EFFECTS
    draw: Callable[..., Mapping[str, Any]]
    start: Callable[..., Callable[[np.ndarray, Frame], np.ndarray]]
    in_order: bool = False

    def stage(self, drawn: Sequence[Mapping[str, Any]]) -> Stage:
        """The stage that adds this effect to each variant, as it was drawn for that one."""
        changes = [self.start(**parameters) for parameters in drawn]

        def add(frame: Frame) -> Frame:
            variants = zip(changes, frame.underwater, strict=True)
            frame.underwater = [change(image, frame) for change, image in variants]
            return frame

        return each(add, self.in_order)
