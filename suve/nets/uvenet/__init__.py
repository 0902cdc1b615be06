"""The SUVE paper's video enhancer. It learns from a dataset's windows of frames."""

from collections.abc import Iterator
from functools import partial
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
from suve.training.base import Attempt, Batch, Drawn, Phase, Training, TrainingSettings
from suve.training.held_out import hold_out_rooms


class Settings(TrainingSettings, frozen=True):
    """The paper's settings: days on a CPU. `redegrade` is the share of windows degraded further."""

    steps: Count = 80_000
    learning_rate: Positive = 4e-4
    validate_every: Count = 1000
    redegrade: Share = 0
    network: UVENetConfig = UVENetConfig()


def _window(clips: ClipDataset, vary: Redegrade, at: int, random: np.random.Generator) -> Batch:
    return vary(clips.draw(at, random), random)


class UVENetTraining(Training):
    def __init__(self, settings: Settings, data: Path, compute: Compute) -> None:
        super().__init__(settings, compute)
        self.rooms = hold_out_rooms(data, settings.network.frames, settings.size, settings.fresh)
        draw = partial(_window, self.rooms.train, Redegrade(settings.redegrade))
        self.examples = Drawn(range(len(self.rooms.train)), draw)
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
