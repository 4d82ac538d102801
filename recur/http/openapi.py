"""The OpenAPI document, derived from the operations' types."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec.json import schema, schema_components

from recur.http.operation import PREFIX, Operation
from recur.http.responses import ErrorRecord
from recur.http.routes import OPERATIONS, SECTIONS
from recur.http.shapes import SCHEMA_REF, output_type
from recur.session import BATCH
from recur.version import __version__

Object = dict[str, Any]  # a part of the document

_ERRORS = {
    "400": "A value can't be used.",
    "401": "There is no token, or it is unknown.",
    "403": "The token or the server is read-only.",
    "404": "Nothing has that name or id.",
    "409": (
        "The state does not allow it, or `if_version` is out of date. Nothing was written, unless a pause, "
        f"resume, backfill or requeue of failed runs took more than one batch of {BATCH}, and met a change "
        "midway: its earlier batches then stand."
    ),
    "413": "The body is too large.",
    "503": "The state can't be used just now.",
}


@cache
def document(prefix: str) -> Object:
    """`prefix` is the path under which a proxy shows the server."""
    types = [output_type(ErrorRecord)]
    for operation in OPERATIONS:
        types += [operation.input_type, output_type(operation.result_type)]
    (error, *described), schemas = schema_components(types, ref_template=SCHEMA_REF, schema_hook=_any_json)
    results = dict(zip(OPERATIONS, described[1::2], strict=True))
    paths: dict[str, Object] = {}
    for tag, operations in SECTIONS.items():
        for operation in operations:
            fields = schemas.pop(operation.input_type.__name__)
            entry = {"tags": [tag], **_operation(operation, fields, results[operation], error)}
            paths.setdefault(PREFIX + operation.path, {})[operation.method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "recur", "version": __version__},
        "servers": [{"url": prefix or "/"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _any_json(hint: type) -> Object:
    if hint is not object:
        raise NotImplementedError
    return {"description": "Any JSON."}


def _operation(operation: Operation, fields: Object, result: Object, error: Object) -> Object:
    responses = {status: {"description": text, **_json(error)} for status, text in _ERRORS.items()}
    entry: Object = {
        "operationId": operation.name,
        "description": operation.description,
        "parameters": list(_parameters(operation, fields)),
        "responses": {"200": {"description": "Done.", **_json(result)}, **responses},
    }
    if operation.has_body:
        entry["requestBody"] = {"required": bool(fields.get("required")), **_json(fields)}
    return entry


def _parameters(operation: Operation, fields: Object) -> Iterator[Object]:
    for name, path_type in operation.path_types.items():
        yield {"name": name, "in": "path", "required": True, "schema": schema(path_type)}
    for name, field in () if operation.has_body else fields["properties"].items():
        described = {word: value for word, value in field.items() if value is not None}  # no default of null
        yield {
            "name": name,
            "in": "query",
            "required": name in fields.get("required", ()),
            "schema": described,
        }


def _json(content: Object) -> Object:
    return {"content": {"application/json": {"schema": content}}}
