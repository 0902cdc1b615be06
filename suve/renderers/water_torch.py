"""The same water on tensors: for GPUs, and for training."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import gupdm_aug
from suve.compute import to_levels
from suve.images import Size
from suve.renderers.terms import WaterTerms, bend


def stretch(grids: Tensor, size: Sequence[int]) -> Tensor:
    """Coarse maps (N,h,w,3) over a frame, as (N,H,W,3)."""
    planes = functional.interpolate(grids.permute(0, 3, 1, 2), tuple(size), mode="bilinear")
    return planes.permute(0, 2, 3, 1)


def submerge(
    clean: Tensor,
    metres: Tensor | float,
    attenuation: Tensor,
    curve: Tensor,
    mixing: Tensor,
    light: Tensor,
    ambient: Tensor,
    lift: Tensor | float = 0,
    brightest: float = 1,
) -> Tensor:
    """Frames (N,H,W,3) in 0..1 through N waters. Either N may be 1."""
    mixed = bend(clean, curve[:, None, None]) @ mixing.mT[:, None]
    scene = (light * (mixed + lift)).clamp(max=brightest)
    return gupdm_aug.scatter(scene, torch.exp(-attenuation[:, None, None] * metres), ambient)


_GPU_LOCKS: dict[str, AbstractContextManager[object]] = {}


def turn_on(device: str) -> AbstractContextManager[object]:
    """One batch at a time on a GPU bounds its memory; other threads decode and write meanwhile."""
    return nullcontext() if device == "cpu" else _GPU_LOCKS.setdefault(device, threading.Lock())


class TensorWaters:
    def __init__(self, waters: Sequence[WaterTerms], size: Size, device: str) -> None:
        self.device = device
        self.waters: list[tuple[Any, ...]] = []
        for water in waters:
            *overall, light, ambient, lift = (
                torch.tensor(part[None], dtype=torch.float32, device=device)
                for part in (*water[:5], water.lift)
            )
            maps = (stretch(light, size), stretch(ambient, size))
            self.waters.append((*overall, *maps, lift, water.brightest))

    def __call__(self, rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        metres = torch.from_numpy(depth / np.float32(1000))[..., None]
        with turn_on(self.device):
            clean, metres = torch.tensor(rgb, device=self.device) / 255, metres.to(self.device)
            variants = [to_levels(submerge(clean, metres, *water)) for water in self.waters]
            return torch.stack(variants).cpu().numpy()
