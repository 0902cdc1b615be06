"""`suve enhance`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from suve.cli.common import (
    EXISTING,
    device_option,
    images_option,
    listing,
    overwrite_option,
    precision_option,
    require_no_dataset,
    settings_options,
)
from suve.errors import log
from suve.parts import METHODS
from suve.settings import Given

if TYPE_CHECKING:
    from suve.media import Images


@click.command("enhance", params=settings_options(METHODS), epilog=listing(METHODS))
@click.argument("source", metavar="INPUT", type=EXISTING)
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="A folder; for one video or photo, also a file (.mp4, .png, .jpg).",
)
@click.option("--weights", type=EXISTING, help="A network's checkpoint, ours or its authors'.")
@click.option("--method", help="One of those below, which need no weights.")
@click.option(
    "--large-frames",
    type=click.Choice(["transfer", "native", "resize"]),
    default="transfer",
    show_default=True,
    help="For frames larger than the network learned on: enhance a small copy and transfer its "
    "colours, run at their own size (up to 1080p), or enlarge the small result.",
)
@images_option
@overwrite_option
@click.option(
    "--skip-existing", is_flag=True, help="Leave finished results, to go on with a folder."
)
@device_option
@precision_option
def enhance_command(
    source: Path,
    out: Path,
    weights: Path | None,
    method: str | None,
    large_frames: str,
    images: "Images",
    overwrite: bool,
    skip_existing: bool,
    device: str,
    precision: str | None,
    **settings: Any,
) -> None:
    """Enhance a video, a folder of frames, a photo, or a folder of these."""
    from suve.compute import Compute, choose_compute
    from suve.enhance import load_enhancer
    from suve.media import describe, find_clips, plan_outputs, report_failures, write_clips
    from suve.media.results import unfinished

    require_no_dataset(source)
    clips = find_clips(source, images)
    if skip_existing and not (clips := unfinished(clips, source, out)):
        log.info(f"{out} has every result already.")
        return
    places = plan_outputs(clips, source, out, overwrite)
    compute = choose_compute(device, precision or "auto") if weights else Compute()
    enhancer = load_enhancer(
        weights, method, compute, large_frames, given=(given := Given(**settings))
    )
    given.require_all_taken()
    log.info(
        f"Enhancing {describe(clips)} with {enhancer.name} ({compute.device}, {compute.precision})"
    )
    failures = write_clips(clips, places, enhancer)
    if len(failures) < len(clips):
        click.echo(out if source.is_dir() else places[0])
    report_failures(failures, len(clips), out)
