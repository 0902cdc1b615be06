"""`suve release`."""

import re
from pathlib import Path

import click

from suve.cli.common import FOLDER, dataset_argument
from suve.errors import SuveError, log


@click.command("release")
@dataset_argument
@click.option("--version", metavar="X.Y.Z", help="Such as 1.0.0. A version is made only once.")
@click.option(
    "--license",
    "licence",
    metavar="ID",
    help="Such as CC-BY-NC-4.0, or a text file with your own terms.",
)
@click.option("--out", type=FOLDER, help="Gets the folder NAME-VERSION.  [default: releases]")
@click.option("--name", help="The dataset's name.  [default: suve]")
@click.option("--author", "authors", multiple=True, help="Who publishes it; repeatable.")
@click.option(
    "--source",
    "sources",
    multiple=True,
    help="Credit your own footage, photos or weights: uieb, lsui, nyu or any text; repeatable.",
)
@click.option("--url", help="Where the release will be found.")
@click.option("--zenodo", is_flag=True, help="Also pack it into archives, a folder a record.")
@click.option(
    "--record-size",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=50,
    show_default=True,
    metavar="GB",
    help="What one Zenodo record may hold.",
)
@click.option("--hub", metavar="OWNER/NAME", help="Also upload it to this Hugging Face dataset.")
@click.option("--public", is_flag=True, help="With --hub: let everyone see it.")
def release_command(
    folder: Path,
    version: str | None,
    licence: str | None,
    out: Path | None,
    name: str | None,
    authors: tuple[str, ...],
    sources: tuple[str, ...],
    url: str | None,
    zenodo: bool,
    record_size: float,
    hub: str | None,
    public: bool,
) -> None:
    """Make a versioned release with its card, for Hugging Face or Zenodo.

    If DIR is a release already, --zenodo and --hub take it as it is.
    """
    if public and not hub:
        raise click.UsageError("--public goes with --hub OWNER/NAME")
    if hub is not None and not re.fullmatch(r"[\w.-]+/[\w.-]+", hub, re.ASCII):
        raise click.UsageError(f"--hub {hub!r} is not OWNER/NAME")
    from huggingface_hub import get_token

    from suve.dataset.format import is_release
    from suve.release.assemble import make_release, require_sound
    from suve.release.details import Details, find_licence
    from suve.release.hub import upload
    from suve.release.zenodo import pack_for_zenodo

    if hub and not get_token():
        raise SuveError("uploading needs a token that may write. Run `hf auth login` first.")
    publishing = zenodo or bool(hub)
    describing = any([version, licence, name, authors, sources, url])
    if publishing and not describing and is_release(folder):
        release, is_new = folder, False
    elif not version:
        raise click.UsageError("a release needs a version, such as --version 1.0.0")
    elif not licence:
        raise click.UsageError("a release needs a licence, such as --license CC-BY-NC-4.0")
    else:
        url = url or (hub and f"https://huggingface.co/datasets/{hub}")
        details = Details(
            name or "suve", version, *find_licence(licence), list(authors), list(sources), url
        )
        release, is_new = make_release(folder, out or Path("releases"), details, reuse=publishing)
        if is_new and not (authors and url):
            log.info(
                "Hosts expect a creator and an address. Give --author and --url to publish it."
            )
    click.echo(f"release: {release}")
    if zenodo:
        beside = out or release.resolve().parent
        for record in pack_for_zenodo(release, beside, int(record_size * 1e9)):
            click.echo(f"zenodo:  {record}")
    if hub:
        if not is_new:
            require_sound(release)
        click.echo(f"hub:     {upload(release, hub, public)} ({'public' if public else 'private'})")
