"""Writes YAML by hand, because no emitter keeps comments."""

import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

_PLAIN = re.compile(r"[A-Za-z/][ -~]*")
_SPECIAL = re.compile(r"(?i): | #|[: ]$|^(?:y|n|yes|no|on|off|true|false|null)$")


def comment(text: str) -> str:
    """Nothing in the text can end the comment, or upset a parser."""
    return "".join(sign if sign.isprintable() or sign == "\t" else "\ufffd" for sign in text).rstrip()


def block(keys: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in keys.items():
        if isinstance(value, Mapping):
            yield f"{indent}{scalar(key)}:"
            yield from block(value, indent + "  ")
        elif isinstance(value, list):
            yield f"{indent}{key}:"
            yield from (f"{indent}  - {scalar(word)}" for word in value)
        elif "\n" in value and value.replace("\n", "").isprintable():
            yield f"{indent}{key}: |-"
            yield from (f"{indent}  {line}" if line else "" for line in value.split("\n"))
        else:
            yield f"{indent}{scalar(key)}: {scalar(value)}"


def scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and not _SPECIAL.search(text):
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return yaml.safe_dump(text, default_style='"', width=sys.maxsize).rstrip("\n")
