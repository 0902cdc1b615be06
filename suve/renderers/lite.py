"""The `lite` renderer's water: a small network reads it from the style."""

from functools import partial

import cv2
import numpy as np

from suve.nets.checkpoint import Arrays, Checkpoint
from suve.nets.lite import LiteConfig, run_members, water_terms
from suve.renderers.style import Style
from suve.renderers.water import Water, WaterRenderer


def load_lite(checkpoint: Checkpoint, device: str) -> WaterRenderer:
    checkpoint.require_shapes(LiteConfig(**checkpoint.config).shapes())
    return WaterRenderer(partial(lite_water, checkpoint.weights), device)


def describe_style(style: Style) -> dict[str, np.ndarray]:
    """All that the network knows of a style, scaled to about -1..1."""
    colour, field, shading = style.mean_colour, style.coarse_field, style.log_shading()
    level = field.mean((0, 1))
    # The map is blurred far more than the photo's shading; this helps to sharpen it again.
    curvature = cv2.blur(shading, (5, 5), borderType=cv2.BORDER_REPLICATE) - shading
    overall = [
        4 * colour - 2,
        np.log(colour + 0.02) + 1,
        2 * level - 1,
        10 * shading.std((0, 1)),
        [np.log(style.stretch() + 0.05)],
    ]
    return {
        "overall": np.concatenate(overall, dtype=np.float32),
        "local": np.dstack([8 * shading, 5 * (field - level), 30 * curvature]),
        "mean_colour": colour,
        "log_shading": shading,
    }


def lite_water(weights: Arrays, style: Style) -> Water:
    known = {key: value[None] for key, value in describe_style(style).items()}
    overall, local = run_members(np, weights, known["overall"][None], known["local"][None])
    terms = water_terms(
        np, overall.mean(0), local.mean(0), known["mean_colour"], known["log_shading"]
    )
    attenuation, curve, mixing, light, ambient = (term[0] for term in terms)
    return Water(
        attenuation, curve, mixing, light, ambient, {"tone_curve": curve, "colour_mixing": mixing}
    )
