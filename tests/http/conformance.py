"""Holding responses to the OpenAPI document."""

import copy
import re
from functools import cache

from jsonschema import Draft202012Validator

from recur.http.openapi import document


@cache
def _components():
    """Clients must allow for new fields, but here one that is not described is a fault."""
    components = copy.deepcopy(document("")["components"])
    for schema in components["schemas"].values():
        if "properties" in schema:
            schema["additionalProperties"] = False
    return components


def check_shape(method, path, status, value):
    [operation] = [
        item[method.lower()]
        for template, item in document("")["paths"].items()
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), "/api/v1" + path.partition("?")[0])
    ]
    schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": _components()}).validate(value)
