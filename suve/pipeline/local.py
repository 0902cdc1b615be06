"""Running videos on this machine's cores and GPUs."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from queue import SimpleQueue

from suve.compute import fastest_precision, frame_pool
from suve.pipeline.backend import Advance, Outcomes, SomeTask
from suve.pipeline.video import BuiltVideo, CountFrames, VideoTask, build_video
from suve.renderers.choice import LoadedRenderer
from suve.stages import Threads

# While one video starts or is flushed to disk, the others keep the frame threads busy.
VIDEOS_AT_ONCE = 4


@dataclass(frozen=True)
class ThisMachine:
    devices: Sequence[str]
    jobs: int

    def fastest_precision(self) -> str:
        return fastest_precision(self.devices[0])

    def run(self, tasks: Sequence[VideoTask], advance: Advance) -> Outcomes[VideoTask]:
        renderers = [tasks[0].renderer.load(device) for device in self.devices]
        at_once = max(min(self.jobs, VIDEOS_AT_ONCE), len(renderers))
        idle: SimpleQueue[LoadedRenderer] = SimpleQueue()
        for slot in range(at_once):
            idle.put(renderers[slot % len(renderers)])

        def build(task: VideoTask, threads: Threads, count: CountFrames) -> BuiltVideo:
            renderer = idle.get()
            try:
                return build_video(task, renderer, threads, count)
            finally:
                idle.put(renderer)

        return run_on_threads(build, tasks, advance, self.jobs, at_once)


def run_on_threads(
    write: Callable[[SomeTask, Threads, CountFrames], BuiltVideo],
    tasks: Sequence[SomeTask],
    advance: Advance,
    jobs: int,
    at_once: int = VIDEOS_AT_ONCE,
) -> Outcomes[SomeTask]:
    """Write `at_once` videos at a time, whose frames share `jobs` threads."""
    stopping = threading.Event()

    def run(task: SomeTask) -> BuiltVideo:
        done = 0

        def count(frames: int) -> None:
            nonlocal done
            if stopping.is_set():
                raise CancelledError
            advance(task.scene.name, done := done + frames)

        return write(task, Threads(pool, jobs), count)

    with frame_pool(jobs) as pool, ThreadPoolExecutor(at_once) as videos:
        try:
            running = {videos.submit(run, task): task for task in tasks}
            for future in as_completed(running):
                yield running[future], future.exception() or future.result()
        finally:
            stopping.set()
            videos.shutdown(cancel_futures=True)
