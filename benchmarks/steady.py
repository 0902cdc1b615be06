"""Steady depth beside the per-frame fill, on one thread: jumps, error on hidden pixels, time."""

import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.timing import DATA, load_frame, print_table
from suve.depth.edges import soften_edges
from suve.depth.fill import fill_holes
from suve.depth.motion import motion_stages
from suve.depth.steady import steady_stages
from suve.sources.nyu import find_nyu
from suve.stages import Frame, run_stages

CROP, FOCAL = np.s_[10:470, 10:630], 519


def filled(scene, hide=lambda depth: False) -> list[Frame]:
    """The scene's frames as the crop stage leaves them, without the depth under `hide`."""
    frames = []
    for files in scene.frames:
        rgb, depth = load_frame(scene, files)
        depth = np.where(hide(depth), 0, depth)
        colour, full, measured = (a[CROP].copy() for a in (rgb, fill_holes(rgb, depth), depth > 0))
        frames.append(
            Frame(files.number, scene.time_of(files), colour, full, measured, focal=FOCAL)
        )
    return frames


def turned_holes(depth: np.ndarray) -> np.ndarray:
    """The frame's own holes turned by 180 degrees, without its border."""
    hidden = np.zeros(depth.shape, bool)
    hidden[50:430, 50:590] = (depth == 0)[::-1, ::-1][50:430, 50:590]
    return hidden


def through(stages, frames) -> list[Frame]:
    return list(run_stages(stages, map(replace, frames)))


def sources(frames) -> list[np.ndarray]:
    """Where each pixel was a frame earlier, by a finer flow than the one that carries the depth."""
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    greys = [cv2.cvtColor(frame.colour, cv2.COLOR_RGB2GRAY) for frame in frames]
    grid = np.dstack(np.indices(greys[0].shape, np.float32)[::-1])
    return [grid + finder.calc(now, before, None) for before, now in pairwise(greys)]


def jump_share(frames, places) -> float:
    """Of the filled pixels that were in view, the share that changed by more than a tenth."""
    jumps = []
    for (before, now), place in zip(pairwise(frames), places, strict=True):
        old = cv2.remap(before.depth, place, None, cv2.INTER_NEAREST)
        jumps.append((abs(now.depth - old) > 0.1 * old)[~now.measured & (old > 0)])
    return np.concatenate(jumps).mean()


def hidden_error(frames, whole) -> float:
    """In millimetres, where only `whole` was measured."""
    pairs = zip(frames, whole, strict=True)
    errors = [
        abs(frame.depth - all_.depth)[all_.measured & ~frame.measured] for frame, all_ in pairs
    ]
    return 1000 * np.concatenate(errors).mean()


def milliseconds(work, frames) -> float:
    """The CPU time for a frame, in the best of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work(map(replace, frames))
        times.append(time.process_time() - start)
    return 1000 * min(times) / len(frames)


@click.command(help=__doc__)
@click.option("--nyu", type=click.Path(exists=True, path_type=Path), default=DATA / "nyu/sync")
def main(nyu: Path) -> None:
    cv2.setNumThreads(1)
    scene = max(find_nyu(nyu).scenes, key=lambda scene: len(scene.frames))
    whole, holed = filled(scene), filled(scene, turned_holes)
    places, untuned, rows = sources(whole), len(whole) * 3 // 4, []
    for name, stages in {"per frame": list, "steady": steady_stages}.items():
        done, guessed = through(stages(), whole), through(stages(), holed)
        for start, stop in ((0, untuned), (untuned, len(whole)), (0, len(whole))):
            jumps = jump_share(done[start:stop], places[start : stop - 1])
            error = hidden_error(guessed[start:stop], whole[start:stop])
            rows.append([name, f"{start} to {stop - 1}", f"{jumps:.2%}", f"{error:.1f} mm"])
    print_table([scene.name, "frames", "jumps", "hidden error"], rows)
    stored = [(frame.millimetres, frame.colour) for frame in map(replace, whole)]
    works = {
        "steady depth": lambda frames: all(run_stages(steady_stages(), frames)),
        "motion": lambda frames: all(run_stages(motion_stages(), frames)),
        "both": lambda frames: all(run_stages(steady_stages() + motion_stages(), frames)),
        "soft edges": lambda frames: [soften_edges(*pair).size for pair in stored],
    }
    rows = [[name, f"{milliseconds(work, whole):.1f} ms"] for name, work in works.items()]
    print_table(["added work", "CPU time a frame"], rows)


if __name__ == "__main__":
    main()
