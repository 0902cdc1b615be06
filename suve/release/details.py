"""What the publisher says about a release: all that the files cannot tell."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from suve.dataset.format import MANIFEST
from suve.errors import SuveError

# SPDX's spelling. The Hub knows the same identifiers in lower case.
LICENCES = (
    "CC-BY-NC-4.0",
    "CC-BY-NC-SA-4.0",
    "CC-BY-NC-ND-4.0",
    "CC-BY-4.0",
    "CC-BY-SA-4.0",
    "CC-BY-ND-4.0",
    "CC0-1.0",
    "ODC-By-1.0",
    "ODbL-1.0",
    "PDDL-1.0",
    "CDLA-Permissive-2.0",
    "CDLA-Sharing-1.0",
    "Apache-2.0",
    "BSD-3-Clause",
    "MIT",
)
_HUB_SPELLINGS = {"ODC-By-1.0": "odc-by", "ODbL-1.0": "odbl", "PDDL-1.0": "pddl"}
OWN_TERMS = "other"
TERMS_FILE = "LICENSE"


@dataclass(frozen=True)
class Details:
    """A release's name and credits. `terms` is a licence text, if `license` is no standard one."""

    name: str
    version: str
    license: str
    terms: str
    authors: list[str]
    sources: list[str]
    url: str | None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\d+\.\d+\.\d+(-[\w.]*\w)?", self.version, re.ASCII):
            raise SuveError(f"the version {self.version!r} is not like 1.0.0 or 1.0.0-rc1")
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", self.name, re.ASCII):
            raise SuveError(
                f"the name {self.name!r} also names files: use up to 64 letters, digits and . _ -"
            )
        if self.url and not re.fullmatch(r"https?://[^\s<>{}]+", self.url):
            raise SuveError(f"the URL {self.url!r} is not a web address such as https://doi.org/…")

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.version}"

    @property
    def unnamed_publisher(self) -> str:
        """A stand-in for the author that Croissant and CITATION.cff each need."""
        return f"The publisher of {self.name}"

    @property
    def license_link(self) -> str:
        return TERMS_FILE if self.terms else f"https://spdx.org/licenses/{self.license}.html"


def hub_spelling(licence: str) -> str:
    return _HUB_SPELLINGS.get(licence, licence.lower())


def find_licence(id_or_file: str) -> tuple[str, str]:
    """The licence's identifier, and its text if it is the publisher's own."""
    for licence in LICENCES:
        if id_or_file.lower() in (licence.lower(), hub_spelling(licence)):
            return licence, ""
    if not Path(id_or_file).is_file():
        raise SuveError(
            f"the licence {id_or_file!r} is neither a text file with your own terms nor one of "
            f"{', '.join(LICENCES)}"
        )
    try:
        terms = Path(id_or_file).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SuveError(f"the licence {id_or_file} is not UTF-8 text. Save it as UTF-8.") from None
    if not terms.strip():
        raise SuveError(f"the licence {id_or_file} is empty")
    return OWN_TERMS, terms


def read_manifest(release: Path) -> tuple[Details, dict[str, Any]]:
    path = release / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        return Details(**manifest["details"]), manifest
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise SuveError(f"{path} is missing or damaged, so {release} is no whole release") from None
