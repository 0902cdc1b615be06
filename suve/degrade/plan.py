"""Which variants each clip gets: their factors and their places."""

import json
import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gupdm_aug
from suve.errors import SuveError
from suve.media import Clip, FrameFolder, plan_outputs
from suve.media.results import require_free
from suve.outputs import claim


@dataclass(frozen=True)
class DegradeSettings:
    """M and N, and the ranges that their factors are drawn from."""

    atmospheres: int = 3
    transmissions: int = 3
    lambda_range: tuple[float, float] = gupdm_aug.LAMBDA_RANGE
    gamma_range: tuple[float, float] = gupdm_aug.GAMMA_RANGE
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.variants:
            raise SuveError("there is nothing to write. Ask for at least one variant.")
        try:
            gupdm_aug.draw(0, self.lambda_range, self.gamma_range)
        except ValueError as error:
            raise SuveError(str(error)) from None

    @property
    def variants(self) -> list[str]:
        counts = {"atmosphere": self.atmospheres, "transmission": self.transmissions}
        return [f"{kind}_{index + 1}" for kind, count in counts.items() for index in range(count)]


class PlannedVariant(NamedTuple):
    name: str
    place: Path
    lambda_: np.ndarray
    gamma: np.ndarray

    def of(self, image: np.ndarray, water: gupdm_aug.Water) -> np.ndarray:
        return gupdm_aug.vary_image(image, *water, lambda_=self.lambda_, gamma=self.gamma)


class Job(NamedTuple):
    """A clip to degrade. `stale` are the files of variants that only an earlier run made."""

    clip: Clip
    variants: list[PlannedVariant]
    parameters: Path
    sheet: Path
    stale: list[Path]
    out: Path


def plan_jobs(
    clips: Sequence[Clip], root: Path, out: Path, settings: DegradeSettings, overwrite: bool
) -> list[Job]:
    """A job for each clip. A variant's folder mirrors the input, to pair with its references."""
    places = {name: plan_outputs(clips, root, out / name, overwrite) for name in settings.variants}
    jobs: dict[str, Job] = {}
    for index, clip in enumerate(clips):
        label = clip.name if isinstance(clip, FrameFolder) else clip.name + clip.path.suffix
        if label in jobs:
            raise SuveError(f"{jobs[label].clip.path} and {clip.path} share a name. Rename one.")
        variants = [_plan_variant(settings, clip, name, places[name][index]) for name in places]
        parameters, sheet = out / "parameters" / f"{label}.json", out / "sheets" / f"{label}.png"
        claim([parameters], _variants_in)
        dropped = _variants_in(parameters) - places.keys() if parameters.exists() else set()
        stale = [file for name in dropped for file in clip.outputs(clip.place(root, out / name))]
        stale = [file for file in stale if not file.resolve().is_relative_to(root.resolve())]
        jobs[label] = Job(clip, variants, parameters, sheet, stale, out)
    records = [path for job in jobs.values() for path in (job.parameters, job.sheet)]
    if inside := [path for path in records if path.resolve().is_relative_to(root.resolve())]:
        raise SuveError(f"{inside[0]} would be within the input {root}. Name another folder.")
    if not overwrite:
        require_free(records)
    return list(jobs.values())


def _variants_in(parameters: Path) -> set[str]:
    names = json.loads(parameters.read_bytes())["variants"]
    return {name for name in names if re.fullmatch(r"(atmosphere|transmission)_\d+", name)}


def _plan_variant(settings: DegradeSettings, clip: Clip, name: str, place: Path) -> PlannedVariant:
    """Draw its factors, seeded by names so that other inputs and variants do not change them."""
    seeds = [settings.seed, *(zlib.crc32(os.fsencode(text)) for text in (clip.name, name))]
    gamma_range = settings.gamma_range if name.startswith("transmission") else (1, 1)
    return PlannedVariant(name, place, *gupdm_aug.draw(seeds, settings.lambda_range, gamma_range))
