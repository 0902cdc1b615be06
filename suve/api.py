"""Filling and rendering from Python, with the same code and results as `suve build`."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from gupdm_aug.layout import is_tensor
from suve.compute import frame_pool, to_levels, usable_cores
from suve.depth.fill import fill_holes
from suve.errors import SuveError
from suve.images import Size, read_image
from suve.pipeline.chain import Footage, Look, run_chain
from suve.renderers.choice import RendererChoice, choose_renderer
from suve.sources.scene import USUAL_RATE
from suve.stages import Frame, Threads
from suve.styles.style import Style


def fill_depth(rgb: Any, depth: Any) -> Any:
    """Depth without holes, for an image (H,W,3) or a video (T,H,W,3).

    `depth` is in metres, with 0 or NaN for a hole. Measured pixels come back unchanged.
    """
    frames, metres = _frames_and_depth(rgb, depth)
    results = [fill_holes(*frame) for frame in zip(frames, metres, strict=True)]
    filled = np.stack(results).reshape(np.shape(depth))
    if not is_tensor(depth) and np.asarray(depth).dtype == np.float32:
        return filled
    measured = metres.reshape(filled.shape) > 0  # these keep every digit of their own type
    if is_tensor(depth):
        return depth.where(depth.new_tensor(measured) > 0, depth.new_tensor(filled))
    return np.where(measured, depth, filled.astype(np.asarray(depth).dtype))


def render(
    video: Any,
    depth: Any,
    style_photo: Any,
    renderer: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
) -> Any:
    """A video (T,H,W,3) or an image (H,W,3) as seen through the water of `style_photo`.

    `depth` is in metres; its holes are filled first. `style_photo` is an image or a path.
    `renderer` is by default the one that `weights` holds, or else lite.
    """
    frames, metres = _frames_and_depth(video, depth)
    if (metres[0] > 200).sum() > (metres[0] > 0).sum() / 2:
        raise SuveError("depth must be in metres, but most of it is over 200. Divide mm by 1000.")
    if isinstance(style_photo, str | os.PathLike):
        style_photo = read_image(Path(style_photo))
    photos = _as_frames(style_photo, "the style photo")
    if len(photos) > 1:
        raise SuveError(f"the style photo must be one image, not {len(photos)}")
    choice = choose_renderer(renderer, Path(weights) if weights else None, precision)
    loaded, result = _load(choice, choice.devices(device)[0]), np.empty_like(frames)

    def read(index: int) -> Frame:
        return Frame(index, index / USUAL_RATE, frames[index], metres[index])

    def write(frame: Frame) -> None:
        result[frame.number] = frame.underwater[0]

    look = Look([Style.from_photo(photos[0])], Size.of(frames[0]), crop=False)
    with frame_pool(cores := usable_cores()) as pool:
        threads = Threads(pool, cores) if len(frames) > loaded.batch else None
        list(run_chain(Footage(range(len(frames)), read), look, loaded, threads, write).frames)
    if is_tensor(video):
        return (video.new_tensor(result) / 255).movedim(-1, -3).reshape(video.shape)
    return result.reshape(np.shape(video))


_load = lru_cache(maxsize=2)(RendererChoice.load)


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


def _frames_and_depth(images: Any, depth: Any) -> tuple[np.ndarray, np.ndarray]:
    frames = _as_frames(images, "the image")
    if is_tensor(depth):
        depth = (depth.float() if depth.is_floating_point() else depth).detach().cpu()
    depth = np.asarray(depth)
    if depth.dtype.kind != "f":
        raise SuveError(f"depth must be floats in metres, not {depth.dtype}. Divide mm by 1000.")
    if depth.shape[-2:] != frames.shape[1:3] or depth.size * 3 != frames.size:
        raise SuveError(f"depth is {depth.shape}, but the image is {tuple(np.shape(images))}")
    if not (depth.min() >= 0 and depth.max() < np.inf):
        depth = np.where((depth > 0) & (depth < np.inf), depth, 0)
    return frames, depth.astype(np.float32, copy=False).reshape(frames.shape[:3])
