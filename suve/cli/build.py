"""`suve build` and `suve demo`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from suve.cli.common import (
    DEFAULT_DATASET,
    EXISTING,
    FOLDER,
    device_option,
    listing,
    precision_option,
    settings_options,
)
from suve.cli.dataset import preview_command, print_depth, split_command
from suve.errors import counted, log
from suve.parts import EFFECTS, RENDERERS, SOURCES
from suve.settings import flag_of

if TYPE_CHECKING:
    from suve.pipeline.backend import BuildReport

out_option = click.option(
    "--out", type=FOLDER, default=DEFAULT_DATASET, show_default=True, help="The dataset's folder."
)
SOURCE_NAMES = [name for name in SOURCES.files() if name != "demo"]
source_options = [
    click.Option([flag_of(name)], type=EXISTING, help=SOURCES.outline(name)[0])
    for name in SOURCE_NAMES
]


@click.command(
    "build",
    params=[*source_options, *settings_options(SOURCES, RENDERERS)],
    epilog=listing(RENDERERS, EFFECTS),
)
@out_option
@click.option(
    "--recipe",
    default="default",
    help="default, paper, robustness, or a YAML file; flags override it.",
)
@click.option("--renderer", help="One of those below.")
@click.option(
    "--weights", type=EXISTING, help="A renderer's checkpoint; alone, it selects that one."
)
@click.option("--styles", type=EXISTING, help="Draw styles from these underwater photos.")
@click.option(
    "--grade/--no-grade",
    default=None,
    help="Balance each video's colours, or keep the source's.  [default: grade]",
)
@click.option(
    "--steady/--no-steady",
    default=None,
    help="Carry depth from frame to frame, or fill each alone.  [default: steady]",
)
@click.option("--compact", is_flag=True, default=None, help="Store training videos without water.")
@click.option("--test-only", is_flag=True, default=None, help="Put every video on the test side.")
@click.option(
    "--conditions",
    metavar="NAME|FILE,...",
    help="Of open-ocean, coastal, harbour, shallow-sun and deep-lamps, or your own YAML files.",
)
@click.option("--severity", metavar="1,3,5", help="Of each condition, from 1 to 5.  [default: 3]")
@click.option(
    "--variants",
    type=int,
    help="Underwater versions of each video.  [default: 3; with --conditions, 1 draw of each]",
)
@click.option("--stride", type=int, help="Keep every Nth frame.  [default: 5 for raw NYU, else 1]")
@click.option("--size", metavar="HxW", help="The frames' size.  [default: 460x620]")
@click.option(
    "--lists", type=EXISTING, help="Take the scenes and split of the authors' list files."
)
@click.option("--seed", type=int, help="Decides the styles and the split.  [default: 0]")
@click.option("--jobs", type=click.IntRange(1, 1024), help="Threads.  [default: one for each core]")
@device_option
@precision_option
@click.option(
    "--cluster", metavar="ADDRESS", help="Build on Dask: the scheduler's address, or its JSON file."
)
@click.option("--overwrite", is_flag=True, help="Rebuild videos whose settings or inputs changed.")
def build_command(
    out: Path, jobs: int | None, device: str, cluster: str | None, overwrite: bool, **flags: Any
) -> None:
    """Turn RGB-D video into paired underwater video. Run it again to resume."""
    paths = {name: path for name in SOURCE_NAMES if (path := flags.pop(name))}
    if len(paths) != 1:
        raise click.UsageError(f"give one source: {' or '.join(map(flag_of, SOURCE_NAMES))}")
    from suve.pipeline.build import build_dataset
    from suve.pipeline.cluster import connect
    from suve.pipeline.recipe import load_setup

    ((source, path),) = paths.items()
    setup = load_setup(source, **flags)
    with nullcontext() if cluster is None else connect(cluster, device, jobs) as joined:
        report = build_dataset(setup, path, out, device, jobs, overwrite, joined)
    print_report(report, out)


@click.command("demo")
@out_option
@click.pass_context
def demo_command(context: click.Context, out: Path) -> None:
    """Build, split and preview a few synthetic rooms in each condition. It downloads nothing."""
    from tempfile import TemporaryDirectory

    from suve.effects.conditions import bundled_conditions
    from suve.pipeline.build import build_dataset
    from suve.pipeline.demo import require_no_real_videos
    from suve.pipeline.recipe import load_setup

    require_no_real_videos(out)
    log.info("Filming the demo's rooms.")
    with TemporaryDirectory() as scratch:
        report = build_dataset(
            load_setup("demo", conditions=list(bundled_conditions())),
            Path(scratch),
            out,
            overwrite=True,
        )
    print_report(report, out)
    context.invoke(split_command, folder=out, lists=None)
    context.invoke(preview_command, folder=out, scenes=(), out=None)


def print_report(report: "BuildReport", folder: Path) -> None:
    from suve.dataset.format import read_header, video_path
    from suve.inspection.summary import summarise_depth

    frames = sum(video.frames for video in report.built.values())
    before = f"; {report.already_built} already there" if report.already_built else ""
    videos = f"{counted(len(report.built), 'video')} ({counted(frames, 'frame')})"
    done = f"Built {videos} with {report.renderer}" if report.renderer else f"Imported {videos}"
    click.echo(f"{done} in {folder}{before}.")
    print_depth(summarise_depth([read_header(video_path(folder, name)) for name in report.built]))
    for name, video in sorted(report.built.items()):
        for skipped in video.skipped[:3]:
            click.echo(f"skipped: {name}, frame {skipped['frame']}: {skipped['reason']}")
        if len(video.skipped) > 3:
            click.echo(f"skipped: {name}, {len(video.skipped) - 3} more; see `suve info --json`")
    for name, reason in sorted(report.failures.items()):
        click.echo(f"failed:  {name}: {reason}")
    if report.failures:
        raise click.ClickException(f"{len(report.failures)} failed, as listed above.")
