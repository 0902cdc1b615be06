"""Sources: each reads one kind of input as scenes of RGB-D frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from suve.parts import SOURCES, Part
from suve.sources.scene import FoundScenes

Distance = Annotated[float, Meta(ge=0.05, le=50)]
Rate = Annotated[float, Meta(gt=0, le=1e9)]


@dataclass(frozen=True, kw_only=True)
class Source(Part):
    """`find(path)` lists the scenes. `suve build --NAME PATH` takes it.

    A scene's layout is the source's name, which `card` describes, or a key of `layouts`. Frames are
    cropped to another shape, unless the source `squeezes`. The rest is for a release's card.
    """

    kind = SOURCES
    find: Callable[..., FoundScenes]
    layouts: Mapping[str, str] = field(default_factory=dict)
    squeezes: bool = False
    is_users_own: bool = True
    bias: str = "The scenes are whatever the footage shows, and need not resemble any under water."
    people: str = "The footage may show people or private places. suve blurs nothing."
