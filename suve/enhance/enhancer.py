"""One interface to every method, and the size at which a method sees large frames."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from suve.checkpoints import read_checkpoint
from suve.checkpoints.seen import read_seen
from suve.compute import Compute
from suve.enhance.methods import Method
from suve.errors import SuveError
from suve.images import Size, resize
from suve.parts import METHODS, NETWORKS
from suve.settings import Given, bundled
from suve.streams import Transform, keeping_tags

DEFAULT_METHOD = "realtime"
STRATEGIES = ("transfer", "native", "resize")
PUBLISHED_SIDE = 256
# Either network stays within 8 GB up to here, even in float32.
MOST_NATIVE_PIXELS = 1088 * 1920
# Whether networks may gather frames into batches. It reaches them through whatever wraps them.
BATCHING = ContextVar("batching", default=True)


@contextmanager
def batching(allowed: bool) -> Iterator[None]:
    """Without batches, a network reads only as far ahead as its window, as a live source needs."""
    token = BATCHING.set(allowed)
    try:
        yield
    finally:
        BATCHING.reset(token)


@dataclass(frozen=True)
class Enhancer:
    """Call it on the RGB uint8 frames of one clip, to get as many back, of the same size.

    `trained_size` is the method's, and `strategy` says how larger frames are treated.
    `seen` holds the signatures of what it was `trained_on` and `validated_on`.
    """

    name: str
    method: Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]]
    trained_size: int | None = None
    strategy: str = STRATEGIES[0]
    about: Mapping[str, Any] = field(default_factory=dict)
    seen: Mapping[str, np.ndarray] = field(default_factory=dict)
    compute: Compute = field(default_factory=Compute)

    def working_size(self, size: Size) -> Size:
        if self.trained_size is None:
            return size
        if self.strategy != "native":  # squeezed into a square, as in training
            return Size(*(min(length, self.trained_size) for length in size))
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
    weights: Path | None,
    method: str | None,
    compute: Compute | Callable[[], Compute],
    strategy: str = STRATEGIES[0],
    *,
    strength: float = 1,
    given: Given | None = None,
) -> Enhancer:
    """The enhancer that a checkpoint holds, or else a method, with its settings from `given`.

    With a `strength` below 1, the result is blended with the original. `compute` may be a
    function, which is called only for a network that runs in torch.
    """
    if strategy not in STRATEGIES:
        raise SuveError(f"strategy {strategy!r} is none of {', '.join(STRATEGIES)}")
    if not 0 <= strength <= 1:
        raise SuveError(f"strength is {strength:g}, but must be from 0 to 1")
    checkpoint = read_checkpoint(weights, NETWORKS.files()) if weights else None
    if checkpoint and method not in (None, checkpoint.network):
        raise SuveError(f"{weights} is not for {method}. Give either --weights or --method.")
    name, size = checkpoint.network if checkpoint else method or DEFAULT_METHOD, None
    used = Compute()
    if checkpoint and name not in METHODS.files():
        if not (part := NETWORKS.load(name)).runner:
            raise SuveError(f"{weights} holds {name} weights, which do not enhance")
        used = compute() if callable(compute) else compute
        run = part.runner(checkpoint, used)
        size = checkpoint.run.get("settings", {}).get("size", PUBLISHED_SIDE)
    else:
        part = Method.named(name, given or Given())
        run = partial(part.enhance, **part.options)
        if part.bundled:
            checkpoint = checkpoint or read_checkpoint(bundled("suve_models", part.bundled), [name])
            run = partial(run, checkpoint=checkpoint)
    about = part.described() | ({"terms": checkpoint.terms} if checkpoint else {})
    seen = read_seen(checkpoint.run) if checkpoint else {}
    run = run if strength == 1 else partial(_weakened, run, strength)
    return Enhancer(name, run, size, strategy, about, seen, used)


def _weakened(
    method: Transform, strength: float, frames: Iterable[np.ndarray]
) -> Iterator[np.ndarray]:
    for frame, result in keeping_tags(method, ((frame, frame) for frame in frames)):
        yield cv2.addWeighted(result, strength, frame, 1 - strength, 0)
