"""Finding a source, renderer, effect, method, metric or network by its name.

Each is one module, or folder, that sets `PART`. It is imported only when it is used.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import msgspec

from suve.errors import SuveError
from suve.settings import Given, Schema, changed_values

ROOT = Path(__file__).parents[1]


class Kind(NamedTuple):
    noun: str
    packages: str
    between_words: str = "_"

    @cache  # noqa: B019 (there are six)
    def files(self) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for package in self.packages.split():
            folder = ROOT.joinpath(*package.split("."))
            found |= {path.stem: path for path in folder.glob("[!._]*.py")}
            found |= {path.parent.name: path for path in folder.glob("*/__init__.py")}
        parts = {n: path for n, path in sorted(found.items()) if b"\nPART = " in path.read_bytes()}
        return {n.rstrip("_").replace("_", self.between_words): path for n, path in parts.items()}

    def load(self, name: str) -> Any:
        if name not in self.files():
            raise SuveError(f"{self.noun} {name!r} is none of {', '.join(self.files())}")
        module = ".".join(self.files()[name].relative_to(ROOT).with_suffix("").parts)
        return import_module(module.removesuffix(".__init__")).PART

    def outline(self, name: str) -> tuple[str, dict[str, str]]:
        """A part's summary and each setting's, read from its text so that --help stays instant."""
        module, settings = ast.parse(self.files()[name].read_bytes()), {}
        for node in module.body:
            if isinstance(node, ast.ClassDef) and node.name == "Settings":
                for line, after in pairwise([*node.body, None]):
                    if isinstance(line, ast.AnnAssign):
                        words = ast.literal_eval(after.value) if isinstance(after, ast.Expr) else ""
                        if (usual := ast.unparse(line.value) if line.value else "None") != "None":
                            words += f"  [default: {usual}]"
                        settings[ast.unparse(line.target)] = words
        return (ast.get_docstring(module) or "").partition("\n")[0], settings


SOURCES = Kind("source", "suve.sources suve.dataset")
RENDERERS = Kind("renderer", "suve.renderers")
EFFECTS, METHODS = Kind("effect", "suve.effects"), Kind("method", "suve.enhance.methods", "-")
METRICS, NETWORKS = Kind("metric", "suve.metrics"), Kind("network", "suve.nets")


@dataclass(frozen=True, kw_only=True)
class Part:
    """What every part declares. Its functions get its settings as keyword arguments.

    `revision` is raised whenever its results change. `card` says what it does on a release's card.
    `credits` says what it takes from each work: a key of data_cards/sources.yaml, or a citation.
    """

    kind: ClassVar[Kind]
    settings: type[Schema] = Schema
    revision: int = 1
    card: str = ""
    credits: Mapping[str, str] = field(default_factory=dict)
    terms: str = ""
    name: str = ""
    chosen: Schema = field(default_factory=Schema)

    @classmethod
    def named(cls, name: str, given: Given | None = None) -> Self:
        """The part of that name, with the settings that it takes from `given`."""
        part = cls.kind.load(name)
        return replace(part, name=name, chosen=given.take(part.settings) if given else part.chosen)

    @classmethod
    def all(cls) -> list[Self]:
        return [cls.named(name) for name in cls.kind.files()]

    @property
    def options(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self.chosen)

    def described(self) -> dict[str, Any]:
        said = {"revision": self.revision, "settings": changed_values(self.chosen)}
        return said | {"credits": dict(self.credits), "terms": self.terms}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the part by its name, so that a cluster's worker runs its own copy."""
        return _restored, (type(self), self.name, self.chosen)


def _restored(kind: type[Part], name: str, chosen: Schema) -> Part:
    return replace(kind.named(name), chosen=chosen)
