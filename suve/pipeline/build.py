"""A whole build: lock the folder, plan, run the videos, and account for each."""

import errno
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from suve.compute import find_devices, frame_pool, usable_cores
from suve.dataset.split import remove_split
from suve.errors import SuveError, counted
from suve.files import locked, remove_partials
from suve.pipeline.local import Advance, Outcomes, run_locally
from suve.pipeline.plan import plan_build
from suve.pipeline.recipe import Recipe
from suve.pipeline.video import BuiltVideo, VideoTask
from suve.renderers.choice import choose_renderer
from suve.sources.scene import Source

Backend = Callable[[Sequence[VideoTask], Advance], Outcomes]

# The cafe scene's bytes for each pixel of a frame: the clean frame and depth, and each variant.
BYTES_A_PIXEL, BYTES_A_VARIANT_PIXEL = 2.7, 1.7


@dataclass
class Report:
    renderer: str
    already_built: int
    built: dict[str, BuiltVideo] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def build_dataset(
    source: Source,
    recipe: Recipe,
    folder: Path,
    say: Callable[[str], None],
    *,
    device: str = "auto",
    jobs: int | None = None,
    overwrite: bool = False,
    backend: Backend | None = None,
) -> Report:
    """Build what `folder` lacks. A scene that fails is reported and stops no other."""
    devices, jobs = find_devices(device), jobs or usable_cores()
    renderer = choose_renderer(recipe.renderer, recipe.weights, recipe.precision, devices[0])
    for note in source.notes:
        say(note)
    with locked(folder):
        remove_partials(folder / "videos")
        with frame_pool(jobs) as pool:
            plan = plan_build(source, recipe, renderer, folder, overwrite, pool, say)
        _require_space(plan.tasks, folder, say)
        if plan.replaces_videos:
            remove_split(folder)
        plan.split.write(folder)
        report = Report(renderer.name, plan.already_built, failures=dict(plan.split.failed))
        if plan.tasks:
            _run(plan.tasks, backend or partial(run_locally, devices=devices, jobs=jobs), report)
        replace(plan.split, failed=report.failures).write(folder)
    return report


def _require_space(tasks: Sequence[VideoTask], folder: Path, say: Callable[[str], None]) -> None:
    needed = sum(
        len(task.scene.frames)
        * task.size.height
        * task.size.width
        * (BYTES_A_PIXEL + BYTES_A_VARIANT_PIXEL * len(task.styles))
        - (task.path.stat().st_size if task.path.exists() else 0)
        for task in tasks
    )
    if needed > (free := shutil.disk_usage(folder).free):
        raise SuveError(
            f"the build needs about {needed / 1e9:.3g} GB, but the disk of {folder} has "
            f"{free / 1e9:.3g} GB free. Free some, or use another --out, a smaller --size "
            "or a larger --stride."
        )


def _run(tasks: Sequence[VideoTask], backend: Backend, report: Report) -> None:
    total = sum(len(task.scene.frames) for task in tasks)
    done: Counter[str] = Counter()
    counting = threading.Lock()
    label = f"Building {counted(len(tasks), 'video')} with {report.renderer}"

    with tqdm(desc=label, total=total, unit="frame", smoothing=0.05, mininterval=0.5) as bar:

        def advance(name: str, frames: int) -> None:
            with counting:
                done[name] += frames
                bar.update(frames)

        with closing(backend(tasks, advance)) as outcomes:
            for task, outcome in outcomes:
                name = task.scene.name
                advance(name, len(task.scene.frames) - done[name])
                if isinstance(outcome, BuiltVideo):
                    report.built[name] = outcome
                elif getattr(outcome, "errno", 0) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise SuveError(
                        f"the disk is full: {task.path} could not be written ({outcome}). "
                        "Finished videos are kept. Free some space and run the command again."
                    )
                else:
                    expected = isinstance(outcome, SuveError)
                    report.failures[name] = str(outcome) if expected else repr(outcome)
