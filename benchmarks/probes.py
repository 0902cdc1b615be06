"""Two small enhancers of different kinds, by which a dataset's teaching is measured."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

SIDE = 32  # of the thumbnail that a probe reads
STEPS, BATCH = 800, 24
SHARES = torch.tensor([0.005, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.995])


def quantiles_of(pictures: Tensor) -> Tensor:
    """Of red, green, blue, red less green and green less blue, as (N,5,9)."""
    pixels = pictures.flatten(2)
    signals = torch.cat([pixels, -pixels.diff(dim=1)], 1).numpy()
    signals.sort()  # NumPy's is ten times sooner
    return torch.from_numpy(signals)[..., (SHARES * (pixels.shape[2] - 1)).round().long()]


def stretch(pictures: Tensor) -> Tensor:
    """Each channel between its 0.5 and 99.5 percentiles."""
    ends = quantiles_of(pictures)[:, :3, None]
    return (pictures - ends[..., :1]) / (ends[..., -1:] - ends[..., :1]).clamp(min=1e-3)


def _head(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _mix(pictures: Tensor, terms: Tensor) -> Tensor:
    """A colour matrix and an offset about mid-grey; twelve zeros change nothing."""
    terms = terms.view(-1, 3, 4)
    change = terms[..., :3] @ (pictures.flatten(2) - 0.5) + terms[..., 3:]
    return pictures + change.view_as(pictures)


class Maps(nn.Module):
    """From a thumbnail and its quantiles, a colour matrix and 4x4 maps of gain and offset.

    It starts as the identity, so all that it does it has learned from the data.
    """

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv2d(a, b, 3, 2, 1) for a, b in ((3, 16), (16, 32), (32, 32))]
        self.places = nn.Sequential(*(part for layer in layers for part in (layer, nn.SiLU())))
        self.overall = nn.Sequential(nn.Linear(59, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU())
        self.matrix, self.maps = _head(64, 12), _head(96, 6)

    def forward(self, pictures: Tensor, thumbnails: Tensor) -> Tensor:
        places = self.places(4 * thumbnails - 2).permute(0, 2, 3, 1)
        quantiles = 4 * quantiles_of(thumbnails)[:, :3].flatten(1) - 2
        code = self.overall(torch.cat([places.mean((1, 2)), quantiles], 1))
        maps = self.maps(torch.cat([places, code[:, None, None].expand(-1, 4, 4, -1)], 3))
        down, across = (
            functional.interpolate(torch.eye(4)[None], length, mode="linear")[0]
            for length in pictures.shape[2:]
        )
        gain, offset = (down.T @ maps.permute(0, 3, 1, 2) @ across).chunk(2, 1)
        mean = thumbnails.mean((2, 3), keepdim=True)
        return (_mix(pictures - mean + 0.5, self.matrix(code)) - 0.5) * (1 + gain) + offset + mean


class Curves(nn.Module):
    """From quantiles alone, three tone curves and a colour matrix. It starts as the stretch."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(75, 48), nn.SiLU(), nn.Linear(48, 48), nn.SiLU(), _head(48, 18)
        )

    def forward(self, pictures: Tensor, thumbnails: Tensor) -> Tensor:
        quantiles = quantiles_of(thumbnails)
        low = quantiles[:, :3, :1]
        span = ((quantiles[:, :3, -1:] - low) ** 4 + 0.12**4) ** 0.25
        shape = (quantiles[:, :3] - low) / span - torch.linspace(0, 1, len(SHARES))
        parts = (3 * quantiles - 1, 4 * shape, span.log() + 0.5)
        features = torch.cat([part.flatten(1) for part in parts], 1)
        terms = 0.2 * self.layers(features + 0.3 * self.training * torch.randn_like(features))
        levels = (pictures - low[..., None]) / span[..., None]
        inside = levels.clamp(0, 1)
        bend, twist = terms[:, 12:, None, None].chunk(2, 1)
        curved = levels + inside * (1 - inside) * (bend + twist * (2 * inside - 1))
        return _mix(curved, terms[:, :12])


PROBES: dict[str, Callable[[], nn.Module]] = {"maps": Maps, "curves": Curves}


def train(name: str, underwater: Tensor, clean: Tensor, seed: int) -> Callable[[Tensor], Tensor]:
    """An enhancer of pictures (N,3,H,W) in 0..1, from uint8 examples (N,3,SIDE,SIDE)."""
    torch.manual_seed(seed)
    network = PROBES[name]()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    for step in range(STEPS):
        share = min((step + 1) / 30, math.cos(math.pi / 2 * step / STEPS) ** 2)
        optimiser.param_groups[0]["lr"] = 4e-3 * share
        chosen = torch.randint(len(clean), (BATCH,))
        seen, wanted = underwater[chosen] / 255, clean[chosen, :, ::2, ::2] / 255
        error = (network(seen[..., ::2, ::2], seen) - wanted).square().mean((1, 2, 3))
        optimiser.zero_grad()
        (error + 1e-3).log().mean().backward()
        optimiser.step()
    network.eval().requires_grad_(False)
    return lambda pictures: network(pictures, functional.adaptive_avg_pool2d(pictures, SIDE))
