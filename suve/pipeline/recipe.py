"""A build's settings: the default recipe, then the user's, then the flags."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from suve.compute import Precision
from suve.dataset.lists import listed_sides
from suve.errors import SuveError
from suve.images import Size
from suve.settings import Count, Natural, find_layer, flag_layer, merge_layers

Side = Literal["train", "test"]


class ListedScene(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A scene's side, and where it differs from the rest, its stride and its side's photos."""

    side: Side
    stride: Count | None = None
    style_pool: Side | None = None


@dataclass(frozen=True)
class Recipe:
    """pipelines/default.yaml says what each key means."""

    renderer: str | None
    weights: Path | None
    styles: Path | None
    require_styles: bool
    variants: Annotated[int, msgspec.Meta(ge=1, le=256)]
    stride: Count | None
    size: str
    lists: Path | None
    scenes: dict[str, ListedScene] | None
    max_videos: Count | None
    seed: Natural
    precision: Precision

    @property
    def frame_size(self) -> Size:
        return Size.parse(self.size)

    def listed_scenes(self) -> dict[str, ListedScene] | None:
        """The scenes that `lists` or else `scenes` names; None if the build is to choose."""
        if not self.lists:
            return self.scenes
        return {name: ListedScene(side) for name, side in listed_sides(self.lists).items()}  # type: ignore[arg-type]


def load_recipe(name_or_file: str | Path = "default", **flags: Any) -> Recipe:
    files = [find_layer(name, "suve_pipelines") for name in ("default", name_or_file)]
    recipe = merge_layers(Recipe, [*files, flag_layer(flags)])
    Size.parse(recipe.size)
    if recipe.require_styles and not recipe.styles:
        raise SuveError(
            f"the recipe {name_or_file} takes its styles from real photos. "
            "Give --styles, such as UIEB's raw-890 folder."
        )
    return recipe
