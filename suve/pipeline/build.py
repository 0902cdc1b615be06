"""A whole build: lock the folder, plan, run the videos, and account for each."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from suve.compute import frame_pool, usable_cores
from suve.dataset.folder import changing
from suve.dataset.format import stores_water
from suve.dataset.split import remove_split
from suve.errors import SuveError, counted
from suve.files import require_space
from suve.pipeline.backend import BuildReport, run_and_report
from suve.pipeline.cluster import Cluster
from suve.pipeline.demo import set_demo_aside
from suve.pipeline.local import ThisMachine
from suve.pipeline.plan import Planner
from suve.pipeline.recipe import Setup
from suve.pipeline.video import VideoTask

# The cafe scene's bytes for each pixel of a frame: the clean frame and depth, and each variant.
BYTES_A_PIXEL, BYTES_A_VARIANT_PIXEL = 2.7, 1.7


def build_dataset(
    setup: Setup,
    path: Path,
    folder: Path,
    device: str = "auto",
    jobs: int | None = None,
    overwrite: bool = False,
    cluster: Cluster | None = None,
) -> BuildReport:
    """Build what `folder` lacks of the scenes at `path`. One that fails stops no other."""
    found = setup.source.find(path, **setup.source.options)
    if any(scene.earlier for scene in found.scenes) and path.resolve() == folder.resolve():
        raise SuveError(f"{path} cannot be built over itself. Give another --out.")
    jobs, renderer = jobs or usable_cores(), setup.renderer
    backend = cluster or ThisMachine(renderer.devices(device), jobs)
    if renderer.precision == "auto":
        renderer = replace(renderer, precision=backend.fastest_precision())
    if setup.source.name != "demo":
        set_demo_aside(folder)
    with changing(folder):
        planner = Planner(setup._replace(renderer=renderer), found, folder)
        with frame_pool(jobs) as pool:
            tasks = planner.plan(overwrite, pool)
        advice = "use another --out, a smaller --size or a larger --stride"
        require_space(folder, _bytes_needed(tasks), advice)
        already_built = len(planner.scenes) - len(tasks)
        report = BuildReport(renderer.part.name, already_built, failures=dict(planner.failures))
        while True:
            if planner.voids_split(tasks):
                remove_split(folder)
            replace(planner.split, failed=report.failures).write(folder)
            if not tasks:
                return report
            label = f"Building {counted(len(tasks), 'video')} with {renderer.part.name}"
            run_and_report(tasks, backend.run, label, report)
            tasks = planner.revise()


def _bytes_needed(tasks: Sequence[VideoTask]) -> float:
    return sum(
        len(task.scene.frames)
        * math.prod(task.look.size)
        * (
            BYTES_A_PIXEL
            + BYTES_A_VARIANT_PIXEL * task.settings["variants"] * stores_water(task.settings)
        )
        - (task.path.stat().st_size if task.path.exists() else 0)
        for task in tasks
    )
