"""Writing all the variants of a clip in step, and then their parameters."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

import gupdm_aug
from suve.degrade.plan import Job, Variant
from suve.degrade.sheet import variant_sheet
from suve.errors import SuveError
from suve.files import write_atomically
from suve.images import write_image


def run_jobs(jobs: Sequence[Job], seed: int) -> list[str]:
    """Degrade every clip that can be read. Returns what is wrong with the rest."""
    failures = []
    with tqdm(unit="frame", delay=1, mininterval=0.5, leave=False) as progress:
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
    write_image(job.sheet, variant_sheet(*writers.middle, job.variants))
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
