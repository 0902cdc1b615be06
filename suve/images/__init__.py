"""RGB uint8 images: decoding, resizing and saving them."""

from suve.images.decode import decode_image, read_image
from suve.images.folders import find_images, write_image
from suve.images.sizes import Size, resize, resize_nearest

__all__ = [
    "Size",
    "decode_image",
    "find_images",
    "read_image",
    "resize",
    "resize_nearest",
    "write_image",
]

# Once it has freed a block this large, glibc reuses smaller ones instead of mapping every frame
# afresh, which would cost a tenth or more of all work on frames in page faults.
bytes(31 * 2**20)
