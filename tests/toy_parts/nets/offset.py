"""Learns one number to add."""

import numpy as np
import torch

from suve.nets import Network
from suve.training.base import Attempt, Phase, Training, TrainingSettings
from suve.training.held_out import hold_out_rooms


class Settings(TrainingSettings, frozen=True):
    steps: int = 60
    size: int = 8
    learning_rate: float = 0.002


class OffsetTraining(Training):
    def __init__(self, settings, data, compute):
        super().__init__(settings, compute)
        self.rooms = hold_out_rooms(data, 1, settings.size)
        self.examples, self.data_record = self.rooms.train, self.rooms.record
        self.network = torch.nn.ParameterDict({"offset": torch.zeros(1)})
        optimiser = torch.optim.Adam(self.network.parameters(), settings.learning_rate)
        self.phases = [Phase("offset", self.network, optimiser, (self.loss,))]

    def loss(self, batch):
        return (batch["underwater"][:, 0] + self.network["offset"] - batch["clean"]).abs().mean()

    def attempts(self):
        for item in map(self.to_device, self.rooms.validation_items()):
            given = item["underwater"]
            yield Attempt(given, given + self.network["offset"], item["clean"][None])


def runner(checkpoint, compute):
    levels = np.rint(255 * checkpoint.weights["offset"]).astype(np.uint8)
    return lambda frames: (frame + levels for frame in frames)


PART = Network(settings=Settings, training=OffsetTraining, runner=runner, terms="Offsets are free.")
