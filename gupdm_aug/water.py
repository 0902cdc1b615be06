"""Jerlov's water types, and the transmission that they give at a known depth."""

import math

from gupdm_aug.layout import Array, is_float, is_tensor, library_of, require_within

# No water is clear for this many metres, so a larger depth is in another unit.
_FARTHEST = 250

# The share of red, green and blue light (600, 525, 475 nm) left after one metre; Jerlov 1968.
WATER_TYPES = {
    "I": (0.85, 0.961, 0.982),
    "IA": (0.84, 0.955, 0.975),
    "IB": (0.83, 0.95, 0.968),
    "II": (0.80, 0.925, 0.94),
    "III": (0.75, 0.885, 0.89),
    "1C": (0.75, 0.885, 0.875),
    "3C": (0.71, 0.82, 0.80),
    "5C": (0.67, 0.73, 0.67),
    "7C": (0.62, 0.61, 0.50),
    "9C": (0.55, 0.46, 0.29),
}


def attenuation(water_type: str) -> tuple[float, ...]:
    """Beta of T = exp(-beta z) for red, green and blue, per metre."""
    if water_type not in WATER_TYPES:
        raise ValueError(f"water type {water_type!r} is none of {', '.join(WATER_TYPES)}")
    return tuple(-math.log(share) for share in WATER_TYPES[water_type])


def transmission_from_depth(depth: Array, water_type: str) -> Array:
    """T = exp(-beta z) for distances (...,H,W) in metres, with a channel axis as images have."""
    xp = library_of(depth, "depth")
    if not is_float(depth):
        raise TypeError(f"depth must be floats in metres, not {depth.dtype}")
    if depth.ndim < 2 or 0 in depth.shape:
        raise ValueError(f"depth has shape {tuple(depth.shape)}, but must be (...,H,W)")
    require_within(depth, "depth", _FARTHEST, "Give it in metres.")
    channel_axis = -3 if is_tensor(depth) else -1
    if depth.ndim > 2 and depth.shape[channel_axis] == 1:
        depth = depth.squeeze(channel_axis)
    shares = [xp.exp(-beta * depth) for beta in attenuation(water_type)]
    return xp.stack(shares, channel_axis).clip(0, 1)
