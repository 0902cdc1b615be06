"""Building one video: its scene's files go through the chain into its own file."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from suve.dataset.writer import pack_frame, video_writer
from suve.effects.variants import DrawnVariant
from suve.errors import SuveError
from suve.files import as_text
from suve.images.signatures import signature
from suve.pipeline.chain import Footage, Look, run_chain
from suve.renderers.choice import LoadedRenderer, RendererChoice
from suve.sources import Source
from suve.sources.scene import FrameFiles, Scene, Unreadable, find_unreadable, hash_frame
from suve.stages import Frame, Threads

CountFrames = Callable[[int], object]


@dataclass(frozen=True)
class VideoTask:
    """All that decides one video's pixels. `scene` holds only the frames that the stride keeps.

    `look` gets its variants from `draw` only at the build, so that planning stays quick.
    """

    source: Source
    scene: Scene
    look: Look
    draw: Callable[[], list[DrawnVariant]]
    renderer: RendererChoice
    settings: Mapping[str, Any]
    path: Path


class BuiltVideo(NamedTuple):
    frames: int
    skipped: list[dict[str, Any]]


class _SceneReader:
    """Reads a scene's frames on any thread, and notes each one's hash or why it was skipped."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.files = scene, {files.number: files for files in scene.frames}
        self.hashes: dict[int, bytes] = {}
        self.errors: dict[int, SuveError] = {}

    def read(self, files: FrameFiles) -> Frame | None:
        self.errors.pop(files.number, None)
        try:
            contents = files.read()
            self.hashes[files.number] = hash_frame(files.number, contents)
            return Frame(files.number, self.scene.time_of(files), *self.scene.decode(*contents))
        except SuveError as error:
            return self._skip(files.number, error)

    def register(self, frame: Frame) -> Frame | None:
        name = self.files[frame.number].blobs[-1].name
        try:
            frame.colour, frame.depth = self.scene.register(frame.colour, frame.depth, name)
        except SuveError as error:
            return self._skip(frame.number, error)
        frame.focal = self.scene.earlier.focal if self.scene.earlier else 0
        if not self.scene.measured:
            frame.measured = np.zeros(frame.depth.shape, bool)
        frame.signature = signature(frame.colour)
        return frame

    def _skip(self, number: int, error: SuveError) -> Any:
        # A copy, without the frames in its traceback.
        self.errors[number] = type(error)(as_text(str(error)))
        if len(self.errors) == len(self.files):
            raise SuveError(f"no frame is usable; the first: {self.errors[min(self.errors)]}")


def build_video(
    task: VideoTask, renderer: LoadedRenderer, threads: Threads, count: CountFrames
) -> BuiltVideo:
    """Write the task's file. `count` is told of each frame, and may raise to stop."""
    scene, stamp, reader = task.scene, task.scene.stamp(), _SceneReader(task.scene.prepared())
    footage = Footage(scene.frames, reader.read, reader.register)
    look = task.look._replace(variants=task.draw())
    video, variants, packed = run_chain(footage, look, renderer, threads, pack_frame)
    if scene.earlier and scene.earlier.grade is not None:
        video["grade"] = scene.earlier.grade
    with video_writer(task.path, task.look.size, len(scene.frames)) as writer, closing(packed):
        for frame in packed:
            writer.append(frame)
            count(1)
        errors = sorted(reader.errors.items())
        unread = [reader.files[number] for number, error in errors if isinstance(error, Unreadable)]
        if unread and (scene.stamp() != stamp or len(find_unreadable(unread)) < len(unread)):
            raise SuveError("its source was out of reach for a while. Run the command again.")
        skipped = [{"frame": number, "reason": str(error)} for number, error in errors]
        writer.finish(
            scene.room,
            task.settings,
            hashlib.sha256(b"".join(reader.hashes[n] for n in sorted(reader.hashes))).hexdigest(),
            variants,
            skipped,
            inputs_stamp="" if unread else stamp,  # so that a rerun tries those frames again
            weights_name=as_text(weights.name) if (weights := task.renderer.weights) else "",
            weights_terms=task.renderer.terms,
            **video,
        )
    return BuiltVideo(len(writer.numbers), skipped)
