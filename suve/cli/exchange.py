"""`suve export` and `suve import`."""

from pathlib import Path

import click

from suve.cli.build import out_option, print_report
from suve.cli.common import EXISTING, FOLDER, dataset_argument


@click.command("export")
@dataset_argument
@click.option("--out", type=FOLDER, required=True, help="The folder for GT/, UW/ and the lists.")
@click.option("--size", metavar="HxW", help="Resize the frames. The authors' code needs 256x256.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier export that differs.")
def export_command(folder: Path, out: Path, size: str | None, overwrite: bool) -> None:
    """Write a dataset as the SUVE authors' PNG folders. Run it again to resume."""
    from suve.exchange.exporting import export_dataset
    from suve.images import Size

    click.echo(export_dataset(folder, out, None if size is None else Size.parse(size), overwrite))


@click.command("import")
@click.argument("path", type=EXISTING)
@out_option
@click.option("--lists", type=EXISTING, help="The folder of the list files, if PATH has none.")
@click.option("--overwrite", is_flag=True, help="Import again the videos whose frames changed.")
def import_command(path: Path, out: Path, lists: Path | None, overwrite: bool) -> None:
    """Read the SUVE authors' PNG folders, keeping their split. Run it again to resume."""
    from suve.exchange.importing import import_dataset
    from suve.exchange.unpacked import find_unpacked
    from suve.pipeline.demo import set_demo_aside

    unpacked = find_unpacked(path, lists)
    set_demo_aside(out)
    print_report(import_dataset(unpacked, out, overwrite), out)
