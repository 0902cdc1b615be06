"""Options and output that commands share. Progress goes to stderr, results to stdout."""

import sys
from pathlib import Path

import click

from suve.errors import SuveError

DEFAULT_DATASET = Path("suve-data")
EXISTING = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

dataset_argument = click.argument("folder", metavar="[DIR]", type=FOLDER, default=DEFAULT_DATASET)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
device_option = click.option(
    "--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N."
)
precision_option = click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "bf16", "fp16"]),
    help="Of the network. auto, the default, takes the fastest on this hardware.",
)
images_option = click.option(
    "--images",
    type=click.Choice(["auto", "frames", "photos"]),
    default="auto",
    show_default=True,
    help="Whether a folder's images are one clip or unrelated. auto compares neighbours.",
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace earlier results. Inputs never are."
)


def require_no_dataset(source: Path) -> None:
    """A dataset's folder holds a preview, which would pass for the whole input."""
    if source.suffix.lower() in (".h5", ".hdf5") or any(source.glob("videos/*.h5")):
        raise SuveError(
            f"{source} is a dataset, but this takes videos and pictures. `suve eval` scores "
            "an enhancer on a dataset, and `suve export` writes its frames as pictures."
        )


def say(message: str) -> None:
    """Print a remark without tearing a progress bar."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)
