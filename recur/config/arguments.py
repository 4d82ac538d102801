"""Reading the arguments that a command, or a program, gives to a job of the file."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

import msgspec

from recur.config.nodes import MAX_DEPTH, Step
from recur.config.values import read_arg, read_text
from recur.errors import Invalid
from recur.model.job import Arguments, Job

_MOST_BITS = 10_000  # Python reads no more than 4,300 digits


def read_arg_flags(texts: Sequence[str], as_json: str | None, *, is_function: bool) -> object:
    """A function gets numbers, booleans and null, and a command gets the text as typed."""
    if as_json is None:
        return list(map(_typed if is_function else read_text, texts))
    if texts:
        raise Invalid("--arg and --args-json were both given", "give one of them")
    try:
        return msgspec.json.decode(read_text(as_json))
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"--args-json: {error}", """write it like '[42, "x"]' or '{"user": 42}'""") from None


def _typed(text: str) -> object:
    """Text that is not a number's plain spelling, such as 007 or 12e3, is more likely an id."""
    try:
        value = read_arg(text)
    except Invalid:
        return read_text(text)
    return text if type(value) in (int, float) and str(value) != text else value


def read_args(args: object, name: str, job: Job) -> Arguments | None:
    """A copy, as that job will get it. None if there are none."""
    if args is None:
        return None
    if not isinstance(args, list | tuple | Mapping):
        raise Invalid(
            f"`args` is a list or a mapping, not {type(args).__name__}", "for one, write [value]", key="args"
        )
    copy = cast(Arguments, _storable(args, ()))
    if not (copy and job.command):
        return copy or None
    if isinstance(copy, dict):
        raise Invalid(f"the job {name!r} is a command, which takes no named arguments", "give a list")
    return [str(arg) for arg in copy]


def _storable(value: object, place: tuple[Step, ...]) -> object:
    """In plain types, so an enum is its value. json would turn the key 1 into "1", and write NaN."""
    if len(place) >= MAX_DEPTH:
        raise Invalid(f"`args` is nested deeper than the limit of {MAX_DEPTH}", "flatten it", key="args")
    match value:
        case None | bool():
            return value
        case int():
            if value.bit_length() > _MOST_BITS:
                raise _not_json(place, "is too long a number")
            return int(value)
        case str():
            return read_text(str.__str__(value))
        case float():
            if not math.isfinite(value):
                raise _not_json(place, f"is {value}")
            return float(value)
        case list() | tuple():
            return [_storable(item, (*place, index)) for index, item in enumerate(value)]
        case Mapping():
            for key in value:
                if not isinstance(key, str):
                    raise _not_json(place, f"has the key {key!r:.80}")
            return {
                read_text(str.__str__(key)): _storable(item, (*place, key)) for key, item in value.items()
            }
    raise _not_json(place, f"is of type {type(value).__name__}")


def _not_json(place: tuple[Step, ...], what: str) -> Invalid:
    fix = "use text, numbers, booleans, None, lists and mappings with text keys"
    steps = "".join(f"[{step!r}]" for step in place)
    return Invalid(f"args{steps} {what}, which JSON can't hold", fix, key="args")
