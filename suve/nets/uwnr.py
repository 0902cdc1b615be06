"""The SUVE paper's renderer. It learns from photo pairs to put the water back."""

from collections.abc import Callable, Iterator
from functools import partial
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
from suve.errors import SuveError, log
from suve.images import Size, decode_image, read_image, resize, resize_nearest
from suve.nets import Network, PublishedLayout
from suve.renderers.uwnr import near_depth, nearness
from suve.renderers.uwnr.model import UWNR, UWNRConfig
from suve.settings import Count, NonNegative, Positive
from suve.styles.style import PHOTO_SIZE, Style
from suve.training.base import Attempt, Batch, Drawn, Phase, Schedule, Training, TrainingSettings
from suve.training.losses import VggFeatures, dark_channel, light_field
from suve.training.photo_pairs import PhotoPair, find_photo_pairs


class Settings(TrainingSettings, frozen=True):
    """The paper's settings: 200 epochs of UIEB's 890 pairs."""

    steps: Count = 11_000
    learning_rate: Positive = 2e-4
    schedule: Schedule = "linear_second_half"
    weight_decay: NonNegative = 1e-6
    l1_weight: NonNegative = 0.6
    perceptual_weight: NonNegative = 0.5
    dark_channel_weight: NonNegative = 0.5
    light_field_weight: NonNegative = 0.5
    vgg_weights: Path | None = None
    network: UWNRConfig = UWNRConfig()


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
    """A depth map as nearness. 8-bit maps are that already; deeper ones hold distances."""
    values = decode_image(path.read_bytes(), str(path), cv2.IMREAD_ANYDEPTH)
    values = resize_nearest(values, Size.of(clean))
    if values.dtype == np.uint8:
        return values / np.float32(255)
    if not values.any():
        raise SuveError(f"{path} has no depth reading at all")
    distances = fill_holes(clean, np.nan_to_num(values.astype(np.float32), posinf=0).clip(0))
    return nearness(distances, near_depth([distances]))


def _draw_crop(length: int, pair: PhotoPair, random: np.random.Generator) -> Batch:
    def large_enough(size: Size) -> Size:
        factor = max(length / min(size), 1)
        return Size(round(size.height * factor), round(size.width * factor))

    crop = random_crop(_load(pair, large_enough), length, random)
    return as_tensors(crop, int(random.integers(TURNS)))


class UWNRTraining(Training):
    def __init__(self, settings: Settings, data: Path, compute: Compute) -> None:
        super().__init__(settings, compute)
        self.pairs = find_photo_pairs(data)
        self.examples = Drawn(self.pairs.train, partial(_draw_crop, settings.size))
        self.data_record = self.pairs.record
        network = UWNR(settings.network.width)
        if not any(pair.depth for pair in self.pairs.train):
            log.info("The pairs have no depth/ folder, so these weights will ignore depth.")
            # Fed zeros, they stay 0; left random, they would add noise to renders with real depth.
            with torch.no_grad():
                next(network.parameters())[:, 3] = 0
        self.network = self.place(network)
        if settings.perceptual_weight:
            self.vgg = self.place(VggFeatures(settings.vgg_weights))
        rate, decay = settings.learning_rate, settings.weight_decay
        optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, fused=True)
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


PART = Network(
    settings=Settings,
    training=UWNRTraining,
    # Its blocks store a normalisation that they never apply.
    published=PublishedLayout("G1", "in_conv_down1.mpconv.0.weight", unused=".norm."),
    credits={"uwnr": "The network and its losses."},
)
