"""One interface to every method, and the size at which a method sees large frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

import gupdm_aug
from suve.compute import Compute
from suve.errors import SuveError
from suve.images import Size, resize
from suve.nets.checkpoint import read_checkpoint
from suve.streams import keeping_tags

METHODS = ("udcp",)
STRATEGIES = ("transfer", "native", "resize")
PUBLISHED_SIDE = 256
# Either network stays within 8 GB up to here, even in float32.
MOST_NATIVE_PIXELS = 1088 * 1920
# How far the water's colour moves towards each new frame's estimate, which alone would flicker.
ATMOSPHERE_RATE = 0.1


@dataclass(frozen=True)
class Enhancer:
    """Call it on the RGB uint8 frames of one clip, to get as many back, of the same size.

    `side` is what the method was trained at, and `strategy` says how larger frames are treated.
    """

    name: str
    method: Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]
    side: int | None = None
    strategy: str = STRATEGIES[0]

    def working_size(self, size: Size) -> Size:
        if self.side is None:
            return size
        if self.strategy != "native":  # squeezed into a square, as in training
            return Size(*(min(length, self.side) for length in size))
        scale = min(1.0, (MOST_NATIVE_PIXELS / (size.height * size.width)) ** 0.5)
        return Size(*(max(1, round(length * scale)) for length in size))

    def __call__(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        frames = iter(frames)
        if (first := next(frames, None)) is None:
            return
        size = Size.of(first)
        working = self.working_size(size)
        frames = (_checked(frame, size) for frame in chain([first], frames))
        if working == size:
            yield from self.method(frames)
        elif self.strategy == "resize":
            results = self.method(resize(frame, working) for frame in frames)
            yield from (resize(result, size) for result in results)
        else:
            yield from self._transferred(frames, working)

    def _transferred(self, frames: Iterable[np.ndarray], working: Size) -> Iterator[np.ndarray]:
        from suve.enhance.transfer import transfer_colours

        pairs = ((frame, resize(frame, working)) for frame in frames)
        for pair, result in keeping_tags(self.method, ((pair, pair[1]) for pair in pairs)):
            yield transfer_colours(*pair, result)


def _checked(frame: np.ndarray, size: Size) -> np.ndarray:
    if frame.dtype != np.uint8 or frame.shape != (*size, 3):
        raise SuveError(
            f"a clip's frames must be RGB uint8 (H,W,3) of one size, "
            f"but one is {frame.dtype} {frame.shape}"
        )
    return frame


def load_enhancer(
    weights: Path | None, method: str | None, compute: Compute, strategy: str = STRATEGIES[0]
) -> Enhancer:
    """From a UVENet or GUPDM checkpoint, or else one of `METHODS`, which need no weights."""
    if strategy not in STRATEGIES:
        raise SuveError(f"strategy {strategy!r} is none of {', '.join(STRATEGIES)}")
    if weights is None and method in METHODS:
        return Enhancer("udcp", _udcp)
    if weights is None or method is not None:
        raise SuveError(f"give either --weights FILE or --method {'|'.join(METHODS)}")
    checkpoint = read_checkpoint(weights, ("uvenet", "gupdm"))
    side = checkpoint.run.get("settings", {}).get("size", PUBLISHED_SIDE)

    from suve.enhance.networks import RUNNERS

    runner = RUNNERS[checkpoint.network](checkpoint, compute)
    return Enhancer(checkpoint.network, runner, side, strategy)


def _udcp(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    atmosphere = None
    for frame in frames:
        seen = gupdm_aug.estimate_atmosphere(frame)
        atmosphere = seen if atmosphere is None else atmosphere
        atmosphere = atmosphere + ATMOSPHERE_RATE * (seen - atmosphere)
        yield gupdm_aug.restore(
            frame, gupdm_aug.estimate_transmission(frame, atmosphere), atmosphere
        )
