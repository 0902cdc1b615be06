"""Windows of underwater frames with their clean centre frame, as a PyTorch dataset."""

import copy
import math
import os
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from suve.dataset.augment import TURNS, as_tensors, enough_for_parts, random_part
from suve.dataset.format import compact_advice, open_file, read_header
from suve.dataset.fresh import FreshWater, why_not_drawn_again
from suve.dataset.reader import Frames, Pair, find_split, read_pairs
from suve.errors import SuveError, log
from suve.images import Size, resize, resize_nearest
from suve.stages import Frame

MOST_REMEMBERED, LARGEST_REMEMBERED = 512, 256 * 256  # frames and pixels: 170 MB


class ClipDataset(Dataset[dict[str, torch.Tensor]]):
    """One item for each frame of each pair in train.h5 or test.h5.

    An item is {"underwater": (frames,3,H,W), "clean": (3,H,W)}, as floats in 0..1. At a video's
    ends its first or last frame is repeated. `size` is a length, (height, width), or None for the
    stored size. `augment` flips and turns each item as a whole; by default it is on for train.h5
    only. `crop` shows a random part of the frame. `fresh` draws new water for each item, with
    the renderer's `weights` if the dataset was not built with the bundled ones.

    An item depends on its index, `seed` and `set_epoch`, never on the worker that loads it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        frames: int = 5,
        size: int | tuple[int, int] | None = 256,
        *,
        augment: bool | None = None,
        seed: int = 0,
        fresh: bool = False,
        crop: bool = False,
        weights: str | os.PathLike[str] | None = None,
    ) -> None:
        if frames < 1 or frames % 2 == 0:
            raise SuveError(f"frames must be odd, so that a window has a centre; not {frames}")
        self.size = None if size is None else Size(*map(int, np.broadcast_to(size, 2)))
        if self.size and min(self.size) < 1:
            raise SuveError(f"size must be positive, not {size}")
        file = find_split(Path(path), "train")
        self._use(read_pairs(file))
        with open_file(file) as split:
            self.side = split.attrs["split"]
        self.augment = self.side == "train" if augment is None else augment
        self.frames, self.seed, self.epoch, self.crop = frames, seed, 0, crop
        self.water: FreshWater | None = None
        if fresh and self.pairs:
            video, weights = (
                read_header(self.pairs[0].clean.path),
                Path(weights) if weights else None,
            )
            if not video.has_depth:
                raise SuveError(f"{file} has no depth, so no fresh water can be drawn for it")
            if why := why_not_drawn_again(video, weights):
                log.warning(f"Fresh water for {file} is of the default kind, as {why}.")
            self.water = FreshWater(video, weights)
        elif any(pair.stored is None for pair in self.pairs):
            advice = compact_advice(self.pairs[0].clean.path.parents[1])
            raise SuveError(f"{advice} Or train on fresh water: fresh=True, or `fresh: true`.")

    def _use(self, pairs: list[Pair]) -> None:
        self.pairs = pairs
        self._starts = np.cumsum([0] + [len(pair.clean) for pair in pairs])

    def in_rooms(self, rooms: Collection[str]) -> "ClipDataset":
        subset = copy.copy(self)
        subset._use([pair for pair in self.pairs if pair.room in rooms])
        return subset

    def set_epoch(self, epoch: int) -> None:
        """Draw new flips, turns, crops and fresh water. Call it before each epoch."""
        self.epoch = epoch

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        index = range(len(self))[index]
        random = np.random.default_rng([self.seed, self.epoch, index])
        return {key: levels / 255 for key, levels in self.draw(index, random).items()}

    def draw(self, index: int, random: np.random.Generator) -> dict[str, torch.Tensor]:
        """The item as uint8, with every choice taken from `random`."""
        which = int(np.searchsorted(self._starts, index, side="right")) - 1
        pair, centre = self.pairs[which], index - self._starts[which]
        size = self.size or pair.clean.size
        turns = TURNS if size.height == size.width else TURNS // 2  # a batch has one shape
        turn = int(random.integers(turns)) if self.augment else 0
        whole = pair.clean.size
        if self.water:
            whole = enough_for_parts(whole, size) if self.crop else size
        part = random_part(whole, size, random) if self.crop else ...
        window = (centre - self.frames // 2 + np.arange(self.frames)).clip(0, len(pair.clean) - 1)
        places = range(window[0], window[-1] + 1)
        if self.water:
            frames = [_clean_frame(pair, place, whole, part, size) for place in places]
            underwater, clean = self.water.render(frames, random), frames[centre - window[0]].colour
        else:
            underwater = np.stack([resize(pair.underwater[place][part], size) for place in places])
            clean = resize(pair.clean[centre][part], size)
        return as_tensors({"underwater": underwater[window - window[0]], "clean": clean}, turn)


def _shrunk(clean: Frames, depth: Any, place: int, size: Size) -> tuple[np.ndarray, np.ndarray]:
    return resize(clean[place], size), resize_nearest(depth[place], size)


# Inflating a frame takes longer than rendering it, and each is in many windows.
_remembered = lru_cache(MOST_REMEMBERED)(_shrunk)


def _clean_frame(pair: Pair, place: int, whole: Size, part: Any, size: Size) -> Frame:
    read = _remembered if math.prod(whole) <= LARGEST_REMEMBERED else _shrunk
    colour, millimetres = (image[part] for image in read(pair.clean, pair.depth, place, whole))
    millimetres = resize_nearest(millimetres, size)
    frame = Frame(place, pair.times[place], resize(colour, size), millimetres / np.float32(1000))
    frame.measured, frame.focal = (
        millimetres > 0,
        pair.focal * whole.width / pair.clean.size.width * size.width / colour.shape[1],
    )
    return frame
