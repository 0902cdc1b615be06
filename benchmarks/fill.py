"""Our fill beside the toolbox's, on one thread: error on hidden pixels, and time."""

from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np

import suve
from benchmarks.published import toolbox_fill
from benchmarks.timing import DATA, load_frame, print_table, side_by_side
from suve.sources.nyu import find_nyu


def hidden_error(fill, frames) -> float:
    """Hide the measured pixels under each frame's own holes turned by 180 degrees; error in mm."""
    errors = []
    for rgb, depth in frames:
        hidden = np.zeros(depth.shape, bool)
        hidden[50:430, 50:590] = ((depth == 0)[::-1, ::-1] & (depth > 0))[50:430, 50:590]
        errors.append(np.abs(fill(rgb, depth * ~hidden) - depth)[hidden])
    return 1000 * np.concatenate(errors).mean()


def fill_all(fill, frames) -> None:
    for frame in frames:
        fill(*frame)


@click.command(help=__doc__)
@click.option("--nyu", type=click.Path(exists=True, path_type=Path), default=DATA / "nyu/sync")
def main(nyu: Path) -> None:
    cv2.setNumThreads(1)
    rows = []
    for scene in find_nyu(nyu).scenes:
        chosen = scene.frames[:: max(len(scene.frames) // 16, 1)]
        frames = [load_frame(scene, frame) for frame in chosen]
        fills = (toolbox_fill, suve.fill_depth)
        numpy, ours = side_by_side(*(partial(fill_all, fill, frames) for fill in fills), rounds=3)
        theirs, ours = 1000 * numpy / len(frames), 1000 * ours / len(frames)
        errors = [f"{hidden_error(fill, frames):.0f} mm" for fill in fills]
        times = [f"{theirs:.0f} ms", f"{ours:.1f} ms", f"{theirs / ours:.0f}x"]
        rows.append([f"{scene.name}, {len(frames)} frames", *errors, *times])
    print_table(["scene", "toolbox error", "our error", "toolbox time", "our time", "ratio"], rows)
    print("The toolbox is its NumPy stand-in.")


if __name__ == "__main__":
    main()
