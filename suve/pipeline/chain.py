"""The stages that turn RGB-D frames into underwater ones, for `suve build` and `suve.render`."""

from collections.abc import Callable, Generator, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np

from suve.effects.submerge import water_stages
from suve.effects.variants import DrawnVariant
from suve.images import Size, resize, resize_nearest
from suve.parts import Part
from suve.pipeline.crop import fit, magnification
from suve.renderers.choice import LoadedRenderer
from suve.stages import USUAL_FOCAL, Frame, Threads, each, run_stages
from suve.streams import evenly_spaced
from suve.styles.grade import fit_grade

# Of the code that belongs to no source, renderer or effect. Raise one when its pixels change.
REVISIONS = {"fill": 1, "crop": 1, "styles": 1, "grade": 1, "steady": 1}


class Footage(NamedTuple):
    """A clip's frames before they are read. A frame for which a function gives None is dropped."""

    unread: Sequence[Any]
    read: Callable[[Any], Frame | None]
    register: Callable[[Frame], Frame | None] = lambda frame: frame


class Look(NamedTuple):
    """What is fixed for a whole video: its variants, and the frames' size.

    Without a `grade_seed`, the colours stay the source's.
    """

    variants: Sequence[DrawnVariant]
    size: Size
    crop: bool = True
    squeeze: bool = False
    grade_seed: int | None = None
    steady: bool = True
    soft_edges: bool = True


class Chain(NamedTuple):
    """What was drawn for the video and for each variant, and the stream of its finished frames."""

    video: dict[str, Any]
    variants: list[dict[str, Any]]
    frames: Generator[Any, None, None]


class _CleanFrames:
    """Reads, fills and crops each frame once, though a few are looked at before their turn."""

    def __init__(self, footage: Footage, look: Look, samples: int, threads: Threads | None) -> None:
        self.unread, self.threads = footage.unread, threads
        self.stages = [
            each(footage.read),
            each(footage.register),
            each(_fill),
            each(partial(_crop, look)),
        ]
        self.spans = pairwise([*evenly_spaced(len(self.unread), samples), len(self.unread)])
        self.early: dict[int, Frame] = {}

    def take(self, index: int) -> Frame | None:
        return self.early.pop(index, None) or next(
            run_stages(self.stages, [self.unread[index]]), None
        )

    def samples(self) -> Iterator[Frame]:
        """From all over the clip, the first usable frame at each place. Made once, if read."""
        self.early.update(run_stages([each(self._first_usable)], self.spans, self.threads))
        yield from map(copy, self.early.values())

    def _first_usable(self, span: tuple[int, int]) -> tuple[int, Frame] | None:
        return next(((index, frame) for index in range(*span) if (frame := self.take(index))), None)


def run_chain(
    footage: Footage,
    look: Look,
    renderer: LoadedRenderer,
    threads: Threads | None,
    write: Callable[[Frame], Any],
) -> Chain:
    """Start a clip. Its stream holds what `write` makes of each finished frame."""
    from suve.depth.steady import steady_stages

    clean = _CleanFrames(footage, look, renderer.sampled_frames, threads)
    stages, video = [each(clean.take)], {}
    if look.steady and len(footage.unread) > 1:
        stages += steady_stages()
    if look.grade_seed is not None:
        colours = [frame.colour for frame in clean.samples()]
        video["grade"] = fit_grade(colours, np.random.default_rng(look.grade_seed))
        stages.append(each(partial(_grade, video["grade"])))
    variants = []
    if look.variants:
        styles, effects, _ = zip(*look.variants, strict=True)
        water = renderer.prepare(styles, look.size, (f.millimetres for f in clean.samples()))
        stages += water_stages(water, effects, look.soft_edges)
        variants = [
            {**variant.attributes(), **parameters}
            for variant, parameters in zip(look.variants, water.parameters, strict=True)
        ]
    indices = range(len(footage.unread))
    return Chain(
        video, variants, run_stages([*stages, each(write)], indices, threads, renderer.batch)
    )


def raised_revisions(*parts: Part) -> dict[str, int]:
    """The revisions that a video records, of the chain and these parts: all that are not 1."""
    revisions = REVISIONS | {f"{part.kind.noun} {part.name}": part.revision for part in parts}
    return {name: revision for name, revision in revisions.items() if revision != 1}


def _fill(frame: Frame) -> Frame:
    from suve.depth.fill import fill_holes  # a build with nothing to do need not wait for Numba

    if frame.measured is None:
        frame.measured = frame.depth > 0
    frame.depth = fill_holes(frame.colour, frame.depth)
    return frame


def _crop(look: Look, frame: Frame) -> Frame:
    frame.focal = frame.focal or USUAL_FOCAL * max(frame.depth.shape)
    if look.crop:
        frame.focal *= magnification(Size.of(frame.depth), look.size)
        frame.colour = fit(frame.colour, look.size, resize, look.squeeze)
        frame.depth = fit(frame.depth, look.size, resize_nearest, look.squeeze)
        frame.measured = fit(frame.measured, look.size, resize_nearest, look.squeeze)
    return frame


def _grade(table: np.ndarray, frame: Frame) -> Frame:
    frame.colour = cv2.LUT(frame.colour, table[None])
    return frame
