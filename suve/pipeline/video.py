"""Building one video: decode, fill, crop, render, write. Every back end runs this."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from suve.compute import map_ahead
from suve.dataset.writer import PackedFrame, pack_frame, video_writer
from suve.errors import SuveError
from suve.files import as_text
from suve.images import Size, resize, resize_nearest
from suve.pipeline.crop import fit
from suve.renderers.choice import RendererChoice
from suve.renderers.interface import Renderer, VideoRenderer, batch_size, sample_places
from suve.renderers.style import Style
from suve.signatures import signature
from suve.sources.scene import RGBD, Frame, Scene, Unreadable, hash_frame
from suve.streams import batches

MOST_FRAMES_AHEAD = 96


@dataclass(frozen=True)
class VideoTask:
    """All that decides one video's pixels. `scene` holds only the frames that the stride keeps."""

    scene: Scene
    styles: Sequence[Style]
    size: Size
    renderer: RendererChoice
    recipe: Mapping[str, Any]
    path: Path


class BuiltVideo(NamedTuple):
    frames: int
    skipped: list[dict[str, Any]]


class _Prepared(NamedTuple):
    clean: np.ndarray
    depth: np.ndarray
    measured: np.ndarray
    signature: np.ndarray


class _Batch(NamedTuple):
    packed: list[PackedFrame]
    skipped: list[dict[str, Any]]
    hashes: list[bytes]
    unreadable: list[Frame]


def build_video(
    task: VideoTask,
    renderer: Renderer,
    pool: Executor,
    threads: int,
    advance: Callable[[int], object],
) -> BuiltVideo:
    """Frames go through `pool`, a few at a time. `advance` counts them, and may raise to stop."""
    frames, stamp = task.scene.frames, task.scene.stamp()
    video_renderer = renderer.prepare(task.styles, task.size, _depth_samples(task))
    step = batch_size(renderer)
    ahead = min(threads, MOST_FRAMES_AHEAD // step) + 2
    results = map_ahead(
        pool, partial(_build_batch, task, video_renderer), batches(frames, step), ahead
    )
    inputs, skipped, unreadable = hashlib.sha256(), [], []
    with video_writer(task.path, task.size, len(frames)) as writer, closing(results):
        for batch in results:
            for frame in batch.packed:
                writer.append(frame)
            skipped += batch.skipped
            unreadable += batch.unreadable
            inputs.update(b"".join(batch.hashes))
            advance(len(batch.packed) + len(batch.skipped))
        if unreadable and (task.scene.stamp() != stamp or any(map(_reads, unreadable))):
            raise SuveError("its source was out of reach for a while. Run the command again.")
        if not writer.numbers:
            raise _no_usable_frame(skipped[0]["reason"])
        variants = [
            {"style": s.name, "light_field": s.light_field, "mean_colour": s.mean_colour, **water}
            for s, water in zip(task.styles, video_renderer.parameters, strict=True)
        ]
        writer.finish(
            task.scene.room,
            task.recipe,
            inputs.hexdigest(),
            variants,
            skipped,
            inputs_stamp="" if unreadable else stamp,  # so that a rerun tries those frames again
            weights_name=as_text(weights.name) if (weights := task.renderer.weights) else "",
            weights_terms=task.renderer.terms,
        )
    return BuiltVideo(len(writer.numbers), skipped)


def _build_batch(task: VideoTask, renderer: VideoRenderer, frames: Sequence[Frame]) -> _Batch:
    batch, prepared = _Batch([], [], [], []), {}
    for frame in frames:
        try:
            contents = frame.read()
            batch.hashes.append(hash_frame(frame.number, contents))
            prepared[frame.number] = _prepare(task.scene.load(contents), task)
        except SuveError as error:
            batch.skipped.append({"frame": frame.number, "reason": as_text(str(error))})
            if isinstance(error, Unreadable):
                batch.unreadable.append(frame)
    if prepared:
        variants = renderer.render(
            np.stack([frame.clean for frame in prepared.values()]),
            np.stack([frame.depth for frame in prepared.values()]),
        )
        for index, (number, (clean, *rest)) in enumerate(prepared.items()):
            batch.packed.append(pack_frame(number, clean, variants[:, index], *rest))
    return batch


def _reads(frame: Frame) -> bool:
    try:
        return bool(frame.read())
    except SuveError:
        return False


def _prepare(frame: RGBD, task: VideoTask) -> _Prepared:
    from suve.depth.fill import fill_holes, to_millimetres

    size, squeeze = task.size, "fit" not in task.recipe
    return _Prepared(
        fit(frame.rgb, size, resize, squeeze),
        to_millimetres(fit(fill_holes(*frame), size, resize_nearest, squeeze)),
        fit(frame.depth > 0, size, resize_nearest, squeeze),
        signature(frame.rgb),
    )


def _depth_samples(task: VideoTask) -> Iterator[np.ndarray]:
    """For each sample place, the depth of the first usable frame before the next place."""
    frames = task.scene.frames
    places = sample_places(len(frames))
    problems = []
    for start, stop in zip(places, [*places[1:], len(frames)], strict=True):
        for frame in frames[start:stop]:
            try:
                yield _prepare(task.scene.load(frame.read()), task).depth
                break
            except SuveError as error:
                problems.append(str(error))
    if len(problems) == len(frames):
        raise _no_usable_frame(problems[0])


def _no_usable_frame(first_reason: str) -> SuveError:
    return SuveError(f"no frame is usable; the first: {first_reason}")
