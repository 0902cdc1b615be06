"""One frame and its variants, laid out like Figure 4 of the GUPDM paper."""

from collections.abc import Sequence

import numpy as np

import gupdm_aug
from suve.degrade.plan import PlannedVariant
from suve.images.sheets import contact_sheet, fit_width, labelled

TILE_WIDTH = 288


def variant_sheet(
    frame: np.ndarray, water: gupdm_aug.Water, variants: Sequence[PlannedVariant]
) -> np.ndarray:
    """The input beside its atmosphere variants, above T beside its transmission variants."""

    def numbers(colour: np.ndarray) -> str:
        return " ".join(f"{value:.2f}" for value in colour)

    width = min(TILE_WIDTH, max(1, 4 * TILE_WIDTH * frame.shape[1] // frame.shape[0]))
    tile, transmission = (fit_width(image, width) for image in (frame, water.transmission[..., 0]))
    water = water._replace(transmission=transmission[..., None])
    grey = gupdm_aug.degrade(np.full_like(tile, 255), water.transmission, 0)
    top = [labelled(tile, f"input, A {numbers(water.atmosphere)}")]
    bottom = [labelled(labelled(grey, "white is clear water"), "T")]
    for variant in variants:
        picture, row = variant.of(tile, water), top
        if variant.name.startswith("transmission"):
            picture, row = labelled(picture, f"gamma {numbers(variant.gamma)}"), bottom
        row.append(labelled(picture, f"lambda {numbers(variant.lambda_)}"))
    return contact_sheet([top, bottom])
