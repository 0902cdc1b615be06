"""Small videos as cameras and editors write them, made and read with PyAV alone."""

from fractions import Fraction

import av
import cv2
import numpy as np


def panning(count, height=48, width=64, seed=0):
    """Frames of a camera that moves along a smooth random scene."""
    random = np.random.default_rng(seed)
    light = random.integers(30, 170, (8, 12, 1), np.uint8)
    coarse = light + random.integers(0, 20, (8, 12, 3), np.uint8) + np.uint8([0, 40, 30])
    scene = cv2.resize(coarse, (width + count, height), interpolation=cv2.INTER_CUBIC)
    return [scene[:, at : at + width].copy() for at in range(count)]


def record(
    path, frames, codec="libx264", times=None, sound=None, prepare=None, options=None, fields=None
):
    """At 25 frames a second, or at `times` in milliseconds. `sound` is (codec, rate).

    `fields` flags the frames as interlaced, "tff" or "bff".
    """
    time_base = Fraction(1, 1000 if times else 25)
    with av.open(str(path), "w", options=options) as output:
        stream = output.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.time_base = time_base
        if prepare:
            prepare(stream)
        track = sound and output.add_stream(*sound, layout="mono")
        for number, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base = times[number] if times else number, time_base
            output.mux(stream.encode(_flagged(frame, fields) if fields else frame))
        output.mux(stream.encode(None))
        if track:
            rate = track.codec_context.rate
            seconds = np.arange(rate * len(frames) // 25) / rate
            tone = np.sin(2 * np.pi * 440 * seconds, dtype=np.float32)[None] / 2
            samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            samples.sample_rate, samples.pts = rate, 0
            output.mux(track.encode(samples) + track.encode(None))
    return path


def _flagged(frame, fields):
    frame = frame.reformat(format="yuv420p")
    graph = av.filter.Graph()
    nodes = graph.add_buffer(frame), graph.add("setfield", fields), graph.add("buffersink")
    graph.link_nodes(*nodes).configure()
    graph.vpush(frame)
    return graph.vpull()


def decoded(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def pixels(path):
    return np.array([frame.to_ndarray(format="rgb24") for frame in decoded(path)])


def distance(one, other):
    assert np.shape(one) == np.shape(other)
    return np.abs(np.asarray(one, float) - other).mean()
