"""The progress and the report that local builds, cluster builds and imports share."""

import errno
import threading
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from tqdm import tqdm

from suve.compute import out_of_gpu_memory
from suve.errors import SuveError
from suve.pipeline.video import BuiltVideo
from suve.sources.scene import Scene


class AnyTask(Protocol):
    """A scene to be turned into the video file at `path`."""

    @property
    def scene(self) -> Scene: ...

    @property
    def path(self) -> Path: ...


SomeTask = TypeVar("SomeTask", bound=AnyTask)
# Is told a video's name, and how many of its frames are done in all.
Advance = Callable[[str, int], object]
# Each task's outcome, as it ends. Closing the generator stops the rest cleanly.
Outcomes = Generator[tuple[SomeTask, BuiltVideo | BaseException], None, None]


@dataclass
class BuildReport:
    """What became of each video. `renderer` is None for an import."""

    renderer: str | None
    already_built: int
    built: dict[str, BuiltVideo] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def run_and_report(
    tasks: Sequence[SomeTask],
    run: Callable[[Sequence[SomeTask], Advance], Outcomes[SomeTask]],
    label: str,
    report: BuildReport,
) -> None:
    total = sum(len(task.scene.frames) for task in tasks)
    done: Counter[str] = Counter()
    counting = threading.Lock()

    with tqdm(desc=label, total=total, unit="frame", smoothing=0.05, mininterval=0.5) as bar:

        def advance(name: str, frames: int) -> None:
            with counting:
                # A video starts again when its worker dies; its frames are counted once.
                bar.update(max(frames - done[name], 0))
                done[name] = max(frames, done[name])

        with closing(run(tasks, advance)) as outcomes:
            for task, outcome in outcomes:
                name = task.scene.name
                advance(name, len(task.scene.frames))
                if isinstance(outcome, BuiltVideo):
                    report.built[name] = outcome
                elif getattr(outcome, "errno", 0) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise SuveError(
                        f"the disk is full: {task.path} could not be written ({outcome}). "
                        "Finished videos are kept. Free some space and run the command again."
                    )
                elif message := out_of_gpu_memory(outcome):
                    raise SuveError(message)
                else:
                    expected = isinstance(outcome, SuveError)
                    report.failures[name] = str(outcome) if expected else repr(outcome)
