"""Scoring a network in training on its validation data."""

import statistics

import numpy as np
import torch

from suve.compute import to_levels
from suve.metrics.scoring import Metric
from suve.training.base import Training
from suve.training.stepper import NotFinite

SAMPLES = 6


@torch.no_grad()
def validate(training: Training) -> tuple[dict[str, float], list[list[np.ndarray]]]:
    """The mean PSNR of the outputs and of the untouched inputs, and a few rows to look at."""
    psnr = Metric.named("psnr").measure
    inputs, outputs, rows = [], [], []
    training.network.eval()
    with training.compute.autocast():
        for attempt in training.attempts():
            if not attempt.output.isfinite().all():
                raise NotFinite("the validation images were not finite")
            images = [to_levels(part).permute(0, 2, 3, 1).cpu().numpy() for part in attempt]
            for given, result, target in zip(*images, strict=True):
                inputs.append(psnr(given, target))
                outputs.append(psnr(result, target))
                rows.append([given, result, target])
    training.network.train()
    scores = {"output": statistics.fmean(outputs), "input": statistics.fmean(inputs)}
    return scores, rows[:: -(-len(rows) // SAMPLES)]
