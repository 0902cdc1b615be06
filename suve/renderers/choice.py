"""Which renderer the settings mean, and loading it."""

from dataclasses import dataclass
from pathlib import Path

from suve.compute import choose_compute, find_devices
from suve.errors import SuveError
from suve.files import sha256_of
from suve.nets.checkpoint import read_checkpoint
from suve.renderers.interface import Renderer
from suve.settings import bundled

RENDERERS = ("lite", "uwnr", "physical")
UWNR_CHECKPOINT = "https://drive.google.com/file/d/1gpWDBrsyzDkP-MgTTmi7AM_ZEcno03Dc/view"


@dataclass(frozen=True)
class RendererChoice:
    name: str
    weights: Path | None
    weights_sha256: str | None
    precision: str
    terms: str = ""

    def devices(self, asked: str) -> list[str]:
        """The devices to render on. Only `uwnr` does enough work for `auto` to seek a GPU."""
        return find_devices("cpu" if asked == "auto" and self.name != "uwnr" else asked)

    def load(self, device: str) -> Renderer:
        if self.weights is None:
            from suve.renderers.physical import physical_water
            from suve.renderers.water import WaterRenderer

            return WaterRenderer(physical_water, device)
        checkpoint = read_checkpoint(self.weights, [self.name])
        if sha256_of(self.weights) != self.weights_sha256:
            raise SuveError(f"{self.weights} changed after the build began")
        if self.name == "lite":
            from suve.renderers.lite import load_lite

            return load_lite(checkpoint, device)
        from suve.renderers.uwnr import UwnrRenderer

        return UwnrRenderer(checkpoint, choose_compute(device, self.precision))


def choose_renderer(name: str | None, weights: Path | None, precision: str) -> RendererChoice:
    """Without a name: the renderer that `weights` holds, or else the default."""
    if name not in (None, *RENDERERS):
        raise SuveError(f"renderer {name!r} is none of {', '.join(RENDERERS)}")
    if name == "physical":
        if weights:
            raise SuveError(f"the physical renderer takes no weights. Drop it, or drop {weights}.")
        return RendererChoice(name, None, None, "fp32")
    if name == "uwnr" and not weights:
        raise SuveError(
            f"the uwnr renderer needs --weights. Download its authors' checkpoint from "
            f"{UWNR_CHECKPOINT}, or make one with `suve train uwnr`."
        )
    weights = weights or bundled("suve_models", "lite.safetensors")
    checkpoint = read_checkpoint(weights, [name] if name else ["lite", "uwnr"])
    name = checkpoint.network
    if name != "uwnr":
        precision = "fp32"  # a few multiplications a pixel: fewer bits would save nothing
    return RendererChoice(name, weights.absolute(), sha256_of(weights), precision, checkpoint.terms)
