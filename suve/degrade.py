"""Writing the re-degraded variants of clips, with their parameters and a sheet for each."""

import json
import os
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

import gupdm_aug
from suve.errors import SuveError
from suve.files import write_atomically
from suve.images import write_image
from suve.media import Clip, FrameFolder, plan_outputs
from suve.media.results import require_free
from suve.sheets import contact_sheet, fit_width, labelled

TILE_WIDTH = 288
STRIP_VALUES = 400_000


@dataclass(frozen=True)
class DegradeSettings:
    """M and N, and the ranges that their factors are drawn from."""

    atmospheres: int = 3
    transmissions: int = 3
    lambda_range: tuple[float, float] = gupdm_aug.LAMBDA_RANGE
    gamma_range: tuple[float, float] = gupdm_aug.GAMMA_RANGE
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.variants:
            raise SuveError("there is nothing to write. Ask for at least one variant.")
        try:
            gupdm_aug.draw(0, self.lambda_range, self.gamma_range)
        except ValueError as error:
            raise SuveError(str(error)) from None

    @property
    def variants(self) -> list[str]:
        counts = {"atmosphere": self.atmospheres, "transmission": self.transmissions}
        return [f"{kind}_{index + 1}" for kind, count in counts.items() for index in range(count)]


class Variant(NamedTuple):
    name: str
    place: Path
    lambda_: np.ndarray
    gamma: np.ndarray

    def of(self, image: np.ndarray, water: gupdm_aug.Water) -> np.ndarray:
        """In strips that fit the CPU's cache, which more than halves the time of a large frame."""
        vary = partial(gupdm_aug.vary, lambda_=self.lambda_, gamma=self.gamma)
        cuts = min(len(image), 1 + image.size // STRIP_VALUES)
        strips = zip(
            np.array_split(image, cuts), np.array_split(water.transmission, cuts), strict=True
        )
        return np.concatenate([vary(*strip, water.atmosphere).image for strip in strips])


class Job(NamedTuple):
    clip: Clip
    variants: list[Variant]
    parameters: Path
    sheet: Path


def plan_jobs(
    clips: Sequence[Clip], root: Path, out: Path, settings: DegradeSettings, overwrite: bool
) -> list[Job]:
    """Each variant's folder mirrors the input, so it pairs with the input's references."""
    places = {name: plan_outputs(clips, root, out / name, overwrite) for name in settings.variants}
    jobs: dict[str, Job] = {}
    for index, clip in enumerate(clips):
        label = clip.name if isinstance(clip, FrameFolder) else clip.name + clip.path.suffix
        if label in jobs:
            raise SuveError(f"{jobs[label].clip.path} and {clip.path} share a name. Rename one.")
        variants = [
            Variant(name, places[name][index], *_draw(settings, clip, name)) for name in places
        ]
        parameters, sheet = out / "parameters" / f"{label}.json", out / "sheets" / f"{label}.png"
        jobs[label] = Job(clip, variants, parameters, sheet)
    records = [path for job in jobs.values() for path in (job.parameters, job.sheet)]
    if inside := [path for path in records if path.resolve().is_relative_to(root.resolve())]:
        raise SuveError(f"{inside[0]} would be within the input {root}. Name another folder.")
    if not overwrite:
        require_free(records)
    return list(jobs.values())


def _draw(settings: DegradeSettings, clip: Clip, variant: str) -> tuple[np.ndarray, np.ndarray]:
    """Seeded by names, so that other inputs and other variants do not change it."""
    seeds = [settings.seed, *(zlib.crc32(os.fsencode(name)) for name in (clip.name, variant))]
    gamma_range = settings.gamma_range if variant.startswith("transmission") else (1, 1)
    return gupdm_aug.draw(seeds, settings.lambda_range, gamma_range)


def run_jobs(jobs: Sequence[Job], seed: int) -> list[str]:
    """Degrade every clip that can be read. Returns what is wrong with the rest."""
    failures = []
    with tqdm(unit="frame", disable=None, leave=False) as progress:
        for number, job in enumerate(jobs, 1):
            progress.set_description(f"{number}/{len(jobs)}", refresh=False)
            try:
                _run(job, seed, progress.update)
            except SuveError as error:
                failures.append(str(error))
    return failures


def _run(job: Job, seed: int, on_frame: Callable[[], object]) -> None:
    atmosphere = np.mean([gupdm_aug.estimate_atmosphere(frame) for frame in job.clip.frames()], 0)
    writers = _Writers(job, atmosphere, on_frame)
    writers.run()
    write_image(job.sheet, _sheet(*writers.middle, job.variants))
    parameters = {
        "input": job.clip.name,
        "seed": seed,
        "atmosphere": atmosphere.tolist(),
        "variants": {
            variant.name: {"lambda": variant.lambda_.tolist(), "gamma": variant.gamma.tolist()}
            for variant in job.variants
        },
    }
    write_atomically(job.parameters, f"{json.dumps(parameters, indent=2)}\n".encode())


class _Writers:
    """A thread for each variant. They keep step, so that a frame's T is estimated only once."""

    middle: tuple[np.ndarray, gupdm_aug.Water]
    _frame: np.ndarray
    _water: gupdm_aug.Water

    def __init__(self, job: Job, atmosphere: np.ndarray, on_frame: Callable[[], object]) -> None:
        self._job, self._atmosphere, self._on_frame = job, atmosphere, on_frame
        self._frames_to_middle = job.clip.count // 2
        self._barrier = threading.Barrier(len(job.variants), self._estimate)

    def run(self) -> None:
        with ThreadPoolExecutor(len(self._job.variants)) as pool:
            try:
                list(pool.map(self._write, self._job.variants))
            finally:
                self._barrier.abort()

    def _write(self, variant: Variant) -> None:
        def varied(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            for frame in frames:
                self._frame = frame
                self._barrier.wait()
                yield variant.of(frame, self._water)

        try:
            self._job.clip.write(variant.place, varied)
        except threading.BrokenBarrierError:
            pass  # whoever broke it raises the reason
        except BaseException:
            self._barrier.abort()
            raise

    def _estimate(self) -> None:
        transmission = gupdm_aug.estimate(self._frame, self._atmosphere).transmission
        # UDCP's T is the same in every channel.
        self._water = gupdm_aug.Water(transmission[..., :1].copy(), self._atmosphere)
        if self._frames_to_middle >= 0:
            self.middle = self._frame, self._water
        self._frames_to_middle -= 1
        self._on_frame()


def _sheet(frame: np.ndarray, water: gupdm_aug.Water, variants: Sequence[Variant]) -> np.ndarray:
    """The input beside its atmosphere variants, above T beside its transmission variants."""

    def numbers(colour: np.ndarray) -> str:
        return " ".join(f"{value:.2f}" for value in colour)

    width = min(TILE_WIDTH, max(1, 4 * TILE_WIDTH * frame.shape[1] // frame.shape[0]))
    tile, transmission = (fit_width(image, width) for image in (frame, water.transmission[..., 0]))
    water = water._replace(transmission=transmission[..., None])
    grey = gupdm_aug.degrade(np.full_like(tile, 255), water.transmission, 0)
    top = [labelled(tile, f"input, A {numbers(water.atmosphere)}")]
    bottom = [labelled(labelled(grey, "white is clear water"), "T")]
    for variant in variants:
        picture, row = variant.of(tile, water), top
        if variant.name.startswith("transmission"):
            picture, row = labelled(picture, f"gamma {numbers(variant.gamma)}"), bottom
        row.append(labelled(picture, f"lambda {numbers(variant.lambda_)}"))
    return contact_sheet([top, bottom])
