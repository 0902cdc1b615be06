"""Carrying a video's sound into an MP4 file, in the one codec that every browser plays."""

import heapq
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from suve.errors import SuveError
from suve.video.read import open_video

AAC_BITS_PER_CHANNEL = 96_000


def packet_time(packet: av.Packet) -> Fraction:
    return (packet.dts or 0) * packet.time_base


def sound_packets(path: Path, output: OutputContainer) -> Iterator[av.Packet]:
    """Add the sound tracks of `path` to `output` now, and give their packets in order of time."""
    tracks = []
    with open_video(path) as container:
        for number, stream in enumerate(container.streams.audio):
            if stream.codec_context is None:
                continue  # such as the spatial track that phones store beside the stereo one
            if stream.codec_context.name == "aac":
                tracks.append(_copied(path, number, output.add_stream_from_template(stream)))
            else:
                tracks.append(_encoded(path, number, _add_aac(output, stream)))
        if container.streams.audio and not tracks:
            raise SuveError(f"FFmpeg cannot decode the sound of {path}. Export it with AAC sound.")
    return heapq.merge(*tracks, key=packet_time)


def _add_aac(output: OutputContainer, source: av.AudioStream) -> av.AudioStream:
    rate = source.codec_context.rate if source.codec_context.rate in (44_100, 48_000) else 48_000
    layout = {1: "mono", 6: "5.1", 8: "7.1"}.get(source.codec_context.channels, "stereo")
    track = output.add_stream("aac", rate, layout=layout)
    track.codec_context.bit_rate = AAC_BITS_PER_CHANNEL * track.codec_context.channels
    return track


def _copied(path: Path, number: int, track: av.AudioStream) -> Iterator[av.Packet]:
    with open_video(path) as container:
        for packet in container.demux(audio=number):
            if packet.size:
                packet.stream = track
                yield packet


def _encoded(path: Path, number: int, track: av.AudioStream) -> Iterator[av.Packet]:
    with open_video(path) as container:
        for samples in container.decode(audio=number):
            yield from track.encode(samples)
    yield from track.encode(None)
