"""A whole build: lock the folder, plan, run the videos, and account for each."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from suve.compute import frame_pool, usable_cores
from suve.dataset.folder import changing
from suve.dataset.format import DamagedFile
from suve.dataset.split import read_sides, remove_split
from suve.errors import counted
from suve.files import require_space
from suve.pipeline.backend import Backend, BuildReport, run_and_report
from suve.pipeline.demo import set_demo_aside
from suve.pipeline.local import ThisMachine
from suve.pipeline.plan import Plan, Planner
from suve.pipeline.recipe import Setup
from suve.pipeline.video import VideoTask

# The cafe scene's bytes for each pixel of a frame: the clean frame and depth, and each variant.
BYTES_A_PIXEL, BYTES_A_VARIANT_PIXEL = 2.7, 1.7


def build_dataset(
    setup: Setup,
    path: Path,
    folder: Path,
    *,
    device: str = "auto",
    jobs: int | None = None,
    overwrite: bool = False,
    backend: Backend | None = None,
) -> BuildReport:
    """Build what `folder` lacks of the scenes at `path`. One that fails stops no other."""
    found = setup.source.find(path, **setup.source.options)
    jobs, renderer = jobs or usable_cores(), setup.renderer
    backend = backend or ThisMachine(renderer.devices(device), jobs)
    if renderer.precision == "auto":
        renderer = replace(renderer, precision=backend.fastest_precision())
    if setup.source.name != "demo":
        set_demo_aside(folder)
    with changing(folder):
        planner = Planner(setup._replace(renderer=renderer), found, folder)
        with frame_pool(jobs) as pool:
            plan = planner.plan(overwrite, pool)
        advice = "use another --out, a smaller --size or a larger --stride"
        require_space(folder, _bytes_needed(plan.tasks), advice)
        already_built = len(planner.scenes) - len(plan.tasks)
        report = BuildReport(renderer.part.name, already_built, failures=dict(plan.split.failed))
        while True:
            if _voids_split(planner, plan):
                remove_split(folder)
            replace(plan.split, failed=report.failures).write(folder)
            if not plan.tasks:
                return report
            label = f"Building {counted(len(plan.tasks), 'video')} with {renderer.part.name}"
            run_and_report(plan.tasks, backend.run, label, report)
            plan = planner.revise(plan)


def _voids_split(planner: Planner, plan: Plan) -> bool:
    """Whether the split files would name other pixels or other sides than the plan does."""
    finished, sides = planner.finished, plan.split.sides
    if not finished or any(task.scene.name in finished for task in plan.tasks):
        return True
    if planner.listed is None and sides == planner.earlier.sides:
        return False  # `suve split --lists` may have chosen other sides
    try:
        split = read_sides(planner.folder)
    except DamagedFile:
        return True
    return any(
        sides.get(name) != split.get(name)
        for name in (*split, *(planner.listed or ()))
        if name in finished
    )


def _bytes_needed(tasks: Sequence[VideoTask]) -> float:
    return sum(
        len(task.scene.frames)
        * math.prod(task.look.size)
        * (BYTES_A_PIXEL + BYTES_A_VARIANT_PIXEL * len(task.look.styles))
        - (task.path.stat().st_size if task.path.exists() else 0)
        for task in tasks
    )
