"""Operations, declared as typed functions. The types check each request, and give the OpenAPI document.

A function takes the session, then its path's parameters, and `query` and `body` if it has them.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from inspect import getdoc
from typing import Any, TypeVar, get_type_hints

import msgspec
from msgspec.inspect import ListType, StructType, type_info
from starlette.datastructures import QueryParams

from recur.errors import Invalid, nearest

PREFIX = "/api/v1"

Function = TypeVar("Function", bound=Callable[..., object])

_KEYS_THAT_RUN_CODE = ("env", "provider")


class Input(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A query or a body. A misspelt field is refused, since ignoring it would change what is done."""


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    function: Callable[..., object]
    name: str
    doc: str
    types: Mapping[str, Any]  # of the function's parameters, and of its `return`

    @cached_property
    def path_names(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    @property
    def query_type(self) -> type[Input]:
        return self.types.get("query", Input)  # type: ignore[no-any-return]

    def arguments(self, path: Mapping[str, str], query: QueryParams, body: bytes) -> dict[str, object]:
        """The function's, after the session."""
        given = {name: _convert(text, self.types[name], f"`{name}`") for name, text in path.items()}
        given["query"] = _read_query(query, self.query_type)
        given["body"] = _read_body(body, self.types.get("body", Input))
        return {name: value for name, value in given.items() if name in self.types}


class Operations(list[Operation]):
    def route(self, method: str, path: str) -> Callable[[Function], Function]:
        def declare(function: Function) -> Function:
            types = get_type_hints(function, include_extras=True)
            self.append(Operation(method, path, function, function.__name__, getdoc(function) or "", types))
            return function

        return declare


def _read_query(query: QueryParams, query_type: type[Input]) -> object:
    info = type_info(query_type)
    assert isinstance(info, StructType)
    known = {field.encode_name: getattr(field.type, "type", field.type) for field in info.fields}
    values: dict[str, object] = {}
    for name in query:
        if name not in known:
            close = nearest(name, known)
            fix = f"did you mean `{close}`?" if close else f"see {PREFIX}/openapi.json"
            raise Invalid(f"this operation's query has no {name[:80]!r}", fix)
        if isinstance(known[name], ListType):
            values[name] = query.getlist(name)
        elif len(query.getlist(name)) > 1:
            raise Invalid(f"`{name}` is given more than once", "give it once", key=name)
        else:
            values[name] = query[name]
    return _convert(values, query_type, "the query")


def _convert(value: object, wanted: Any, what: str) -> object:
    try:
        return msgspec.convert(value, wanted, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid(what, error) from None


def _read_body(body: bytes, body_type: type[Input]) -> object:
    """JSON, whatever its Content-Type says, so that `curl -d` is enough. No body is an empty object."""
    try:
        return msgspec.json.decode(body or b"{}", type=body_type)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _invalid("the body", error) from None


def _invalid(what: str, error: Exception) -> Invalid:
    for key in _KEYS_THAT_RUN_CODE:
        if f"unknown field `{key}`" in str(error):
            return Invalid(
                f"`{key}` would let a caller choose the code that runs, so the HTTP API refuses it",
                "set it in the file",
                key=key,
            )
    return Invalid(f"{what} can't be used: {error!s:.300}", f"see {PREFIX}/openapi.json")
