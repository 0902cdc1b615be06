"""Converting between YUV and RGB. OpenCV does the usual formats, at a fraction of FFmpeg's cost."""

import re
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from suve.images import Size

# Without these flags, FFmpeg's conversions between YUV and RGB are about a level too dark.
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_BT709, _UNTAGGED, _BT601 = 1, 2, 6  # of AVColorSpace
# The shares of red and blue in luma.
_SHARES = {_BT709: (0.2126, 0.0722), 5: (0.299, 0.114), _BT601: (0.299, 0.114), 9: (0.2627, 0.0593)}
_PLANAR = re.compile(r"yuvj?4(20|22|44)p(10le)?")


def to_rgb(frame: av.VideoFrame, size: Size, converter: VideoReformatter) -> np.ndarray:
    """The frame at `size`, in the colours that players show."""
    name, space = frame.format.name, frame.colorspace
    if untagged := space == _UNTAGGED:  # FFmpeg alone would take BT.601 at any size
        space = _BT709 if frame.width >= 1280 or frame.height > 576 else _BT601
    if not (_PLANAR.fullmatch(name) and space in _SHARES and _is_even(frame, size)):
        return converter.reformat(
            frame,
            size.width,
            size.height,
            "rgb24",
            src_colorspace=Colorspace.ITU709 if untagged and space == _BT709 else None,
            interpolation=_EXACT,
            src_color_range=frame.color_range,
        ).to_ndarray()
    bits = frame.format.components[0].bits
    luma, *chroma = _planes(frame)
    yuv = cv2.merge([luma, *(cv2.resize(plane, size[::-1]) for plane in chroma)])
    full_range = frame.color_range == ColorRange.JPEG or "j" in name
    rgb = cv2.transform(yuv, np.linalg.inv(_rgb_to_yuv(space, full_range, bits))[:3])
    return rgb if bits == 8 else cv2.convertScaleAbs(rgb)


def to_yuv(rgb: np.ndarray, converter: VideoReformatter) -> av.VideoFrame:
    """8-bit 4:2:0 in BT.709's limited range, with each chroma sample amid its four pixels."""
    size = Size.of(rgb)
    frame = av.VideoFrame(size.width, size.height, "yuv420p")
    if not _is_even(frame, size) or rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        return converter.reformat(
            av.VideoFrame.from_ndarray(rgb, "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            interpolation=_EXACT,
        )
    frame.colorspace, frame.color_range = _BT709, ColorRange.MPEG
    matrix, planes = _rgb_to_yuv(_BT709, False, 8)[:3], _planes(frame)
    half = cv2.resize(rgb, planes[1].shape[::-1], interpolation=cv2.INTER_AREA)
    # OpenCV is several times quicker at all three rows of a matrix than at one.
    full, half = cv2.transform(rgb, matrix), cv2.transform(half, matrix)
    for channel, yuv in enumerate((full, half, half)):
        cv2.extractChannel(yuv, channel, planes[channel])
    return frame


def _is_even(frame: av.VideoFrame, size: Size) -> bool:
    return (frame.height, frame.width) == size and not (size.height % 2 or size.width % 2)


def _planes(frame: av.VideoFrame) -> list[np.ndarray]:
    kind = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [
        np.frombuffer(cast(bytes, plane), kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def _rgb_to_yuv(space: int, full_range: bool, bits: int) -> np.ndarray:
    """The affine map from 8-bit RGB, as a 4x4 matrix."""
    red, blue = _SHARES[space]
    luma, step = np.array([red, 1 - red - blue, blue]), 2 ** (bits - 8)
    rows = [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    spans = np.full(3, 2**bits - 1) if full_range else step * np.array([219, 224, 224])
    matrix = np.eye(4)
    matrix[:3, :3] = spans[:, None] / 255 * rows
    matrix[:3, 3] = step * np.array([0 if full_range else 16, 128, 128])
    return matrix
