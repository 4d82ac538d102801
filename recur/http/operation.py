"""An operation is a method of the Python API at a path. Its signature says what a request may hold.

A parameter that is not in the path is in the query of a GET or a DELETE, and otherwise in the body.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from inspect import Parameter, get_annotations, getdoc, signature
from typing import Any, get_origin

import msgspec
from msgspec import UNSET
from msgspec.structs import asdict, fields
from starlette.datastructures import QueryParams

from recur.api.arguments import LabelValues
from recur.api.selection import Selection
from recur.config.labels import read_label_flags
from recur.errors import Invalid, nearest
from recur.http.client import Client
from recur.http.shapes import RUNS_CODE, Field, input_struct, input_type, parameter_fields

PREFIX = "/api/v1"

_SEE_DOCUMENT = f"see {PREFIX}/openapi.json"


class Operation:
    """`keys` are the fields that its function takes as `**keys`."""

    def __init__(
        self, method: str, path: str, function: Callable[..., object], keys: Sequence[Field] = ()
    ) -> None:
        self.method = method
        self.path = path
        self.acts = method != "GET"
        self.has_body = method not in ("GET", "DELETE")
        self.name = "_".join([method.lower(), *re.findall("[a-z]+", path)])
        self.function = function
        self.is_of_selection = function in vars(Selection).values()
        self._hints = get_annotations(function)
        self._path_selects = "{name}" in path and "name" not in self._hints  # as the one of `*names`
        self.result_type = self._hints["return"]
        self.path_types = {name: self._hints.get(name, str) for name in re.findall(r"\{(\w+)\}", path)}
        self.input_type = input_struct(
            f"{self.name}_input".title().replace("_", ""),
            [*self._fields(), *keys],
            rename=None if self.has_body else {"names": "name", "labels": "label"},
        )

    @property
    def description(self) -> str:
        if self.is_of_selection:
            verb = self.function.__name__.replace("_", " ").capitalize()
            lead = f"{verb}: for all that the names, globs and labels select."
            return f"{lead} {getdoc(self.function) or ''}".strip()
        return getdoc(self.function) or ""

    def _fields(self) -> Iterator[Field]:
        _, *parameters = signature(self.function).parameters.values()
        if self.is_of_selection or any(each.kind is Parameter.VAR_POSITIONAL for each in parameters):
            parameters = [each for each in parameters if each.name not in ("names", "labels")]
            if not self._path_selects:
                yield "names", list[str], []
                yield ("labels", input_type(LabelValues), {}) if self.has_body else ("labels", list[str], [])
        own = {
            each.name for each in parameters if each.kind is not Parameter.VAR_KEYWORD
        } - self.path_types.keys()
        yield from parameter_fields(self.function, own, in_query=not self.has_body)

    def read(self, path: Mapping[str, str], query: QueryParams, body: bytes) -> dict[str, Any]:
        """The function's arguments, by name."""
        if self.has_body and query:
            raise Invalid(f"a {self.method} takes no query", "put its fields in the body, as JSON")
        if body and not self.has_body:
            raise Invalid(f"a {self.method} takes no body", "put its fields in the query")
        given = _read_body(body, self.input_type) if self.has_body else _read_query(query, self.input_type)
        given |= {name: _convert(text, self.path_types[name], "the path") for name, text in path.items()}
        return {name: value for name, value in given.items() if value is not UNSET}

    def call(self, client: Client, arguments: dict[str, Any]) -> object:
        names = [arguments.pop("name")] if self._path_selects else arguments.pop("names", ())
        if self.is_of_selection:
            return self.function(client.select(*names, labels=arguments.pop("labels")), **arguments)
        return self.function(client, *names, **arguments)


def _read_query(query: QueryParams, query_type: type[msgspec.Struct]) -> dict[str, Any]:
    repeats = {field.encode_name: get_origin(field.type) is list for field in fields(query_type)}
    for name in query:
        if name not in repeats:
            raise _unknown_field(name, repeats)
        if not repeats[name] and len(query.getlist(name)) > 1:
            raise Invalid(f"`{name}` is given more than once", "give it once", key=name)
    texts = {name: query.getlist(name) if repeats[name] else query[name] for name in query}
    given = asdict(_convert(texts, query_type, "the query"))
    return given | {"labels": read_label_flags(given["labels"])} if "labels" in given else given


def _convert(value: object, wanted: Any, what: str) -> Any:
    try:
        return msgspec.convert(value, wanted, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid(what, error) from None


def _read_body(body: bytes, body_type: type[msgspec.Struct]) -> dict[str, Any]:
    """JSON, whatever its Content-Type says, so that `curl -d` is enough. No body is an empty object."""
    try:
        return asdict(msgspec.json.decode(body or b"{}", type=body_type))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if unknown := re.search(r"unknown field `(.*?)`( - at )?", str(error), re.DOTALL):
            raise _unknown_field(unknown[1], () if unknown[2] else body_type.__struct_fields__) from None
        raise _invalid("the body", error) from None


def _unknown_field(name: str, known: Iterable[str]) -> Invalid:
    if name in RUNS_CODE:
        cause = f"`{name}` would let a caller choose the code that runs, so the HTTP API refuses it"
        return Invalid(cause, "set it in the file", key=name)
    close, name = nearest(name, known), name[:80]
    fix = f"did you mean `{close}`?" if close else _SEE_DOCUMENT
    return Invalid(f"this operation takes no `{name}`", fix, key=name)


def _invalid(what: str, error: Exception) -> Invalid:
    return Invalid(f"{what} can't be used: {error!s:.300}", _SEE_DOCUMENT)
