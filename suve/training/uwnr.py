"""Training UWNR to turn a cleaned photo back into the underwater photo that it came from."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import l1_loss
from torch.utils.data import default_collate

from suve.compute import Compute
from suve.dataset.augment import TURNS, as_tensors, random_crop
from suve.depth.fill import fill_holes
from suve.errors import SuveError
from suve.images import Size, decode_image, read_image, resize, resize_nearest
from suve.nets.uwnr import UWNR
from suve.renderers.style import PHOTO_SIZE, Style
from suve.renderers.uwnr import near_depth, nearness
from suve.settings import Count, NonNegative
from suve.training.losses import VggFeatures, dark_channel, light_field
from suve.training.photo_pairs import PhotoPair, find_photo_pairs
from suve.training.task import Attempt, Batch, Phase, Task, TrainingSettings


@dataclass(frozen=True)
class Network:
    width: Count = 64

    def __post_init__(self) -> None:
        if self.width % 4:
            raise SuveError(f"UWNR's width must be a multiple of 4, not {self.width}")


@dataclass(frozen=True, kw_only=True)
class Settings(TrainingSettings):
    network: Network
    weight_decay: NonNegative
    l1_weight: NonNegative
    perceptual_weight: NonNegative
    dark_channel_weight: NonNegative
    light_field_weight: NonNegative
    vgg_weights: Path | None = None


def _load(pair: PhotoPair, size_for: Callable[[Size], Size]) -> dict[str, np.ndarray]:
    photo = read_image(pair.underwater)
    size = size_for(Size.of(photo))
    clean = resize(read_image(pair.clean), size)
    depth = _depth_channel(pair.depth, clean) if pair.depth else np.zeros(size, np.float32)
    return {
        "clean": clean,
        "nearness": depth[..., None],
        "field": Style.from_photo(photo).light_field_at(size),
        "underwater": resize(photo, size),
    }


def _depth_channel(path: Path, clean: np.ndarray) -> np.ndarray:
    """8-bit maps already show near as bright; deeper ones hold distances, with 0 for a hole."""
    values = decode_image(path.read_bytes(), str(path), cv2.IMREAD_ANYDEPTH)
    values = resize_nearest(values, Size.of(clean))
    if values.dtype == np.uint8:
        return values / np.float32(255)
    if not values.any():
        raise SuveError(f"{path} has no depth reading at all")
    distances = fill_holes(clean, np.nan_to_num(values.astype(np.float32), posinf=0).clip(0))
    return nearness(distances, near_depth([distances]))


@dataclass(frozen=True)
class Crops:
    pairs: list[PhotoPair]
    side: int

    def __len__(self) -> int:
        return len(self.pairs)

    def draw(self, index: int, random: np.random.Generator) -> Batch:
        images = _load(self.pairs[index], self._large_enough)
        return as_tensors(random_crop(images, self.side, random), int(random.integers(TURNS)))

    def _large_enough(self, size: Size) -> Size:
        factor = max(self.side / min(size), 1)
        return Size(round(size.height * factor), round(size.width * factor))


class Training(Task):
    smaller_config = "uwnr-cpu"

    def __init__(
        self, settings: Settings, data: Path, compute: Compute, say: Callable[[str], None]
    ) -> None:
        super().__init__(settings, compute)
        self.settings = settings
        self.pairs = find_photo_pairs(data, say)
        self.examples = Crops(self.pairs.train, settings.size)
        self.data_record = self.pairs.record
        self.config = asdict(settings.network)
        network = UWNR(**self.config)
        if not any(pair.depth for pair in self.pairs.train):
            say("The pairs have no depth/ folder, so these weights will ignore depth.")
            # Fed zeros, they stay 0; left random, they would add noise to renders with real depth.
            with torch.no_grad():
                next(network.parameters())[:, 3] = 0
        self.network = self.place(network)
        if settings.perceptual_weight:
            self.vgg = self.place(VggFeatures(settings.vgg_weights))
        optimiser = torch.optim.AdamW(
            network.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self.phases = [Phase("uwnr", network, optimiser, (self._loss,))]

    def _render(self, batch: Batch) -> Tensor:
        inputs = torch.cat([batch["clean"], batch["nearness"], batch["field"]], dim=1)
        return self.network(inputs.contiguous(memory_format=torch.channels_last)).float()

    def _loss(self, batch: Batch) -> Tensor:
        output, target, weights = self._render(batch), batch["underwater"], self.settings
        loss = (
            weights.l1_weight * l1_loss(output, target)
            + weights.dark_channel_weight * l1_loss(dark_channel(output), dark_channel(target))
            + weights.light_field_weight * light_field(output - target).float().abs().mean()
        )
        if weights.perceptual_weight:
            loss = loss + weights.perceptual_weight * self.vgg.distance(output, target, power=1)
        return loss

    def attempts(self) -> Iterator[Attempt]:
        for pair in self.pairs.validation:
            batch = self.to_device(default_collate([as_tensors(_load(pair, lambda _: PHOTO_SIZE))]))
            yield Attempt(batch["clean"], self._render(batch), batch["underwater"])
