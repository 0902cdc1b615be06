"""Decoding, resizing and saving RGB uint8 images."""

import io
import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from suve.errors import SuveError
from suve.files import walk_files, write_atomically

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
LARGEST_SIDE = 8192
MOST_PIXELS = 80_000_000
# Photos hold few repeats to search for: this takes half the time, for 1 % more bytes.
QUICK_PNG = (
    *(cv2.IMWRITE_PNG_COMPRESSION, 1),
    *(cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_SUB),
)

# Once it has freed a block this large, glibc reuses smaller ones instead of mapping every frame
# afresh, which would cost a tenth or more of all work on frames in page faults.
bytes(31 * 2**20)


class Size(NamedTuple):
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.height}x{self.width}"

    @classmethod
    def of(cls, image: np.ndarray) -> "Size":
        return cls(*image.shape[:2])

    @classmethod
    def parse(cls, text: str) -> "Size":
        match = re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", text)
        if not match or not all(1 <= int(side) <= LARGEST_SIDE for side in match.groups()):
            raise SuveError(
                f"size {text!r} is not HEIGHTxWIDTH with sides from 1 to {LARGEST_SIDE}, "
                "such as 460x620"
            )
        return cls(int(match[1]), int(match[2]))


def decode_image(data: bytes, name: str, flags: int = cv2.IMREAD_COLOR_RGB) -> np.ndarray:
    """By default upright RGB uint8, whatever the file's channels, bit depth and EXIF rotation."""
    try:
        # OpenCV cannot read a header alone, and would allocate gigabytes for a tiny file.
        with Image.open(io.BytesIO(data)) as header:
            if header.width * header.height > MOST_PIXELS:
                raise Image.DecompressionBombError
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except Image.DecompressionBombError:
        raise SuveError(f"{name} is over the limit of {MOST_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, cv2.error):
        image = None
    if image is None:
        raise SuveError(f"{name} is truncated or is not an image")
    return image


def read_image(path: Path) -> np.ndarray:
    return decode_image(path.read_bytes(), str(path))


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Save in the format that the suffix names."""
    options = QUICK_PNG if path.suffix.lower() == ".png" else ()
    _, encoded = cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)
    write_atomically(path, encoded.tobytes())


def find_images(root: Path) -> list[Path]:
    return [path for path in walk_files(root) if path.suffix.lower() in IMAGE_SUFFIXES]


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    """Average when shrinking, so that nothing aliases; interpolate when enlarging."""
    if Size.of(image) == size:
        return image
    if size.height * size.width >= image.shape[0] * image.shape[1]:
        return cv2.resize(image, size[::-1], interpolation=cv2.INTER_LINEAR)
    if image.shape[0] <= 3 * size.height and image.shape[1] <= 3 * size.width:
        # OpenCV averages 2x2 blocks three times sooner than any other ratio.
        image = cv2.resize(image, (2 * size.width, 2 * size.height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)


def resize_nearest(image: np.ndarray, size: Size) -> np.ndarray:
    """For depth and masks, where a blend of two values is a value that nothing has."""
    if Size.of(image) == size:
        return image
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(Size.of(image), size, strict=True)
    )
    return image[rows].take(columns, axis=1)
