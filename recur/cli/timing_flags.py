"""The file's timing and misfire keys as flags, declared once for the verbs that take them."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, TypeVar

import typer

Value = str | list[str] | None
Function = TypeVar("Function", bound=Callable[..., None])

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
    "until": ("DATE", "No slot after this."),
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


def with_flags(keys: Iterable[str] = _ALL) -> Callable[[Function], Function]:
    """Show Typer one option for each key, in place of the function's `**flags`."""

    def declare(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        function.__signature__ = signature.replace(parameters=[*own, *map(_parameter, keys)])  # type: ignore[attr-defined]
        return function

    return declare


def _parameter(key: str) -> inspect.Parameter:
    metavar, text = _ALL[key]
    option = typer.Option(f"--{key.replace('_', '-')}", metavar=metavar, help=text)
    annotation = Annotated[list[str] | None, option] if key in _REPEATABLE else Annotated[str | None, option]
    return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def given(flags: dict[str, Value]) -> dict[str, str | list[str]]:
    return {key: value for key, value in flags.items() if value is not None and value != []}
