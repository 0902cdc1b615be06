"""Decoding a video file, and refusing one that is cut short or damaged."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.reformatter import Interpolation, VideoReformatter

from suve.errors import SuveError
from suve.images import LARGEST_SIDE

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"}
)
# Without these flags, FFmpeg's conversions between YUV and RGB are about a level too dark.
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# Cameras write tags that are not UTF-8. PyAV 18, the last for Python 3.11, has to be told so.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}


class Orientation(NamedTuple):
    """The display matrix by which a player turns or mirrors the stored picture."""

    matrix: Sequence[int] | None = None

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        stored = frame.side_data.get("DISPLAYMATRIX")
        return cls(None if stored is None else np.frombuffer(bytes(stored), np.int32).tolist())

    def upright(self, stored: np.ndarray) -> np.ndarray:
        turned, down, right = self._steps()
        return np.ascontiguousarray((stored.swapaxes(0, 1) if turned else stored)[::down, ::right])

    def stored(self, upright: np.ndarray) -> np.ndarray:
        turned, down, right = self._steps()
        mirrored = upright[::down, ::right]
        return np.ascontiguousarray(mirrored.swapaxes(0, 1) if turned else mirrored)

    def _steps(self) -> tuple[bool, int, int]:
        # The stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = (self.matrix or (1, 0, 0, 0, 1))[:5]
        turned = abs(b) > abs(a)
        down, right = (b, c) if turned else (d, a)
        return turned, -1 if down < 0 else 1, -1 if right < 0 else 1


class TimedFrame(NamedTuple):
    """An upright picture. Its start and duration count in the stream's time base."""

    rgb: np.ndarray
    start: int
    duration: int


@contextmanager
def open_video(path: Path) -> Iterator[InputContainer]:
    try:
        # Absolute, since FFmpeg takes a name such as `12:30.mp4` for a protocol.
        with av.open(str(path.absolute()), **_ANY_TAGS) as container:
            yield container
    except (FileNotFoundError, PermissionError):
        raise
    except av.FFmpegError as error:
        raise _broken(path, str(error.strerror)) from None


def _broken(path: Path, reason: str) -> SuveError:
    return SuveError(
        f"{path} is truncated, damaged or not a video ({reason}). Copy or export it again."
    )


@dataclass(frozen=True)
class Video:
    """A video file that has been found whole.

    `count` is its number of stored pictures, and `origin` the second at which playing starts.
    """

    path: Path
    count: int
    rate: Fraction
    time_base: Fraction
    origin: float
    pixel_aspect: Fraction | None
    orientation: Orientation
    primaries: int
    transfer: int

    @classmethod
    def open(cls, path: Path) -> "Video":
        """Read through the file without decoding it, so that a cut shows before any work."""
        with open_video(path) as container:
            count = _count_pictures(path, container, _picture_stream(path, container))
        with open_video(path) as container:
            stream = _picture_stream(path, container)
            first = next(container.decode(stream), None)
            if first is None:
                raise _broken(path, "it has no frames")
            rate = _fraction(stream.average_rate) or _fraction(stream.guessed_rate) or Fraction(25)
            # Camcorders' and broadcasters' streams carry a clock that may stand at any hour.
            broadcast = Flags.ts_discont in Flags(container.format.flags)
            return cls(
                path,
                count,
                rate,
                _fraction(stream.time_base) or 1 / rate,
                (container.start_time or 0) / av.time_base if broadcast else 0,
                _fraction(stream.sample_aspect_ratio),
                Orientation.of(first),
                first.color_primaries,
                first.color_trc,
            )

    def frames(self) -> Iterator[np.ndarray]:
        return (frame.rgb for frame in self.timed_frames())

    def timed_frames(self) -> Iterator[TimedFrame]:
        usual_duration = max(1, round(1 / (self.rate * self.time_base)))
        converter, previous, size = VideoReformatter(), None, None
        with open_video(self.path) as container:
            stream = _picture_stream(self.path, container)
            for number, frame in enumerate(container.decode(stream), 1):
                if frame.is_corrupt:
                    raise _broken(self.path, f"frame {number} is damaged")
                _require_modest(self.path, frame.width, frame.height)
                size = size or (frame.width, frame.height)
                rgb = converter.reformat(
                    frame, *size, "rgb24", interpolation=EXACT, src_color_range=frame.color_range
                )
                # AVI stores only the order of decoding, and a bare stream no times at all.
                start = (frame.dts if container.format.name == "avi" else frame.pts) or 0
                if previous is not None and start <= previous.start:
                    start = previous.start + previous.duration
                upright = self.orientation.upright(rgb.to_ndarray())
                previous = TimedFrame(upright, start, frame.duration or usual_duration)
                yield previous


def _fraction(ratio: Any) -> Fraction | None:
    """From PyAV 19, ratios have a type of their own."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def _picture_stream(path: Path, container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic:
            _require_modest(path, stream.codec_context.width, stream.codec_context.height)
            return stream
    raise _broken(path, "it has no pictures that FFmpeg can decode")


def _require_modest(path: Path, width: int, height: int) -> None:
    if max(width, height) > LARGEST_SIDE:
        raise SuveError(
            f"{path} has frames of {height}x{width}, over the limit of {LARGEST_SIDE} pixels "
            "a side. Scale it down."
        )


def _count_pictures(path: Path, container: InputContainer, stream: av.VideoStream) -> int:
    """FFmpeg ends a cut file as it ends a whole one, so compare it with what its header says."""
    length = path.stat().st_size
    if any(entry.pos + entry.size > length for entry in stream.index_entries):
        raise _broken(path, "its last frames are missing")
    count, reached = 0, Fraction(0)
    for packet in container.demux():
        if packet.stream is stream and packet.size:
            count += not packet.is_discard
            if packet.is_corrupt:
                raise _broken(path, f"frame {count} is incomplete")
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, (start + (packet.duration or 0)) * packet.time_base)
    promised = {
        "avi": stream.frames * (stream.time_base or 0),
        "matroska,webm": Fraction(container.duration or 0, av.time_base),
    }.get(container.format.name, 0)
    if promised - reached > 1.5 * reached / max(count, 1):
        raise _broken(path, f"it ends after {float(reached):.2f} of {float(promised):.2f} s")
    return count
