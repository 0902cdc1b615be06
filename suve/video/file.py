"""A video file, which is refused before any work if it is cut short."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from PIL import Image, ImageSequence

from suve.errors import SuveError
from suve.video.read import (
    ANY_TAGS,
    Orientation,
    Reader,
    broken,
    is_picture,
    picture_stream,
    to_the_end,
)

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"}
    | {".3g2", ".asf", ".dv", ".f4v", ".h264", ".h265", ".hevc", ".m2t", ".m2v", ".mjpeg", ".vob"}
)


@dataclass(frozen=True)
class Video:
    """A video file that has been found whole. `count` is its number of stored pictures."""

    path: Path
    count: int
    rate: Fraction
    pixel_aspect: Fraction | None
    orientation: Orientation
    primaries: int
    transfer: int
    time_base: Fraction

    @classmethod
    def open(cls, path: Path) -> "Video":
        """Read through the file without decoding it, so that a cut shows before any work."""
        if path.is_fifo():
            raise SuveError(f"{path} is a pipe, which only `suve enhance {path}` reads.")
        with _opened(path) as container:
            count = _count_pictures(path, container)
        with _opened(path) as container:
            seen = Reader(path, container, container.demux(), sound=False)
        look = seen.pixel_aspect, seen.orientation, seen.primaries, seen.transfer
        return cls(path, count, seen.rate, *look, seen.time_base)

    @contextmanager
    def read(self, sound: bool = True, seek: int | None = None) -> Iterator[Reader]:
        """From the start, or from a key frame near the time `seek`, in the video's time base."""
        with _opened(self.path) as container:
            if seek is not None:
                container.seek(seek, stream=picture_stream(self.path, container))
            yield Reader(self.path, container, container.demux(), sound)

    def frames(self) -> Iterator[np.ndarray]:
        with self.read(sound=False) as reader:
            yield from (frame.rgb for frame in reader.timed_frames())


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        # Absolute, since FFmpeg takes a name such as `12:30.mp4` for a protocol.
        with av.open(str(path.absolute()), **ANY_TAGS) as container:
            yield container
    except (FileNotFoundError, PermissionError):
        raise
    except av.FFmpegError as error:
        raise broken(path, str(error.strerror)) from None


def _require_whole_gif(path: Path) -> None:
    """A GIF states no length, and FFmpeg shows half a frame as if it were whole."""
    try:
        with Image.open(path) as gif:
            for frame in ImageSequence.Iterator(gif):
                frame.load()
    except (OSError, ValueError, IndexError, struct.error, Image.DecompressionBombError):
        raise broken(path, "a frame is incomplete") from None


def _count_pictures(path: Path, container: InputContainer) -> int:
    stream, length, count = picture_stream(path, container), path.stat().st_size, 0
    if any(entry.pos + entry.size > length for entry in stream.index_entries):
        raise broken(path, "its last frames are missing")
    if container.format.name == "gif":
        _require_whole_gif(path)
    for packet in to_the_end(path, container, container.demux()):
        count += is_picture(packet, stream)
        if packet.stream is stream and packet.is_corrupt:
            raise broken(path, f"frame {count} is incomplete")
    return count
