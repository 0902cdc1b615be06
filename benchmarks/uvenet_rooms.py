"""Whether UVENet learns: each real room in turn is the test room, and the rest train."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import click

from benchmarks.timing import DATA, print_table, run_suve
from suve.dataset.folder import read_headers
from suve.dataset.format import SIDES
from suve.dataset.lists import list_name


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), default=DATA)
@click.option("--out", type=Path, default="runs/rooms", help="Keeps the dataset and the runs.")
def main(data: Path, out: Path) -> None:
    dataset = out / "data"
    for source in (
        ["--nyu", data / "nyu/sync"],
        ["--rgbd", data / "rgbd/tum", "--depth-scale", 5000],
        ["--rgbd", data / "rgbd/mm", "--depth-scale", 1000],
    ):
        run_suve("build", *source, "--out", dataset, "--variants", 24, "--size", "256x256")
    scenes, rows, gains = [header.name for header in read_headers(dataset)], [], []
    for held in scenes:
        for side, names in zip(SIDES, ([n for n in scenes if n != held], [held]), strict=True):
            (out / list_name(side)).write_text("".join(f"{name}_0 1\n" for name in names))
        run_suve("split", dataset, "--lists", out)
        run_suve(
            "train", "uvenet", "--config", "uvenet-small", "--data", dataset, "--out", out / held
        )
        score = ["eval", dataset, "--weights", out / held / "best.safetensors", "--metrics", "psnr"]
        report = json.loads(
            subprocess.check_output([sys.executable, "-m", "suve", *score, "--json"])
        )
        before, after = (report[key]["psnr"] for key in ("unenhanced", "overall"))
        gains.append(after - before)
        rows.append([held, f"{before:.1f}", f"{after:.1f}", f"{gains[-1]:+.1f}"])
    mean = ["mean", "", "", f"{statistics.fmean(gains):+.1f}"]
    print_table(["test room", "input, dB", "enhanced, dB", "gain"], [*rows, mean])


if __name__ == "__main__":
    main()
