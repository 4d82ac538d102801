"""Running past slots that were not run, and repeating those that succeeded."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from operator import attrgetter

from msgspec import Struct

from recur.actions.backfill_slots import (
    MOST_SLOTS,
    Candidate,
    Doubt,
    slot_before,
    too_many,
    unclaimed,
    unfollowed,
    without_runs,
)
from recur.actions.common import Result, load_runnable, load_schedule, wrong_state
from recur.actions.runs import reloaded, run_again
from recur.actions.selection import for_each
from recur.engine import cursor, flows, locks
from recur.engine.upstream import window_start
from recur.errors import ErrorCode, Invalid, Refused
from recur.model.event import EventKind
from recur.model.run import MissedSlots, Origin, Run, RunState
from recur.model.schedule import Schedule
from recur.model.timing import Instant, Slot, Span
from recur.queries.selector import Scope, Selector
from recur.rules.slots import SlotRange
from recur.session import BATCH, Session, in_batches, transaction
from recur.store import claims, dependencies, dependents, missed_slots, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing.days import merged
from recur.timing.moments import read_moment
from recur.units import format_utc
from recur.wording import local, run_ids, slot_span


class Backfilled(Result, frozen=True, kw_only=True):
    """In a dry run, its new runs have the id 0."""

    repeated: int  # of its runs, which had succeeded
    followers: Sequence[str]  # the schedules that it flows to
    downstream: Sequence[int]  # the runs that it made there, repeats or has unblocked
    stood_for_by: Sequence[int]  # the catch-up run of each slot that has one
    dry_run: bool


class NothingToBackfill(Result, frozen=True, kw_only=True):
    window: Span
    runs_in_window: int


class _Asked(Struct, frozen=True, kw_only=True):
    start: str | Instant
    end: str | Instant
    force: bool
    rerun: bool
    only: bool
    if_version: int | None
    planned: frozenset[Slot] | None = None  # the slots of one batch


def backfill(
    session: Session,
    selector: Selector,
    start: str | Instant,
    end: str | Instant,
    *,
    force: bool = False,
    rerun: bool = False,
    only: bool = False,
    dry_run: bool = False,
    if_version: int | None = None,
) -> list[Backfilled | NothingToBackfill]:
    """`start` is included and `end` is not; as text, each is read in the schedule's zone.

    With `rerun`, slots that succeeded run again. Followers do likewise, unless `only`. If any schedule is
    refused, none is backfilled.
    """
    asked = _Asked(start=start, end=end, force=force, rerun=rerun, only=only, if_version=if_version)
    plans = for_each(
        session, selector, Scope.LIVE, partial(_backfill, asked=asked, dry_run=True), dry_run=True
    )
    if dry_run:
        return plans
    if len(plans) + sum(len(plan.runs) for plan in plans) <= BATCH:
        return for_each(session, selector, Scope.LIVE, partial(_backfill, asked=asked))
    session = replace(session, confirm=None)  # it has seen the plans, and a batch is only part of them
    results: list[Backfilled | NothingToBackfill] = []
    for plan in plans:
        [schedule] = plan.schedules
        if schedule.root:  # its leader may have been given runs just now
            plan = _backfill(session, schedule.name, asked, dry_run=True)
        results.append(_in_batches(session, plan, asked) if plan.runs else plan)
    return results


def _in_batches(
    session: Session, plan: Backfilled | NothingToBackfill, asked: _Asked
) -> Backfilled | NothingToBackfill:
    name, slots = plan.schedules[0].name, sorted({run.slot for run in plan.runs})

    def begin(work: UnitOfWork) -> list[Slot]:
        load_runnable(work, name, asked.if_version)
        return slots

    def backfill_batch(work: UnitOfWork, batch: Sequence[Slot]) -> Backfilled | NothingToBackfill:
        part = replace(asked, start=batch[0], end=batch[-1] + 1, if_version=None, planned=frozenset(batch))
        return _backfill(work, name, part)

    results = in_batches(session, begin, backfill_batch)
    if not (batches := [each for each in results if isinstance(each, Backfilled)]):
        return results[0]
    return replace(
        batches[-1],
        runs=[run for batch in batches for run in batch.runs],
        repeated=sum(batch.repeated for batch in batches),
        downstream=[run for batch in batches for run in batch.downstream],
        stood_for_by=[run for batch in batches for run in batch.stood_for_by],
    )


@transaction
def _backfill(
    work: UnitOfWork, name: str, asked: _Asked, *, dry_run: bool = False
) -> Backfilled | NothingToBackfill:
    schedule, now = load_runnable(work, name, asked.if_version), work.now
    window, only = _window(schedule, asked.start, asked.end, now), asked.only
    slots, taken_from = without_runs(work, schedule, *window, force=asked.force, planned=asked.planned)
    if schedule.root:  # it has missed slots of its own only from when it had a timing
        by_slot = {each.slot: each for each in (*unfollowed(work, schedule, *window), *slots)}
        slots = sorted(by_slot.values(), key=attrgetter("slot"))
    repeated = _succeeded(work, schedule, *window) if asked.rerun else []
    if not (slots or repeated):
        count = len(runs.slots_between(work.db, name, schedule.series.number, *window))
        return NothingToBackfill(now=now, schedules=[schedule], window=window, runs_in_window=count)
    if len(slots) + len(repeated) > MOST_SLOTS:
        raise too_many(
            schedule, sorted([each.slot for each in slots] + [run.slot for run in repeated])[MOST_SLOTS]
        )
    if not asked.force and (doubtful := [candidate for candidate in slots if candidate.doubt]):
        raise _needs_force(schedule, doubtful)

    followers = [] if only else dependencies.followers_of(work.db, name)
    repeated_downstream = _to_repeat_in(work, followers, repeated)
    made = _new_runs(work, schedule, slots)
    work.dry_run, downstream = dry_run, []
    if not dry_run:
        made = runs.TABLE.add(work.db, made)
        schedule = work.save(_claim(work, schedule, made, slots))
        _split(work, schedule, taken_from)
        work.flow.add_new(made, with_followers=not only)
        again = run_again(work, [*repeated, *repeated_downstream], in_backlog=asked.planned is not None)
        work.flow.leading += [] if only else again  # a follower may have been added since
        repeated = again[: len(repeated)]
    chosen = sorted([*made, *repeated], key=attrgetter("slot"))
    if not dry_run:
        schedule = work.save(load_runnable(work, name).next_version().with_last_run(chosen[-1].id))
        _emit(work, schedule, chosen, forced=any(candidate.doubt for candidate in slots))
        downstream = [run.id for run in repeated_downstream] + flows.apply_all_notes(work).run_ids
        chosen[:1] = reloaded(work, chosen[:1])
    return Backfilled(
        now=now,
        schedules=[schedule],
        runs=chosen,
        repeated=len(repeated),
        followers=followers,
        downstream=downstream,
        stood_for_by=[candidate.stood_for_by for candidate in slots if candidate.stood_for_by],
        dry_run=dry_run,
    )


def _new_runs(work: UnitOfWork, schedule: Schedule, slots: Sequence[Candidate]) -> list[Run]:
    template = Run(
        schedule=schedule.name,
        series=0,
        job=schedule.job,
        slot=0,
        origin=Origin.BACKFILL,
        created=work.now,
        number=schedule.series.run_count,
        always_queue=True,
        in_backlog=True,
        ready_at=work.now,
    )
    template = locks.enqueue(
        work, locks.behind_upstreams(template, schedule), work.job_of(schedule), schedule
    )
    return [
        replace(
            template,
            series=each.series,
            slot=each.slot,
            since=window_start(work, schedule, each.since, each.slot),
            head=each.leader.flow if each.leader else None,
            missed=each.leader.missed if each.leader else 0,
        )
        for each in slots
    ]


def _window(schedule: Schedule, start: str | Instant, end: str | Instant, now: Instant) -> Span:
    zone = schedule.zone
    begins, ends = (
        read_moment(time, zone, now=now) if isinstance(time, str) else time for time in (start, end)
    )
    if begins >= ends:
        raise Invalid(
            f"`from`, {local(begins, zone)}, is not before `to`, {local(ends, zone)}",
            "give a later `to`: the time that it names is left out",
            key="to",
        )
    if ends > now + 1:  # a slot of this very second needs an end in the next
        raise Invalid(
            f"`to`, {local(ends, zone)}, is still to come, and only past slots can be backfilled",
            "give a past time, or `to: now`",
            key="to",
        )
    return ceil(begins), ceil(ends) - 1


def _claim(work: UnitOfWork, schedule: Schedule, made: Sequence[Run], slots: Sequence[Candidate]) -> Schedule:
    claimed = [
        (run, unclaimed(work, schedule, candidate)) for run, candidate in zip(made, slots, strict=True)
    ]
    claims.add(work.db, claimed)
    own = [(run, identities) for run, identities in claimed if run.series == schedule.series.number]
    if not own:
        return schedule
    moved = [(each, each) for run, identities in own for each in identities if each != run.slot]
    handled = merged([*schedule.cursor.handled, *moved])
    return replace(schedule, cursor=replace(schedule.cursor, handled=handled)).accounting_for(own[-1][0].slot)


def _emit(work: UnitOfWork, schedule: Schedule, made: Sequence[Run], *, forced: bool) -> None:
    first, last, ids = made[0], made[-1], run_ids([run.id for run in made])
    work.emit(
        EventKind.SCHEDULE_BACKFILLED,
        f"backfills {slot_span(first.slot, last.slot, len(made), schedule.zone)}, as {ids}",
        schedule.name,
        version=schedule.version,
        count=len(made),
        first=format_utc(first.slot),
        last=format_utc(last.slot),
        forced=forced,
    )


def _split(work: UnitOfWork, schedule: Schedule, taken_from: Sequence[tuple[MissedSlots, SlotRange]]) -> None:
    """What is left of a record on either side keeps its reason, and the run that stands for it."""
    db = work.db
    missed_slots.TABLE.delete(db, [record for record, _ in taken_from])
    for record, part in taken_from:
        whole = SlotRange.of(record)
        for rest in filter(None, (whole.through(part.first - 1), whole.after(part.last))):
            [piece] = cursor.as_missed(work, schedule, record.timing, rest, record.reason, record.cause)
            exact = piece.exact and not (record.is_open_ended and piece.last == record.last)
            work.missed_slots.append(
                replace(piece, exact=exact, series=record.series, recorded=record.recorded, run=record.run)
            )
    work.flush()

    given_up = {record.run: part.last for record, part in taken_from if record.run}
    still_stood_for = missed_slots.of_runs(db, given_up)
    covered = runs.covered_by(db, given_up)
    narrowed = []
    for run in runs.by_id(db, given_up).values():
        left = still_stood_for.get(run.id, [])
        since = slot_before(work, schedule, left[0], left[0].first) if left else given_up[run.id]
        skipped = covered.get(run.id, [])  # these come first in its window
        missed = sum(record.size for record in left) + sum(1 + each.missed for each in skipped)
        narrowed.append(replace(run, missed=missed, since=run.since if skipped else since))
    heads = {run.id: run for run in narrowed}
    for follower in dependents.of_heads(db, heads):
        head = heads[follower.flow]
        narrowed.append(replace(follower, missed=head.missed, since=head.since))
    runs.TABLE.update(db, narrowed, "missed", "since")


def _needs_force(schedule: Schedule, doubtful: Sequence[Candidate]) -> Refused:
    zone, several = schedule.zone, len(doubtful) > 1
    reasons = {
        Doubt.PRUNED: f"history is pruned through {local(schedule.cursor.pruned_through or 0, zone)}",
        Doubt.TIMING: f"today's timing holds only since {local(schedule.cursor.timing_since, zone)}",
        Doubt.SERIES: f"this series began only at {local(schedule.series.started_at, zone)}",
        Doubt.CANCELLED: "the series of that time was cancelled",
        Doubt.RESTORED: "the state was restored from a backup, and has no record of that time",
    }
    doubts = {candidate.doubt for candidate in doubtful}
    risk = "was called off" if doubts == {Doubt.CANCELLED} else "may have been done already"
    because = ", and ".join(words for doubt, words in reasons.items() if doubt in doubts)
    which = slot_span(doubtful[0].slot, doubtful[-1].slot, len(doubtful), zone)
    return Refused(
        f"the work of {which}{',' * several} {risk}: {because}",
        f"add `force` to run {'them' if several else 'it'} all the same; "
        f"`recur gaps {schedule.name}` lists the slots that are known not to have run",
        code=ErrorCode.NEEDS_FORCE,
    )


def _succeeded(work: UnitOfWork, schedule: Schedule, first: Slot, last: Slot) -> list[Run]:
    return [
        run
        for run in dependents.in_window(work.db, schedule, first - 1, last)
        if run.state is RunState.SUCCEEDED and not schedule.has_ended(run.series)
    ]


def _to_repeat_in(work: UnitOfWork, followers: Sequence[str], repeated: Sequence[Run]) -> list[Run]:
    """The followers' runs for the slots of these, less those that await an upstream already."""
    slots, chosen = {run.slot for run in repeated}, list[Run]()
    for name in followers if slots else ():
        follower = load_schedule(work, name)
        for run in dependents.in_window(work.db, follower, min(slots) - 1, max(slots)):
            if run.slot in slots and run.state is RunState.RUNNING:
                raise wrong_state(
                    f"run {run.id} of {name} is still running on what would be repeated",
                    f"wait for it, or end it with `recur cancel {run.id}`",
                )
            if run.slot in slots and not (run.awaits or follower.has_ended(run.series)):
                chosen.append(run)
    return chosen
