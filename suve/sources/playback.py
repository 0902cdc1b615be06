"""Any frame of a shot, on any thread: cheap when they are asked for nearly in order."""

import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from itertools import islice

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from suve.errors import SuveError
from suve.images import Size, resize
from suve.sources.shots import VideoShot, check_of
from suve.video.colour import to_rgb

FEWEST_KEPT, MOST_KEPT = 8, 128
LONG_JUMP = 250  # frames, the usual distance between key frames at most
# Seconds before a frame at which to try seeking. Some containers land later than they are asked to.
RUN_UPS = (0.1, 2, 12)

Pictures = Generator[tuple[int, av.VideoFrame], None, None]


class Playback:
    """One decoder, and the few frames that it has passed but nobody has taken yet.

    Places count from the shot's first frame. Only those that are `wanted` are kept.
    """

    def __init__(self, shot: VideoShot, wanted: Iterable[int]) -> None:
        self._shot, self._wanted = shot, {place: rank for rank, place in enumerate(wanted)}
        self._lock, self._converters = threading.Lock(), threading.local()
        self._pictures: Pictures | None = None
        self._passed: dict[int, av.VideoFrame] = {}
        self._place, self._kept = 0, FEWEST_KEPT

    def picture(self, place: int) -> np.ndarray:
        """Upright RGB uint8 with square pixels."""
        with self._lock:
            frame = self._passed.pop(place, None) or self._advance(place)
        converter = vars(self._converters).setdefault("own", VideoReformatter())
        rgb = to_rgb(frame, Size(frame.height, frame.width), converter)
        video = self._shot.video
        width = round(frame.width * (video.pixel_aspect or 1))
        return video.orientation.upright(resize(rgb, Size(frame.height, width)))

    def _advance(self, place: int) -> av.VideoFrame:
        pictures, self._pictures = self._pictures, None
        if pictures and 0 <= self._wanted[self._place] - self._wanted[place] < MOST_KEPT:
            self._kept = min(2 * self._kept, MOST_KEPT)  # the threads are further apart than that
        if not pictures or not self._place < place <= self._place + LONG_JUMP:
            pictures = _play(self._shot, place)
        for at, frame in pictures:
            if at == place:
                self._pictures, self._place = pictures, place
                return frame
            if at in self._wanted:
                self._passed[at] = frame
                if len(self._passed) > self._kept:
                    del self._passed[next(iter(self._passed))]
        raise OSError(f"{self._shot.video.path} changed while it was read. Run the command again.")


def _play(shot: VideoShot, place: int) -> Pictures:
    """The frames from `place` on. A seek is trusted only as long as it gives the frames known."""
    video = shot.video
    for run_up in RUN_UPS:
        if (target := int(shot.starts[place] - run_up / video.time_base)) <= 0:
            break
        with suppress(SuveError, av.FFmpegError):
            for start, check, frame in _decode(shot, target):
                if start < shot.starts[place]:
                    continue
                if (start, check) != (shot.starts[place], shot.checks[place]):
                    break
                yield place, frame
                place += 1
    frames = islice(_decode(shot, None), shot.first + place, None)
    yield from enumerate((frame for _, _, frame in frames), place)


def _decode(
    shot: VideoShot, target: int | None
) -> Generator[tuple[int, int, av.VideoFrame], None, None]:
    with shot.video.read(sound=False, seek=target) as reader:
        for number, ((start, _), frame) in enumerate(reader.pictures()):
            # Deinterlacing needs the frame before, which the first one after a seek lacks.
            if number or target is None:
                yield start, check_of(frame), frame
