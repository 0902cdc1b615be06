"""Running the networks over a stream of frames, at the size that the frames have."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import gupdm_aug
from suve.compute import Compute, frame_pool, map_ahead, to_levels
from suve.errors import SuveError
from suve.images import Size
from suve.nets.checkpoint import Checkpoint
from suve.nets.gupdm import GUPDM, GUPDMConfig
from suve.nets.uvenet import UVENet, UVENetConfig, pad_sides
from suve.settings import Layer, merge_layers
from suve.streams import batches, windows

# A frame, then its features at each scale, each with a batch axis of 1.
Encoded = tuple[Tensor, ...]
Batches = Iterable[Sequence[np.ndarray]]

# Pixels at a time. A GPU idles on less; a CPU's cache overflows on more.
GPU_BATCH_PIXELS = 16 * 256 * 256
CPU_BATCH_PIXELS = 256 * 256
# However small a frame is here, its original, perhaps in 4K, waits for it.
MOST_BATCH_FRAMES = 16
SMALL_FRAME_PIXELS = 320 * 320


class _Runner:
    def __init__(self, network: nn.Module, checkpoint: Checkpoint, compute: Compute) -> None:
        checkpoint.load_into(network)
        network.to(compute.device).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        network.eval().requires_grad_(False)
        self.compute = compute

    def __call__(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        frames, threads = iter(frames), min(torch.get_num_threads(), MOST_BATCH_FRAMES)
        if not (start := list(islice(frames, 2 * threads))):
            return
        size, on_cpu = Size.of(start[0]), self.compute.device == "cpu"
        pixels = size.height * size.width
        budget = CPU_BATCH_PIXELS if on_cpu else GPU_BATCH_PIXELS
        batch_size = min(max(1, budget // pixels), MOST_BATCH_FRAMES)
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


class UVENetRunner(_Runner):
    """Encodes each frame once, and keeps its features for as long as a window holds it."""

    def __init__(self, checkpoint: Checkpoint, compute: Compute) -> None:
        config = merge_layers(UVENetConfig, [Layer(checkpoint.config, checkpoint.name)])
        with torch.device("meta"):  # drawing 33 million initial weights is time wasted
            self.network = UVENet(config)
        super().__init__(self.network, checkpoint, compute)
        self.network.cast_weights(compute.dtype)

    def run(self, frames: Batches, batch_size: int, each: Callable) -> Iterator[Tensor]:
        encoded = chain.from_iterable(each(self._encode, frames))
        return each(self._decode, batches(windows(encoded, self.network.config.frames), batch_size))

    @torch.inference_mode()
    def _encode(self, frames: Sequence[np.ndarray]) -> Iterable[Encoded]:
        images = pad_sides(self.tensor(frames) / 255)
        with self.compute.autocast():
            levels = [images, *self.network.backbone(images)]
        return zip(*(level.split(1) for level in levels), strict=True)

    @torch.inference_mode()
    def _decode(self, batch: Sequence[Sequence[Encoded]]) -> Tensor:
        by_time = chain.from_iterable(zip(*batch, strict=True))
        images, *scales = (
            torch.cat(level).unflatten(0, (-1, len(batch))) for level in zip(*by_time, strict=True)
        )
        with self.compute.autocast():
            return self.network.decode(images, scales)


class GUPDMRunner(_Runner):
    def __init__(self, checkpoint: Checkpoint, compute: Compute) -> None:
        self.network = GUPDM(merge_layers(GUPDMConfig, [Layer(checkpoint.config, checkpoint.name)]))
        super().__init__(self.network, checkpoint, compute)

    def run(self, frames: Batches, batch_size: int, each: Callable) -> Iterator[Tensor]:
        return each(self._enhance, frames)

    @torch.inference_mode()
    def _enhance(self, frames: Sequence[np.ndarray]) -> Tensor:
        images = self.tensor(frames) / 255
        transmission = gupdm_aug.estimate(images).transmission
        with self.compute.autocast():
            return self.network(images, transmission)


RUNNERS = {"uvenet": UVENetRunner, "gupdm": GUPDMRunner}
