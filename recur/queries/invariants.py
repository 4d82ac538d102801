"""Checks recur's promises against the stored history. `doctor` and the tests both use this."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import StrEnum, auto
from itertools import islice

from msgspec import Struct

from recur.errors import Invalid
from recur.model.run import LockState, Run, RunState
from recur.model.schedule import AnySchedule, BrokenSchedule, Schedule
from recur.model.timing import Instant, Slot
from recur.rules.slots import MOST_COUNTED, SlotRange
from recur.store import audit, claims, missed_slots, runs, schedules
from recur.store.database import Database
from recur.structs import replace
from recur.timing import identity
from recur.timing.days import holding, merged
from recur.timing.timeline import timeline

_MOST_FOR_ONE_SCHEDULE = 3


class Breach(StrEnum):
    MISCOUNTED_ATTEMPTS = auto()
    RUNNING_WITHOUT_ATTEMPT = auto()
    STARTED_BEFORE_SLOT = auto()
    WAITS_FOR_FREE_LOCK = auto()
    OVERLAP = auto()
    PENDING_AFTER_END = auto()
    NOT_HELD = auto()
    HELD_WITHOUT_PAUSE = auto()
    WRONG_DUE_TIME = auto()
    SLOT_TWICE = auto()
    RAN_TWICE = auto()  # under two instants
    SLOT_UNACCOUNTED = auto()


class Violation(Struct, frozen=True, kw_only=True):
    breach: Breach
    subject: int | str  # a run's id, or a schedule's name
    time: Instant = 0  # a slot, or the start of an overlap
    lock: str = ""
    runs: tuple[int, ...] = ()  # that are for one slot


def violations(db: Database) -> list[Violation]:
    """A schedule that can't be read is not checked."""
    with db.reading():
        return list(_violations(db))


def _violations(db: Database) -> Iterator[Violation]:
    stored = {schedule.name: schedule for schedule in schedules.every(db)}
    for run_id, impossible in audit.impossible_runs(db):
        yield Violation(breach=Breach[impossible.name], subject=run_id)
    yield from _overlaps(db)
    yield from _second_runs(db, stored)
    for run in runs.unfinished_of_schedules(db):
        if run.state is RunState.PENDING and run.schedule in stored:
            yield from _of_pending(run, stored[run.schedule])
    due = schedules.due_times(db)
    for name, schedule in stored.items():
        if isinstance(schedule, BrokenSchedule):
            continue
        if due[name] != schedule.due:
            yield Violation(breach=Breach.WRONG_DUE_TIME, subject=name)
        try:
            yield from islice(_of_slots(db, schedule), _MOST_FOR_ONE_SCHEDULE)
        except Invalid:
            continue


def _overlaps(db: Database) -> Iterator[Violation]:
    suspects = audit.overlaps(db)
    # Times that the clock went through twice don't show which came first.
    repeated = audit.steps_back(db) if suspects else []
    for overlap in suspects:
        if not any(first <= overlap.started <= last for first, last in repeated):
            yield Violation(
                breach=Breach.OVERLAP, subject=overlap.run, time=overlap.started, lock=overlap.lock
            )


def _second_runs(db: Database, stored: Mapping[str, AnySchedule]) -> Iterator[Violation]:
    """Runs for a slot that another run has claimed, wherever a calendar had put it then."""
    for run_id in audit.runs_without_claim(db):
        run = runs.get(db, run_id)
        assert run and run.schedule
        schedule, identities = stored.get(run.schedule), [run.slot]
        if isinstance(schedule, Schedule) and run.slot > schedule.cursor.timing_since:
            with suppress(Invalid):
                identities = identity.identities_of(replace(schedule.timing, spent=()), run.slot)
        holders = claims.holders(db, run.schedule, run.series, identities)
        if len(holders) == len(identities):
            both = tuple(sorted((max(holders.values()), run.id)))
            yield Violation(breach=Breach.RAN_TWICE, subject=run.schedule, time=run.slot, runs=both)


