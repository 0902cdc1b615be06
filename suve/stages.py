"""A frame, the stages that it goes through, and running them on threads."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from suve.compute import map_ahead
from suve.streams import batches

MOST_FRAMES_AHEAD = 96
USUAL_RATE = 30  # frames a second of a depth camera
USUAL_FOCAL = 519 / 640  # of the longer side: a Kinect's, and about a phone's


@dataclass
class Frame:
    """One moment of a clip, which each stage changes in place.

    `time` is in seconds from the clip's start, `colour` is RGB uint8, and `depth` is float32
    metres, with 0 for a hole until it is filled. `underwater` holds an image for each variant.
    `focal` is in pixels, with the principal point at the centre. `pose` is 4x4 and takes the
    camera's metres (x right, y down, z ahead) to the world's. `small`, `small_before` and `link`
    are how `suve.depth.steady` ties a frame to the one before.
    """

    number: int
    time: float
    colour: np.ndarray
    depth: np.ndarray
    measured: Any = None
    signature: Any = None
    underwater: Any = ()
    focal: float = 0
    pose: Any = None
    small: Any = None
    small_before: Any = None
    link: Any = None

    @cached_property
    def millimetres(self) -> np.ndarray:
        """The final depth, as it is rendered and stored: uint16, and never 0."""
        return np.rint(self.depth * np.float32(1000)).clip(1, 65535).astype(np.uint16)


class Stage(NamedTuple):
    """Work on a few frames. With `in_order` it gets them one after another, and may keep state."""

    work: Callable[[list[Any]], list[Any]]
    in_order: bool = False


def each(work: Callable[[Any], Any], in_order: bool = False) -> Stage:
    """The stage that does `work` on each frame, and drops those for which it gives None."""
    return Stage(lambda frames: [done for done in map(work, frames) if done is not None], in_order)


class Threads(NamedTuple):
    """A pool, and how many of its threads one clip keeps busy."""

    pool: Executor
    share: int


def run_stages(
    stages: Sequence[Stage], frames: Iterable[Any], threads: Threads | None = None, batch: int = 1
) -> Generator[Any, None, None]:
    """The frames, in order, after all the stages. Only a few are held at a time."""
    stream: Iterable[list[Any]] = batches(frames, batch)
    with ExitStack() as stack:
        # Neighbouring stages share one job, so that a frame stays in its core's cache.
        for in_order, group in groupby(stages, lambda stage: stage.in_order):
            work = partial(reduce, lambda some, stage: some and stage.work(some), [*group])
            if in_order or not threads:
                stream = map(work, stream)
            else:
                ahead = min(threads.share, MOST_FRAMES_AHEAD // batch) + 2
                stream = stack.enter_context(closing(map_ahead(threads.pool, work, stream, ahead)))
        for done in stream:
            yield from done
