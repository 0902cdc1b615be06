"""Unlimited styles, drawn from the statistics of real photos.

A style is drawn as a blurred photo: a mean colour, and a few cosine waves of shading in each
channel. The two come from a mixture of Gaussians, one for each kind of water.
"""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from suve.images import Size, read_image, resize
from suve.settings import bundled
from suve.styles.style import FIELD_SIDE, Style, light_field

WAVES = 3  # down and across
KINDS_OF_WATER = 8
FACTORS = 10


@cache
def _waves() -> np.ndarray:
    """(77*77, 8): orthonormal cosine waves, without the constant one."""
    line = np.cos(np.pi * np.outer(np.arange(FIELD_SIDE) + 0.5, np.arange(WAVES)) / FIELD_SIDE)
    line /= np.sqrt(np.square(line).mean(axis=0))
    return np.kron(line, line)[:, 1:]


@cache
def _statistics() -> list[dict[str, Any]]:
    return json.loads(bundled("suve_models", "styles.json").read_bytes())


def generate_style(random: np.random.Generator) -> Style:
    kinds = _statistics()
    photos = np.array([kind["photos"] for kind in kinds])
    kind = kinds[random.choice(len(kinds), p=photos / photos.sum())]
    spread = np.clip(random.standard_normal(len(kind["factors"])), -2, 2)
    drawn = kind["mean"] + spread @ np.array(kind["factors"])
    shading = np.exp(_waves() @ drawn[3:].reshape(-1, 3)).reshape(FIELD_SIDE, FIELD_SIDE, 3)
    photo = np.minimum(drawn[:3].clip(0.01, 0.9) * shading / shading.mean((0, 1)), 1)
    # The Gaussians' tails reach pink and mauve. In water, only yellow has as much red as green.
    red, green, blue = photo.transpose(2, 0, 1)
    photo[..., 0] = np.minimum(red, green - 0.6 * (np.minimum(blue, green) - 0.75 * green).clip(0))
    mean_colour = photo.mean((0, 1)).astype(np.float32)
    field = light_field(255 * photo[:, :: random.choice([-1, 1])])
    name = hashlib.sha256(field.tobytes() + mean_colour.tobytes()).hexdigest()[:16]
    return Style(f"generated:{name}", field, mean_colour)


def fit_statistics(photos: Sequence[Path]) -> list[dict[str, Any]]:
    described = np.array([_describe(read_image(path)) for path in photos])
    cv2.setRNGSeed(0)
    until = (cv2.TERM_CRITERIA_MAX_ITER, 100, 0.0)
    colours, unset = described[:, :3].astype(np.float32), np.zeros(0)
    _, labels, _ = cv2.kmeans(colours, KINDS_OF_WATER, unset, until, 20, cv2.KMEANS_PP_CENTERS)
    kinds = []
    for label in range(KINDS_OF_WATER):
        members = described[labels.ravel() == label]
        mean = members.mean(axis=0)
        # Scaled so that the first factors describe the colour, which varies less than shading.
        scale = np.r_[np.full(3, 20.0), np.ones(len(mean) - 3)]
        _, strengths, directions = np.linalg.svd((members - mean) * scale, full_matrices=False)
        factors = (strengths[:, None] * directions / scale)[:FACTORS] / np.sqrt(len(members))
        rounded = {"mean": mean.round(4).tolist(), "factors": factors.round(4).tolist()}
        kinds.append({"photos": len(members), **rounded})
    return kinds


def _describe(photo: np.ndarray) -> np.ndarray:
    small = resize(photo, Size(FIELD_SIDE, FIELD_SIDE)).astype(np.float64)
    logs = np.log(cv2.GaussianBlur(small, (0, 0), 6) + 4).reshape(-1, 3)
    return np.r_[small.mean((0, 1)) / 255, (_waves().T @ logs / len(logs)).ravel()]