def _of_pending(run: Run, schedule: AnySchedule) -> Iterator[Violation]:
    if schedule.has_ended(run.series):
        yield Violation(breach=Breach.PENDING_AFTER_END, subject=run.id)
    should_be_held = bool(schedule.hold.pause) and run.is_scheduled and not run.awaits
    if should_be_held != (run.lock_state is LockState.PAUSED):
        yield Violation(
            breach=Breach.NOT_HELD if should_be_held else Breach.HELD_WITHOUT_PAUSE, subject=run.id
        )


def _of_slots(db: Database, schedule: Schedule) -> Iterator[Violation]:
    """Every slot before the cursor is one run, or part of one range."""
    name = schedule.name
    ran = runs.slots_between(db, name, schedule.series.number)
    not_run = [SlotRange.of(recorded) for recorded in missed_slots.touching(db, name, schedule.series.number)]

    reaching: list[SlotRange] = []
    for missed in not_run:
        reaching = [earlier for earlier in reaching if earlier.last >= missed.first]
        inside = ran[bisect_left(ran, missed.first) : bisect_right(ran, missed.last)]
        twice = [slot for slot in inside if _contains(missed, slot)]
        for earlier in reaching:
            twice += [slot for slot in islice(missed.slots(), MOST_COUNTED) if _contains(earlier, slot)]
        reaching.append(missed)
        if twice:
            yield Violation(breach=Breach.SLOT_TWICE, subject=name, time=twice[0])

    if schedule.timing.provider:
        lost = _first_unaccounted_of_provider(db, schedule, not_run)
    else:
        lost = _first_unaccounted(schedule, set(ran), not_run)
    if lost:
        yield Violation(breach=Breach.SLOT_UNACCOUNTED, subject=name, time=lost)


def _first_unaccounted_of_provider(db: Database, schedule: Schedule, not_run: list[SlotRange]) -> Slot | None:
    """It may answer otherwise today, so the slots checked are those that runs name as the one before them."""
    after = max(schedule.cursor.timing_since, schedule.cursor.pruned_through or 0)
    recorded = merged((missed.first, missed.last) for missed in not_run)
    named = audit.windows_after_no_run(db, schedule.name, schedule.series.number, after)
    suspects = [slot for slot in named if not holding(recorded, slot)]
    # Undoing a clock that ran ahead takes back its records, and leaves its runs.
    undone = merged((int(first), int(last)) for first, last in audit.steps_back(db)) if suspects else ()
    return next((slot for slot in suspects if not holding(undone, slot)), None)


def _first_unaccounted(schedule: Schedule, ran: set[Slot], not_run: list[SlotRange]) -> Slot | None:
    line = timeline(schedule.timing)
    if schedule.next_run is not None:
        last: Instant = schedule.next_run - 1
    else:  # slots that were skipped ahead of time may lie past the series' end
        ended = schedule.series.cancellations.get(schedule.series.number, schedule.updated_at)
        ended = max(ran, default=0) if schedule.runs_left == 0 else ended
        last = 0 if schedule.removed else min(schedule.cursor.accounted_through or 0, ended)

    ahead, reaching = not_run[::-1], list[SlotRange]()
    slot = line.after(max(schedule.cursor.timing_since, schedule.cursor.pruned_through or 0))
    while slot is not None and slot <= last:
        if slot not in ran:
            while ahead and ahead[-1].first <= slot:
                reaching.append(ahead.pop())
            reaching = [missed for missed in reaching if missed.last >= slot]
            holder = next((missed for missed in reaching if _contains(missed, slot)), None)
            if holder is None:
                return slot
            if holder.first > schedule.cursor.timing_since:  # it may hold millions of slots, so trust it
                slot = holder.last
        slot = line.after(slot)
    return None


def _contains(missed: SlotRange, slot: Slot) -> bool:
    rest = missed.after(slot - 1)
    return rest is not None and rest.first == slot
