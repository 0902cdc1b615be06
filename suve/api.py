"""Filling and rendering from Python, with the same code and results as `suve build`."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gupdm_aug.layout import is_tensor
from suve.compute import frame_pool, to_levels, usable_cores
from suve.depth.fill import fill_holes
from suve.effects.conditions import USUAL_SEVERITY, check_severity
from suve.effects.variants import choose_variety
from suve.errors import SuveError
from suve.images import Size, read_image
from suve.pipeline.chain import Footage, Look, run_chain
from suve.renderers.choice import choose_renderer, load_once
from suve.stages import USUAL_RATE, Frame, Threads
from suve.styles.style import Style

PHOTO_RENDERER = "lite"  # the one that comes nearest to a photo's own water


def fill_depth(rgb: Any, depth: Any) -> Any:
    """Depth without holes, for an image (H,W,3) or a video (T,H,W,3).

    `depth` is in metres, with 0 or NaN for a hole. Measured pixels come back unchanged.
    """
    frames, metres = _frames_and_depth(rgb, depth)
    results = [fill_holes(*frame) for frame in zip(frames, metres, strict=True)]
    filled = np.stack(results).reshape(np.shape(depth))
    if not is_tensor(depth) and np.asarray(depth).dtype == np.float32:
        return filled
    measured = np.reshape(metres, filled.shape) > 0  # these keep every digit of their own type
    if is_tensor(depth):
        return depth.where(depth.new_tensor(measured) > 0, depth.new_tensor(filled))
    return np.where(measured, depth, filled.astype(np.asarray(depth).dtype))


def render(
    video: Any,
    depth: Any,
    style_photo: Any = None,
    renderer: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
    condition: str | os.PathLike[str] | None = None,
    severity: int = USUAL_SEVERITY,
    seed: int = 0,
    fps: float = USUAL_RATE,
    steady: bool = True,
) -> Any:
    """A video (T,H,W,3) or an image (H,W,3) under water. It is never cropped or graded.

    `depth` is in metres: a map for each frame, whose holes are filled first, one map, or one
    distance. The water is that of `style_photo`, an image or a path, or else of `condition`, or
    else drawn by `seed`. `renderer` is by default the one that `weights` holds, or else lite for a
    photo.
    """
    frames, metres = _frames_and_depth(video, depth, shared=True)
    if not (isinstance(seed, int | np.integer) and seed >= 0 and 0 < fps < np.inf):
        raise SuveError(f"seed must be a whole number from 0, and fps positive; not {seed}, {fps}")
    is_plain = check_severity(severity) == USUAL_SEVERITY and condition is None
    variety = choose_variety(
        None if condition is None else [condition], None if is_plain else [severity]
    )
    if (metres[0] > 200).sum() > (metres[0] > 0).sum() / 2:
        raise SuveError("depth must be in metres, but most of it is over 200. Divide mm by 1000.")
    if not (renderer or weights):
        renderer = variety.usual_renderer(False) if style_photo is None else PHOTO_RENDERER
    choice = choose_renderer(renderer, Path(weights) if weights else None, precision)
    random = np.random.default_rng(seed)
    style = choice.part.draw_style(random) if style_photo is None else _style_of(style_photo, seed)
    variants = variety.draw([style], style_photo is not None, lambda _: random)
    loaded, result = load_once(choice, choice.devices(device)[0]), np.empty_like(frames)

    def read(index: int) -> Frame:
        return Frame(index, index / fps, frames[index], metres[index])

    def write(frame: Frame) -> None:
        result[frame.number] = frame.underwater[0]

    look = Look(variants, Size.of(frames[0]), crop=False, steady=steady, soft_edges=steady)
    with frame_pool(cores := usable_cores()) as pool:
        threads = Threads(pool, cores) if len(frames) > loaded.batch else None
        list(run_chain(Footage(range(len(frames)), read), look, loaded, threads, write).frames)
    if is_tensor(video):
        return (video.new_tensor(result) / 255).movedim(-1, -3).reshape(video.shape)
    return result.reshape(np.shape(video))


def _style_of(photo: Any, seed: int) -> Style:
    if isinstance(photo, str | os.PathLike):
        photo = read_image(Path(photo))
    if len(photos := _as_frames(photo, "the style photo")) > 1:
        raise SuveError(f"the style photo must be one image, not {len(photos)}")
    return replace(Style.from_photo(photos[0]), seed=seed)


def _as_frames(images: Any, name: str) -> np.ndarray:
    """RGB uint8 (N,H,W,3) from arrays (...,H,W,3) or from tensors (...,3,H,W) in 0..1."""
    if is_tensor(images):
        laid_out = images.ndim >= 3 and images.shape[-3] == 3 and images.is_floating_point()
        if not (laid_out and images.numel() and images.min() >= 0 and images.max() <= 1):
            raise SuveError(
                f"as a tensor, {name} must be (...,3,H,W) floats in 0..1; "
                f"this is {tuple(images.shape)} {images.dtype}, or leaves that range"
            )
        images = to_levels(images.detach()).movedim(-3, -1).cpu()
    images = np.asarray(images)
    if images.dtype != np.uint8 or images.ndim < 3 or images.shape[-1] != 3 or not images.size:
        raise SuveError(
            f"{name} must be RGB uint8 (H,W,3) or (T,H,W,3), not {images.dtype} {images.shape}"
        )
    return np.ascontiguousarray(images).reshape(-1, *images.shape[-3:])


def _frames_and_depth(
    images: Any, depth: Any, shared: bool = False
) -> tuple[np.ndarray, list[np.ndarray]]:
    frames = _as_frames(images, "the image")
    if is_tensor(depth):
        depth = (depth.float() if depth.is_floating_point() else depth).detach().cpu()
    depth = np.asarray(depth)
    if shared and depth.ndim == 0 and depth.dtype.kind in "fiu":
        if not 0 < depth < np.inf:
            raise SuveError(f"a distance must be above 0 metres, not {depth}")
        depth = np.full(frames.shape[1:3], depth, np.float32)
    if depth.dtype.kind != "f":
        raise SuveError(f"depth must be floats in metres, not {depth.dtype}. Divide mm by 1000.")
    maps = math.prod(depth.shape[:-2])
    if depth.shape[-2:] != frames.shape[1:3] or not (maps == len(frames) or (shared and maps == 1)):
        raise SuveError(f"depth is {depth.shape}, but the image is {tuple(np.shape(images))}")
    if not (depth.min() >= 0 and depth.max() < np.inf):
        depth = np.where((depth > 0) & (depth < np.inf), depth, 0)
    depth = depth.astype(np.float32, copy=False).reshape(-1, *frames.shape[1:3])
    return frames, list(depth) * (len(frames) // maps)
