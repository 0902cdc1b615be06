"""Streaming each case through the enhancer, if there is one, and through the metrics."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from suve.compute import map_ahead, usable_cores
from suve.enhance.enhancer import Enhancer
from suve.errors import SuveError
from suve.evaluation.cases import Case, FrameStream
from suve.images import Size, resize
from suve.images.signatures import any_match, signature
from suve.metrics.checks import paired_frames
from suve.metrics.scoring import Metric, Scores, Tally, measure
from suve.streams import keeping_tags

PAPER_SIZE = Size(256, 256)
# One thread decodes for all of them, and at 4K each holds hundreds of megabytes.
MOST_THREADS = 8


@dataclass(frozen=True)
class Procedure:
    """How frames are scored. As in the paper, `fps` and `size` apply before the enhancer."""

    metrics: Mapping[str, Metric]
    size: Size | None = None
    fps: float | None = None
    enhancer: Enhancer | None = None

    @property
    def seen(self) -> Mapping[str, np.ndarray]:
        return self.enhancer.seen if self.enhancer else {}


class ClipScores(NamedTuple):
    name: str
    frames: int
    size: Size
    scores: Scores
    unenhanced: Scores | None
    seen_as: str | None
    labels: Mapping[str, str | int]


# A frame to score, followed by its unenhanced self if an enhancer ran; and its reference.
_Moment = tuple[list[np.ndarray], np.ndarray | None]


def scoring_size(option: str | None, on_dataset: bool) -> Size | None:
    """The size to score at. Never the checkpoint's own: scores at two sizes do not compare."""
    if option is None:
        return PAPER_SIZE if on_dataset else None
    if option == "native":
        return None
    return Size.parse(f"{option}x{option}" if option.isdecimal() else option)


def evaluate(cases: Sequence[Case], procedure: Procedure) -> list[ClipScores]:
    kept = [_kept_frames(case, procedure.fps) for case in cases]
    if max(map(len, kept)) == 1 and all(metric.compare for metric in procedure.metrics.values()):
        raise SuveError(
            f"{', '.join(procedure.metrics)} cannot score single frames. "
            "If the images are frames of one video, pass --images frames."
        )
    total = sum(map(len, kept))
    with tqdm(total=total, unit="frame", delay=1, mininterval=0.5, leave=False) as bar:
        return [_score(*job, procedure, bar.update) for job in zip(cases, kept, strict=True)]


def _kept_frames(case: Case, fps: float | None) -> Collection[int]:
    """The frames nearest to each tick of `fps`."""
    count = case.footage.count
    if fps is None or count == 1:
        return range(count)
    rate = case.footage.rate or (case.reference and case.reference.rate)
    if not rate:
        raise SuveError(
            f"{case.footage.origin} has no frame rate, so --fps cannot thin it. "
            "Leave --fps out, or give video files."
        )
    step = max(rate / Fraction(fps), Fraction(1))
    return {int(tick * step + 0.5) for tick in range(math.ceil((count - 0.5) / step))}


def _score(
    case: Case, kept: Collection[int], procedure: Procedure, advance: Callable[[], object]
) -> ClipScores:
    metrics = {n: m for n, m in procedure.metrics.items() if len(kept) > 1 or not m.compare}
    uses: set[str] = set()

    def note_if_seen(signatures: np.ndarray) -> None:
        uses.update(use for use, seen in procedure.seen.items() if any_match(signatures, seen))

    if procedure.seen and case.room_signatures:
        note_if_seen(case.room_signatures())

    def measure_all(moment: _Moment) -> tuple[Size, list[dict[str, Any]]]:
        versions, reference = moment
        if procedure.seen and not case.room_signatures:
            shown = (versions[-1], reference)
            note_if_seen(np.array([signature(image) for image in shown if image is not None]))
        return Size.of(versions[0]), [measure(metrics, frame, reference) for frame in versions]

    tallies = [Tally(metrics) for _ in range(2 if procedure.enhancer else 1)]
    threads = min(usable_cores(), MOST_THREADS) if len(kept) > 1 else 1
    with ThreadPoolExecutor(threads) as pool:
        moments = _moments(case, kept, procedure)
        for size, measured in map_ahead(pool, measure_all, moments, threads + 1):  # noqa: B007
            for tally, measurements in zip(tallies, measured, strict=True):
                tally.add(measurements)
            advance()
    unenhanced = tallies[1].scores() if procedure.enhancer else None
    seen_as = min(uses, default=None)
    return ClipScores(
        case.name, tallies[0].frames, size, tallies[0].scores(), unenhanced, seen_as, case.labels
    )


def _moments(case: Case, kept: Collection[int], procedure: Procedure) -> Iterator[_Moment]:
    def frames_of(footage: FrameStream) -> Iterator[np.ndarray]:
        for number, frame in enumerate(footage.frames()):
            if number in kept:
                yield resize(frame, procedure.size) if procedure.size else frame

    pairs: Iterator[tuple[np.ndarray, np.ndarray | None]]
    if case.reference is None:
        pairs = ((frame, None) for frame in frames_of(case.footage))
    else:
        origins = case.footage.origin, case.reference.origin
        pairs = paired_frames(frames_of(case.footage), frames_of(case.reference), *origins)
    if not procedure.enhancer:
        return (([frame], wanted) for frame, wanted in pairs)
    enhanced = keeping_tags(procedure.enhancer, ((pair, pair[0]) for pair in pairs))
    return (([result, frame], wanted) for (frame, wanted), result in enhanced)
