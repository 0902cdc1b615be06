"""Carrying a video's sound into its result, in the one codec that every browser plays."""

from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import OutputContainer

from suve.errors import SuveError
from suve.video.read import Reader

AAC_BITS_PER_CHANNEL = 96_000


class Sound:
    """Adds the sound tracks of `source` to `output`, and gives their packets as they are read."""

    def __init__(self, source: Reader, output: OutputContainer) -> None:
        self._source = source
        self._copied: dict[int, av.AudioStream] = {}
        self._encoded: dict[int, av.AudioStream] = {}
        self._latest: dict[int, Fraction] = {}
        for stream in source.tracks:
            if (decoder := stream.codec_context) is None:
                continue  # such as the spatial track that phones store beside the stereo one
            # MPEG-TS describes its AAC only in the packets, too late for a stream's header.
            if decoder.name == "aac" and (decoder.extradata or output.format.name == "mp4"):
                self._copied[stream.index] = output.add_stream_from_template(stream)
            else:
                self._encoded[stream.index] = _add_aac(output, stream)
        if source.tracks and not (self._copied or self._encoded):
            raise SuveError(
                f"FFmpeg cannot decode the sound of {source.name}. Export it with AAC sound."
            )

    def packets(self, last: bool) -> Iterator[av.Packet]:
        """The sound that has been read since the call before."""
        while self._source.sound:
            packet = self._source.sound.popleft()
            if track := self._encoded.get(packet.stream_index):
                for samples in self._source.decode(packet):
                    yield from map(self._in_order, track.encode(samples))
            elif packet.size and (track := self._copied.get(packet.stream_index)):
                packet.stream = track
                yield self._in_order(packet)
        for track in self._encoded.values() if last else ():
            yield from map(self._in_order, track.encode(None))

    def _in_order(self, packet: av.Packet) -> av.Packet:
        """When a sender's clock jumps back, the sound goes straight on, as the pictures do."""
        if packet.dts is not None:
            latest = self._latest.get(packet.stream_index)
            if latest is not None and packet.dts * packet.time_base <= latest:
                packet.pts = packet.dts = round(latest / packet.time_base) + (packet.duration or 1)
            self._latest[packet.stream_index] = packet.dts * packet.time_base
        return packet


def _add_aac(output: OutputContainer, source: av.AudioStream) -> av.AudioStream:
    rate = source.codec_context.rate if source.codec_context.rate in (44_100, 48_000) else 48_000
    layout = {1: "mono", 6: "5.1", 8: "7.1"}.get(source.codec_context.channels, "stereo")
    track = output.add_stream("aac", rate, layout=layout)
    track.codec_context.bit_rate = AAC_BITS_PER_CHANNEL * track.codec_context.channels
    return track
