"""Records as JSON values, and back."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from recur.model.cause import Backlog, ByCommand, Cause, Interruption, RunnerBusy
from recur.model.definition import KEYS
from recur.model.keys import KeyValues
from recur.structs import defaults_of, replace

Json = None | bool | int | float | str | list["Json"] | dict[str, "Json"]
Value = TypeVar("Value")

_SCALARS = frozenset({str, int, float, bool})
_UNKNOWN_FIELD = re.compile("Object contains unknown field `(.*?)`")  # msgspec has no type for this error
_CAUSE_TYPES: list[type[Cause]] = [*Interruption.__subclasses__(), Backlog, RunnerBusy, ByCommand]
_CAUSES = {cause.kind: cause for cause in _CAUSE_TYPES}


class UnknownKey(ValueError):
    """A record has a key that this version of recur lacks."""


def to_json(value: object) -> Json:
    """Fields that equal their default are left out, so equal records have the same JSON."""
    if value is None or type(value) in _SCALARS:
        return cast(Json, value)
    if isinstance(value, Struct):
        defaults = defaults_of(type(value)).items()
        fields = {
            name: to_json(item)
            for (name, default), item in zip(defaults, astuple(value), strict=True)
            if item != default
        }
        return {"kind": value.kind, **fields} if isinstance(value, Cause) else fields
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    if isinstance(value, Enum):
        return to_json(value.value)
    if isinstance(value, Mapping):
        return {str(name): to_json(item) for name, item in value.items()}
    assert isinstance(value, str | int | float)
    return value


def from_json(value_type: type[Value], data: object) -> Value:
    """Raises ValueError for data of another shape."""
    return msgspec.convert(data, value_type, str_keys=True)


def unknown_key_in(error: ValueError) -> str | None:
    """The key that this version lacks, if that is why a record was not decoded."""
    if isinstance(error, UnknownKey):
        return str(error)
    return unknown[1] if (unknown := _UNKNOWN_FIELD.match(str(error))) else None


def key_values_from_json(data: object) -> KeyValues:
    values = from_json(dict[str, object], data)
    if unknown := values.keys() - KEYS.keys():
        raise UnknownKey(min(unknown))
    types: dict[str, Any] = {name: KEYS[name].type for name in values}
    return KeyValues(
        (name, None if value is None else from_json(types[name], value)) for name, value in values.items()
    )


def cause_from_json(data: object) -> Cause:
    values = dict(from_json(dict[str, object], data))
    kind, during, others = str(values.pop("kind", "")), values.pop("during", None), values.pop("others", [])
    if kind not in _CAUSES:
        raise UnknownKey(kind)
    cause = from_json(_CAUSES[kind], values)
    if isinstance(cause, ByCommand) and during:
        return replace(cause, during=_interruption_from_json(during))
    if isinstance(cause, Interruption) and others:
        return replace(cause, others=tuple(map(_interruption_from_json, from_json(list[object], others))))
    return cause


def _interruption_from_json(data: object) -> Interruption:
    if not isinstance(cause := cause_from_json(data), Interruption):
        raise ValueError(f"{cause.kind} is no interruption")
    return cause
