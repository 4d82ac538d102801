"""The arguments and options that several commands take."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from recur.errors import RecurError

if TYPE_CHECKING:
    from recur.queries.selector import Selector

Value = TypeVar("Value", bound=str)


def complete_name(ctx: typer.Context, incomplete: str) -> list[str]:
    from recur.cli import state
    from recur.queries.selector import schedule_names

    try:
        with state.opened() as session:
            return schedule_names(session.db, incomplete)
    except RecurError:
        return []


def whole_number(least: int = 0, most: int = 10**9) -> Callable[[str], int]:
    """A parser for an option."""

    def parse(text: str) -> int:
        with suppress(ValueError):
            if least <= (number := int(text)) <= most:
                return number
        raise typer.BadParameter(f"{text!r} is not a whole number from {least:,} to {most:,}")

    return parse


def choice(values: Sequence[Value]) -> Callable[[str], Value]:
    """A parser for an option. It ignores case."""

    def parse(text: str) -> Value:
        for value in values:
            if value == text.lower():
                return value
        raise typer.BadParameter(f"{text!r} is not one of {', '.join(values)}")

    return parse


def not_empty(value: str | None) -> str | None:
    """An unset shell variable must not come to mean the default, or everything."""
    if value == "":
        raise typer.BadParameter("it is empty")
    return value


def selector_of(names: list[str] | None, having: list[str] | None) -> "Selector":
    from recur.queries.selector import Selector

    if "" in (names or ()):
        not_empty("")
    if not having:
        return Selector(tuple(names or ()))
    from recur.config.labels import read_label_flags

    return Selector(tuple(names or ()), read_label_flags(having))


Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME", help="Schedules, jobs, or globs such as 'report-*'.", autocompletion=complete_name
    ),
]
NamesOrGlobs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME", help="Schedules, or globs such as 'report-*'.", autocompletion=complete_name
    ),
]
Having = Annotated[
    list[str] | None,
    typer.Option("--selector", "-l", metavar="KEY=VALUE", help="Only those with this label. Repeatable."),
]
NamesOrId = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME|ID", help="A run's id; or schedules, jobs or globs.", autocompletion=complete_name
    ),
]

Arg = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="An argument for the job. Repeatable.")]
ArgsJson = Annotated[
    str | None, typer.Option(metavar="JSON", help="All its arguments, as a list or an object.")
]
Label = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A label to give it. Repeatable.")]

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")]
IfVersion = Annotated[
    int | None,
    typer.Option(
        metavar="N", parser=whole_number(), help="Refuse unless the schedule is still at this version."
    ),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="T", help="From this time on: 2027-03-10, 'monday 09:00', or 2h for ago."),
]
Queues = Annotated[list[str] | None, typer.Option(metavar="Q", help="Serve only this queue. Repeatable.")]
