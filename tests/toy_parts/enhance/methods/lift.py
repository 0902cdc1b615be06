"""Adds the same levels to every pixel."""

from suve.enhance.methods import Method
from suve.settings import Schema


class Settings(Schema, frozen=True):
    levels: int = 1


PART = Method(
    enhance=lambda frames, levels: (frame + levels for frame in frames),
    settings=Settings,
    terms="Lift freely.",
)
