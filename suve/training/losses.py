"""Losses on images (N,3,H,W) in 0..1."""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from suve.errors import SuveError
from suve.styles.style import BLUR_SIGMAS

VGG_REPOSITORY = "timm/vgg16.tv_in1k"


class VggFeatures(nn.Module):
    """VGG-16's features after relu1_2, relu2_2 and relu3_3."""

    STAGES = ((0, 2), (5, 7), (10, 12, 14))
    mean: Tensor
    deviation: Tensor

    def __init__(self, weights: Path | None) -> None:
        super().__init__()
        path = weights or _download_vgg()
        try:
            with safe_open(path, "pt") as file:
                self.stages = nn.ModuleList(
                    nn.Sequential(*(_layer(file, index) for index in stage))
                    for stage in self.STAGES
                )
        except SafetensorError as error:
            raise SuveError(
                f"{path} is not the model.safetensors of {VGG_REPOSITORY} ({error})"
            ) from None
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        x = ((images - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        features: list[Tensor] = []
        for stage in self.stages:
            x = stage(functional.max_pool2d(x, 2, ceil_mode=True) if features else x)
            features.append(x)
        return features

    def distance(self, output: Tensor, target: Tensor, power: int) -> Tensor:
        """The mean over the three stages of the L1 (power 1) or MSE (power 2) between features."""
        measure = functional.l1_loss if power == 1 else functional.mse_loss
        pairs = zip(self(output), self(target), strict=True)
        return torch.stack([measure(ours, theirs) for ours, theirs in pairs]).mean()


def _layer(file: safe_open, index: int) -> nn.Module:
    weight, bias = (file.get_tensor(f"features.{index}.{name}") for name in ("weight", "bias"))
    convolution = nn.Conv2d(weight.shape[1], weight.shape[0], 3, padding=1)
    convolution.load_state_dict({"weight": weight, "bias": bias})
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def _download_vgg() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(VGG_REPOSITORY, "model.safetensors"))
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise SuveError(
            f"the perceptual loss needs {VGG_REPOSITORY} from Hugging Face, which failed "
            f"({type(error).__name__}). Set vgg_weights to a copy of its model.safetensors, "
            "or perceptual_weight to 0."
        ) from None


def dark_channel(images: Tensor, patch: int = 15) -> Tensor:
    """The minimum of green and blue over each patch."""
    negated = -images[:, 1:].amin(1, keepdim=True)
    for window in ((patch, 1), (1, patch)):
        negated = functional.max_pool2d(negated, window, 1, (window[0] // 2, window[1] // 2))
    return -negated


@cache
def _blur_matrix(length: int, sigma: float, device: torch.device) -> Tensor:
    kernel = cv2.getGaussianKernel(2 * math.ceil(3 * sigma) + 1, sigma)
    matrix = cv2.sepFilter2D(np.eye(length), -1, np.ones(1), kernel)
    return torch.tensor(matrix, dtype=torch.float32, device=device)


def light_field(images: Tensor) -> Tensor:
    """The mean of the light-field map's three blurs."""
    height, width = images.shape[-2:]
    blurs = [
        _blur_matrix(height, sigma, images.device)
        @ images
        @ _blur_matrix(width, sigma, images.device).T
        for sigma in BLUR_SIGMAS
    ]
    return torch.stack(blurs).mean(0)


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Differentiable SSIM: an 11x11 Gaussian window of sigma 1.5, over the valid region."""
    with torch.autocast(first.device.type, enabled=False):
        x, y = first.float(), second.float()
        down, across = (_blur_matrix(length, 1.5, x.device)[5:-5] for length in x.shape[-2:])
        mean_x, mean_y, squares, product = (
            down @ plane @ across.T for plane in (x, y, x * x + y * y, x * y)
        )
        both, each = mean_x * mean_y, mean_x**2 + mean_y**2
        brightness = (2 * both + 0.01**2) / (each + 0.01**2)
        return (brightness * (2 * (product - both) + 0.03**2) / (squares - each + 0.03**2)).mean()
