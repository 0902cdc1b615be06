"""NYU's raw release: a folder of Kinect recordings, named by the time that they arrived."""

import re
from bisect import bisect_left
from collections.abc import Mapping

import numpy as np

from suve.errors import SuveError
from suve.sources.blobs import Blob
from suve.sources.scene import RGBD, Content, FrameFiles, Scene, room_of

FILE_NAME = re.compile(r"r-\d+\.\d+-\d+\.ppm|d-\d+\.\d+-\d+\.pgm")
NO_READING = 2047


def raw_scene(name: str, files: Mapping[str, Blob]) -> Scene:
    """Each depth frame gets the colour frame nearest in time; on a tie, the later one."""
    colours, depths = (
        sorted((file for file in files if file.startswith(kind)), key=_seconds) for kind in "rd"
    )
    if not colours or not depths:
        raise SuveError(f"it has no {'depth (d-*.pgm)' if colours else 'colour (r-*.ppm)'} files")
    times = [_seconds(file) for file in colours]
    frames = []
    for number, depth in enumerate(depths):
        time = _seconds(depth)
        later = min(bisect_left(times, time), len(times) - 1)
        nearest = min(later, max(later - 1, 0), key=lambda index: abs(times[index] - time))
        frames.append(FrameFiles(number, (files[colours[nearest]], files[depth]), seconds=time))
    return Scene(name, room_of(name), "raw", tuple(frames), _decode, 5, _register)


def _seconds(file: str) -> float:
    return float(file.split("-")[1])


def _decode(colour: Content, depth: Content) -> RGBD:
    rgb = _pixels(colour, rb"P6\s+640\s+480\s+255\s", "u1", (480, 640, 3))
    # Little-endian, against the PGM standard, so image libraries misread it.
    codes = _pixels(depth, rb"P5\s+640\s+480\s+65535\s", "<u2", (480, 640))
    if codes.max() > NO_READING:
        raise SuveError(f"{depth.name} does not hold the Kinect's little-endian 11-bit codes")
    return RGBD(rgb, codes)


def _register(rgb: np.ndarray, codes: np.ndarray) -> RGBD:
    from suve.depth.register import register_depth, undistort_colour

    return RGBD(undistort_colour(rgb), register_depth(codes))


def _pixels(content: Content, header: bytes, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    match = re.match(header, content.data)
    length = np.prod(shape) * np.dtype(dtype).itemsize
    if not match or len(content.data) - match.end() < length:
        raise SuveError(f"{content.name} is truncated or is not a 480x640 Kinect frame")
    return np.frombuffer(content.data[match.end() : match.end() + length], dtype).reshape(shape)
