"""How well a small network, trained on a dataset alone, enhances real water.

FLAGS, after `--`, go to `suve build`. Each seed builds the dataset and trains anew. A cell is the
mean PSNR, and half the range over the seeds.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import cv2
import numpy as np
import torch
from torch import Tensor

from benchmarks.probes import PROBES, SIDE, quantiles_of, stretch, train
from benchmarks.timing import DATA, print_table, run_suve
from suve.checkpoints import write_checkpoint
from suve.dataset.augment import random_part
from suve.dataset.clips import ClipDataset
from suve.images import Size, read_image, resize
from suve.images.signatures import find_matches, signature
from suve.renderers.sea.fitting import measure_waters, model_of, read_pairs
from suve.video import Video

SOURCES = (
    ("--rgbd", DATA / "stills", "--depth-scale", 1000),
    ("--nyu", DATA / "nyu/sync"),
    ("--rgbd", DATA / "rgbd/tum", "--depth-scale", 5000),
    ("--rgbd", DATA / "rgbd/mm", "--depth-scale", 1000),
)
BUILT, SCORED, LEARNED = Size(96, 128), Size(256, 256), Size(SIDE, SIDE)
EXAMPLES = 4000
CLIP_STRIDE = 8
SAME_DIVE = 0.05  # between two photos' quantiles
Examples = tuple[Tensor, Tensor]  # underwater and clean, uint8 (N,3,H,W)
Pairs = Sequence[tuple[Path, Path]]


class Trial(NamedTuple):
    """A recipe. With `rules`, its water is a `sea` model that is fitted here, with those rules."""

    flags: Sequence[str] = ()
    rules: Mapping[str, object] | None = None
    waters: Sequence[str] = ("fresh",)


BOTH = ("stored", "fresh")
TRIALS = {
    "sea": Trial(rules={}, waters=BOTH),
    "lite, not graded": Trial(["--renderer", "lite", "--no-grade"], waters=BOTH),
    "physical": Trial(["--renderer", "physical"]),
    "lite": Trial(["--renderer", "lite"]),
    "sea, not graded": Trial(["--no-grade"], {}),
    "sea, red fading as in lite": Trial(rules={"red_fades": (1.05, 1.05)}),
    "sea, not scaled to the scene": Trial(rules={"distance": 3.0}),
    "sea, grey and mauve kept": Trial(rules={"most_red": 1.0}),
}


def as_examples(pictures: Sequence[Sequence[np.ndarray]], size: Size) -> Examples:
    resized = torch.tensor(np.array([[resize(one, size) for one in pair] for pair in pictures]))
    underwater, clean = resized.permute(1, 0, 4, 2, 3).contiguous()
    return underwater, clean


def read_photos(pairs: Pairs) -> list[list[np.ndarray]]:
    return [[read_image(path) for path in pair] for pair in pairs]


def read_clips() -> Examples:
    frames = []
    for raw in sorted((DATA / "video/paired/raw").iterdir()):
        both = (
            Video.open(path).frames() for path in (raw, raw.parent.parent / "reference" / raw.name)
        )
        frames += islice(zip(*both, strict=True), 0, None, CLIP_STRIDE)
    return as_examples(frames, SCORED)


def assign_folds(pairs: Pairs, folds: int) -> np.ndarray:
    """Photos of one view, or of nearly the same colours, share a fold."""
    photos = read_photos(pairs)
    quantiles = quantiles_of(as_examples(photos, LEARNED)[0] / 255)[:, :3].flatten(1).numpy()
    alike = np.square(quantiles[:, None] - quantiles).mean(2) < SAME_DIVE**2
    signatures = np.array([signature(raw) for raw, _ in photos])
    for places in find_matches(signatures, signatures):
        alike[places] = True
    dives, chosen = np.arange(len(pairs)), np.full(len(pairs), -1)
    for _ in pairs:
        dives = np.where(alike, dives, len(pairs)).min(1)
    for dive in np.argsort(-np.bincount(dives), kind="stable"):
        chosen[dives == dive] = np.bincount(chosen[chosen >= 0], minlength=folds).argmin()
    return chosen


def real_examples(pairs: Pairs, random: np.random.Generator) -> Examples:
    photos, crops = read_photos(pairs), []
    for index in random.integers(len(photos), size=EXAMPLES):
        whole, flip = Size.of(photos[index][0]), random.choice([1, -1])
        part = random_part(whole, whole, random)
        crops.append([resize(photo[part], LEARNED)[:, ::flip] for photo in photos[index]])
    return as_examples(crops, LEARNED)


def built_examples(
    trial: Trial, waters: np.ndarray, seed: int, random: np.random.Generator
) -> Iterator[tuple[str, Examples]]:
    """Build the trial's dataset, and draw from its training side with each kind of water."""
    with TemporaryDirectory() as name:
        flags = ["--size", BUILT, "--seed", seed, "--jobs", 1, *trial.flags]
        weights = Path(flags[flags.index("--weights") + 1]) if "--weights" in flags else None
        if trial.rules is not None:
            weights = Path(name, "sea.safetensors")
            write_checkpoint(weights, model_of(waters, **trial.rules))
            flags += ["--weights", weights]
        folder = Path(name, "dataset")
        for source in SOURCES:
            run_suve("build", *source, *flags, "--out", folder)
        run_suve("split", folder)
        for water in trial.waters:
            fresh = water == "fresh"
            clips = ClipDataset(folder, 1, LEARNED, fresh=fresh, crop=True, weights=weights)
            yield water, draw_examples(clips, random)


