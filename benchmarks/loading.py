"""ClipDataset beside a loader of 460x620 PNG folders, on one thread."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import cv2
import numpy as np
import torch

import suve
from benchmarks.timing import DATA, print_table, run_suve, side_by_side
from suve.dataset.clips import _remembered


def load_pngs(folder: Path, centres: range, size: int | None) -> None:
    def load(kind: str, index: int) -> torch.Tensor:
        image = cv2.imread(str(folder / f"{kind}{index}.png"))
        image = cv2.resize(image, (size, size)) if size else image
        return torch.from_numpy(image[..., ::-1].astype(np.float32) / 255).permute(2, 0, 1)

    for centre in centres:
        torch.stack([load("underwater", index) for index in range(centre - 2, centre + 3)])
        load("clean", centre)


def load_clips(clips: suve.ClipDataset, centres: range, forget: bool = True) -> None:
    for centre in centres:
        if forget:
            _remembered.cache_clear()
        clips[centre]


@click.command(help=__doc__)
@click.option("--nyu", type=click.Path(exists=True), default=DATA / "nyu/sync/cafe_0001c")
def main(nyu: str) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with TemporaryDirectory() as name:
        folder = Path(name)
        run_suve("build", "--nyu", nyu, "--out", folder, "--variants", 1)
        run_suve("split", folder)
        pair = suve.ClipDataset(folder).pairs[0]
        for kind in ("underwater", "clean"):
            for index, frame in enumerate(getattr(pair, kind)):
                cv2.imwrite(str(folder / f"{kind}{index}.png"), frame[..., ::-1])
        centres, rows = range(2, len(pair.clean) - 2, 4), []
        for size in (96, 256, None):
            fresh = suve.ClipDataset(folder, size=size, fresh=True)
            times = side_by_side(
                partial(load_pngs, folder, centres, size),
                partial(load_clips, suve.ClipDataset(folder, size=size), centres),
                partial(load_clips, fresh, centres),
                rounds=3,
            )
            times += side_by_side(partial(load_clips, fresh, centres, False), rounds=3)
            each = [f"{1000 * seconds / len(centres):.1f} ms" for seconds in times]
            rows.append([f"{size}x{size}" if size else "as stored", *each])
    print_table(
        ["a window of 5", "PNG folders", "stored variants", "fresh water", "seen before"], rows
    )


if __name__ == "__main__":
    main()
