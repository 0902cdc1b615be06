"""A and T from the photo alone, by the underwater dark channel prior (Drews et al. 2013)."""

from typing import NamedTuple

from gupdm_aug.filters import guided_filter, window_minimum
from gupdm_aug.layout import Array, Picture, library_of

PATCH_RADIUS = 7
GUIDE_RADIUS = 50
GUIDE_EPSILON = 1e-3
TRANSMISSION_LIMITS = (0.1, 0.9)
_DIMMEST_LIGHT = 1 / 255


class Water(NamedTuple):
    """T and A, in the order that `degrade`, `restore` and the generators take them."""

    transmission: Array
    atmosphere: Array


def estimate(image: Array, atmosphere: Array = None, *, clip: bool | None = None) -> Water:
    """T in the image's shape, and one A for each image or clip unless `atmosphere` gives it.

    `clip` says whether the axis before the image's own three is time. By default it is, except
    in a tensor (N,3,H,W), which is a batch.
    """
    picture = Picture(image, clip)
    transmission, light = planar_water(picture, None, atmosphere)
    return Water(picture.map(transmission), picture.colour(light))


def estimate_atmosphere(image: Array, *, clip: bool | None = None) -> Array:
    """A alone. A clip's is the mean of its frames', so a long video can be taken in pieces."""
    picture = Picture(image, clip)
    return picture.colour(_atmosphere(picture))


def estimate_transmission(
    image: Array, atmosphere: Array = None, *, clip: bool | None = None
) -> Array:
    """T alone, with one channel for all three, which takes a third of the memory."""
    picture = Picture(image, clip)
    return picture.own_layout(planar_water(picture, None, atmosphere).transmission)


def planar_water(picture: Picture, transmission: Array, atmosphere: Array) -> Water:
    """What the caller gave, with an estimate in the place of None."""
    light = _atmosphere(picture) if atmosphere is None else picture.planar(atmosphere, "atmosphere")
    if transmission is None:
        # The guided filter takes means of means.
        reach = PATCH_RADIUS + 2 * GUIDE_RADIUS
        return Water(picture.compute(_transmission, light, reach=reach), light)
    return Water(picture.planar_transmission(transmission), light)


def _dark_channel(planes: Array) -> Array:
    """The least green or blue in each patch. Under water, red is dark at any distance."""
    darker = library_of(planes).minimum(planes[..., 1:2, :, :], planes[..., 2:3, :, :])
    return window_minimum(darker, PATCH_RADIUS)


def _peak(picture: Picture) -> Array:
    dark = picture.compute(_dark_channel, reach=PATCH_RADIUS)
    # The peak is usually a plateau. Taking all of it makes A the same for a flipped image.
    return dark == picture.xp.amax(dark, axis=(-2, -1), keepdims=True)


def _atmosphere(picture: Picture) -> Array:
    peak = _peak(picture)
    totals = [(picture.plane(channel) * peak).sum((-2, -1), keepdims=True) for channel in range(3)]
    count = picture.convert(peak).sum((-2, -1), keepdims=True)
    light = (picture.xp.concatenate(totals, axis=-3) / count).clip(0, 1)
    return light.mean(-4, keepdims=True) if picture.is_clip else light


def _transmission(planes: Array, light: Array) -> Array:
    haze = _dark_channel(planes / light.clip(_DIMMEST_LIGHT, 1))
    grey = planes.mean(-3, keepdims=True)
    refined = guided_filter(grey, 1 - haze.clip(0, 1), GUIDE_RADIUS, GUIDE_EPSILON)
    return refined.clip(*TRANSMISSION_LIMITS)
