"""Decoding a video file, and refusing one that is cut short or damaged."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.filter
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from PIL import Image, ImageSequence

from suve.errors import SuveError
from suve.images.sizes import LARGEST_SIDE
from suve.streams import keeping_tags

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"}
    | {".3g2", ".asf", ".dv", ".f4v", ".h264", ".h265", ".hevc", ".m2t", ".m2v", ".mjpeg", ".vob"}
)
# Without these flags, FFmpeg's conversions between YUV and RGB are about a level too dark.
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# Cameras write tags that are not UTF-8. PyAV 18, the last for Python 3.11, has to be told so.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
_ONE_FOR_EACH = "mode=send_frame:deint=interlaced"
_UNTAGGED = 2  # AVCOL_SPC_UNSPECIFIED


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
        converter, size = VideoReformatter(), None
        with open_video(self.path) as container:
            for times, frame in keeping_tags(_progressive, self._decode(container)):
                size = size or (frame.width, frame.height)
                rgb = converter.reformat(
                    frame,
                    *size,
                    "rgb24",
                    src_colorspace=_assumed_matrix(frame),
                    interpolation=EXACT,
                    src_color_range=frame.color_range,
                )
                yield TimedFrame(self.orientation.upright(rgb.to_ndarray()), *times)

    def _decode(self, container: InputContainer) -> Iterator[tuple[tuple[int, int], av.VideoFrame]]:
        """Each stored picture, after its start and duration."""
        usual_duration = max(1, round(1 / (self.rate * self.time_base)))
        start = duration = 0
        for number, frame in enumerate(container.decode(_picture_stream(self.path, container)), 1):
            if frame.is_corrupt:
                raise _broken(self.path, f"frame {number} is damaged")
            _require_modest(self.path, frame.width, frame.height)
            # AVI stores only the order of decoding, and a bare stream no times at all.
            stated = (frame.dts if container.format.name == "avi" else frame.pts) or 0
            start = stated if number == 1 or stated > start else start + duration
            duration = frame.duration or usual_duration
            yield (start, duration), frame


def _assumed_matrix(frame: av.VideoFrame) -> Colorspace | None:
    """Players take untagged video above PAL's size as BT.709, where FFmpeg takes BT.601."""
    high_definition = frame.width >= 1280 or frame.height > 576
    return Colorspace.ITU709 if frame.colorspace == _UNTAGGED and high_definition else None


def _progressive(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """One frame for each, deinterlaced if it is flagged as interlaced."""
    interlaced = False

    def buffer_of(frame: av.VideoFrame) -> str | None:
        # Once begun, the filter sees progressive frames too, since it needs a frame's neighbours.
        nonlocal interlaced
        interlaced |= frame.interlaced_frame
        if not interlaced or min(frame.width, frame.height) < 16:  # bwdif needs room
            return None
        return (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
            f":colorspace={frame.colorspace}:range={frame.color_range}"
        )

    for buffer, run in groupby(frames, buffer_of):
        if buffer is None:
            yield from run
            continue
        graph = av.filter.Graph()
        source, sink = graph.add("buffer", buffer), graph.add("buffersink")
        graph.link_nodes(source, graph.add("bwdif", _ONE_FOR_EACH), sink).configure()
        for frame in chain(run, [None]):
            graph.vpush(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                while True:
                    yield graph.vpull()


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


def _require_whole_gif(path: Path) -> None:
    """A GIF states no length, and FFmpeg shows half a frame as if it were whole."""
    try:
        with Image.open(path) as gif:
            for frame in ImageSequence.Iterator(gif):
                frame.load()
    except (OSError, ValueError, IndexError, struct.error, Image.DecompressionBombError):
        raise _broken(path, "a frame is incomplete") from None


def _count_pictures(path: Path, container: InputContainer, stream: av.VideoStream) -> int:
    """FFmpeg ends a cut file as it ends a whole one, so compare it with what its header says."""
    length = path.stat().st_size
    if any(entry.pos + entry.size > length for entry in stream.index_entries):
        raise _broken(path, "its last frames are missing")
    if container.format.name == "gif":
        _require_whole_gif(path)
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
