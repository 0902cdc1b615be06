"""Jerlov's water types."""

import math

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
