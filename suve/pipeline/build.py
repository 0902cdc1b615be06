"""A whole build: lock the folder, plan, run the videos, and account for each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from suve.compute import find_devices, frame_pool, usable_cores
from suve.dataset.format import changing
from suve.dataset.split import remove_split
from suve.errors import counted
from suve.files import remove_partials, require_space
from suve.pipeline.backend import Backend, Report, run_and_report
from suve.pipeline.local import ThisMachine
from suve.pipeline.plan import plan_build
from suve.pipeline.recipe import Recipe
from suve.pipeline.video import VideoTask
from suve.renderers.choice import choose_renderer
from suve.sources.scene import Source

# The cafe scene's bytes for each pixel of a frame: the clean frame and depth, and each variant.
BYTES_A_PIXEL, BYTES_A_VARIANT_PIXEL = 2.7, 1.7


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
    jobs = jobs or usable_cores()
    backend = backend or ThisMachine(find_devices(device), jobs)
    renderer = choose_renderer(recipe.renderer, recipe.weights, recipe.precision)
    if renderer.precision == "auto":
        renderer = replace(renderer, precision=backend.fastest_precision())
    for note in source.notes:
        say(note)
    with changing(folder):
        remove_partials(folder / "videos")
        with frame_pool(jobs) as pool:
            plan = plan_build(source, recipe, renderer, folder, overwrite, pool, say)
        advice = "use another --out, a smaller --size or a larger --stride"
        require_space(folder, _bytes_needed(plan.tasks), advice)
        if plan.voids_split:
            remove_split(folder)
        plan.split.write(folder)
        report = Report(renderer.name, plan.already_built, failures=dict(plan.split.failed))
        if plan.tasks:
            label = f"Building {counted(len(plan.tasks), 'video')} with {renderer.name}"
            run_and_report(plan.tasks, backend.run, label, report)
        replace(plan.split, failed=report.failures).write(folder)
    return report


def _bytes_needed(tasks: Sequence[VideoTask]) -> float:
    return sum(
        len(task.scene.frames)
        * task.size.height
        * task.size.width
        * (BYTES_A_PIXEL + BYTES_A_VARIANT_PIXEL * len(task.styles))
        - (task.path.stat().st_size if task.path.exists() else 0)
        for task in tasks
    )
