"""recur trigger"""

import sys
from typing import Annotated

import typer

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, complete_name
from recur.cli.terminal import note, print_json
from recur.model.recorded import Run
from recur.ops.reports import shapes
from recur.ops.shared import find
from recur.ops.shared.wording import ending
from recur.ops.trigger import trigger
from recur.store import attempts
from recur.store.database import Database


def command(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A schedule, or a job.", autocompletion=complete_name)
    ],
    wait: Annotated[
        bool, typer.Option("--wait", help="Show its output, and exit with the job's status.")
    ] = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Run a schedule or a job now. Its next run stays where it is.

    With --wait and no runner up, this command runs the job itself.

    Examples:
      recur trigger backup
      recur trigger backup --wait
    """
    with state.opened() as session:
        db = session.db
        reply = trigger(session, name, if_version=if_version)
        if not wait:
            replies.of_runs(db, reply, as_json=as_json)
            return
        run = _seen_through(db, reply.runs[0], to_stderr=as_json)
        if as_json:
            print_json(shapes.runs_json(db, [run]))
        if run.state != "succeeded":
            last = attempts.get(db, run.id, run.attempts)
            note(
                f"run {run.id} " + (f"failed ({ending(last)})" if last and not run.stop else "was cancelled")
            )
            raise typer.Exit((last and last.exit_code) or 1)


def _seen_through(db: Database, run: Run, *, to_stderr: bool) -> Run:
    from recur.cli.following import follow
    from recur.cli.job_output import Relay
    from recur.cli.temporary_runner import TemporaryRunner, signals_as_exits

    if run.line == "waiting":
        note(f"run {run.id} waits its turn behind an earlier run")
    runner = TemporaryRunner(db)
    try:
        with signals_as_exits(), Relay(sys.stderr if to_stderr else sys.stdout) as relay:
            run = follow(db, run.id, relay, tend=runner.start_if_needed)
    except (KeyboardInterrupt, SystemExit):
        runner.stop()
        db.close()  # a query may have been cut short
        if (run := find.run(db, run.id)).unfinished:
            note(f"run {run.id} is still {run.state}; `recur cancel {run.id}` ends it")
        raise
    runner.wait()
    return run
