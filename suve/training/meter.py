"""The figures that the log and the progress bar show."""

import statistics
from collections import defaultdict


class Meter:
    """The steps since the last line of the log."""

    def __init__(self) -> None:
        self.losses: dict[str, list[float]] = defaultdict(list)
        self.steps, self.waited, self.seconds = 0, 0.0, 0.0

    def add(self, losses: dict[str, float], waited: float, seconds: float) -> None:
        for name, loss in losses.items():
            self.losses[name].append(loss)
        self.steps += 1
        self.waited += waited
        self.seconds += seconds

    def summary(self) -> dict[str, object]:
        return {
            "loss": {name: statistics.fmean(values) for name, values in self.losses.items()},
            "seconds_a_step": round(self.seconds / self.steps, 4),
            "data_wait": round(self.waited / self.seconds, 4),
        }

    def describe(self, psnr: float | None) -> str:
        loss = statistics.fmean(next(iter(self.losses.values())))
        validation = "" if psnr is None else f", validation {psnr:.2f} dB"
        return f"loss {loss:.4f}, data wait {self.waited / self.seconds:.0%}{validation}"
