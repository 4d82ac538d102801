"""Reading labels: from the file, from `KEY=VALUE` flags, and from Python."""

import re
from collections.abc import Iterable, Mapping

from recur.config.values import LONGEST_NAME, read_parts, read_text
from recur.errors import Invalid
from recur.model.job import Labels

MOST_LABELS = 32
_LONGEST_KEY = 63
_KEY = re.compile(f"[A-Za-z0-9][A-Za-z0-9._/-]{{0,{_LONGEST_KEY - 1}}}")


def read_labels(written: object) -> Labels:
    """Values are text, so 42 and "42" are one label."""
    if not isinstance(written, Mapping):
        raise Invalid("labels are a mapping of keys to values", "write them like {tenant: 42}")
    if len(written) > MOST_LABELS:
        raise Invalid(f"there are more than the limit of {MOST_LABELS} labels", "give fewer")
    return dict(sorted(read_parts(_read_label, written.items())))


def read_label_flags(flags: Iterable[str] | None) -> Labels:
    labels: dict[str, str] = {}
    for flag in flags or ():
        key, equals, value = flag.partition("=")
        if not equals:
            raise Invalid(f"the label {flag!r:.80} has no `=`", "write KEY=VALUE, as in tenant=42")
        if labels.setdefault(key, value) != value:
            raise Invalid(f"the label {key!r:.80} was given two values", "give one")
    return read_labels(labels)


def _read_label(key: object, value: object) -> tuple[str, str]:
    if not (isinstance(key, str) and _KEY.fullmatch(key)):
        raise Invalid(
            f"{key!r:.80} can't be a label's key",
            f"use up to {_LONGEST_KEY} of A-Z, a-z, digits and . _ / -, starting with a letter or a digit",
        )
    if not isinstance(value, str) and type(value) is not int:
        raise Invalid(f"the label {key!r} can't have the value {value!r:.80}", "give text, or a whole number")
    text = (str(value) if type(value) is int else read_text(value)).strip()
    if not (0 < len(text) <= LONGEST_NAME and text.isprintable()):
        raise Invalid(
            f"the label {key!r} can't have the value {text!r:.80}",
            f"give one line of 1 to {LONGEST_NAME} characters",
        )
    return str(key), text
