"""Reading through a video file once, for its frames' times and its cuts."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from suve.video import Video

THUMBNAIL_SIDE = 32
# A cut changes a thumbnail by this many levels, and this many times more than frames nearby do.
LEAST_CHANGE, LEAST_RATIO, LEAST_LEAD, NEARBY = 10, 2.5, 1.5, 8


@dataclass(frozen=True)
class VideoShot:
    """The frames between two cuts. `first` is the number of the first in its file.

    `starts` are in the video's time base, and `checks` let a frame be known again after a seek.
    """

    video: Video
    first: int
    starts: np.ndarray
    checks: np.ndarray


def check_of(frame: av.VideoFrame) -> int:
    plane = frame.planes[0]
    rows = np.frombuffer(bytes(plane), np.uint8).reshape(plane.height, -1)
    return zlib.crc32(rows[::4, : plane.width].tobytes())


def find_shots(path: Path) -> list[VideoShot]:
    video = Video.open(path)
    starts, checks, changes = (np.array(column) for column in zip(*_scan(video), strict=True))
    cuts = [
        at for at in np.flatnonzero(changes > LEAST_CHANGE).tolist() if _stands_out(changes, at)
    ]
    return [
        VideoShot(video, first, starts[first:stop], checks[first:stop])
        for first, stop in pairwise([0, *cuts, len(starts)])
    ]


def _scan(video: Video) -> Iterator[tuple[int, int, float]]:
    shrink, before = VideoReformatter(), None
    with video.read(sound=False) as reader:
        for (start, _), frame in reader.pictures():
            small = shrink.reformat(
                frame, THUMBNAIL_SIDE, THUMBNAIL_SIDE, "rgb24", interpolation="AREA"
            )
            now = small.to_ndarray().astype(np.int16)
            yield start, check_of(frame), 0 if before is None else np.abs(now - before).mean()
            before = now


def _stands_out(changes: np.ndarray, at: int) -> bool:
    sides = changes[max(at - NEARBY, 1) : at], changes[at + 1 : at + 1 + NEARBY]
    # Not the median, which is 0 where a video repeats its frames.
    usual = [np.percentile(side, 75, method="lower") for side in sides if len(side)] or [np.inf]
    # Only one of the two shots need be calm, if the cut still exceeds the other's motion.
    return bool(changes[at] > max(LEAST_RATIO * min(usual), LEAST_LEAD * max(usual)))
