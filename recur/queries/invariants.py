"""Checks recur's promises against the stored history. `doctor` and the tests both use this."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import islice

from recur.errors import RecurError
from recur.model.declared import Instant, Slot
from recur.model.recorded import Run, Schedule
from recur.rules.stretch import MOST_COUNTED, Stretch, stretch_of
from recur.store import audit, ranges, runs, schedules
from recur.store.database import Database
from recur.timing.timeline import timeline_of

_MOST_FOR_ONE_SCHEDULE = 3


class Breach(StrEnum):
    IMPOSSIBLE_RUN = auto()
    OVERLAP = auto()
    PENDING_AFTER_END = auto()
    NOT_HELD = auto()
    HELD_WITHOUT_PAUSE = auto()
    WRONG_DUE_TIME = auto()
    SLOT_TWICE = auto()
    SLOT_UNACCOUNTED = auto()


@dataclass(frozen=True, kw_only=True)
class Violation:
    breach: Breach
    subject: int | str  # a run's id, or a schedule's name
    time: Instant = 0  # a slot, or the start of an overlap
    detail: str = ""


def violations(db: Database) -> list[Violation]:
    """A schedule that can't be read is not checked."""
    with db.reading():
        return list(_violations(db))


def _violations(db: Database) -> Iterator[Violation]:
    stored = {schedule.name: schedule for schedule in schedules.every(db)}
    for run_id, detail in audit.impossible_runs(db):
        yield Violation(breach=Breach.IMPOSSIBLE_RUN, subject=run_id, detail=detail)
    yield from _overlaps(db)
    for run in runs.unfinished(db):
        if run.state == "pending" and run.schedule in stored:
            yield from _of_pending(run, stored[run.schedule])
    due = audit.due_times(db)
    for name, schedule in stored.items():
        if schedule.damage:
            continue
        if due[name] != schedule.due:
            yield Violation(breach=Breach.WRONG_DUE_TIME, subject=name)
        try:
            yield from islice(_of_slots(db, schedule), _MOST_FOR_ONE_SCHEDULE)
        except (RecurError, TypeError, ValueError):
            continue


def _overlaps(db: Database) -> Iterator[Violation]:
    suspects = audit.overlaps(db)
    # Times that the clock went through twice don't show which came first.
    repeated = audit.steps_back(db) if suspects else []
    for run_id, lock, started in suspects:
        if not any(first <= started <= last for first, last in repeated):
            yield Violation(breach=Breach.OVERLAP, subject=run_id, time=started, detail=lock)


def _of_pending(run: Run, schedule: Schedule) -> Iterator[Violation]:
    if schedule.has_ended(run.series):
        yield Violation(breach=Breach.PENDING_AFTER_END, subject=run.id)
    should_be_held = bool(schedule.pause) and run.origin in ("schedule", "catch-up")
    if should_be_held != (run.line == "held"):
        yield Violation(
            breach=Breach.NOT_HELD if should_be_held else Breach.HELD_WITHOUT_PAUSE, subject=run.id
        )


def _of_slots(db: Database, schedule: Schedule) -> Iterator[Violation]:
    """Every slot before the cursor is one run, or part of one range."""
    name = schedule.name
    ran = runs.slots_between(db, name, schedule.series, -(2**62))
    not_run = [stretch_of(recorded) for recorded in ranges.touching(db, name, schedule.series)]

    reaching: list[Stretch] = []
    for stretch in not_run:
        reaching = [earlier for earlier in reaching if earlier.last >= stretch.first]
        inside = ran[bisect_left(ran, stretch.first) : bisect_right(ran, stretch.last)]
        twice = [slot for slot in inside if _contains(stretch, slot)]
        for earlier in reaching:
            twice += [slot for slot in islice(stretch.slots(), MOST_COUNTED) if _contains(earlier, slot)]
        reaching.append(stretch)
        if twice:
            yield Violation(breach=Breach.SLOT_TWICE, subject=name, time=twice[0])

    if "provider" not in schedule.timing and (slot := _first_unaccounted(schedule, set(ran), not_run)):
        yield Violation(breach=Breach.SLOT_UNACCOUNTED, subject=name, time=slot)


def _first_unaccounted(schedule: Schedule, ran: set[Slot], not_run: list[Stretch]) -> Slot | None:
    line = timeline_of(schedule.timing)
    if schedule.cursor is not None:
        last: Instant = schedule.cursor - 1
    else:  # slots that were skipped ahead of time may lie past the series' end
        ended = schedule.cancelled.get(str(schedule.series), schedule.touched)
        ended = max(ran, default=0) if schedule.runs_left == 0 else ended
        last = 0 if schedule.removed else min(schedule.accounted_through or 0, ended)

    ahead, reaching = not_run[::-1], list[Stretch]()
    slot = line.after(max(schedule.timing_since, schedule.pruned or 0))
    while slot is not None and slot <= last:
        if slot not in ran:
            while ahead and ahead[-1].first <= slot:
                reaching.append(ahead.pop())
            reaching = [stretch for stretch in reaching if stretch.last >= slot]
            holder = next((stretch for stretch in reaching if _contains(stretch, slot)), None)
            if holder is None:
                return slot
            if holder.first > schedule.timing_since:  # it may hold millions of slots, so trust it
                slot = holder.last
        slot = line.after(slot)
    return None


def _contains(stretch: Stretch, slot: Slot) -> bool:
    rest = stretch.after(slot - 1)
    return rest is not None and rest.first == slot
