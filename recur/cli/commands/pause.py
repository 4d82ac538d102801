"""recur pause"""

from typing import Annotated

import typer

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, Names, names_or_all
from recur.errors import Invalid
from recur.model.recorded import Schedule
from recur.ops.pausing import pause
from recur.ops.reports import lookup
from recur.units import parse_duration


def command(
    names: Names = None,
    every: Annotated[bool, typer.Option("--all", help="Every schedule that is active or halted.")] = False,
    span: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="Resume after this long.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="T", help="Resume at this time.")] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Recorded, for whoever wonders why.")
    ] = None,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Stop schedules from starting runs. Those that are going finish.

    On resuming, the misfire policy meets the slots that came due meanwhile.

    Examples:
      recur pause backup --for 2h --reason 'disk swap'
      recur pause --all --until 'monday 06:00'
    """
    chosen = names_or_all(names, every, if_version)
    if span is not None and until is not None:
        raise Invalid("--for and --until were both given", "give one of them")
    try:
        end = until if span is None else f"{parse_duration(span)}s"
    except Invalid as error:
        raise Invalid(f"--for: {error.cause}", error.fix) from None
    with state.opened() as session:
        chosen = chosen and lookup.expanded(session.db, chosen, _can_be_paused, "active")
        reply = pause(session, chosen, until=end, reason=reason, if_version=if_version)
        replies.of_schedules(session.db, reply, as_json=as_json)


def _can_be_paused(schedule: Schedule) -> bool:
    return schedule.state in ("active", "halted", "broken") and not schedule.pause
