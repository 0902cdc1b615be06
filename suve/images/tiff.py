"""Reading the TIFFs that OpenCV cannot."""

from typing import TYPE_CHECKING

import numpy as np

from suve.errors import SuveError

if TYPE_CHECKING:
    from tifffile import TiffPage

_BEYOND_OPENCV = (34925, 50000, 50001, 50002)  # TIFF's LZMA, Zstandard, WebP and JPEG XL


def opencv_unpacks(page: "TiffPage") -> bool:
    return page.samplesperpixel <= 4 and page.compression not in _BEYOND_OPENCV


def opencv_shows(page: "TiffPage") -> bool:
    return (
        opencv_unpacks(page) and page.bitspersample in (1, 2, 4, 8, 16) and page.sampleformat == 1
    )


def unusual_tiff(page: "TiffPage", name: str) -> np.ndarray:
    """Upright grey or BGR values, as OpenCV would give them."""
    try:
        values = page.asarray(squeeze=False, maxworkers=1)
    except (ValueError, ImportError, NotImplementedError) as error:
        if not isinstance(error, ImportError) and "imagecodecs" not in str(error):
            raise
        raise SuveError(
            f"{name} is a TIFF of {page.dtype} values in a compression that suve cannot read for "
            "them. Save it without compression."
        ) from None
    values = np.concatenate(list(values[:, 0]), axis=2)
    turn = page.tags.valueof("Orientation", 1)
    values = values[:: -1 if turn in (3, 4, 6, 7) else 1, :: -1 if turn in (2, 3, 7, 8) else 1]
    values = values.swapaxes(0, 1) if turn > 4 else values
    values = values[..., 2::-1] if values.shape[2] > 2 else values[..., 0]
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float16 else None)
