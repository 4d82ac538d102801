"""Pruning history past `keep`, a small batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from recur.engine.upstream import to_be_covered
from recur.errors import Invalid
from recur.model.event import Actor
from recur.model.run import Origin
from recur.model.schedule import AnySchedule, Schedule
from recur.model.timing import Instant, Seconds, Slot
from recur.rules.dependencies import before_first_slot
from recur.store import dependencies, dependents, meta, missed_slots, pruning, runs, schedules
from recur.store.database import Database
from recur.store.unit_of_work import UnitOfWork, unit_of_work
from recur.structs import replace
from recur.timing import search
from recur.timing.timeline import timeline
from recur.units import DAY, HOUR

RUNS_SPARED = 20
_BATCH_ROWS = 500
_SMALL_BATCH_ROWS = 50  # on a disk that is nearly full
_SCHEDULES_AT_ONCE = 50  # runs that were made together share pages, so they are pruned together
_SCHEDULES_PER_PAGE = 2000
_SUSPICIOUS_LEAP_SECONDS = 30 * DAY
_WAIT_AFTER_LEAP_SECONDS = 7 * DAY


def next_pass(pruning: meta.Pruning, keep: Seconds, now: Instant) -> Instant:
    return min(pruning.last or 0, now) + min(max(keep / 30, 5), 6 * HOUR)


def prune(db: Database, actor: Actor, *, is_urgent: bool = False) -> Iterator[None]:
    """One pass over the whole state. It yields after each batch, so that a runner can do it between slots.

    An urgent pass is one that the reserve was released for.
    """
    if not is_urgent:
        db.keep_reserve()
    if not db.is_short_of_space():
        yield from _prune(db, actor, _BATCH_ROWS)
        return
    db.reclaim_space()
    for _ in _prune(db, actor, _SMALL_BATCH_ROWS):
        db.reclaim_space()
        yield


def _prune(db: Database, actor: Actor, batch_rows: int) -> Iterator[None]:
    before = _begin_pass(db)
    if before is None:
        return
    _give_up_blocked(db, before)
    last_id, after = pruning.last_run_made(db, before), ""
    while last := pruning.end_of_page(db, after, _SCHEDULES_PER_PAGE):
        names = pruning.candidates(db, after, last, before, RUNS_SPARED)
        for start in range(0, len(names), _SCHEDULES_AT_ONCE):
            group = names[start : start + _SCHEDULES_AT_ONCE]
            yield from _prune_group(db, actor, group, before, last_id, batch_rows)
            for name in group:
                if pruning.delete_if_long_removed(db, name, before):
                    yield
        after = last
        yield
    yield from _prune_group(db, actor, [None], before, last_id, batch_rows)
    deleted = batch_rows
    while deleted == batch_rows:
        with db.writing(exclusive=False):
            deleted = pruning.delete_events(db, before, batch_rows)
            pruning.delete_runners(db, before)
        yield


def _begin_pass(db: Database) -> Instant | None:
    """Returns the cutoff; or None after a leap of the clock, which must not cost the history."""
    with db.writing():
        now, previous = db.now(), meta.PRUNING.get(db)
        elapsed = now - (previous.last or now)
        resume = now + _WAIT_AFTER_LEAP_SECONDS if elapsed > _SUSPICIOUS_LEAP_SECONDS else previous.resume
        resume = 0 if elapsed < -_SUSPICIOUS_LEAP_SECONDS else resume
        meta.PRUNING.put(db, meta.Pruning(last=now, resume=resume))
        return now - meta.SETTINGS.get(db).keep if now >= resume else None


def _give_up_blocked(db: Database, before: Instant) -> None:
    """Or each would keep its upstreams' history for ever. One that a dependent still needs is spared."""
    if names := dependents.long_blocked(db, before):
        with db.writing():
            needed = _needed_from(db, names)
            for name in names:
                dependents.give_up(db, name, before, needed.get(name))


def _prune_group(
    db: Database, actor: Actor, names: Sequence[str | None], before: Instant, last_id: int, batch_rows: int
) -> Iterator[None]:
    """None names the runs of jobs that were triggered without a schedule."""
    while names:
        share = batch_rows // len(names)
        needed = _needed_from(db, names)
        old = {
            name: pruning.old_runs(db, name, before, last_id, RUNS_SPARED, share, needed.get(name))
            for name in names
        }
        missed = {
            name: pruning.old_missed_slots(db, name, before, share, needed.get(name)) if name else []
            for name in names
        }
        if names := [name for name in names if old[name] or missed[name]]:
            with unit_of_work(db, actor, exclusive=False) as work:
                work.load(names, db.for_update)
                pruning.delete_runs(db, [run_id for name in names for run_id, _, _ in old[name]], before)
                pruning.delete_missed_slots(
                    db, [record_id for name in names for record_id, _ in missed[name]]
                )
                for name in names:
                    slots = [slot for _, slot, origin in old[name] if origin != Origin.TRIGGER]
                    _note_pruned(work, name, slots + [last for _, last in missed[name]])
        yield


def _note_pruned(work: UnitOfWork, name: str | None, slots: list[Slot]) -> None:
    if slots and (schedule := work.loaded(name)):
        through = max(*slots, schedule.cursor.pruned_through or slots[0])
        work.save_bookkeeping(replace(schedule, cursor=replace(schedule.cursor, pruned_through=through)))


def _needed_from(db: Database, names: Sequence[str | None]) -> dict[str | None, Slot]:
    """For those that are upstreams, the earliest slot that a dependent's run may yet be judged by."""
    readers = dependencies.readers_of(db, filter(None, names))
    dependent = schedules.named(db, (name for some in readers.values() for name in some))
    by_name = {schedule.name: schedule for schedule in dependent}
    by_name |= {
        root.name: root for root in schedules.named(db, filter(None, (each.root for each in dependent)))
    }
    begins = {
        each.name: (
            dependents.earliest_window(db, each.name),
            _next_window(db, by_name.get(each.root or each.name)),
        )
        for each in dependent
        if each.is_live
    }
    needed: dict[str | None, Slot] = {}
    for upstream in schedules.named(db, readers):
        known = [
            since for name in readers[upstream.name] for since in begins.get(name, ()) if since is not None
        ]
        if known:
            since = min(known)
            # A window with no slot of the upstream goes by the latest before it.
            run = runs.at_or_before(db, upstream.name, upstream.series.number, since)
            missed = missed_slots.ended_before(db, upstream.name, since)
            needed[upstream.name] = max(run.slot if run else 0, missed.last if missed else 0) or since
    return needed


def _next_window(db: Database, schedule: AnySchedule | None) -> Slot | None:
    """Where that of its next run will begin, at the earliest."""
    if not isinstance(schedule, Schedule) or (coming := schedule.next_run or schedule.ask_after) is None:
        return schedule.cursor.accounted_through if schedule and schedule.next_run else None
    begins = [
        int(coming),
        schedule.cursor.accounted_through,
        *(run.since for run in to_be_covered(db, schedule)),
    ]
    with suppress(Invalid):
        previous = search.previous(timeline(schedule.timing), int(coming))
        begins.append(previous or before_first_slot(schedule.timing, int(coming)))
    return min(filter(None, begins))
