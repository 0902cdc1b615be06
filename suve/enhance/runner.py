"""Running a torch network over a stream of frames, at the size that the frames have."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from suve.checkpoints import Checkpoint
from suve.compute import Compute, frame_pool, map_ahead, to_levels
from suve.enhance.enhancer import BATCHING
from suve.errors import SuveError
from suve.images import Size
from suve.streams import batches

Batches = Iterable[Sequence[np.ndarray]]

# Pixels at a time. A GPU idles on less; a CPU's cache overflows on more.
GPU_BATCH_PIXELS = 16 * 256 * 256
CPU_BATCH_PIXELS = 256 * 256
# However small a frame is here, its original, perhaps in 4K, waits for it.
MOST_BATCH_FRAMES = 16
SMALL_FRAME_PIXELS = 320 * 320


class Runner:
    def __init__(self, network: nn.Module, checkpoint: Checkpoint, compute: Compute) -> None:
        checkpoint.load_into(network)
        network.to(compute.device).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        network.eval().requires_grad_(False)
        self.compute = compute

    def __call__(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        most = MOST_BATCH_FRAMES if BATCHING.get() else 1
        frames, threads = iter(frames), min(torch.get_num_threads(), most)
        if not (start := list(islice(frames, 2 * threads if most > 1 else 1))):
            return
        size, on_cpu = Size.of(start[0]), self.compute.device == "cpu"
        pixels = size.height * size.width
        budget = CPU_BATCH_PIXELS if on_cpu else GPU_BATCH_PIXELS
        batch_size = min(max(1, budget // pixels), most)
        with ExitStack() as stack:
            each: Callable[..., Iterator[Any]] = map
            # Small frames divide badly among cores. If there are enough, give each core its own.
            if on_cpu and 1 < threads == len(start) / 2 and pixels <= SMALL_FRAME_PIXELS:
                each = partial(map_ahead, stack.enter_context(frame_pool(threads)), ahead=threads)
                batch_size = max(1, batch_size // threads)
            for images in self.run(batches(chain(start, frames), batch_size), batch_size, each):
                if not images.isfinite().all():
                    raise SuveError("the network's numbers overflowed. Pass --precision fp32.")
                levels = to_levels(images[..., : size.height, : size.width])
                yield from levels.permute(0, 2, 3, 1).contiguous().cpu().numpy()

    def run(self, frames: Batches, batch_size: int, each: Callable) -> Iterator[Tensor]:
        """`each` is `map`, or does the same on several threads."""
        raise NotImplementedError

    def tensor(self, images: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(images)).to(self.compute.device).permute(0, 3, 1, 2)
