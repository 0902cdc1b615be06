"""What neighbouring frames are worth: `uvenet-small` with one frame and with five.

There are few real RGB-D videos at hand, so the stills are filmed too, each with a slow pan.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import cv2
import numpy as np
import yaml

from benchmarks.timing import DATA, print_table, run_suve
from suve.settings import bundled

FRAMES, FPS, SHOWN, LONGEST_PAN = 9, 6, 0.85, 0.08
WATERS = {"snow and caustics": ["--conditions", "shallow-sun"], "plain": ["--variants", 1]}


def film_stills(folder: Path) -> None:
    random = np.random.default_rng(0)
    for still in sorted((DATA / "stills").glob("*/rgb/0.jpg")):
        room, pan = still.parents[1], random.uniform(-LONGEST_PAN, LONGEST_PAN, 2)
        pictures = {"rgb": cv2.imread(str(still)), "depth": cv2.imread(f"{room}/depth/0.png", -1)}
        for kind, picture in pictures.items():
            size = np.array(picture.shape[:2])
            height, width = (SHOWN * size).astype(int)
            (folder / room.name / kind).mkdir(parents=True, exist_ok=True)
            for number, way in enumerate(np.linspace(-0.5, 0.5, FRAMES)):
                top, left = (size * ((1 - SHOWN) / 2 + way * pan)).astype(int)
                path = folder / room.name / kind / f"{number}.png"
                cv2.imwrite(str(path), picture[top : top + height, left : left + width])


def train_and_score(dataset: Path, frames: int, steps: int) -> dict:
    settings = yaml.safe_load(bundled("suve_models", "uvenet-small.yaml").read_text())
    settings["network"]["frames"] = frames
    config, run = dataset / f"{frames}.yaml", dataset / f"run-{frames}"
    config.write_text(yaml.safe_dump(settings))
    run_suve(
        "train", "uvenet", "--config", config, "--steps", steps, "--data", dataset, "--out", run
    )
    size = "{0}x{0}".format(settings["size"])
    score = ["eval", dataset, "--weights", run / "best.safetensors", "--size", size]
    command = [sys.executable, "-m", "suve", *score, "--metrics", "psnr", "--json"]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


@click.command(help=__doc__)
@click.option("--out", type=Path, default="runs/frames", help="Keeps the datasets and the runs.")
@click.option("--steps", default=1500)
@click.option("--at-once", default=1, help="Runs side by side; set OMP_NUM_THREADS to suit.")
def main(out: Path, steps: int, at_once: int) -> None:
    if not (out / "pans").exists():
        film_stills(out / "pans")
    pans, rows = ["--rgbd", out / "pans", "--depth-scale", 1000, "--fps", FPS], []
    for name, flags in WATERS.items():
        dataset = out / name.replace(" ", "-")
        for source in (pans, ["--nyu", DATA / "nyu/sync"]):
            run_suve("build", *source, *flags, "--size", "128x128", "--out", dataset)
        run_suve("split", dataset)
        with ThreadPoolExecutor(at_once) as pool:
            one, five = pool.map(train_and_score, [dataset] * 2, (1, 5), [steps] * 2)
        scores = one["unenhanced"]["psnr"], one["overall"]["psnr"], five["overall"]["psnr"]
        rows.append([name, *(f"{x:.2f}" for x in scores), f"{scores[2] - scores[1]:+.2f}"])
        print_table(["water", "input", "one frame", "five frames", "gain"], rows)


if __name__ == "__main__":
    main()
