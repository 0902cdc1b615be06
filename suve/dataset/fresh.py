"""New water for a dataset's clean frames, of the kind that the dataset was built with."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from suve.dataset.format import VideoHeader
from suve.images import Size
from suve.parts import RENDERERS
from suve.renderers.choice import RendererChoice, choose_renderer
from suve.settings import Given

_load = lru_cache(maxsize=2)(RendererChoice.load)


def why_not_drawn_again(video: VideoHeader, weights: Path | None = None) -> str:
    """What keeps a video's own kind of water from being drawn again; empty if nothing does."""
    settings = video.settings
    if not video.has_depth:
        return "it has no depth"
    if not video.has_times:
        return "it was built by suve 0.1.0"
    if settings["styles"] != "built-in":
        return "its styles are photos"
    if (
        settings["renderer"] not in RENDERERS.files()
        or RENDERERS.load(settings["renderer"]).is_heavy
    ):
        return f"its renderer is {settings['renderer']}"
    if _own_renderer(settings, weights).weights_sha256 != settings["weights"]:
        return "its renderer had other weights"
    return ""


def _own_renderer(settings: Mapping[str, Any], weights: Path | None) -> RendererChoice:
    given = Given(settings.get("renderer_settings", {}))
    return choose_renderer(settings["renderer"], weights, "auto", given)


class FreshWater:
    """The video's own kind of water, or else the default kind."""

    def __init__(self, video: VideoHeader, weights: Path | None = None) -> None:
        if why_not_drawn_again(video, weights):
            self.renderer = choose_renderer(None, weights, "auto")
        else:
            self.renderer = _own_renderer(video.settings, weights)

    def render(
        self, clean: Sequence[np.ndarray], depth: Sequence[np.ndarray], random: np.random.Generator
    ) -> np.ndarray:
        """A few frames in one new water. `depth` is in millimetres."""
        style, middle = self.renderer.part.draw_style(random), depth[len(depth) // 2]
        water = _load(self.renderer, "cpu").prepare([style], Size.of(middle), [middle])
        return water.render(np.stack(clean), np.stack(depth))[0]
