"""Batches that depend only on the seed and the step, so that a resumed run sees the same ones."""

from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from suve.compute import usable_cores
from suve.errors import SuveError
from suve.training.base import Batch, Examples, TrainingSettings
from suve.training.ranks import Ranks


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, examples: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(examples)


class _Steps(Dataset):
    """Item n is this rank's share of step n's batch, in one piece for each accumulation."""

    def __init__(self, examples: Examples, settings: TrainingSettings, ranks: Ranks) -> None:
        self.examples, self.settings, self.ranks = examples, settings, ranks

    def __getitem__(self, step: int) -> list[Batch] | Exception:
        size = self.settings.batch_size
        places = np.arange((step - 1) * size, step * size)
        pieces = places.reshape(self.ranks.count, self.settings.accumulate, -1)[self.ranks.own]
        try:
            return [default_collate([self._example(place) for place in piece]) for piece in pieces]
        except (SuveError, OSError) as error:
            return error  # raised in a worker, its message would be replaced by its traceback

    def _example(self, place: int) -> Batch:
        epoch, index = divmod(int(place), len(self.examples))
        order = _epoch_order(self.settings.seed, epoch, len(self.examples))
        random = np.random.default_rng([self.settings.seed, 1, place])
        return self.examples.draw(order[index], random)


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)


def load_batches(
    examples: Examples, settings: TrainingSettings, ranks: Ranks, steps: range
) -> Iterator[list[Batch]]:
    workers, device = settings.workers, ranks.device
    if workers is None:
        # On a CPU, workers would only take cores from the network.
        workers = 0 if device == "cpu" else min(max(usable_cores() // ranks.local_count - 1, 1), 12)
    loader = DataLoader(
        _Steps(examples, settings, ranks),
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        pin_memory=device != "cpu",
        worker_init_fn=_start_worker,
        generator=torch.Generator(),
    )
    return map(_raise_if_error, loader)


def _raise_if_error(pieces: list[Batch] | Exception) -> list[Batch]:
    if isinstance(pieces, Exception):
        raise pieces
    return pieces
