"""The arguments and options that several verbs take."""

from typing import Annotated

import typer

from recur.errors import Invalid, RecurError


def complete_name(ctx: typer.Context, incomplete: str) -> list[str]:
    from recur.cli import state
    from recur.store import schedules

    try:
        with state.opened() as session:
            return [
                name for name in schedules.names(session.db, removed=False) if name.startswith(incomplete)
            ]
    except RecurError:
        return []


def not_empty(value: str | None) -> str | None:
    """An unset shell variable must not come to mean the default, or everything."""
    if value == "":
        raise typer.BadParameter("it is empty")
    return value


Name = Annotated[str, typer.Argument(metavar="NAME", help="A schedule.", autocompletion=complete_name)]
OptionalName = Annotated[
    str | None,
    typer.Argument(
        metavar="NAME", help="Only this schedule.", callback=not_empty, autocompletion=complete_name
    ),
]
Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME", help="Schedules, jobs, or globs such as 'report-*'.", autocompletion=complete_name
    ),
]
NameOrId = Annotated[
    str, typer.Argument(metavar="NAME|ID", help="A schedule, or a run's id.", autocompletion=complete_name)
]

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")]
IfVersion = Annotated[
    int | None, typer.Option(metavar="N", help="Refuse unless the schedule is still at this version.")
]
Since = Annotated[
    str | None,
    typer.Option(metavar="T", help="From this time on: 2027-03-10, 'monday 09:00', or 2h for ago."),
]
Queues = Annotated[list[str] | None, typer.Option(metavar="Q", help="Serve only this queue. Repeatable.")]


def names_or_all(names: list[str] | None, every: bool, if_version: int | None) -> list[str] | None:
    """None for --all."""
    if bool(names) == every:
        raise Invalid(
            "names and --all were both given" if every else "no schedule was named", "give names, or --all"
        )
    if every and if_version is not None:
        raise Invalid("--if-version needs a schedule's name", "leave it out, or leave --all out")
    return names or None
