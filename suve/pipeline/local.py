"""Running videos on this machine's cores and GPUs."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from suve.compute import frame_pool
from suve.pipeline.video import BuiltVideo, VideoTask, build_video
from suve.renderers.interface import Renderer

# While one video starts or is flushed to disk, the others keep the frame threads busy.
VIDEOS_AT_ONCE = 4

Advance = Callable[[str, int], object]
Outcomes = Generator[tuple[VideoTask, BuiltVideo | BaseException], None, None]


def run_locally(
    tasks: Sequence[VideoTask], advance: Advance, devices: Sequence[str], jobs: int
) -> Outcomes:
    """Each task's outcome, as it ends. Closing the generator stops the rest cleanly."""
    renderers = [tasks[0].renderer.load(device) for device in devices]
    at_once = max(min(jobs, VIDEOS_AT_ONCE), len(devices))
    idle: SimpleQueue[Renderer] = SimpleQueue()
    for slot in range(at_once):
        idle.put(renderers[slot % len(renderers)])
    stopping = threading.Event()

    def build(task: VideoTask) -> BuiltVideo:
        def count(frames: int) -> None:
            if stopping.is_set():
                raise CancelledError
            advance(task.scene.name, frames)

        renderer = idle.get()
        try:
            return build_video(task, renderer, frames, jobs, count)
        finally:
            idle.put(renderer)

    with frame_pool(jobs) as frames, ThreadPoolExecutor(at_once) as videos:
        try:
            running = {videos.submit(build, task): task for task in tasks}
            for future in as_completed(running):
                yield running[future], future.exception() or future.result()
        finally:
            stopping.set()
            videos.shutdown(cancel_futures=True)
