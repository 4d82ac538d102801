"""recur history"""

from typing import Annotated

import typer

from recur.cli import limits, state
from recur.cli.options import Json, OptionalName, Since
from recur.cli.terminal import Screen, print_json, print_lines, say
from recur.cli.views.runs import history_lines
from recur.cli.zones import read_time, zone_of
from recur.model.recorded import RunState
from recur.ops.reports import lookup, shapes
from recur.ops.shared.wording import local
from recur.store import runs


def command(
    name: OptionalName = None,
    run_state: Annotated[
        RunState | None,
        typer.Option(
            "--state",
            metavar="S",
            case_sensitive=False,
            help="pending, running, succeeded, failed, cancelled or skipped.",
        ),
    ] = None,
    since: Since = None,
    limit: limits.Limit = None,
    as_json: Json = False,
) -> None:
    """List runs, newest first: of all schedules, or of one schedule or job.

    Examples:
      recur history backup
      recur history --state failed --since 7d
    """
    with state.opened() as session, session.db.reading():
        db = session.db
        schedule, job = lookup.schedule_or_job(db, name) if name else (None, None)
        start = read_time(db, since, name)
        found = runs.history(
            db,
            schedule=schedule,
            job=job,
            state=run_state,
            since=start,
            limit=limits.chosen(limit, since),
        )
        if as_json:
            print_json(shapes.runs_json(db, found))
        elif found:
            print_lines(history_lines(Screen(), db, found, named=not schedule))
        elif start is not None:
            say(f"No run matches since {local(start, zone_of(db, name))}.")
        else:
            say("No run matches." if run_state else "There are no runs yet.")
    limits.note_if_reached(limit, since, len(found))
