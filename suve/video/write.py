"""Writing MP4 files that browsers play. A file has its final name only once it is whole."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    VideoReformatter,
)

from suve.errors import SuveError
from suve.files import atomic_path, remove_partials
from suve.images import Size
from suve.streams import Transform, keeping_tags
from suve.video.read import EXACT, Orientation, TimedFrame, Video
from suve.video.sound import packet_time, sound_packets

# They work while the next frame is made. Each holds frames, so there are not as many as cores.
ENCODER_THREADS = 4
# With B-frames, MP4 misstates the length of a video whose rate varies.
_H264 = {"crf": "17", "preset": "veryfast", "bf": "0", "chroma_sample_location": "center"}
_VP9 = {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1"}


def write_video(path: Path, frames: Iterable[np.ndarray], fps: float | Fraction) -> None:
    """Write RGB uint8 frames of one size at a steady rate."""
    rate = Fraction(fps).limit_denominator(1001)
    _write(path, (TimedFrame(rgb, start, 1) for start, rgb in enumerate(frames)), rate, 1 / rate)


def rewrite_video(video: Video, path: Path, transform: Transform) -> None:
    """Write `video` with new pictures but its own timing, rotation and sound.

    `transform` gets the upright frames and gives one back for each; it may read ahead.
    """
    originals = (((start, duration), rgb) for rgb, start, duration in video.timed_frames())
    results = (TimedFrame(rgb, *times) for times, rgb in keeping_tags(transform, originals))
    _write(path, results, video.rate, video.time_base, video)


def _write(
    path: Path,
    frames: Iterator[TimedFrame],
    rate: Fraction,
    time_base: Fraction,
    source: Video | None = None,
) -> None:
    if (first := next(frames, None)) is None:
        raise SuveError(f"there are no frames to write to {path}")
    orientation = source.orientation if source else Orientation()
    with _open_mp4(path, source.origin if source else 0) as output:
        stream = _add_pictures(output, Size.of(orientation.stored(first.rgb)), rate, time_base)
        if source:
            _show_like(source, stream)
        sound = sound_packets(source.path, output) if source else iter(())
        pictures = _encode(stream, chain([first], frames), orientation)
        for packet in heapq.merge(pictures, sound, key=packet_time):
            output.mux(packet)


@contextmanager
def _open_mp4(path: Path, origin: float) -> Iterator[OutputContainer]:
    options = {"movflags": "+faststart", "output_ts_offset": f"{-origin:f}"}
    remove_partials(path.parent, f"{path.name}.")
    try:
        with (
            atomic_path(path) as partial,
            av.open(str(partial.absolute()), "w", "mp4", options) as output,
        ):
            yield output
    except av.FFmpegError as error:
        raise SuveError(f"FFmpeg could not write {path}: {error.strerror}") from None


def _add_pictures(
    output: OutputContainer, size: Size, rate: Fraction, time_base: Fraction
) -> av.VideoStream:
    # The H.264 that browsers play cannot have an odd side. Their VP9 can.
    odd = size.height % 2 or size.width % 2
    codec, options = ("libvpx-vp9", _VP9) if odd else ("libx264", _H264)
    stream = output.add_stream(codec, rate.limit_denominator(1001), dict(options))
    assert isinstance(stream, av.VideoStream)
    encoder = stream.codec_context
    encoder.height, encoder.width = size
    encoder.pix_fmt = "yuv420p"
    encoder.thread_type, encoder.thread_count = "AUTO", ENCODER_THREADS
    stream.time_base = encoder.time_base = time_base
    encoder.colorspace, encoder.color_range = Colorspace.ITU709, ColorRange.MPEG
    encoder.color_primaries, encoder.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
    return stream


def _show_like(source: Video, stream: av.VideoStream) -> None:
    """Pixels keep the source's gamut and curve, such as HDR's, so they keep its tags too."""
    encoder = stream.codec_context
    stream.set_display_matrix(source.orientation.matrix)
    if source.pixel_aspect:
        encoder.sample_aspect_ratio = source.pixel_aspect
    if source.primaries not in (0, ColorPrimaries.UNSPECIFIED):
        encoder.color_primaries = source.primaries
    if source.transfer not in (0, ColorTrc.UNSPECIFIED):
        encoder.color_trc = source.transfer


def _encode(
    stream: av.VideoStream, frames: Iterable[TimedFrame], orientation: Orientation
) -> Iterator[av.Packet]:
    encoder, converter = stream.codec_context, VideoReformatter()
    durations: deque[int] = deque()

    def timed(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        for packet in packets:
            packet.duration = durations.popleft()
            yield packet

    for frame in frames:
        rgb = av.VideoFrame.from_ndarray(orientation.stored(frame.rgb), "rgb24")
        if (rgb.height, rgb.width) != (encoder.height, encoder.width):
            raise SuveError(f"a video's frames must have one size, but one is {Size.of(frame.rgb)}")
        yuv = converter.reformat(
            rgb,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            interpolation=EXACT,
        )
        yuv.pts, yuv.time_base = frame.start, encoder.time_base
        durations.append(frame.duration)
        yield from timed(stream.encode(yuv))
    yield from timed(stream.encode(None))
