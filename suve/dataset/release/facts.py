"""What the card and the Croissant file say, worked out from the videos themselves."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import yaml

from suve import __version__
from suve.dataset.format import IMPORTED, SIDES, shared_settings
from suve.dataset.release.details import Details
from suve.dataset.release.survey import DEPTH_BIN_MILLIMETRES, Survey
from suve.dataset.split import Split
from suve.dataset.summary import count, summarise_split
from suve.files import sha256_of
from suve.settings import bundled

NYU_LAYOUTS = {"raw", "bts", "hdf5", "densedepth", "labelled"}
INPUT_SETTINGS = ("layout", "stride", "depth_scale")


@dataclass(frozen=True)
class Source:
    """An entry of data_cards/sources.yaml, and what this dataset takes from it."""

    name: str
    url: str
    terms: str
    citation: str
    role: str
    research_only: bool = False


class Facts:
    def __init__(self, details: Details, surveys: list[Survey], sides: Mapping[str, str]) -> None:
        headers = [survey.header for survey in surveys]
        self.details, self.surveys = details, surveys
        self.date = datetime.now(UTC).date().isoformat()
        self.suve_version = __version__

        self.split = Split.of(headers, sides)
        self.sides = {side: videos for side in SIDES if (videos := getattr(self.split, side))}
        self.counts = summarise_split(self.split) | {"all": count(headers)}
        self.size = headers[0].size
        self.lengths = [header.frames for header in headers]
        self.median_length = float(np.median(self.lengths))
        self.bytes = sum(header.path.stat().st_size for header in headers)
        self.skipped = {header.name: len(header.skipped) for header in headers if header.skipped}

        self.recipe = shared_settings(headers[0].recipe)
        inputs = Counter(tuple(map(header.recipe.get, INPUT_SETTINGS)) for header in headers)
        self.inputs = [
            dict(zip(INPUT_SETTINGS, values, strict=True), videos=videos)
            for values, videos in inputs.items()
        ]
        self.layouts = {source["layout"] for source in self.inputs}
        self.imported = IMPORTED in self.layouts
        self.from_nyu = bool(self.layouts & NYU_LAYOUTS)
        self.renderer = None if self.imported else self.recipe["renderer"]
        self.photo_styles = not self.imported and self.recipe["styles"] != "built-in"
        self.weights_name = surveys[0].weights_name
        self.bundled_weights = self.recipe.get("weights") == sha256_of(
            bundled("suve_models", "lite.safetensors")
        )
        own_weights = self.recipe.get("weights") and not self.bundled_weights
        self.weights_terms = surveys[0].weights_terms if own_weights else ""

        self.depth_counts = np.sum([survey.depth_counts for survey in surveys], axis=0)
        shares = [survey.measured_share for survey in surveys]
        self.measured_share = float(np.average(shares, weights=self.lengths))
        self.sources, self.other_sources = self._find_sources()

    def depth_at(self, share: float) -> float:
        """The metres within which this share of the pixels lies, rounded up to a bin."""
        below = np.cumsum(self.depth_counts)
        return (int(np.searchsorted(below, share * below[-1])) + 1) * DEPTH_BIN_MILLIMETRES / 1000

    def _find_sources(self) -> tuple[list[Source], list[str]]:
        """The known sources that apply, and the publisher's words on any others."""
        known = yaml.safe_load(bundled("suve_data_cards", "sources.yaml").read_bytes())
        uses = {
            "method": not self.imported,
            "footage": self.from_nyu,
            "uwnr": self.renderer == "uwnr",
            "light_field": self.renderer in ("lite", "physical"),
            "lite": self.bundled_weights,
            "generator": self.recipe.get("styles") == "built-in",
            "imported": self.imported,
        }
        named = {source.lower() for source in self.details.sources}
        sources = []
        for key, entry in known.items():
            roles = [role for use, role in entry.pop("roles").items() if uses[use]]
            roles += ["The publisher names it as a source."] if key in named else []
            if roles:
                sources.append(Source(**entry, role=" ".join(roles)))
        return sources, [text for text in self.details.sources if text.lower() not in known]
