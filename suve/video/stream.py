"""Video that can be read only once: stdin, a FIFO, a camera or a URL."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.container import InputContainer

from suve.errors import SuveError, counted, log
from suve.video.feed import Feed
from suve.video.read import ANY_TAGS, BrokenOff, Reader, TimedFrame

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Stream:
    """`address` is `-` for stdin. A `live` source may lose frames; None judges by its pace."""

    address: str = field(repr=False)
    live: bool | None = None

    @classmethod
    def at(cls, address: str, live: bool | None = None) -> "Stream | None":
        """The stream at `address`, unless that is a file or a folder."""
        if address == "-" or _URL.match(address) or Path(address).is_fifo() or _is_camera(address):
            return cls(address, live)
        return None

    @property
    def name(self) -> str:
        """For messages, so without a URL's password or query."""
        if _URL.match(self.address):
            scheme, _, rest = self.address.partition("://")
            # A password may hold any character, and a query an @. If in doubt, show neither.
            place = "..." if re.search("[?#].*@", rest) else rest.rpartition("@")[2]
            return f"{scheme}://{re.split('[?#;]', place)[0]}"
        return "stdin" if self.address == "-" else self.address

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with closing(Feed(self.name, self._connect, self.live)) as feed:
            reader = _StreamReader(self.name, feed)
            try:
                yield reader
            finally:
                reader.report()

    def _connect(self) -> InputContainer:
        address, kind = self.address, None
        if address == "-":
            address = "fd:"  # unlike `pipe:`, it can seek in a file that the shell opened
        elif not _URL.match(address):
            address, kind = str(Path(address).absolute()), "v4l2" if _is_camera(address) else None
        try:
            return av.open(address, "r", kind, **ANY_TAGS)
        except av.FFmpegError as error:
            raise SuveError(f"FFmpeg finds no video in {self.name}: {error.strerror}") from None


def _is_camera(address: str) -> bool:
    return Path(address).is_char_device() and Path(address).resolve().name.startswith("video")


class _StreamReader(Reader):
    """Drops frames rather than lag, and plays through damage, as there is no second reading."""

    def __init__(self, name: str, feed: Feed) -> None:
        container = feed.container()
        self._feed, self.endless = feed, feed.endless
        self._kept = self._dropped = self._flaws = 0
        try:
            super().__init__(name, container, feed.packets(), sound=True)
        except SuveError:
            # A file whose index came first would have shown a frame.
            if "mp4" in container.format.name and (feed.failure or self._flaws):
                raise SuveError(
                    f"{name} is an MP4 or MOV with its index at the end, which cannot be streamed. "
                    "Name the file itself, or move the index with FFmpeg's `-movflags +faststart`."
                ) from None
            raise

    def timed_frames(self) -> Iterator[TimedFrame]:
        yield from super().timed_frames()
        if isinstance(failure := self._feed.failure, av.FFmpegError):
            raise BrokenOff(f"{self.name} broke off: {failure.strerror}")
        if failure:
            raise BrokenOff(str(failure)) if isinstance(failure, SuveError) else failure

    def report(self) -> None:
        if dropped := self._dropped + self._feed.skipped:
            total = counted(dropped + self._kept, "frame")
            log.warning(f"Dropped {dropped:,} of {total} to keep up with {self.name}.")
        if self._flaws:
            log.warning(f"{self.name} was damaged in {counted(self._flaws, 'place')}.")

    def _damaged(self, reason: str) -> None:
        self._flaws += 1

    def _keeps_frame(self) -> bool:
        if self._feed.lag:
            if not self._dropped:
                log.warning(f"{self.name} is live, and frames are being dropped to keep up.")
            self._dropped += 1
            return False
        self._kept += 1
        return True
