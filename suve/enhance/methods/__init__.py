"""Methods: ways of enhancing that need no --weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from suve.parts import METHODS, Part


@dataclass(frozen=True, kw_only=True)
class Method(Part):
    """`enhance(frames)` yields an RGB uint8 frame for each of one clip's.

    A method with `bundled` weights also gets them, or those of --weights, as `checkpoint`.
    """

    kind = METHODS
    enhance: Callable[..., Iterator[np.ndarray]]
    bundled: str = ""
