"""Checks what callers pass and lays it out one way, so that each formula is written once.

Inside the library everything is "planar": floats in 0..1 that broadcast against (...,3,H,W),
in the caller's own array library and on the caller's device.
"""

import math
import sys
from collections.abc import Callable
from itertools import pairwise, product
from typing import Any, TypeAlias

import numpy as np

# A NumPy array or a torch tensor. Naming the second would mean importing torch.
Array: TypeAlias = Any

_ROUNDING_SLACK = 0.01
# A tile of so many values fits the CPU's cache.
_TILE_VALUES, _TILE_WIDTH = 400_000, 2048


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def library_of(value: object, name: str = "image") -> Any:
    if is_tensor(value):
        return sys.modules["torch"]
    if isinstance(value, np.ndarray):
        return np
    raise TypeError(f"{name} must be a NumPy array or a torch tensor, not {type(value).__name__}")


def is_float(array: Array) -> bool:
    return array.is_floating_point() if is_tensor(array) else array.dtype.kind == "f"


def require_within(array: Array, name: str, most: float, advice: str) -> None:
    low, high = array.min(), array.max()
    if not (low >= -_ROUNDING_SLACK) & (high < most + _ROUNDING_SLACK):
        if not library_of(array).isfinite(array).all():
            raise ValueError(f"{name} holds NaN or infinity")
        raise ValueError(
            f"{name} must be in the range 0..{most:g}, "
            f"but spans {low.item():g}..{high.item():g}. {advice}"
        )


