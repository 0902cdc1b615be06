"""Receiving a stream on a thread of its own, so that its sender never waits for a slow frame."""

import errno
import time
from collections import deque
from collections.abc import Callable, Iterator
from threading import Condition, Thread

import av
from av.container import InputContainer

from suve.video.pace import JITTER, SPANS, Pace
from suve.video.read import is_picture, picture_stream, rate_of, to_the_end

# A sender waits once this much is held. It is over a second of raw 1080p, to judge a pace by.
MOST_HELD_BYTES = 128 * 2**20
# What Python and FFmpeg spend on a packet, however small.
_PACKET_BYTES = 1024
# At this many seconds of lag, even decoding is taken to be too slow.
HOPELESS_LAG = 1


class Feed:
    """The packets of the container that `connect` opens. `failure` is what ended them early.

    FFmpeg ignores Ctrl-C while it waits for a sender, so the thread does the opening too.
    """

    def __init__(self, name: str, connect: Callable[[], InputContainer], live: bool | None) -> None:
        self.failure: Exception | None = None
        self.endless, self.skipped = True, 0
        self._live, self._pace, self._changed = live, Pace(), Condition()
        self._container: InputContainer | None = None
        self._held: deque[tuple[av.Packet, float | None]] = deque()
        self._bytes, self._taken, self._newest_key, self._over = 0, 0.0, 0.0, False
        self._thread = Thread(target=self._receive, args=(name, connect), daemon=True)
        self._thread.start()

    def container(self) -> InputContainer:
        with self._changed:
            self._changed.wait_for(lambda: self._container or self._over)
        if self._container is None:
            assert self.failure
            raise self.failure
        return self._container

    @property
    def lag(self) -> float:
        """The seconds of a live source that wait, beyond what its jitter explains."""
        slack = self._pace.slack
        if self._live:
            slack = slack if slack < float("inf") else JITTER * SPANS[0]
        elif self._live is False or not self.endless:
            return 0
        return max(0, self._pace.played - self._taken - slack)

    def packets(self) -> Iterator[av.Packet]:
        resume = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._held or self._over)
                if not self._held:
                    return
                packet, due = self._held.popleft()
                self._bytes -= packet.size + _PACKET_BYTES
                self._changed.notify_all()
            if due is not None:
                self._taken = due
                if self.lag > HOPELESS_LAG:
                    resume = self._newest_key
                if due < resume:
                    self.skipped += 1
                    continue
            yield packet

    def close(self) -> None:
        with self._changed:
            self._over = True
            self._changed.notify_all()
        self._thread.join(0.1)
        # A thread that still waits for the sender is using the container.
        if self._container and not self._thread.is_alive():
            self._container.close()

    def _receive(self, name: str, connect: Callable[[], InputContainer]) -> None:
        try:
            container = connect()
            self.endless = not ((container.size or 0) > 0 and container.duration)
            with self._changed:
                self._container = container
                self._changed.notify_all()
            for packet, due in self._paced(name, container):
                with self._changed:
                    self._changed.wait_for(lambda: self._bytes < MOST_HELD_BYTES or self._over)
                    if self._over:
                        return
                    self._held.append((packet, due))
                    self._bytes += packet.size + _PACKET_BYTES
                    self._changed.notify_all()
        except Exception as error:
            self.failure = error
        finally:
            with self._changed:
                self._over = True
                self._changed.notify_all()

    def _demuxed(self, container: InputContainer) -> Iterator[av.Packet]:
        try:
            yield from container.demux()
        except av.FFmpegError as error:
            for stream in container.streams:
                last = av.Packet()  # an empty one makes a decoder give up what it holds
                last.stream = stream
                yield last
            # A server that states no length ends by hanging up, which FFmpeg calls an error.
            if not (self.endless and error.errno == errno.EIO):
                raise

    def _paced(
        self, name: str, container: InputContainer
    ) -> Iterator[tuple[av.Packet, float | None]]:
        """Each packet, and the second at which a picture is due."""
        stream = picture_stream(name, container)
        usual, before = 1 / rate_of(stream), None
        waited, asked = 0.0, time.monotonic()
        for packet in to_the_end(name, container, self._demuxed(container)):
            waited += time.monotonic() - asked
            due = None
            if is_picture(packet, stream):
                step = 0 if before is None or packet.dts is None else packet.dts - before
                self._pace.note(float(step * packet.time_base if step > 0 else usual), waited)
                due, before, waited = self._pace.played, packet.dts, 0
                if packet.is_keyframe:
                    self._newest_key = due
            yield packet, due
            asked = time.monotonic()  # the time for which we held the sender up is not its pace
