"""Commands that start runs, or end them."""

import sys
from functools import partial
from typing import Annotated

import typer

from recur.actions.backfill import Backfilled
from recur.actions.backfill import backfill as backfill_slots
from recur.actions.runs import Triggered, cancel_run, requeue_failed
from recur.actions.runs import requeue as requeue_runs
from recur.actions.runs import trigger as trigger_run
from recur.actions.schedules import cancel_series
from recur.cli import replies, state
from recur.cli.options import DryRun, IfVersion, Json, Name, NameOrId, Since, Yes, complete_name, not_empty
from recur.cli.terminal import confirm, note, print_json, say, warn
from recur.errors import Invalid, Refused
from recur.model.run import RunState
from recur.model.schedule import ScheduleState
from recur.queries import find, history
from recur.queries.records import run_records
from recur.queries.selector import read_time
from recur.queries.unsynced import unsynced_edit
from recur.render.output import Relay
from recur.render.problems import wait_phrase
from recur.render.replies import backfill_summary
from recur.render.runs import attempt_ending, state_counts, unsynced_text
from recur.rules.waiting import BehindLock
from recur.session import Session
from recur.units import plural

_MOST_WITHOUT_ASKING = 100


def trigger(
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
        result = trigger_run(session, name, if_version=if_version)
        if wait:
            _wait_for_trigger(session, result, as_json=as_json)
        else:
            replies.of_runs(session, result, as_json=as_json)


def _wait_for_trigger(session: Session, result: Triggered, *, as_json: bool) -> None:
    from recur.cli.waiting import wait_for_run

    db = session.db
    [run] = run_records(db, result.runs)
    if edit := unsynced_edit(db, result.runs[0]):
        warn(unsynced_text(edit))
    if isinstance(run.waiting, BehindLock):
        note(f"run {run.id} {wait_phrase(run.waiting, run.timezone, db.now())}")
    wait_for_run(session, run.id, Relay(sys.stderr if as_json else sys.stdout))
    [run] = run_records(db, [find.run(db, run.id)])
    if as_json:
        print_json([run])
    if run.state is not RunState.SUCCEEDED:
        last = run.last_attempt
        note(
            f"run {run.id} "
            + (
                f"failed ({attempt_ending(last)})"
                if last and run.state is RunState.FAILED
                else "was cancelled"
            )
        )
        raise typer.Exit((last and last.exit_code) or 1)


def requeue(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ID|NAME",
            help="Runs' ids; or with --failed, one schedule's name.",
            autocompletion=complete_name,
        ),
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Every failed run, oldest first.")] = False,
    since: Since = None,
    force: Annotated[bool, typer.Option("--force", help="Even a run whose work is done.")] = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Run failed, cancelled or skipped runs again, with the same ids and slots, and their retries renewed.

    Examples:
      recur requeue 412 415
      recur requeue --failed backup --since 2d
    """
    targets = targets or []
    with state.opened() as session:
        if failed:
            name = _one_name(targets, if_version)
            start = read_time(session.db, since, name)
            result = requeue_failed(session, name, since=start, if_version=if_version)
        elif since is not None:
            raise Invalid("--since chooses among failed runs", "add --failed")
        else:
            result = requeue_runs(session, _ids(targets), force=force, if_version=if_version)
        replies.of_runs(session, result, as_json=as_json)


def _one_name(targets: list[str], if_version: int | None) -> str | None:
    if len(targets) > 1 or any(map(find.is_run_id, targets)):
        raise Invalid("--failed takes one schedule's name, or none", "for runs by id, leave --failed out")
    if if_version is not None and not targets:
        raise Invalid("--if-version needs a schedule's name", "name one, or leave it out")
    return not_empty(targets[0]) if targets else None


def _ids(targets: list[str]) -> list[int]:
    if not targets:
        raise Invalid("no run was given", "give ids from `recur history`, or --failed")
    for name in targets:
        if not find.is_run_id(name):
            raise Refused(
                f"requeue takes a run's id, not a name such as {name!r}",
                f"`recur requeue --failed {name}` repeats its failed runs; "
                f"`recur trigger {name}` makes a new one",
            )
    return list(map(int, targets))


def backfill(
    name: Name,
    start: Annotated[
        str, typer.Option("--from", metavar="T", help="The first time, in the schedule's zone.")
    ],
    end: Annotated[str, typer.Option("--to", metavar="T", help="The end, which is left out; or now.")],
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Include slots that may already have run.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the runs; exit 1 unless all succeed.")
    ] = False,
    yes: Yes = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Run past slots that have no run, oldest first, up to 100,000 at a time.

    Those are the slots that were missed or discarded, and those from before the schedule was added.
    With --wait and no runner up, this command runs them itself.

    Examples:
      recur backfill report --from 2027-03-01 --to 2027-03-08 --dry-run
      recur backfill report --from 7d --to now --wait
    """
    with state.opened() as session:
        act = partial(backfill_slots, session, name, start, end, force=force, if_version=if_version)
        if not (dry_run or yes) and sys.stdin.isatty():
            plan = act(dry_run=True)
            if isinstance(plan, Backfilled) and len(plan.runs) > _MOST_WITHOUT_ASKING:
                confirm(" ".join([*backfill_summary(plan).splitlines(), "Go ahead?"]), yes=yes)
        result = act(dry_run=dry_run)
        if wait and not dry_run and isinstance(result, Backfilled):
            note(backfill_summary(result))
            _wait_for_backfill(
                session, name, range(result.runs[0].id, result.runs[-1].id + 1), as_json=as_json
            )
        else:
            replies.of_runs(session, result, as_json=as_json)


def _wait_for_backfill(session: Session, name: str, ids: range, *, as_json: bool) -> None:
    from recur.cli.waiting import wait_for_runs

    counts = wait_for_runs(session, ids)
    if as_json:
        print_json(history.runs_in(session.db, ids))
    else:
        say(f"{plural(len(ids), 'run')}: {state_counts(counts)}.")
    if counts.keys() - {RunState.SUCCEEDED}:
        note(f"`recur gaps {name}` lists those that did not succeed")
        raise typer.Exit(1)


def cancel(
    target: NameOrId,
    kill: Annotated[bool, typer.Option("--kill", help="With a name: stop its running run too.")] = False,
    yes: Yes = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Cancel one run, stopping it if it is running; or end a schedule's series, until `recur restart`.

    Examples:
      recur cancel 412
      recur cancel trial-reminder --kill
    """
    with state.opened() as session:
        if find.is_run_id(target):
            replies.of_runs(session, cancel_run(session, int(target), if_version=if_version), as_json=as_json)
            return
        if find.schedule(session.db, target).state not in (ScheduleState.CANCELLED, ScheduleState.REMOVED):
            confirm(f"Cancel {target}? It won't run again until `recur restart {target}`.", yes=yes)
        result = cancel_series(session, target, kill=kill, if_version=if_version)
        replies.of_schedules(session, result, as_json=as_json)
