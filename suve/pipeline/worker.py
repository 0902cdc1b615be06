"""What runs inside a Dask worker. Its tasks are threads of one process."""

import math
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from suve.compute import fastest_precision, find_devices, frame_pool
from suve.effects.variants import Variety
from suve.errors import SuveError
from suve.pipeline.chain import raised_revisions
from suve.pipeline.local import VIDEOS_AT_ONCE
from suve.pipeline.video import BuiltVideo, VideoTask, build_video
from suve.renderers.choice import LoadedRenderer, RendererChoice
from suve.settings import bundled
from suve.sources.scene import find_unreadable
from suve.stages import Threads

PROGRESS_SECONDS = 0.25
SHARE_IT = (
    "Every worker needs the source, the weights and --out on shared storage, at the same paths."
)


class WorkerFault(Exception):
    """The worker, not the scene, is at fault. The message continues "a worker on HOST"."""


@dataclass(frozen=True)
class Order:
    """One video to build. It is wanted for as long as the file `ticket` exists."""

    task: VideoTask
    key: str
    progress_topic: str
    ticket: Path
    device: str
    jobs: int | None


def check_device(device: str) -> list[str]:
    try:
        return find_devices(device)
    except SuveError as error:
        raise WorkerFault(f"cannot use --device: {error}") from None


def best_precision(device: str) -> str:
    return fastest_precision(check_device(device)[0])


def fulfil(order: Order) -> tuple[BuiltVideo | SuveError, dict[int, str]]:
    """Build a video. Its unreadable frames are named: only the client can tell why."""
    from distributed import get_worker

    dask, task = get_worker(), order.task
    if not order.ticket.exists() or not os.access(order.ticket.parent, os.W_OK):
        raise WorkerFault(f"cannot see or write to the build's {order.ticket.parent}. {SHARE_IT}")
    own = raised_revisions(task.renderer.part, *Variety.of_settings(task.settings).parts)
    ordered = task.settings.get("revisions", {}), task.settings.get("source_revision", 1)
    if (own, task.source.revision) != ordered:
        raise WorkerFault("cannot run this build: its parts have other revisions. Update its suve.")
    threads = order.jobs or dask.state.nthreads
    # Dask may run a video for each thread. Together they hold as few frames as a local build.
    share = min(threads, math.ceil(threads * VIDEOS_AT_ONCE / dask.state.nthreads))
    done, told_at = 0, -math.inf

    def count(frames: int) -> None:
        nonlocal done, told_at
        # Dask marks the tasks of a client that has gone, but cannot stop their threads.
        state = dask.state.tasks.get(order.key)
        if not state or state.state == "cancelled" or not order.ticket.exists():
            raise CancelledError
        done += frames
        if time.monotonic() - told_at > PROGRESS_SECONDS:
            dask.log_event(order.progress_topic, (task.scene.name, done))
            told_at = time.monotonic()

    try:
        with _SHARED.use(task.renderer, order.device, threads) as (renderer, pool):
            built = build_video(task, renderer, Threads(pool, share), count)
        count(0)
    except SuveError as error:
        return error, find_unreadable(task.scene.frames)
    except CancelledError:
        task.path.unlink(missing_ok=True)
        raise
    skipped = {frame["frame"] for frame in built.skipped}
    return built, find_unreadable(frame for frame in task.scene.frames if frame.number in skipped)


class SharedRenderers:
    """The renderers and the frame threads that a worker's tasks share.

    `frame_pool` changes process-wide settings, so there is one at a time: the first task opens it,
    the last closes it, and a build with other settings waits for its turn.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._settings: tuple[RendererChoice, str, int] | None = None
        self._renderers: list[LoadedRenderer] = []
        self._users: Counter[int] = Counter()
        self._opened = ExitStack()

    @contextmanager
    def use(
        self, choice: RendererChoice, device: str, threads: int
    ) -> Iterator[tuple[LoadedRenderer, Executor]]:
        """The renderer of the least busy device, and the pool."""
        settings = choice, device, threads
        with self._changed:
            self._changed.wait_for(lambda: settings == self._settings or not self._users.total())
            if settings != self._settings:
                self._renderers, self._settings = _load(choice, device), settings
            if not self._users.total():
                self._pool = self._opened.enter_context(frame_pool(threads))
            # Ties fall at random, or all the workers of one machine would take its first GPU.
            slot = min(range(len(self._renderers)), key=lambda s: (self._users[s], random.random()))
            self._users[slot] += 1
        try:
            yield self._renderers[slot], self._pool
        finally:
            with self._changed:
                self._users[slot] -= 1
                if not self._users.total():
                    self._opened.close()
                    self._changed.notify_all()


def _load(choice: RendererChoice, device: str) -> list[LoadedRenderer]:
    if choice.weights and not choice.weights.exists():
        # suve may be installed at another path here. Loading checks the weights' hash.
        own = bundled("suve_models", choice.weights.name)
        if not own.exists():
            raise WorkerFault(f"cannot see {choice.weights}. {SHARE_IT}")
        choice = replace(choice, weights=own)
    try:
        return [choice.load(name) for name in choice.devices(device)]
    except (SuveError, OSError) as error:
        raise WorkerFault(f"cannot load the renderer: {error}") from None


_SHARED = SharedRenderers()
