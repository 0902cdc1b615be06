"""Cross-validation of `suve train lite`: how its settings are chosen."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.timing import DATA, print_table, run_suve
from suve.training.photo_pairs import find_photo_pairs

FOLDS = 3
# Neighbouring names are often frames of one dive, so they go into a fold together.
RUNS_OF_NAMES = 15


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), default=DATA / "pairs/train")
@click.option("--config", default="lite")
def main(data: Path, config: str) -> None:
    found = find_photo_pairs(data.resolve())
    pairs = sorted(found.train + found.validation)
    scores = []
    for fold in range(FOLDS):
        with TemporaryDirectory() as name:
            for index, pair in enumerate(pairs):
                side = "val" if index * RUNS_OF_NAMES // len(pairs) % FOLDS == fold else "train"
                for kind, path in (("raw", pair.underwater), ("reference", pair.clean)):
                    Path(name, side, kind).mkdir(parents=True, exist_ok=True)
                    Path(name, side, kind, path.name).symlink_to(path)
            run_suve(
                "train", "lite", "--data", name, "--config", config, "--out", Path(name, ".run")
            )
            last = Path(name, ".run/metrics.jsonl").read_text().splitlines()[-1]
            scores.append(json.loads(last)["psnr"]["output"])
    row = [f"{score:.2f} dB" for score in (*scores, sum(scores) / FOLDS)]
    print_table([*(f"fold {fold}" for fold in range(FOLDS)), "mean"], [row])


if __name__ == "__main__":
    main()
