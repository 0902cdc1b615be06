"""Networks: each one's model, how it trains and how it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from suve.checkpoints import Checkpoint
from suve.compute import Compute
from suve.parts import NETWORKS, Part
from suve.streams import Transform


class PublishedLayout(NamedTuple):
    """How to know its authors' file: the weights' entry, a key among them, and keys to ignore."""

    entry: str
    telling_key: str
    unused: str = "\0"


@dataclass(frozen=True, kw_only=True)
class Network(Part):
    """A network: `training(settings, data, compute)` trains it, and a `runner` enhances.

    `data` is one path, or all that were given if the network `mixes_data`.
    """

    kind = NETWORKS
    training: Callable[..., Any]
    runner: Callable[[Checkpoint, Compute], Transform] | None = None
    mixes_data: bool = False
    published: PublishedLayout | None = None
