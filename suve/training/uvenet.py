"""Training UVENet on a dataset's windows."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import l1_loss
from torch.utils.data import default_collate

from gupdm_aug import Redegrade
from suve.compute import Compute
from suve.dataset.clips import ClipDataset
from suve.nets.uvenet import UVENet, UVENetConfig
from suve.settings import Share
from suve.training.rooms import hold_out_rooms
from suve.training.task import Attempt, Batch, Phase, Task, TrainingSettings


@dataclass(frozen=True, kw_only=True)
class Settings(TrainingSettings):
    network: UVENetConfig
    redegrade: Share


@dataclass(frozen=True)
class RedegradedWindows:
    clips: ClipDataset
    redegrade: Redegrade

    def __len__(self) -> int:
        return len(self.clips)

    def draw(self, index: int, random: np.random.Generator) -> Batch:
        return self.redegrade(self.clips.draw(index, random), random)


class Training(Task):
    smaller_config = "uvenet-small"

    def __init__(
        self, settings: Settings, data: Path, compute: Compute, say: Callable[[str], None]
    ) -> None:
        super().__init__(settings, compute)
        self.rooms = hold_out_rooms(data, settings.network.frames, settings.size, say)
        self.examples = RedegradedWindows(self.rooms.train, Redegrade(settings.redegrade))
        self.data_record = self.rooms.record
        self.config = asdict(settings.network)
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
