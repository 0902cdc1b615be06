"""The table of metrics, and their means over a video whose frames stream past."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from suve.errors import SuveError
from suve.metrics import temporal
from suve.metrics.checks import Video, checked_frames, paired_frames
from suve.metrics.fidelity import mse, psnr, ssim
from suve.metrics.underwater import uciqe, uiqm

# Otherwise one black frame that equals its reference would make every mean infinite.
HIGHEST_PSNR = 100.0
Scores = dict[str, float]


@dataclass(frozen=True)
class Metric:
    """`measure` sees one frame. A temporal metric compares measurements `distances` apart."""

    label: str
    decimals: int
    variant: str
    measure: Callable[..., Any]
    needs_reference: bool = False
    compare: Callable[[Any, Any], float] | None = None
    distances: tuple[int, ...] = ()


METRICS = {
    "psnr": Metric(
        "PSNR",
        2,
        f"dB over RGB, at most {HIGHEST_PSNR:g} a frame",
        lambda frame, reference: min(psnr(frame, reference), HIGHEST_PSNR),
        needs_reference=True,
    ),
    "ssim": Metric("SSIM", 4, "per RGB channel, 11x11 Gaussian", ssim, needs_reference=True),
    "mse": Metric("MSE", 1, "over RGB in 0..255", mse, needs_reference=True),
    "uciqe": Metric("UCIQE", 4, "UVENet's variant, on 8-bit Lab", uciqe),
    "uiqm": Metric("UIQM", 3, "UVENet's variant, 10x10 blocks", uiqm),
    "uiqm_block8": Metric("UIQM-8", 3, "GUPDM's variant, 8x8 blocks", partial(uiqm, block=8)),
    "mabd_mse": Metric(
        "MSE(MABD)",
        3,
        "brightness in 0..255, neighbouring frames",
        temporal.brightnesses,
        needs_reference=True,
        compare=temporal.squared_mabd_error,
        distances=(1,),
    ),
    "cdc": Metric(
        "CDC",
        4,
        "natural log, frames 1, 2 and 4 apart",
        temporal.colour_histograms,
        compare=temporal.jensen_shannon,
        distances=(1, 2, 4),
    ),
    "sift_matches": Metric(
        "SIFT",
        1,
        f"matches 6 frames apart, ratio test {temporal.SIFT_RATIO}, "
        f"long side at most {temporal.SIFT_LONGEST_SIDE}",
        temporal.sift_descriptors,
        compare=temporal.count_matches,
        distances=(6,),
    ),
}


def choose_metrics(names: Iterable[str] | None, has_reference: bool) -> list[str]:
    """The named metrics, or else all that can be computed."""
    possible = [name for name in METRICS if has_reference or not METRICS[name].needs_reference]
    if names is None:
        return possible
    chosen = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in chosen:
        if name not in METRICS:
            raise SuveError(f"there is no metric {name!r}. Choose from {', '.join(METRICS)}.")
        if name not in possible:
            raise SuveError(f"{name} needs a reference to compare with")
    return chosen


def measure(names: Iterable[str], frame: np.ndarray, reference: Any) -> dict[str, Any]:
    """The costly part of scoring a frame. Frames can be measured in any order, on any thread."""
    return {
        name: METRICS[name].measure(*[frame, reference][: 1 + METRICS[name].needs_reference])
        for name in names
    }


class Tally:
    """One video's scores so far, from its frames' measurements in order."""

    def __init__(self) -> None:
        self.frames = 0
        self._sums: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self._recent: dict[str, deque[Any]] = defaultdict(deque)

    def add(self, measurements: Mapping[str, Any]) -> None:
        self.frames += 1
        for name, measured in measurements.items():
            metric, sums, recent = METRICS[name], self._sums[name], self._recent[name]
            if metric.compare is None:
                sums[0] += measured
                continue
            for distance in metric.distances:
                if distance <= len(recent):
                    sums[distance] += metric.compare(recent[-distance], measured)
            recent.append(measured)
            if len(recent) > max(metric.distances):
                recent.popleft()

    def scores(self) -> Scores:
        """A single frame has no temporal scores. A short clip uses the distances that fit in it,
        and its first and last frame if none does."""
        scores = {}
        for name, sums in self._sums.items():
            compare, recent = METRICS[name].compare, self._recent[name]
            if sums:
                scores[name] = fmean(total / (self.frames - apart) for apart, total in sums.items())
            elif compare and self.frames > 1:
                scores[name] = float(compare(recent[0], recent[-1]))
        return scores


def score(
    video: Video, reference: Video | None = None, metrics: Iterable[str] | None = None
) -> Scores:
    """A video's mean of each of `metrics`, by default of all that apply, in one pass."""
    names = choose_metrics(metrics, reference is not None)
    pairs = (
        ((frame, None) for frame in checked_frames(video, "video"))
        if reference is None
        else paired_frames(video, reference)
    )
    tally = Tally()
    for frame, wanted in pairs:
        tally.add(measure(names, frame, wanted))
    return tally.scores()


def mabd_mse(video: Video, reference: Video) -> float:
    """Flicker: how far the change in brightness from frame to frame is from the reference's.

    0 for a single frame.
    """
    return score(video, reference, ["mabd_mse"]).get("mabd_mse", 0.0)


def cdc(video: Video) -> float:
    """How much the colour histograms change over 1, 2 and 4 frames. 0 for a single frame."""
    return score(video, None, ["cdc"]).get("cdc", 0.0)


def sift_matches(video: Video) -> float:
    """The mean number of key points found again 6 frames later. 0 for a single frame."""
    return score(video, None, ["sift_matches"]).get("sift_matches", 0.0)
