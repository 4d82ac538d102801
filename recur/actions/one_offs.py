"""One-offs: single runs of a job, each with its own arguments, time, key and labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from math import floor

from msgspec import Struct

from recur.actions.common import Result, wrong_state
from recur.actions.runs import RunCancelled, cancel_run, end_runs
from recur.actions.schedules import cancel_series
from recur.actions.selection import for_each
from recur.config.arguments import read_args
from recur.config.labels import read_labels
from recur.config.values import LONGEST_NAME
from recur.engine import holds
from recur.errors import Invalid, NotFound, Refused
from recur.model.event import EventKind
from recur.model.job import Job
from recur.model.run import Origin, Run, RunState
from recur.model.timing import Instant
from recur.queries import find
from recur.queries.selector import Scope, Selector, matching, whose, zone_of
from recur.rules.overlap import lock_of
from recur.session import transaction
from recur.store import one_offs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing.moments import read_moment
from recur.timing.wallclock import END
from recur.units import format_utc, plural

_Identity = tuple[str, str | int | None]


class OneOff(Struct, frozen=True, kw_only=True):
    """As it was asked for. Nothing in it has been checked."""

    job: str
    args: object = None
    at: str | Instant | None = None  # None for now
    key: str | None = None
    labels: Mapping[str, object] | None = None


class Booked(Result, frozen=True, kw_only=True):
    """`runs` has one for each that was asked for, in order."""

    new: int
    replaced: int


class OneOffsCancelled(Result, frozen=True, kw_only=True):
    """Its runs are cancelled or, if they were running, asked to stop."""


@transaction
def book(
    work: UnitOfWork, asked: Sequence[OneOff], *, replacing: bool = False, default_zone: str | None = None
) -> Booked:
    """All of them, or none. One whose key its job already has is left as it is, unless `replacing`.

    A time is read in the zone of the file's `defaults`, or else in `default_zone`, or else in this machine's.
    """
    jobs = {name: find.job(work, name) for name in dict.fromkeys(each.job for each in asked)}
    zone = "UTC"
    if any(isinstance(each.at, str) for each in asked):
        zone = work.zone_of_defaults or zone_of(work.db, None, default_zone)
    wanted: list[Run] = []
    try:
        for each in asked:
            wanted.append(_as_run(work, each, jobs[each.job], zone))
    except Invalid as error:
        place = f"one-off {len(wanted) + 1:,} of the list: " if len(asked) > 1 else ""
        raise Invalid(place + error.cause, error.fix, key=error.key) from None
    if replacing and not all(run.key for run in wanted):
        raise Invalid("`replace` needs a key, to know which one-off is meant", "give `key`")

    # Each has an identity: its job and key, or else its place in the list.
    identities = [(run.job, run.key or place) for place, run in enumerate(wanted)]
    keys = (run.key for run in wanted if run.key)
    stored: dict[_Identity, Run] = {(run.job, run.key): run for run in one_offs.with_keys(work.db, keys)}
    distinct: dict[_Identity, Run] = {}  # as if they were asked for in turn
    for identity, each, run in zip(identities, asked, wanted, strict=True):
        if replacing and (earlier := distinct.get(identity) or stored.get(identity)):
            distinct[identity] = _completed(run, each, earlier, jobs[run.job])
        else:
            distinct.setdefault(identity, run)
    unknown = [identity for identity in distinct if identity not in stored]
    moved = {
        identity: _replaced(work, old, run)
        for identity, run in distinct.items()
        if replacing and (old := stored.get(identity)) and _differs(old, run)
    }
    added = one_offs.add(work.db, [distinct[identity] for identity in unknown])
    _emit(work, added, "triggered")
    if moved:
        one_offs.rewrite(work.db, list(moved.values()))
        _emit(work, list(moved.values()), "replaced")
    stored |= [*moved.items(), *zip(unknown, added, strict=True)]
    return Booked(
        now=work.now, runs=[stored[each] for each in identities], new=len(added), replaced=len(moved)
    )


def _as_run(work: UnitOfWork, asked: OneOff, job: Job, zone: str) -> Run:
    at = work.now if asked.at is None else asked.at
    if isinstance(at, str):
        at = read_moment(at, zone, now=work.now, ahead=True)
    if not 0 <= at < END:
        raise Invalid("`at` is before 1970, or too far ahead", "check the year", key="at")
    args = read_args(asked.args, asked.job, job)
    return Run(
        schedule=None,
        series=0,
        job=asked.job,
        slot=floor(at),
        origin=Origin.TRIGGER,
        created=work.now,
        lock=lock_of(asked.job, job, None, args),
        queue=job.queue,
        always_queue=True,
        ready_at=holds.one_off_start(work, job, at),
        is_one_off=True,
        key=None if asked.key is None else _read_key(asked.key),
        args=args,
        labels={**job.labels, **(read_labels(asked.labels) if asked.labels else {})} or None,
    )


def _completed(run: Run, asked: OneOff, earlier: Run, job: Job) -> Run:
    """A replacement keeps the arguments and the labels, unless it gives its own."""
    if asked.args is None:
        run = replace(run, args=earlier.args, lock=lock_of(run.job, job, None, earlier.args))
    return replace(run, labels=earlier.labels) if asked.labels is None else run


def _read_key(key: str) -> str:
    if not (0 < len(key) <= LONGEST_NAME and key.isprintable()):
        raise Invalid(
            f"{key!r:.80} can't be a key", f"give one line of 1 to {LONGEST_NAME} characters", key="key"
        )
    return key


def _differs(old: Run, new: Run) -> bool:
    is_dropped = not (old.is_unfinished or old.attempts)
    # Compared as text: as arguments 1, 1.0 and true differ, though Python holds them equal.
    return is_dropped or (old.slot, repr(old.args), old.labels) != (new.slot, repr(new.args), new.labels)


def _replaced(work: UnitOfWork, old: Run, new: Run) -> Run:
    if old.attempts:
        raise wrong_state(
            f"run {old.id}, which has the key {old.key!r}, has already started, so it can't be replaced",
            "give another key",
        )
    work.locks_to_pass.add(old.lock)
    return replace(new, id=old.id)


def _emit(work: UnitOfWork, booked: Sequence[Run], verb: str) -> None:
    """One event for each job."""
    by_job = defaultdict(list)
    for run in booked:
        by_job[run.job].append(run)
    for job, (run, *others) in by_job.items():
        if others:
            message = f"{plural(1 + len(others), 'one-off')} of {job} {verb}"
            work.emit(EventKind.RUN_TRIGGERED, message, of_job=job, job=job, count=1 + len(others))
        else:
            what = f"of {job} {verb}, for {format_utc(run.slot)}"
            work.emit_for(run, EventKind.RUN_TRIGGERED, what, job=job, key=run.key)


@transaction
def cancel_by_key(work: UnitOfWork, key: str, job: str | None = None) -> RunCancelled:
    """`job` is needed only if several jobs have the key."""
    keyed = [run for run in one_offs.with_keys(work.db, [_read_key(key)]) if job in (None, run.job)]
    if not keyed:
        of_job = f" of {job!r}" if job else ""
        raise NotFound(
            f"no one-off{of_job} has the key {key!r}", "`recur history --state pending` lists them"
        )
    candidates = [run for run in keyed if run.is_unfinished] or keyed[:1]
    if len(candidates) > 1:
        names = " and ".join(run.job for run in candidates)
        raise Refused(f"{names} each have a one-off with the key {key!r}", "name the job too")
    return cancel_run(work, candidates[0].id)


@transaction
def cancel_selected(
    work: UnitOfWork, selector: Selector, *, kill: bool = False, if_version: int | None = None
) -> list[Result]:
    """End the schedules' series. Labels also select one-offs, of which only `kill` stops those that run."""
    conditions = whose(work.db, selector).unscheduled_conditions() if selector.labels else []
    unended = [run for condition in conditions for run in one_offs.unended(work.db, condition)]
    results: list[Result] = []
    if not unended or matching(work.db, selector, Scope.LIVE):
        results += for_each(
            work, selector, Scope.LIVE, partial(cancel_series, kill=kill, if_version=if_version)
        )
    if unended:
        chosen = [run for run in unended if kill or run.state is RunState.PENDING]
        results.append(OneOffsCancelled(now=work.now, runs=end_runs(work, chosen)))
    return results
