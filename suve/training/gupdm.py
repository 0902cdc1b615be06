"""Training GUPDM by its paper's Algorithm 1: three parts, each on its own schedule."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss
from torch.utils.data import default_collate

import gupdm_aug
from suve.compute import Compute
from suve.dataset.augment import TURNS, as_tensors
from suve.dataset.clips import ClipDataset
from suve.errors import SuveError
from suve.images import Size, read_image, resize
from suve.nets.gupdm import GUPDM, GUPDMConfig
from suve.settings import Count, Natural, NonNegative, Positive
from suve.training.losses import VggFeatures, ssim
from suve.training.photo_pairs import PhotoPair, find_photo_pairs
from suve.training.rooms import hold_out_rooms
from suve.training.task import Attempt, Batch, Phase, Task, TrainingSettings


@dataclass(frozen=True, kw_only=True)
class Settings(TrainingSettings):
    network: GUPDMConfig
    ads_learning_rate: Positive
    ads_every: Count
    atmosphere_variants: Natural
    tds_learning_rate: Positive
    tds_every: Count
    transmission_variants: Natural
    joint: bool
    ssim_weight: NonNegative
    perceptual_weight: NonNegative
    vgg_weights: Path | None = None

    def __post_init__(self) -> None:
        if self.size < 11:
            raise SuveError(f"size must be at least SSIM's window of 11, not {self.size}")


@dataclass(frozen=True)
class Photos:
    pairs: list[PhotoPair]
    side: int

    def __len__(self) -> int:
        return len(self.pairs)

    def draw(self, index: int, random: np.random.Generator | None) -> dict[str, Tensor]:
        size = Size(self.side, self.side)
        underwater, clean = (resize(read_image(path), size) for path in self.pairs[index][:2])
        images = {"underwater": underwater[None], "clean": clean}
        return as_tensors(images, int(random.integers(TURNS)) if random else 0)


def _with_water(item: dict[str, Tensor]) -> dict[str, Tensor]:
    """A one-frame window as an image, with its transmission and atmosphere."""
    image = item["underwater"][0]
    return {"image": image, "clean": item["clean"], **gupdm_aug.estimate(image)._asdict()}


@dataclass(frozen=True)
class Images:
    """Each comes with the generators' draws, so that a resumed run makes the same variants."""

    source: Photos | ClipDataset
    draws: int

    def __len__(self) -> int:
        return len(self.source)

    def draw(self, index: int, random: np.random.Generator) -> Batch:
        lambdas, gammas = map(torch.from_numpy, gupdm_aug.draw(random, items=(self.draws,)))
        return _with_water(self.source.draw(index, random)) | {"lambda": lambdas, "gamma": gammas}


class Training(Task):
    smaller_config = "gupdm-small"

    def __init__(
        self, settings: Settings, data: Path, compute: Compute, say: Callable[[str], None]
    ) -> None:
        super().__init__(settings, compute)
        self.settings = settings
        source: Photos | ClipDataset
        if data.is_file() or not data.exists() or (data / "videos").is_dir():
            rooms = hold_out_rooms(data, 1, settings.size, say)
            source, self.data_record = rooms.train, rooms.record
            self.validation = rooms.validation_items()
        else:
            pairs = find_photo_pairs(data, say)
            source, self.data_record = Photos(pairs.train, settings.size), pairs.record
            held = Photos(pairs.validation, settings.size)
            self.validation = [held.draw(index, None) for index in range(len(held))]
        self.examples = Images(
            source, settings.atmosphere_variants + settings.transmission_variants
        )
        self.config = asdict(settings.network)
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
