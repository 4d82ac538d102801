"""Flags for the keys of a schedule, made from the table of keys."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated

import typer

from recur.model.definition import KEYS
from recur.model.job import MISFIRE_KEYS
from recur.model.keys import Key, Syntax, choices_of
from recur.model.timing import CLOCK_KEYS
from recur.render.words import flag_of, with_flags

Value = str | list[str] | None
Function = Callable[..., None]

_METAVARS: Mapping[Syntax, str] = {
    Syntax.CRON: "EXPR",
    Syntax.RRULE: "RULE",
    Syntax.FUNCTION: "MODULE:FUNC",
    Syntax.TIMES: "TIME",
    Syntax.START: "DATE",
    Syntax.END: "DATE",
    Syntax.FIRST_RUN: "WHEN",
    Syntax.CALENDAR: "DAYS",
    Syntax.COUNT: "N",
    Syntax.RETRY: "N",
    Syntax.PERIOD: "DURATION",
}
"""Any other syntax goes by its own name."""

_REPEATABLE = {Syntax.TIMES, Syntax.DAYS, Syntax.MONTHS, Syntax.CALENDAR, Syntax.BLACKOUT}


def takes(names: Collection[str] = (*CLOCK_KEYS, *MISFIRE_KEYS)) -> Callable[[Function], Function]:
    """Show Typer one option for each key, in place of the function's `**flags`."""

    def declare(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        flags = [_parameter(KEYS[name], names) for name in names]
        function.__signature__ = signature.replace(parameters=[*own, *flags])  # type: ignore[attr-defined]
        return function

    return declare


def _parameter(key: Key, names: Collection[str]) -> inspect.Parameter:
    is_repeatable = key.syntax in _REPEATABLE
    text = with_flags(key.doc, names) + (" Repeatable." if is_repeatable else "")
    option = typer.Option(flag_of(key.name), metavar=_metavar(key), help=text)
    annotation = Annotated[list[str] | None, option] if is_repeatable else Annotated[str | None, option]
    return inspect.Parameter(key.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _metavar(key: Key) -> str:
    if key.syntax is Syntax.CHOICE:
        return "|".join(choices_of(key))
    return _METAVARS.get(key.syntax, key.syntax.name)


def given(flags: Mapping[str, Value]) -> dict[str, str | list[str]]:
    return {name: value for name, value in flags.items() if value is not None and value != []}
