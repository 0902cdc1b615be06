"""The SUVE paper's video enhancer. It learns from a dataset's windows of frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import l1_loss
from torch.utils.data import default_collate

from gupdm_aug import Redegrade
from suve.compute import Compute
from suve.dataset.clips import ClipDataset
from suve.nets import Network, PublishedLayout
from suve.nets.uvenet.model import UVENet, UVENetConfig
from suve.nets.uvenet.running import UVENetRunner
from suve.settings import Count, Positive, Share
from suve.training.base import Attempt, Batch, Phase, Training, TrainingSettings
from suve.training.held_out import hold_out_rooms


class Settings(TrainingSettings, frozen=True):
    """The paper's: days on a CPU. `redegrade` is the share of windows degraded further."""

    steps: Count = 80_000
    learning_rate: Positive = 4e-4
    validate_every: Count = 1000
    redegrade: Share = 0
    network: UVENetConfig = UVENetConfig()


@dataclass(frozen=True)
class RedegradedWindows:
    clips: ClipDataset
    redegrade: Redegrade

    def __len__(self) -> int:
        return len(self.clips)

    def draw(self, index: int, random: np.random.Generator) -> Batch:
        return self.redegrade(self.clips.draw(index, random), random)


class UVENetTraining(Training):
    def __init__(self, settings: Settings, data: Path, compute: Compute) -> None:
        super().__init__(settings, compute)
        self.rooms = hold_out_rooms(data, settings.network.frames, settings.size)
        self.examples = RedegradedWindows(self.rooms.train, Redegrade(settings.redegrade))
        self.data_record = self.rooms.record
        self.network = self.place(UVENet(settings.network))
        optimiser = torch.optim.Adam(
            self.network.parameters(), settings.learning_rate, betas=(0.9, 0.99), fused=True
        )
        self.phases = [Phase("uvenet", self.network, optimiser, (self._loss,))]

    def _loss(self, batch: Batch) -> Tensor:
        return l1_loss(self.network(batch["underwater"]), batch["clean"])

    def attempts(self) -> Iterator[Attempt]:
        for item in self.rooms.validation_items():
            batch = self.to_device(default_collate([item]))
            window = batch["underwater"]
            yield Attempt(window[:, window.shape[1] // 2], self.network(window), batch["clean"])


PART = Network(
    settings=Settings,
    training=UVENetTraining,
    runner=UVENetRunner,
    published=PublishedLayout("params", "backbone.downsample_layers.0.0.weight"),
    credits={"suve": "The network and its training."},
)
