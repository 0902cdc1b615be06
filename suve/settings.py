"""Frozen dataclasses filled from layers of YAML files and command-line flags."""

import dataclasses
import difflib
import math
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import resources
from itertools import count
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
import yaml

from suve.errors import SuveError

Settings = TypeVar("Settings")
Count = Annotated[int, msgspec.Meta(ge=1)]
Natural = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Bounded = Annotated[int, msgspec.Meta(ge=1, le=8192)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

MOST_YAML_BYTES, MOST_YAML_VALUES, DEEPEST_YAML = 4 * 2**20, 300_000, 16


class Layer(NamedTuple):
    """Settings from one place. Relative paths among them start at `folder`."""

    values: Mapping[str, Any]
    origin: str
    folder: Path = Path()


def flag_layer(flags: Mapping[str, Any]) -> Layer:
    given = {key: value for key, value in flags.items() if value is not None}
    return Layer(given, "the options")


def bundled(package: str, name: str = "") -> Path:
    """A file shipped in `suve_models`, `suve_pipelines` or `suve_data_cards`."""
    return Path(str(resources.files(package) / name))


def find_layer(name_or_file: str | Path, package: str) -> Layer:
    """The YAML file bundled in `package` under this name, or else the user's own file."""
    named = {path.stem: path for path in sorted(bundled(package).glob("*.yaml"))}
    path = named.get(str(name_or_file), Path(name_or_file))
    if not path.is_file():
        raise SuveError(f"{name_or_file} is neither a file nor one of: {', '.join(named)}")
    return read_layer(path)


def read_layer(path: Path) -> Layer:
    try:
        if path.stat().st_size > MOST_YAML_BYTES:
            raise SuveError(f"{path} is over the limit of {MOST_YAML_BYTES >> 20} MiB for settings")
        with path.open("rb") as file:
            document = yaml.compose(file, yaml.SafeLoader)
        values = {} if document is None else _as_text(document, path, count(), 0)
    except yaml.YAMLError as error:
        raise SuveError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise SuveError(
            f"{path} refers to itself, or is over the limit of {DEEPEST_YAML} levels or "
            f"{MOST_YAML_VALUES:,} values once its aliases are written out"
        ) from None
    if not isinstance(values, dict | None):
        raise SuveError(f"{path} must hold lines of the form `key: value`")
    return Layer(values or {}, str(path), path.parent)


def _as_text(node: yaml.Node, path: Path, seen: Iterator[int], depth: int) -> Any:
    """Scalars stay text until their field's type is known: YAML 1.1 misreads 4e-4 and 010."""
    if depth > DEEPEST_YAML or next(seen) > MOST_YAML_VALUES:
        raise RecursionError
    if isinstance(node, yaml.SequenceNode):
        return [_as_text(item, path, seen, depth + 1) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        values: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise SuveError(f"{path}, line {key.start_mark.line + 1}: a key must be a word")
            if (name := key.value) in values:
                raise SuveError(f"{path}, line {key.start_mark.line + 1}: {name} is set twice")
            values[name] = _as_text(value, path, seen, depth + 1)
        return values
    return None if node.tag.endswith(":null") else node.value


def merge_layers(kind: type[Settings], layers: Sequence[Layer]) -> Settings:
    """Later layers override earlier ones, key by key, also within nested sections."""
    types = get_type_hints(kind, include_extras=True)
    values: dict[str, Any] = {}
    sections: dict[str, list[Layer]] = {
        key: [] for key, field_type in types.items() if dataclasses.is_dataclass(field_type)
    }
    for layer in layers:
        for key, value in layer.values.items():
            if key not in types:
                close = difflib.get_close_matches(key, types, n=1)
                hint = f"Did you mean {close[0]}?" if close else f"Known keys: {', '.join(types)}."
                raise SuveError(f"{layer.origin}: unknown key {key!r}. {hint}")
            if key not in sections:
                values[key] = _convert(key, value, types[key], layer)
            elif isinstance(value, Mapping):
                sections[key].append(layer._replace(values=value))
            else:
                raise SuveError(f"{layer.origin}: {key} is a section; indent its keys below it")
    nested = {key: merge_layers(types[key], parts) for key, parts in sections.items()}
    return kind(**values, **nested)


def _convert(key: str, value: Any, field_type: Any, layer: Layer) -> Any:
    try:
        return msgspec.convert(
            _respell(value, field_type) if isinstance(value, str) else value,
            field_type,
            strict=False,
            dec_hook=lambda _, path: layer.folder / Path(path).expanduser(),
        )
    except (ValueError, TypeError) as error:
        choices = get_args(field_type) if get_origin(field_type) is Literal else ()
        reason = f"Choose from {', '.join(map(str, choices))}" if choices else str(error)
        reason = reason.removesuffix(", got `str`")
        raise SuveError(
            f"{layer.origin}: {key} cannot be {reprlib.repr(value)}. {reason}."
        ) from None


def _respell(text: str, field_type: Any) -> Any:
    """msgspec reads JSON's spellings only; people also write yes, .5, 010 and 80_000."""
    described = msgspec.inspect.type_info(field_type)
    kinds = {type(kind) for kind in getattr(described, "types", [described])}
    if msgspec.inspect.BoolType in kinds:
        return yaml.SafeLoader.bool_values.get(text.lower(), text)
    if kinds & {msgspec.inspect.IntType, msgspec.inspect.FloatType}:
        with suppress(ValueError):
            return int(text)
        with suppress(ValueError):
            if math.isfinite(float(text)):
                return float(text)
        raise ValueError("Expected a number")
    return text
