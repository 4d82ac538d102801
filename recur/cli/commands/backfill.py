"""recur backfill"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

import typer

from recur.cli import replies, state
from recur.cli.options import DryRun, IfVersion, Json, Name, Yes
from recur.cli.temporary_runner import TemporaryRunner, signals_as_exits
from recur.cli.terminal import Screen, confirm, note, print_json, say
from recur.model.recorded import RunState
from recur.ops.backfill import backfill
from recur.ops.reports import shapes
from recur.store import measures, runs
from recur.store.database import Database
from recur.units import plural

Counts = dict[RunState, int]

_LARGE = 100
_QUICKEST = 0.1  # seconds between looks


def command(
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
        db = session.db
        act = partial(backfill, session, name, start, end, force=force, if_version=if_version)
        if not (dry_run or yes) and sys.stdin.isatty() and len((plan := act(dry_run=True)).runs) > _LARGE:
            confirm(" ".join([*plan.message.split("\n"), "Go ahead?"]), yes=yes)
        reply = act(dry_run=dry_run)
        if dry_run and as_json:
            print_json([run | {"id": None} for run in shapes.runs_json(db, reply.runs)])
        elif dry_run or not (wait and reply.runs):
            replies.of_runs(db, reply, as_json=as_json)
        else:
            note(reply.message.rpartition("\n")[0])  # less the word on when it starts: that is our doing now
            _wait_and_report(db, name, range(reply.runs[0].id, reply.runs[-1].id + 1), as_json=as_json)


def _wait_and_report(db: Database, name: str, ids: range, *, as_json: bool) -> None:
    with signals_as_exits(), _progress_bar(len(ids)) as show:
        counts = _seen_through(db, ids, show)
    if as_json:
        print_json(shapes.runs_json(db, sorted(runs.by_id(db, ids).values())))
    else:
        say(f"{plural(len(ids), 'run')}: {_in_words(counts)}.")
    if counts.keys() - {"succeeded"}:
        note(f"`recur gaps {name}` lists those that did not succeed")
        raise typer.Exit(1)


def _seen_through(db: Database, ids: range, show: Callable[[Counts], None]) -> Counts:
    """A stand-in ends with its own run. If an earlier one outlasts that, another takes over."""
    runner = TemporaryRunner(db)
    try:
        while last := measures.last_unfinished_between(db, ids[0], ids[-1]):
            runner = TemporaryRunner(db)
            while (run := runs.get(db, last.id)) and run.unfinished:
                began = time.monotonic()
                runner.start_if_needed(run)
                show(measures.states_between(db, ids[0], ids[-1]))
                time.sleep(max(_QUICKEST, 10 * (time.monotonic() - began)))
            runner.wait()
    except (KeyboardInterrupt, SystemExit):
        runner.stop()
        note("the runs that have not started stay pending, for a runner to take")
        raise
    show(counts := measures.states_between(db, ids[0], ids[-1]))
    return counts


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[Counts], None]]:
    if not Screen(sys.stderr).is_terminal:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)

        def show(counts: Counts) -> None:
            left = counts.get("pending", 0) + counts.get("running", 0)
            bar.update(task, completed=total - left, description=_in_words(counts))

        yield show


def _in_words(counts: Counts) -> str:
    order: tuple[RunState, ...] = ("succeeded", "failed", "cancelled", "running")
    return ", ".join(f"{counts[one]:,} {one}" for one in order if one in counts)