class Picture:
    """An image, batch or clip to compute on, and the way back to the form that it came in."""

    def __init__(self, image: Array, clip: bool | None = None) -> None:
        self.xp = library_of(image)
        self.is_tensor = is_tensor(image)
        self.shape, self.dtype = tuple(image.shape), image.dtype
        self._require_image(image)
        self._stored = self._channels_first(image)
        self._corner = self._as_floats(self._stored[..., :1, :1])
        self.leading = self.shape[:-3]
        if clip is None:
            clip = len(self.leading) > (1 if self.is_tensor else 0)
        self.is_clip = clip and bool(self.leading)
        # The axes along which A and the draws differ: all the leading ones but time.
        self.items = self.leading[:-1] if self.is_clip else self.leading

    def _require_image(self, image: Array) -> None:
        if len(self.shape) < 3 or self.shape[-3 if self.is_tensor else -1] != 3:
            wanted = (
                "a tensor must be RGB with channels first, (...,3,H,W)"
                if self.is_tensor
                else "a NumPy array must be RGB with channels last, (...,H,W,3)"
            )
            raise ValueError(f"image has shape {self.shape}, but {wanted}. Check the axis order.")
        if 0 in self.shape:
            raise ValueError(f"image has shape {self.shape}, which is empty")
        if self.dtype != self.xp.uint8:
            if not is_float(image):
                raise TypeError(f"image must be uint8, or floats in 0..1, not {self.dtype}")
            require_within(image, "a float image", 1, "Scale or clip it, or pass uint8.")

    def _as_floats(self, part: Array) -> Array:
        dtype = self.xp.float64 if self.dtype == self.xp.float64 else self.xp.float32
        planes = part.to(dtype) if self.is_tensor else np.ascontiguousarray(part, dtype)
        return planes / 255 if self.dtype == self.xp.uint8 else planes

    def _channels_first(self, array: Array) -> Array:
        return array if self.is_tensor else np.moveaxis(array, -1, -3)

    def _fits(self, shape: tuple[int, ...]) -> bool:
        sides = zip(shape[::-1], self.shape[::-1], strict=False)
        return 3 <= len(shape) <= len(self.shape) and all(side in (1, own) for side, own in sides)

    def convert(self, value: Any) -> Array:
        """`value` in the library, type and device of the planes."""
        if not self.is_tensor:
            return np.asarray(value, self._corner.dtype)
        if is_tensor(value):
            return value.to(self._corner)
        return self._corner.new_tensor(np.array(value, float))

    def plane(self, channel: int) -> Array:
        return self._as_floats(self._stored[..., channel : channel + 1, :, :])

    def planar(self, value: Any, name: str, most: float = 1) -> Array:
        """A number, a colour, a colour per item, or anything in the image's own layout."""
        array = self.convert(value)
        shape = tuple(array.shape)
        if not shape:
            array = array.reshape(1, 1, 1)
        elif shape[-1] == 3 and shape[:-1] == self.leading[: len(shape) - 1]:
            shared = (1,) * (len(self.leading) - len(shape) + 1)
            array = array.reshape(*shape[:-1], *shared, 3, 1, 1)
        elif self._fits(shape):
            array = self._channels_first(array)
        else:
            raise ValueError(
                f"{name} has shape {shape}, which does not fit an image of shape {self.shape}"
            )
        require_within(array, name, most, "Check its scale.")
        return array

    def planar_transmission(self, value: Any) -> Array:
        """As `planar`, and also a map without a channel axis."""
        array = self.convert(value)
        shape, size = tuple(array.shape), tuple(self._stored.shape[-2:])
        if shape in (size, self.leading + size):
            if self._fits(shape) and shape[0] == 3:
                raise ValueError(
                    f"transmission of shape {shape} could be a map for each image or for each "
                    f"channel. Give it as many axes as the image, {self.shape}."
                )
            array = array[..., None, :, :] if self.is_tensor else array[..., None]
        return self.planar(array, "transmission")

    def compute(self, formula: Callable[..., Array], *planars: Array, reach: int = 0) -> Array:
        """`formula(planes, *planars)`, where no pixel depends on one more than `reach` away.

        A large NumPy image is taken in tiles, so that it is never held as floats all at once.
        """
        height, width = self._stored.shape[-2:]
        columns = _spans(width, _TILE_WIDTH)
        tile_height = _TILE_VALUES * len(columns) * height // math.prod(self.shape)
        # Margins are computed twice, so they must be a small part of a tile.
        tiles = list(product(_spans(height, max(tile_height, 8 * reach, 1)), columns))
        if self.is_tensor or len(tiles) == 1:
            return formula(self._as_floats(self._stored), *planars)
        whole = None
        for (top, bottom), (left, right) in tiles:
            y, x = max(top - reach, 0), max(left - reach, 0)
            stored, *others = (
                _window(array, slice(y, bottom + reach), slice(x, right + reach))
                for array in (self._stored, *planars)
            )
            tile = formula(self._as_floats(stored), *others)
            if whole is None:
                whole = np.empty((*tile.shape[:-2], height, width), tile.dtype)
            inner = tile[..., top - y : bottom - y, left - x : right - x]
            whole[..., top:bottom, left:right] = inner
        return whole

    def image(self, formula: Callable[..., Array], *planars: Array) -> Array:
        """As `compute`, clipped to 0..1, in the type and layout that came in."""

        def as_stored(*parts: Array) -> Array:
            planes = formula(*parts).clip(0, 1)
            if self.dtype == self.xp.uint8:
                planes *= 255
                planes += 0.5
            return planes.to(self.dtype) if self.is_tensor else planes.astype(self.dtype)

        return self.map(self.compute(as_stored, *planars))

    def map(self, planes: Array) -> Array:
        """`planes` spread out to the image's shape."""
        planes = self.xp.broadcast_to(planes, self._stored.shape)
        return planes.contiguous() if self.is_tensor else np.stack(np.moveaxis(planes, -3, 0), -1)

    def own_layout(self, planes: Array) -> Array:
        """`planes` with their channels where the image has them."""
        return planes if self.is_tensor else np.moveaxis(planes, -3, -1)

    def colour(self, planes: Array) -> Array:
        """A colour shaped to broadcast against the image; a lone NumPy colour is simply (3,)."""
        lone = not self.is_tensor and not self.items and planes.shape[-3] == planes.size == 3
        return planes.reshape(3) if lone else self.own_layout(planes)


def _spans(length: int, least: int) -> list[tuple[int, int]]:
    count = max(length // least, 1)
    return list(pairwise(length * index // count for index in range(count + 1)))


def _window(planes: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
    """Cut out rows and columns. A side of 1 is left to broadcast."""
    height, width = planes.shape[-2:]
    return planes[..., rows if height > 1 else slice(1), columns if width > 1 else slice(1)]