def draw_examples(clips: ClipDataset, random: np.random.Generator) -> Examples:
    """Every video counts alike, or one long clip would outweigh eighty rooms."""
    lengths = np.array([len(pair.clean) for pair in clips.pairs])
    shares = np.repeat(1 / lengths, lengths) / len(lengths)
    items = [clips.draw(index, random) for index in random.choice(len(clips), EXAMPLES, p=shares)]
    underwater, clean = (torch.stack([i[key] for i in items]) for key in ("underwater", "clean"))
    return underwater[:, 0], clean


def psnrs(enhance: Callable[[Tensor], Tensor], examples: Examples) -> list[float]:
    errors = (
        (enhance(underwater[None] / 255).clamp(0, 1) - clean / 255).square().mean()
        for underwater, clean in zip(*examples, strict=True)
    )
    return [-10 * float(error.log10()) for error in errors]


def enhancers(
    trials: Mapping[str, Trial], pairs: Pairs, waters: np.ndarray, seed: int
) -> Iterator[tuple[str, str, Callable[[Tensor], Tensor]]]:
    """Each row's name, probe and enhancer, made without any real pairs but those."""
    for probe in PROBES:
        yield "nothing: the input", probe, lambda pictures: pictures
        yield "nothing: the stretch", probe, stretch
    examples = real_examples(pairs, np.random.default_rng(seed))
    yield from (("real pairs", probe, train(probe, *examples, seed)) for probe in PROBES)
    for name, trial in trials.items():
        for water, examples in built_examples(trial, waters, seed, np.random.default_rng(seed)):
            yield from ((f"{name}; {water}", p, train(p, *examples, seed)) for p in PROBES)


@click.command(help=__doc__)
@click.option("--table", is_flag=True, help="Also other renderers, and each change left out.")
@click.option("--seeds", default=3, show_default=True, type=click.IntRange(1))
@click.option(
    "--folds",
    type=click.IntRange(2),
    help="Cross-validate on pairs/train instead of scoring pairs/val. sea is fitted without each "
    "fold; a renderer that FLAGS name is not.",
)
@click.argument("flags", nargs=-1)
def main(table: bool, seeds: int, folds: int | None, flags: tuple[str, ...]) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    trials = dict(TRIALS) if table else {} if flags else {"sea": TRIALS["sea"]}
    if flags:
        is_sea = not any(flag.startswith(("--renderer", "--weights", "--recipe")) for flag in flags)
        trials[" ".join(flags)] = Trial(flags, {} if is_sea else None, BOTH)
    pairs = np.array(read_pairs(DATA / "pairs/train"))
    waters, clips = measure_waters(pairs), read_clips()
    if folds:
        chosen = assign_folds(pairs, folds)
        splits = [(chosen != fold, pairs[chosen == fold]) for fold in range(folds)]
    else:
        splits = [(np.full(len(pairs), True), read_pairs(DATA / "pairs/val"))]

    scores = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for known, held in splits:
        tests = {"photos": as_examples(read_photos(held), SCORED), "clips": clips}
        for seed in range(seeds):
            for row, probe, enhance in enhancers(trials, pairs[known], waters[known], seed):
                for test, examples in tests.items():
                    scores[row][f"{probe}: {test}"][seed] += psnrs(enhance, examples)
                so_far = np.mean(scores[row][f"{probe}: photos"][seed])
                click.echo(f"seed {seed}, {row}, {probe}: {so_far:.2f} dB", err=True)

    def cell(by_seed: Mapping[int, list[float]]) -> str:
        means = np.mean(list(by_seed.values()), axis=1)
        return f"{means.mean():.2f} ± {np.ptp(means) / 2:.2f}"

    rows = [[name, *map(cell, columns.values())] for name, columns in scores.items()]
    print_table(["trained on", *scores["real pairs"]], rows)


if __name__ == "__main__":
    main()
