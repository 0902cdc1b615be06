"""A video's variants: each one's style and effects, as drawn from a build's settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from suve.effects import DrawnEffect, Effect
from suve.effects.conditions import (
    USUAL_SEVERITY,
    Condition,
    bundled_conditions,
    check_severity,
    load_condition,
)
from suve.errors import SuveError
from suve.settings import Given, Typed, changed_values
from suve.styles.style import Style


class DrawnVariant(NamedTuple):
    """All that decides one underwater version, but for the renderer."""

    style: Style
    effects: Sequence[DrawnEffect] = ()
    labels: Mapping[str, str | int] = {}

    def attributes(self) -> dict[str, Any]:
        style = self.style
        stored: dict[str, Any] = {"style": style.name, "light_field": style.light_field}
        stored |= {"mean_colour": style.mean_colour, **self.labels}
        return stored | {key: v for drawn in self.effects for key, v in drawn.attributes().items()}


class Variety(NamedTuple):
    """The `effects` of every variant, and the conditions, each of which comes at each severity."""

    effects: Sequence[Effect] = ()
    conditions: Sequence[Condition] = ()
    severities: Sequence[int] = (USUAL_SEVERITY,)

    @classmethod
    def of_settings(cls, settings: Mapping[str, Any]) -> "Variety":
        effects = [Effect.named(n, Given(own)) for n, own in settings.get("effects", {}).items()]
        conditions = msgspec.convert(settings.get("conditions", []), list[Condition])
        return cls(effects, conditions, settings.get("severity", [USUAL_SEVERITY]))

    def settings(self) -> dict[str, Any]:
        """What a video records. The keys are those of a recipe."""
        return {
            "effects": {effect.name: changed_values(effect.chosen) for effect in self.effects},
            "conditions": msgspec.to_builtins(list(self.conditions)),
            "severity": list(self.severities) if self.conditions else [],
        }

    @property
    def parts(self) -> list[Effect]:
        used = [*(part for own in self.conditions for part in own.parts), *self.effects]
        return list({effect.name: effect for effect in used}.values())

    @property
    def variants_a_draw(self) -> int:
        return len(self.conditions) * len(self.severities) or 1

    def usual_renderer(self, has_photos_or_weights: bool) -> str | None:
        """The renderer to use if none is named: for conditions, the one that keeps their water."""
        return "physical" if self.conditions and not has_photos_or_weights else None

    def draw(
        self,
        styles: Sequence[Style],
        are_photos: bool,
        chance: Callable[[str], np.random.Generator],
    ) -> list[DrawnVariant]:
        """The variants of one draw for each style. `chance` gives a named stream of choices.

        A condition's water replaces a style, unless that is a photo.
        """
        streams = {effect.name: chance(effect.name) for effect in self.effects}
        plain = [
            DrawnVariant(
                style, [DrawnEffect(e, e.draw(streams[e.name], **e.options)) for e in self.effects]
            )
            for style in styles
        ]
        variants = []
        for condition in self.conditions:
            seeds = chance(f"condition {condition.name}").integers(2**63, size=len(plain))
            for base, seed in zip(plain, seeds, strict=True):
                for severity in self.severities:
                    style, effects = condition.draw(np.random.default_rng(seed), severity)
                    own = [drawn for drawn in effects if drawn.effect.name not in streams]
                    labels = {"condition": condition.name, "severity": severity}
                    style = base.style if are_photos else style
                    variants.append(DrawnVariant(style, [*own, *base.effects], labels))  # type: ignore[arg-type]
        return variants or plain


def choose_variety(conditions: Any, severities: Any, effects: Sequence[Effect] = ()) -> Variety:
    """From what a user gave: each a list, one value, or text with commas."""
    if conditions is None:
        if severities is not None:
            raise SuveError(f"a severity needs conditions: {', '.join(bundled_conditions())}")
        return Variety(effects)
    chosen: dict[str, Condition] = {}
    for condition in map(load_condition, _listed(conditions)):
        if chosen.setdefault(condition.name, condition) != condition:
            raise SuveError(f"two conditions are named {condition.name}. Rename one of the files.")
    levels = {*map(check_severity, _listed(USUAL_SEVERITY if severities is None else severities))}
    return Variety(effects, list(chosen.values()), sorted(levels))


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str) and "," in given:
        words = [word.strip() for word in given.split(",")]
        return [Typed(word, given.folder) for word in words] if isinstance(given, Typed) else words
    return (list(given) or [""]) if isinstance(given, list | tuple) else [given]
