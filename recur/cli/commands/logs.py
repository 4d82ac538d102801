"""recur logs"""

import sys
from typing import Annotated

import typer

from recur.cli import state
from recur.cli.following import follow
from recur.cli.job_output import JsonRelay, Relay
from recur.cli.options import Json, NameOrId
from recur.cli.terminal import note
from recur.errors import NotFound
from recur.ops.reports import lookup
from recur.ops.shared import find
from recur.runner.output import output_of
from recur.store import attempts
from recur.units import plural


def command(
    target: NameOrId,
    follows: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing, through retries, until the run ends.")
    ] = False,
    attempt: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=10**9, help="This attempt, not the last.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a run's output. A name stands for its latest run that has started.

    A pipe gets the exact bytes. A terminal gets text and colours, and no other control codes.

    Examples:
      recur logs backup --follow
      recur logs 412 --attempt 1
    """
    with state.opened() as session:
        db = session.db
        is_id = find.is_run_id(target)
        run = find.run(db, int(target)) if is_id else lookup.latest_run(db, target, pending_too=follows)
        number = attempt or max(run.attempts, 1)
        with JsonRelay(run.id, number) if as_json else Relay(sys.stdout) as relay:
            if follows and run.unfinished and number <= run.attempts + 1:
                follow(db, run.id, relay, attempt=number)
                return
            if not (found := attempts.get(db, run.id, number)):
                cause = f"has had {plural(run.attempts, 'attempt')}" if run.attempts else "has not started"
                raise NotFound(f"run {run.id} {cause}", f"`recur show {run.id}` gives its state")
            output = output_of(db, found)
            relay.write(output.since())
    if sys.stdout.isatty() and not output.size:
        note(f"run {run.id} has printed nothing")
