"""Cross-validation of `suve train lite` or `realtime`: how their settings are chosen."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

import suve
from benchmarks.timing import DATA, print_table, run_suve
from suve.compute import Compute
from suve.enhance import load_enhancer
from suve.images import read_image, resize
from suve.styles.style import PHOTO_SIZE
from suve.training.photo_pairs import PhotoPair, find_photo_pairs

FOLDS = 3
# Neighbouring names are often frames of one dive, so they go into a fold together.
RUNS_OF_NAMES = 15


def scores(pairs: Sequence[PhotoPair], network: str, weights: Path | None) -> Iterator[float]:
    """`lite` turns each reference into its photo; anything else enhances the photo."""
    enhancer = None if network == "lite" else load_enhancer(weights, network, Compute())
    for pair in pairs:
        photo, clean = (resize(read_image(path), PHOTO_SIZE) for path in pair[:2])
        if enhancer:
            yield suve.metrics.psnr(next(enhancer([photo])), clean)
        else:
            depth = np.full(PHOTO_SIZE, 3.0)
            yield suve.metrics.psnr(suve.render(clean, depth, photo, weights=weights), photo)


@click.command(help=__doc__)
@click.argument("network", type=click.Choice(["lite", "realtime"]))
@click.option("--data", type=click.Path(exists=True, path_type=Path), default=DATA / "pairs/train")
@click.option("--config")
@click.option("--dataset", type=click.Path(exists=True), help="Train on this too.")
@click.option("--by-source", is_flag=True, help="Train on LSUI to score UIEB, and the reverse.")
def main(
    network: str, data: Path, config: str | None, dataset: str | None, by_source: bool
) -> None:
    found = find_photo_pairs(data.resolve())
    pairs = sorted(found.train + found.validation)
    is_lsui = np.array([pair.underwater.name.startswith("lsui_") for pair in pairs])
    folds = is_lsui if by_source else np.arange(len(pairs)) * RUNS_OF_NAMES // len(pairs) % FOLDS
    ours = np.zeros(len(pairs))
    for fold in set(folds):
        with TemporaryDirectory() as name:
            for pair, own in zip(pairs, folds, strict=True):
                for kind, path in (("raw", pair.underwater), ("reference", pair.clean)):
                    link = Path(name, "val" if own == fold else "train", kind, path.name)
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(path)
            options = ["--config", config or network, *(["--data", dataset] if dataset else [])]
            run_suve("train", network, "--data", name, *options, "--out", Path(name, ".run"))
            held = [pair for pair, own in zip(pairs, folds, strict=True) if own == fold]
            ours[folds == fold] = [*scores(held, network, Path(name, ".run/latest.safetensors"))]
    rows = {network: ours}
    if network != "lite":
        rows["stretch"] = np.array([*scores(pairs, "stretch", None)])
    parts = {"all": np.ones_like(is_lsui), "UIEB": ~is_lsui, "LSUI": is_lsui}
    cells = [
        [name, *(f"{row[p].mean():.2f} dB" for p in parts.values())] for name, row in rows.items()
    ]
    print_table(["", *parts], cells)


if __name__ == "__main__":
    main()
