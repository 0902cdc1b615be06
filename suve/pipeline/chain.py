"""The stages that turn RGB-D frames into underwater ones, for `suve build` and `suve.render`."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from suve.effects import Effect
from suve.images import Size, resize, resize_nearest
from suve.parts import Part
from suve.pipeline.crop import fit
from suve.renderers import VideoRenderer
from suve.renderers.choice import LoadedRenderer
from suve.stages import Frame, Stage, Threads, each, run_stages
from suve.streams import evenly_spaced
from suve.styles.style import Style

# Of the code that belongs to no source, renderer or effect. Raise one when its pixels change.
REVISIONS = {"fill": 1, "crop": 1, "styles": 1}
DEPTH_SAMPLES = 16


class Footage(NamedTuple):
    """A clip's frames before they are read. A frame for which a function gives None is dropped."""

    unread: Sequence[Any]
    read: Callable[[Any], Frame | None]
    register: Callable[[Frame], Frame | None] = lambda frame: frame


class Look(NamedTuple):
    """What is fixed for a whole video: each variant's style and effects, and the frames' size."""

    styles: Sequence[Style]
    size: Size
    crop: bool = True
    squeeze: bool = False
    effects: Sequence[tuple[Effect, Sequence[Mapping[str, Any]]]] = ()


def run_chain(
    footage: Footage,
    look: Look,
    renderer: LoadedRenderer,
    threads: Threads | None,
    write: Callable[[Frame], Any],
) -> tuple[list[dict[str, Any]], Generator[Any, None, None]]:
    """Each variant's parameters, and a stream of what `write` makes of each finished frame."""
    clean = [
        each(footage.read),
        each(footage.register),
        each(_fill),
        each(partial(_crop, look)),
    ]
    water = renderer.prepare(look.styles, look.size, _depth_samples(clean, footage.unread))
    stages = [
        *clean,
        Stage(partial(_submerge, water)),
        *(effect.stage(drawn) for effect, drawn in look.effects),
        each(write),
    ]
    return _parameters(look, water), run_stages(stages, footage.unread, threads, renderer.batch)


def raised_revisions(*parts: Part) -> dict[str, int]:
    """The revisions that a video records, of the chain and these parts: all that are not 1."""
    revisions = REVISIONS | {f"{part.kind.noun} {part.name}": part.revision for part in parts}
    return {name: revision for name, revision in revisions.items() if revision != 1}


def _fill(frame: Frame) -> Frame:
    from suve.depth.fill import fill_holes  # a build with nothing to do need not wait for Numba

    frame.measured, frame.depth = frame.depth > 0, fill_holes(frame.colour, frame.depth)
    return frame


def _crop(look: Look, frame: Frame) -> Frame:
    if look.crop:
        frame.colour = fit(frame.colour, look.size, resize, look.squeeze)
        frame.depth = fit(frame.depth, look.size, resize_nearest, look.squeeze)
        frame.measured = fit(frame.measured, look.size, resize_nearest, look.squeeze)
    return frame


def _submerge(water: VideoRenderer, frames: list[Frame]) -> list[Frame]:
    colours, depths = zip(*((frame.colour, frame.millimetres) for frame in frames), strict=True)
    variants = water.render(np.stack(colours), np.stack(depths))
    for index, frame in enumerate(frames):
        frame.underwater = variants[:, index]
    return frames


def _depth_samples(clean: Sequence[Stage], unread: Sequence[Any]) -> Iterator[np.ndarray]:
    """From all over the clip: at each place, the depth of the first usable frame."""
    for start, stop in pairwise([*evenly_spaced(len(unread), DEPTH_SAMPLES), len(unread)]):
        yield from (frame.millimetres for frame in islice(run_stages(clean, unread[start:stop]), 1))


def _parameters(look: Look, water: VideoRenderer) -> list[dict[str, Any]]:
    return [
        {"style": style.name, "light_field": style.light_field, "mean_colour": style.mean_colour}
        | {**water.parameters[k]}
        | {f"{e.name}_{key}": value for e, drawn in look.effects for key, value in drawn[k].items()}
        for k, style in enumerate(look.styles)
    ]
