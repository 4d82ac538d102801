"""The file's timing and misfire keys as flags, declared once for the verbs that take them."""

import inspect
import re
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated

import typer

from recur.errors import Invalid

Value = str | list[str] | None
Function = Callable[..., None]

TIMING = {
    "cron": ("EXPR", "A cron expression."),
    "rrule": ("RULE", "An RFC 5545 recurrence rule."),
    "every": ("CADENCE", "15m, day, weekday, 2 weeks, month..."),
    "provider": ("MODULE:FUNC", "A function that names each slot."),
    "at": ("TIME", "With --every: a time of day. Repeatable."),
    "days": ("DAYS", "With --every: mon-fri, 27, last, 1st mon... Repeatable."),
    "months": ("MONTHS", "With --every: only these months. Repeatable."),
    "timezone": ("ZONE", "An IANA zone, such as Europe/Rome."),
    "start": ("DATE", "No slot before this."),
    "until": ("DATE", "No slot at or after this time; a bare date is included."),
    "max_runs": ("N", "Finish after this many runs."),
    "first_run": ("WHEN", "The first slot: now, a delay or a time."),
    "exclude": ("DAYS", "A calendar, weekday or date with no slot. Repeatable."),
    "shift": ("next|previous", "Move an excluded slot to an open day."),
    "jitter": ("DURATION", "Start up to this much later."),
}
MISFIRE = {
    "misfire": ("once|all|skip", "What missed slots get."),
    "grace": ("DURATION", "How late a slot may start before it is missed."),
    "max_age": ("DURATION", "Missed slots older than this are not run."),
    "max_backlog": ("N", "The most runs that may be owed."),
    "overflow": ("POLICY", "Past --max-backlog: halt or drop-oldest."),
}
_ALL = TIMING | MISFIRE
_REPEATABLE = {"at", "days", "months", "exclude"}


def with_flags(keys: Collection[str] = _ALL) -> Callable[[Function], Function]:
    """Show Typer one option for each key, in place of the function's `**flags`."""

    def declare(function: Function) -> Function:
        @wraps(function)
        def command(**arguments: object) -> None:
            try:
                function(**arguments)
            except Invalid as error:
                raise _about_flags(error, keys) from None

        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        command.__signature__ = signature.replace(parameters=[*own, *map(_parameter, keys)])  # type: ignore[attr-defined]
        return command

    return declare


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _about_flags(error: Invalid, keys: Collection[str]) -> Invalid:
    """The readers speak of the file's keys."""

    def reworded(text: str) -> str:
        if "provider" not in keys:
            text = text.replace(", `every` or `provider`", " or `every`")
        return re.sub(
            rf"`({'|'.join(keys)})(?::( [^`]+))?`", lambda key: _flag(key[1]) + (key[2] or ""), text
        )

    cause = reworded(error.cause)
    if error.key and error.key in keys and _flag(error.key) not in cause:
        cause = f"{_flag(error.key)}: {cause}"
    return Invalid(cause, reworded(error.fix))


def _parameter(key: str) -> inspect.Parameter:
    metavar, text = _ALL[key]
    option = typer.Option(_flag(key), metavar=metavar, help=text)
    annotation = Annotated[list[str] | None, option] if key in _REPEATABLE else Annotated[str | None, option]
    return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def given(flags: dict[str, Value]) -> dict[str, str | list[str]]:
    return {key: value for key, value in flags.items() if value is not None and value != []}
