"""The training loop that every network shares."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from suve.checkpoints import Checkpoint
from suve.errors import SuveError, log
from suve.files import locked
from suve.parts import Part
from suve.settings import bundled
from suve.training.base import Batch, Training, TrainingSettings
from suve.training.batches import load_batches
from suve.training.meter import Meter
from suve.training.ranks import Ranks
from suve.training.run import RunFolder
from suve.training.stepper import NotFinite, Stepper
from suve.training.validation import validate

LOG_EVERY = 10
SECONDS_BETWEEN_SAVES = 120
SECONDS_BETWEEN_PLOTS = 20


@dataclass
class Progress:
    """What a checkpoint remembers besides weights, optimisers and settings."""

    step: int = 0
    psnr: float | None = None
    input_psnr: float | None = None
    best_psnr: float | None = None
    best_step: int = 0


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Hold a first Ctrl-C back until the block ends, where there is a whole step to save."""
    pressed = False

    def remember(*_: object) -> None:
        nonlocal pressed
        if pressed:
            raise KeyboardInterrupt
        pressed = True

    before = signal.signal(signal.SIGINT, remember)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if pressed:
        raise KeyboardInterrupt


class Trainer:
    def __init__(self, network: Part, training: Training, folder: Path, ranks: Ranks) -> None:
        settings: TrainingSettings = training.settings
        self.name, self.training, self.settings, self.ranks = (
            network.name,
            training,
            settings,
            ranks,
        )
        self.run = RunFolder(folder, network, settings)
        self.stepper = Stepper(training, settings, ranks)
        self.progress, self.meter = Progress(), Meter()
        self.between_steps = False
        self.saved_at, self.plotted_at = time.monotonic(), -math.inf

    def train(self) -> Progress:
        """Start, or go on from the folder's latest checkpoint."""
        with ExitStack() as stack:
            self.ranks.by_leader(lambda: stack.enter_context(locked(self.run.folder)))
            if earlier := self.ranks.by_leader(
                partial(self.run.open, self.training.data_record["data"])
            ):
                earlier.load_into(self.training.network)
                self.stepper.restore(earlier.state)
                self.progress = Progress(**{key: earlier.run[key] for key in vars(self.progress)})
                log.info(
                    f"{self.run.folder} is at step {self.progress.step:,}; going on from there."
                )
            try:
                self._loop(range(self.progress.step + 1, self.settings.steps + 1))
            except NotFinite as error:
                kept = f" {self.run.latest} is the last good checkpoint." * self.run.latest.exists()
                raise SuveError(
                    f"stopped after step {self.progress.step:,}: {error}.{kept} "
                    "Try a lower learning_rate, or --precision fp32."
                ) from None
            except KeyboardInterrupt:
                if self.ranks.leads and self.between_steps:
                    self._save_latest()
                raise
        return self.progress

    def _loop(self, steps: range) -> None:
        data = load_batches(
            self.training.examples, self.settings, self.ranks, steps, self.ranks.device
        )
        label = f"Training {self.name} ({self.ranks.device}, {self.training.compute.precision})"
        with tqdm(
            desc=label,
            total=self.settings.steps,
            initial=self.progress.step,
            unit="step",
            smoothing=0.05,
            mininterval=1,
            disable=not self.ranks.leads,
        ) as bar:
            for step in steps:
                asked = time.perf_counter()
                pieces = next(data)
                with _ctrl_c_deferred() if self.ranks.count == 1 else nullcontext():
                    self.between_steps = False
                    self._step(step, pieces, asked, bar)
                    self.between_steps = True
                if step == steps.start + 1:  # the first step also warms up
                    self._warn_if_slow(self.step_seconds * len(steps))

    def _step(self, step: int, pieces: list[Batch], asked: float, bar: tqdm) -> None:
        waited = time.perf_counter() - asked
        losses = self.stepper.step(step, pieces)
        self.step_seconds = time.perf_counter() - asked
        self.meter.add(losses, waited, self.step_seconds)
        self.progress.step = step
        bar.update()

        validating = step % self.settings.validate_every == 0 or step == self.settings.steps
        if self.ranks.leads and (validating or step % LOG_EVERY == 0):
            rate = self.settings.learning_rate * self.settings.rate_factor(step)
            self.run.record({"step": step, "learning_rate": rate, **self.meter.summary()})
            bar.set_postfix_str(self.meter.describe(self.progress.psnr), refresh=False)
            self.meter = Meter()
        if validating:
            self.ranks.by_leader(self._validate)
        elif self.ranks.leads and time.monotonic() - self.saved_at > SECONDS_BETWEEN_SAVES:
            self._save_latest()

    def _warn_if_slow(self, seconds: float) -> None:
        if seconds > 86400:
            smaller = next(bundled("suve_models").glob(f"{self.name}-*.yaml"), None)
            advice = (
                f"--config {smaller.stem}, which is made for a CPU" if smaller else "fewer --steps"
            )
            log.info(
                f"At this pace the run takes {seconds / 86400:.1f} days here. Consider {advice}."
            )

    def _validate(self) -> None:
        scores, samples = validate(self.training)
        progress = self.progress
        progress.psnr, progress.input_psnr = scores["output"], scores["input"]
        self.run.record({"step": progress.step, "psnr": scores})
        if progress.best_psnr is None or progress.psnr > progress.best_psnr:
            if not self.run.latest.exists():
                self._save_latest()  # a folder with only a best checkpoint could not resume
            progress.best_psnr, progress.best_step = progress.psnr, progress.step
            self.run.save(self.run.best, self._checkpoint({}))
        last = progress.step == self.settings.steps
        if last or time.monotonic() - self.plotted_at > SECONDS_BETWEEN_PLOTS:
            self.run.draw(samples)
            self.plotted_at = time.monotonic()
        self._save_latest()

    def _save_latest(self) -> None:
        self.run.save(self.run.latest, self._checkpoint(self.stepper.state()))
        self.saved_at = time.monotonic()

    def _checkpoint(self, state: dict[str, np.ndarray]) -> Checkpoint:
        weights = {
            key: value.cpu().numpy() for key, value in self.training.network.state_dict().items()
        }
        if not all(np.isfinite(value).all() for value in weights.values()):
            raise NotFinite("the weights were not finite")
        run = {**vars(self.progress), **self.training.data_record}
        return Checkpoint(self.name, weights, self.run.settings.get("network", {}), run, state)
