"""A build's settings, and the source, renderer and effects that they choose."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from suve.compute import Precision
from suve.dataset.lists import listed_sides
from suve.effects import Effect
from suve.errors import SuveError
from suve.images import Size
from suve.renderers.choice import RendererChoice, choose_renderer
from suve.settings import Count, Given, Natural, Schema
from suve.sources import Source

Side = Literal["train", "test"]


class ListedScene(Schema, frozen=True):
    """A scene's side, and where it differs from the rest, its stride and its side's photos."""

    side: Side
    stride: Count | None = None
    style_pool: Side | None = None


class Recipe(Schema, frozen=True):
    """The keys of every build. docs/building.md says what they mean."""

    renderer: str | None = None
    weights: Path | None = None
    styles: Path | None = None
    require_styles: bool = False
    effects: dict[str, dict[str, Any] | None] | None = None
    grade: bool = True
    variants: Annotated[int, msgspec.Meta(ge=1, le=256)] = 3
    stride: Count | None = None
    size: str = "460x620"
    lists: Path | None = None
    scenes: dict[str, ListedScene] | None = None
    max_videos: Count | None = None
    seed: Natural = 0
    precision: Precision = "auto"

    def __post_init__(self) -> None:
        Size.parse(self.size)
        if self.require_styles and not self.styles:
            raise SuveError(
                "this recipe takes its styles from real photos. Give --styles, such as UIEB's "
                "raw-890 folder."
            )

    def listed_scenes(self) -> dict[str, ListedScene] | None:
        """The scenes that `lists` or else `scenes` names; None if the build is to choose."""
        if not self.lists:
            return self.scenes
        return {name: ListedScene(side) for name, side in listed_sides(self.lists).items()}  # type: ignore[arg-type]


class Setup(NamedTuple):
    recipe: Recipe
    source: Source
    renderer: RendererChoice
    effects: list[Effect]


def load_setup(source: str, recipe: str | Path = "default", **flags: Any) -> Setup:
    """Read a recipe. The source's and the renderer's own settings stand beside its keys."""
    given = Given.from_file(recipe, "suve_pipelines", **flags)
    keys, effects = given.take(Recipe), []
    for name, values in (keys.effects or {}).items():
        effects.append(Effect.named(name, own := Given(values or {}, f"{given.origin}, {name}")))
        own.require_all_taken()
    renderer = choose_renderer(keys.renderer, keys.weights, keys.precision, given)
    setup = Setup(keys, Source.named(source, given), renderer, effects)
    given.require_all_taken()
    return setup
