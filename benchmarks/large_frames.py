"""Quality and time of each way to enhance frames larger than the network learned on."""

import time
from pathlib import Path

import click
import cv2
import h5py
import numpy as np

from benchmarks.timing import print_table
from suve.compute import choose_compute
from suve.enhance import STRATEGIES, load_enhancer
from suve.images import Size, resize

FULL_HD = Size(1080, 1920)


def read_clips(path, clips, frames):
    """(underwater, clean) from the middle of pairs spread over the split."""
    with h5py.File(path) as file:
        names = sorted(file)
        for name in names[:: max(1, len(names) // clips)][:clips]:
            start = max(0, (len(file[name]["clean"]) - frames) // 2)
            yield [file[name][part][start : start + frames] for part in ("underwater", "clean")]


def measure(enhancer, clips):
    """Mean PSNR, and milliseconds a frame."""
    scores, start = [], time.perf_counter()
    results = [list(enhancer(underwater)) for underwater, _ in clips]
    elapsed = time.perf_counter() - start
    for frames, (_, clean) in zip(results, clips, strict=True):
        scores += map(cv2.PSNR, frames, clean)
    return f"{np.mean(scores):.2f}", f"{1000 * elapsed / len(scores):.0f}"


@click.command(help=__doc__)
@click.argument("test_split", type=Path, default="suve-data/test.h5")
@click.option("--weights", type=Path, required=True)
@click.option("--clips", default=3, show_default=True)
@click.option("--frames", default=5, show_default=True, help="Of each clip.")
@click.option("--device", default="auto")
@click.option("--precision", default="auto")
def main(test_split, weights, clips, frames, device, precision):
    compute = choose_compute(device, precision)
    own = list(read_clips(test_split, clips, frames))
    enlarged = [[[resize(frame, FULL_HD) for frame in part] for part in pair] for pair in own]
    enhancers = {name: load_enhancer(weights, None, compute, name) for name in STRATEGIES}
    rows = []
    for pairs in (own, enlarged):
        size = Size.of(pairs[0][0][0])
        rows.append([size, "the input", "", measure(iter, pairs)[0], ""])
        for name, enhancer in enhancers.items():
            list(enhancer(pairs[0][0][:1]))
            rows.append([size, name, enhancer.working_size(size), *measure(enhancer, pairs)])
    print(f"{weights.name} on {compute.device} in {compute.precision}\n")
    print_table(["frames", "strategy", "network runs at", "PSNR, dB", "ms a frame"], rows)


if __name__ == "__main__":
    main()
