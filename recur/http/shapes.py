"""The types of the Python API as they are in JSON, in a form that msgspec can check and describe."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from inspect import signature
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin, get_type_hints
from uuid import UUID

from msgspec import NODEFAULT, UNSET, Meta, Struct, UnsetType, defstruct, field

from recur.actions.one_offs import OneOff
from recur.actions.schedules import Registration
from recur.api.client import Recur
from recur.model.definition import KEYS
from recur.model.job import ADDABLE_KEYS, MISFIRE_KEYS
from recur.model.timing import CLOCK_KEYS
from recur.render.json import departures

SCHEMA_REF = "#/components/schemas/{name}"

RUNS_CODE = ("env", "provider")
"""What the Python API takes and HTTP does not. With either, a caller could choose the code that runs."""

Field = tuple[str, Any, Any]  # a name, a type and a default

_KeyValue = str | int | list[str | int] | dict[str, Any] | None | UnsetType
_TEXT_IN_JSON = (date, datetime, time, timedelta, UUID)


class Input(Struct, kw_only=True, forbid_unknown_fields=True):
    """A query or a body. A misspelt field is refused, since ignoring it would change what is done."""


def input_struct(name: str, given: Iterable[Field], rename: Mapping[str, str] | None = None) -> type[Struct]:
    return defstruct(name, given, bases=(Input,), kw_only=True, rename=rename)


def key_fields(names: Iterable[str]) -> list[Field]:
    """The reader of the file's keys checks their values."""
    return [
        (name, Annotated[_KeyValue, Meta(description=KEYS[name].doc)], UNSET)
        for name in names
        if name not in RUNS_CODE
    ]


def parameter_fields(
    function: Callable[..., object], names: Container[str], *, in_query: bool = False
) -> list[Field]:
    """Those of the function's parameters that have these names."""
    return [
        (
            name,
            input_type(each.annotation, in_query=in_query),
            NODEFAULT if each.default is each.empty else each.default,
        )
        for name, each in signature(function).parameters.items()
        if name in names and name not in RUNS_CODE
    ]


def input_type(hint: Any, *, in_query: bool = False) -> Any:
    """Where Python takes a time or an id as text or as an object, JSON has only the text.

    A query has no null. Otherwise a script's `if_version=null` would be taken for no check at all.
    """
    absent = (*_TEXT_IN_JSON, NoneType) if in_query else _TEXT_IN_JSON
    if get_origin(hint) in (Union, UnionType):
        return Union[tuple(input_type(each) for each in get_args(hint) if each not in absent)]  # noqa: UP007
    if get_origin(hint) is Mapping:
        return dict[str, input_type(get_args(hint)[1])]  # type: ignore[misc]
    return hint


def output_type(hint: Any) -> Any:
    origin, members = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        if sum(map(_is_record, members)) > 1:  # msgspec describes such a union only if it is tagged
            refs = [{"$ref": SCHEMA_REF.format(name=_record_type(each).__name__)} for each in members]
            return Annotated[Any, Meta(extra_json_schema={"anyOf": refs})]
        return Union[tuple(map(output_type, members))]  # noqa: UP007
    if origin in (list, tuple, Sequence):
        return list[output_type(members[0])]  # type: ignore[misc]
    if origin in (dict, Mapping):
        return dict[str, output_type(members[1])]  # type: ignore[misc]
    return _record_type(hint) if _is_record(hint) else hint


def _is_record(hint: Any) -> bool:
    return is_dataclass(hint) or (isinstance(hint, type) and issubclass(hint, Struct))


@cache
def _record_type(record: Any) -> type[Struct]:
    hints = get_type_hints(record, localns={"Json": Any})  # that type refers to itself
    encoded = []
    for name in [each.name for each in fields(record)] if is_dataclass(record) else record.__struct_fields__:
        departure = departures(record).get(name, name)
        if isinstance(departure, str):
            encoded.append((name, output_type(hints[name]), field(name=departure)))
        elif departure:
            encoded.append((name, output_type(get_type_hints(departure)["return"]), field()))
    return defstruct(record.__name__.removesuffix("Record").removesuffix("Report"), encoded)


ADD_FIELDS = key_fields([*CLOCK_KEYS, *ADDABLE_KEYS])
RESCHEDULE_FIELDS = key_fields([*CLOCK_KEYS, *MISFIRE_KEYS])

# The entries of lists, which the Python API takes as mappings of one call's arguments.
if TYPE_CHECKING:
    OneOffInput = Input
    ScheduleInput = Input
else:
    OneOffInput = input_struct(
        "OneOffInput", [("job", str, NODEFAULT), *parameter_fields(Recur.trigger, OneOff.__struct_fields__)]
    )
    ScheduleInput = input_struct(
        "ScheduleInput", [*parameter_fields(Recur.add, Registration.__struct_fields__), *ADD_FIELDS]
    )
