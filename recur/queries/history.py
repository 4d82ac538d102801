"""Runs: lists of them, one in full, and their output."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter

from msgspec import Struct

from recur.errors import NotFound
from recur.model.event import EventKind
from recur.model.outcome import Output
from recur.model.run import Attempt, Invocation, ProcessRef, Run, RunState
from recur.model.timing import Instant
from recur.process.spool import read_output
from recur.queries import find
from recur.queries.events import EventFeed, EventFilter
from recur.queries.records import AttemptRecord, RunRecord, run_records
from recur.queries.selector import (
    Owner,
    Selection,
    Selector,
    owner_named,
    run_conditions,
    selected_runs,
    whose,
    zone_of,
)
from recur.store import attempts, one_offs, runs
from recur.store.database import Database, SqlCondition
from recur.store.whose import newest
from recur.timing.moments import read_moment
from recur.units import plural


class History(Struct, frozen=True, kw_only=True):
    now: Instant
    owner: Owner
    since: Instant | None
    zone: str  # that `since` was read in
    runs: list[RunRecord]  # newest first


class AttemptOutput(Struct, frozen=True, kw_only=True):
    number: int
    has_ended: bool
    ran: Invocation
    output: Output


class RunDetails(Struct, frozen=True, kw_only=True):
    now: Instant
    run: RunRecord
    shown: AttemptOutput | None  # None if it has not started


class FollowedRun(Struct, frozen=True, kw_only=True):
    """A run as someone who follows one of its attempts sees it."""

    run: Run
    ended: AttemptRecord | None  # that attempt, once it has ended
    output: Output


def history(
    db: Database,
    which: Selection = None,
    *,
    state: RunState | None = None,
    since: str | None = None,
    before_id: int | None = None,
    limit: int | None = None,
    default_zone: str | None = None,
) -> History:
    """`since` is read in the zone of the one schedule that is named, or else in `default_zone`."""
    selector = Selector.of(which)
    with db.reading():
        now, owner, zone = db.now(), owner_named(db, selector.name), zone_of(db, selector.name, default_zone)
        start = None if since is None else read_moment(since, zone, now=now)
        matching = selected_runs(db, selector, state=state, since=start, before_id=before_id, limit=limit)
        return History(now=now, owner=owner, since=start, zone=zone, runs=run_records(db, matching))


def get_run(db: Database, run_id: int) -> RunRecord | None:
    with db.reading():
        run = runs.get(db, run_id)
        return run_records(db, [run])[0] if run else None


def get_one_off(db: Database, job: str, key: str) -> RunRecord | None:
    with db.reading():
        keyed = one_offs.with_keys(db, filter(str.isprintable, [key]))  # the databases refuse a NUL
        return next(iter(run_records(db, [run for run in keyed if run.job == job])), None)


def latest_run(db: Database, name: str, *, pending_too: bool = False) -> Run:
    """The newest that has started. With `pending_too`, one that is about to start comes first."""
    search = partial(runs.latest_begun, db, pending_too=pending_too)
    if begun := newest(run_conditions(db, Selector((name,))), search, 1):
        return begun[0]
    raise NotFound(f"no run of {name} has started", f"`recur trigger {name} --wait` runs it now")


def latest_runs(db: Database, selector: Selector) -> list[Run]:
    """The newest that has started of each schedule, and of the one-offs; oldest first."""
    with db.reading():
        selected, search = whose(db, selector), partial(runs.latest_begun, db, pending_too=False)
        begun = [run for name in selected.schedules for run in search(SqlCondition("schedule = ?", [name]))]
        begun += newest(selected.unscheduled_conditions(), search, 1)
    if not begun:
        raise NotFound(f"no run of {selector} has started", "`recur history` lists the runs")
    return sorted(begun, key=attrgetter("id"))


def run_details(db: Database, run_id: int, attempt: int | None = None) -> RunDetails:
    """With the output of that attempt, or of the last."""
    with db.reading():
        [run] = run_records(db, [find.run(db, run_id)])
        shown = attempt_output(db, run_id, attempt) if run.attempts else None
        return RunDetails(now=db.now(), run=run, shown=shown)


def attempt_output(db: Database, run_id: int, number: int | None = None) -> AttemptOutput:
    """Of that attempt, or of the last."""
    with db.reading():
        run = find.run(db, run_id)
        if not (attempt := attempts.get(db, run_id, number or run.attempts)):
            had = f"it has had {plural(run.attempts, 'attempt')}" if run.attempts else "it has not started"
            raise NotFound(
                f"run {run_id} has no attempt {number or 1}: {had}", f"`recur show {run_id}` gives its state"
            )
        return AttemptOutput(
            number=attempt.number,
            has_ended=attempt.ended is not None,
            ran=attempt.ran,
            output=_output_of(db, attempt),
        )


def progress(db: Database, run_id: int, number: int) -> FollowedRun:
    """That attempt may not have started yet."""
    with db.reading():
        run, attempt = find.run(db, run_id), attempts.get(db, run_id, number)
        if attempt is None or (attempt.is_check and attempt.ended is None):  # the job may take its number
            return FollowedRun(run=run, ended=None, output=Output())
        ended = None if attempt.ended is None else run_records(db, [run])[0].attempts[number - 1]
        return FollowedRun(run=run, ended=ended, output=_output_of(db, attempt))


class LiveAttempt(Struct, frozen=True, kw_only=True):
    run: Run
    attempt: Attempt
    output: Output


class AttemptFeed:
    """Follows the attempts that are going, and every later one, however brief."""

    def __init__(self, db: Database, selector: Selector) -> None:
        self._db = db
        with db.reading():
            self._starts = EventFeed(db, EventFilter(schedule=selector, kind=EventKind.RUN_STARTED), limit=1)
            self._open = {(attempt.run, attempt.number) for attempt in attempts.still_open(db)}
            if not selector.is_empty:
                going = {run.id for run in selected_runs(db, selector, state=RunState.RUNNING)}
                self._open = {(run_id, number) for run_id, number in self._open if run_id in going}

    def poll(self) -> list[LiveAttempt]:
        """Each attempt is given at every poll, up to the one at which it has ended."""
        db = self._db
        with db.reading():
            starts = Counter(event.run for event in self._starts.poll(db) if event.run)
            their_runs = runs.by_id(db, {*starts, *(run_id for run_id, _ in self._open)})
            live = []
            for run_id, tried in sorted(attempts.of_runs(db, their_runs).items()):
                run = their_runs[run_id]
                live += [
                    LiveAttempt(run=run, attempt=attempt, output=_output_of(db, attempt))
                    for attempt in tried
                    if not attempt.is_check
                    and (
                        (run_id, attempt.number) in self._open
                        or attempt.number > run.attempts - starts[run_id]
                    )
                ]
        self._open = {(each.run.id, each.attempt.number) for each in live if each.attempt.ended is None}
        return live


def _output_of(db: Database, attempt: Attempt) -> Output:
    """From this host's spool while it runs here; otherwise from the state."""
    live = (
        None
        if attempt.ended is not None
        else read_output(db.spool, ProcessRef.of(attempt).owner, attempt.key)
    )
    return live or attempts.output(db, attempt.run, attempt.number)


def runs_in(db: Database, ids: Sequence[int]) -> list[RunRecord]:
    """Oldest first."""
    with db.reading():
        return run_records(db, [run for _, run in sorted(runs.by_id(db, ids).items())])


def count_states(db: Database, ids: Sequence[int]) -> Mapping[RunState, int]:
    return runs.count_states(db, ids)


def last_in_line(db: Database, ids: Sequence[int]) -> Run | None:
    return runs.last_in_line(db, ids)
