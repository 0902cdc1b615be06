"""SUVE's 280 scene names and clip lengths, made of real frames, from build to training."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import cv2
import numpy as np

from benchmarks.timing import DATA, link_scene, print_table, run_suve
from suve.dataset.lists import read_lists


def gigabytes(folder: Path) -> float:
    """On disk, counting a hard-linked file once."""
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024 / 1e9


def shifted_copy(real: Path, folder: Path, index: int) -> Path:
    """A few frames, rolled and flipped in one of 320 ways, so that each copy is its own room."""
    flips, down, across = np.unravel_index(index, (4, 8, 10))
    folder.mkdir(parents=True)
    for path in (*sorted(real.glob("rgb_*"))[:4], *sorted(real.glob("sync_depth_*"))[:4]):
        image = np.roll(
            cv2.imread(str(path), cv2.IMREAD_UNCHANGED), (60 * down, 64 * across), (0, 1)
        )
        cv2.imwrite(str(folder / path.name), image[:: 1 - 2 * (flips & 1), :: 1 - (flips & 2)])
    return folder


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), default=DATA)
@click.option("--size", default="460x620", show_default=True)
@click.option("--every", default=1, help="Take every Nth scene.")
@click.option("--kill-after", type=float, help="Kill the build twice, after this many seconds.")
@click.option("--scratch", type=click.Path(exists=True), help="Where the output fits.")
def main(data: Path, size: str, every: int, kill_after: float | None, scratch: str | None) -> None:
    every_scene = {clip.scene: clip.frames for clip in read_lists(data / "suve_lists")}
    lengths = dict(sorted(every_scene.items())[every // 2 :: every])
    with TemporaryDirectory(dir=scratch) as name:
        folder, rows = Path(name), []
        for index, (scene, frames) in enumerate(lengths.items()):
            real = shifted_copy(data / "nyu/sync/cafe_0001c", folder / "real" / scene, index)
            link_scene(real, folder / "source" / scene, frames)
        out, release = folder / "data", folder / "releases/suve-1.0.0"
        build = ["build", "--nyu", folder / "source", "--out", out, "--size", size]
        publish = ["--version", "1.0.0", "--license", "CC-BY-NC-4.0", "--out", release.parent]
        train = [
            "--data",
            release,
            "--out",
            folder / "run",
            "--config",
            "uvenet-small",
            "--steps",
            20,
        ]

        def step(label: str, *arguments: object, kills: int = 0) -> None:
            before = gigabytes(folder)
            runs = [run_suve(*arguments, kill_after=kill_after) for _ in range(kills)]
            seconds, memory = zip(*runs, run_suve(*arguments), strict=True)
            disk = gigabytes(folder) - before
            rows.append([label, f"{sum(seconds):.1f}", f"{disk:.2f}", f"{max(memory):.0f}"])

        step("build, killed twice" if kill_after else "build", *build, kills=2 if kill_after else 0)
        step("build again (planning only)", *build)
        for command in ("split", "info", "verify"):
            step(command, command, out)
        step("release", "release", out, *publish)
        step("train, 20 steps and a validation", "train", "uvenet", *train)
    print(f"{len(lengths)} videos, {sum(lengths.values()):,} frames, {size}")
    print_table(["step", "seconds", "GB added", "peak MB"], rows)


if __name__ == "__main__":
    main()
