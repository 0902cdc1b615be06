"""A photo enhancer of three parts, each on its own schedule. It learns from pairs or a dataset."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss
from torch.utils.data import default_collate

import gupdm_aug
from suve.checkpoints import Checkpoint
from suve.compute import Compute
from suve.dataset.augment import TURNS, as_tensors
from suve.dataset.clips import ClipDataset
from suve.enhance.runner import Batches, Runner
from suve.errors import SuveError
from suve.images import Size, read_image, resize
from suve.nets import Network
from suve.nets.gupdm.model import GUPDM, GUPDMConfig
from suve.settings import Bounded, Count, Natural, NonNegative, Positive
from suve.training.base import Attempt, Batch, Phase, Schedule, Training, TrainingSettings
from suve.training.held_out import hold_out_rooms
from suve.training.losses import VggFeatures, ssim
from suve.training.photo_pairs import PhotoPair, find_photo_pairs


class Settings(TrainingSettings, frozen=True):
    """The paper's: 200 epochs of LSUI. PMS learns at every step, by `learning_rate`.

    No variants switch a generator off. With `joint`, one optimiser steps all three parts.
    """

    steps: Count = 112_500
    batch_size: Bounded = 8
    schedule: Schedule = "constant"
    validate_every: Count = 500
    ads_learning_rate: Positive = 1e-4
    ads_every: Count = 10
    atmosphere_variants: Natural = 3
    tds_learning_rate: Positive = 1e-6
    tds_every: Count = 11
    transmission_variants: Natural = 3
    joint: bool = False
    ssim_weight: NonNegative = 0.04
    perceptual_weight: NonNegative = 0.02
    vgg_weights: Path | None = None
    network: GUPDMConfig = GUPDMConfig()

    def __post_init__(self) -> None:
        if self.size < 11:
            raise SuveError(f"size must be at least SSIM's window of 11, not {self.size}")


@dataclass(frozen=True)
class Photos:
    pairs: list[PhotoPair]
    size: int

    def __len__(self) -> int:
        return len(self.pairs)

    def draw(self, index: int, random: np.random.Generator | None) -> dict[str, Tensor]:
        size = Size(self.size, self.size)
        underwater, clean = (resize(read_image(path), size) for path in self.pairs[index][:2])
        images = {"underwater": underwater[None], "clean": clean}
        return as_tensors(images, int(random.integers(TURNS)) if random else 0)


def _with_water(item: dict[str, Tensor]) -> dict[str, Tensor]:
    """A one-frame window as an image, with its transmission and atmosphere."""
    image = item["underwater"][0]
    return {"image": image, "clean": item["clean"], **gupdm_aug.estimate(image)._asdict()}


@dataclass(frozen=True)
class ImagesWithDraws:
    """Each comes with the generators' draws, so that a resumed run makes the same variants."""

    source: Photos | ClipDataset
    draws: int

    def __len__(self) -> int:
        return len(self.source)

    def draw(self, index: int, random: np.random.Generator) -> Batch:
        lambdas, gammas = map(torch.from_numpy, gupdm_aug.draw(random, items=(self.draws,)))
        return _with_water(self.source.draw(index, random)) | {"lambda": lambdas, "gamma": gammas}


class GUPDMTraining(Training):
    def __init__(self, settings: Settings, data: Path, compute: Compute) -> None:
        super().__init__(settings, compute)
        source: Photos | ClipDataset
        if data.is_file() or not data.exists() or (data / "videos").is_dir():
            rooms = hold_out_rooms(data, 1, settings.size)
            source, self.data_record = rooms.train, rooms.record
            self.validation = rooms.validation_items()
        else:
            pairs = find_photo_pairs(data)
            source, self.data_record = Photos(pairs.train, settings.size), pairs.record
            held = Photos(pairs.validation, settings.size)
            self.validation = [held.draw(index, None) for index in range(len(held))]
        self.examples = ImagesWithDraws(
            source, settings.atmosphere_variants + settings.transmission_variants
        )
        self.network = network = self.place(GUPDM(settings.network))
        if settings.perceptual_weight:
            self.vgg = self.place(VggFeatures(settings.vgg_weights))
        self.phases = self._plan_phases(network)

    def _plan_phases(self, network: GUPDM) -> list[Phase]:
        """Without its generator, a part learns from the batch as it is."""
        s = self.settings
        draws = range(s.atmosphere_variants + s.transmission_variants)
        lights = [partial(self._atmosphere_loss, k) for k in draws[: s.atmosphere_variants]]
        waters = [partial(self._transmission_loss, k) for k in draws[s.atmosphere_variants :]]

        def phase(name: str, part: nn.Module, rate: float, losses: list, every: int = 1) -> Phase:
            optimiser = torch.optim.Adam(part.parameters(), rate, fused=True)
            return Phase(name, part, optimiser, tuple(losses or [self._loss]), every)

        if s.joint:
            return [
                phase("joint", network, s.learning_rate, [self._loss, *lights[:1], *waters[:1]])
            ]
        phases = [phase("pms", network.pms, s.learning_rate, [])]
        if network.ads is not None:
            phases.append(phase("ads", network.ads, s.ads_learning_rate, lights, s.ads_every))
        if network.tds is not None:
            phases.append(phase("tds", network.tds, s.tds_learning_rate, waters, s.tds_every))
        return phases

    def _loss(self, batch: Batch, *variants: Tensor) -> Tensor:
        output, target = (
            self.network(batch["image"], batch["transmission"], *variants),
            batch["clean"],
        )
        loss = l1_loss(output, target) + self.settings.ssim_weight * (1 - ssim(output, target))
        if self.settings.perceptual_weight:
            loss = loss + self.settings.perceptual_weight * self.vgg.distance(
                output, target, power=2
            )
        return loss

    def _atmosphere_loss(self, draw: int, batch: Batch) -> Tensor:
        return self._loss(batch, _vary(batch, lambda_=batch["lambda"][:, draw]).image)

    def _transmission_loss(self, draw: int, batch: Batch) -> Tensor:
        variant = _vary(batch, lambda_=batch["lambda"][:, draw], gamma=batch["gamma"][:, draw])
        return self._loss(batch, variant.image, variant.transmission)

    def attempts(self) -> Iterator[Attempt]:
        for item in self.validation:
            batch = self.to_device(default_collate([_with_water(item)]))
            output = self.network(batch["image"], batch["transmission"])
            yield Attempt(batch["image"], output, batch["clean"])


def _vary(batch: Batch, **factors: Any) -> gupdm_aug.Variant:
    return gupdm_aug.vary(batch["image"], batch["transmission"], batch["atmosphere"], **factors)


class GUPDMRunner(Runner):
    def __init__(self, checkpoint: Checkpoint, compute: Compute) -> None:
        self.network = GUPDM(checkpoint.configured(GUPDMConfig))
        super().__init__(self.network, checkpoint, compute)

    def run(self, frames: Batches, batch_size: int, each: Callable) -> Iterator[Tensor]:
        return each(self._enhance, frames)

    @torch.inference_mode()
    def _enhance(self, frames: Sequence[np.ndarray]) -> Tensor:
        images = self.tensor(frames) / 255
        transmission = gupdm_aug.estimate(images).transmission
        with self.compute.autocast():
            return self.network(images, transmission)


PART = Network(
    settings=Settings,
    training=GUPDMTraining,
    runner=GUPDMRunner,
    credits={"Mu et al. 2023, arXiv 2308.05447": "The network and its training."},
)
