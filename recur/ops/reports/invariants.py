"""Checking recur's promises against the stored history. `doctor` and the tests both use this."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import islice

from recur.errors import RecurError
from recur.model.declared import Instant, Slot
from recur.model.recorded import Run, Schedule
from recur.rules.stretch import MOST_COUNTED, Stretch, stretch_of
from recur.store import audit, ranges, runs, schedules
from recur.store.database import Database
from recur.timing.timeline import timeline_of
from recur.units import format_utc


def violations(db: Database) -> list[str]:
    """Each in a sentence. A schedule that can't be read is not judged."""
    with db.reading():
        stored = {schedule.name: schedule for schedule in schedules.every(db)}
        unfinished = {run.id: run for run in runs.unfinished(db)}
        due = audit.due_times(db)
        found = [f"run {run} {words}" for run, words in audit.impossible_runs(db)]
        found += _overlaps(db)
        for run in unfinished.values():
            found += _misplaced(run, stored.get(run.schedule or ""))
        for name, schedule in stored.items():
            if schedule.damage:
                continue
            if due[name] != schedule.due:
                found.append(f"{name} is filed under another time than the one at which it is due")
            try:
                found += islice(_accounts(db, schedule), 3)
            except (RecurError, TypeError, ValueError):
                continue
        return found


def _overlaps(db: Database) -> list[str]:
    suspects = audit.overlaps(db)
    # Times that the clock went through twice say nothing of what came first.
    repeated = audit.steps_back(db) if suspects else []
    return [
        f"run {run} started at {format_utc(started)}, while another held the lock {lock!r}"
        for run, lock, started in suspects
        if not any(first <= started <= last for first, last in repeated)
    ]


def _misplaced(run: Run, schedule: Schedule | None) -> Iterator[str]:
    if schedule and run.state == "pending":
        if schedule.has_ended(run.series):
            yield f"run {run.id} is pending, under a series that has ended"
        is_to_be_held = bool(schedule.pause) and run.origin in ("schedule", "catch-up")
        if is_to_be_held != (run.line == "held"):
            yield f"run {run.id} is {'not ' if is_to_be_held else ''}held, against its schedule's pause"


def _accounts(db: Database, schedule: Schedule) -> Iterator[str]:
    """Every slot before the cursor is one run, or part of one range."""
    name = schedule.name
    ran = runs.slots_between(db, name, schedule.series, -(2**62))
    passed = [stretch_of(recorded) for recorded in ranges.touching(db, name, schedule.series)]
    reaching: list[Stretch] = []
    for stretch in passed:
        reaching = [earlier for earlier in reaching if earlier.last >= stretch.first]
        inside = ran[bisect_left(ran, stretch.first) : bisect_right(ran, stretch.last)]
        twice = [slot for slot in inside if _holds(stretch, slot)]
        for earlier in reaching:
            twice += [slot for slot in islice(stretch.slots(), MOST_COUNTED) if _holds(earlier, slot)]
        reaching.append(stretch)
        if twice:
            yield f"{name}'s slot of {format_utc(twice[0])} is accounted for twice"
    if "provider" not in schedule.timing and (slot := _first_unaccounted(schedule, set(ran), passed)):
        yield f"{name}'s slot of {format_utc(slot)} has neither a run nor a reason"


def _first_unaccounted(schedule: Schedule, ran: set[Slot], passed: list[Stretch]) -> Slot | None:
    line = timeline_of(schedule.timing)
    if schedule.cursor is not None:
        last: Instant = schedule.cursor - 1
    else:  # slots that were skipped ahead of time may lie past the series' end
        ended = schedule.cancelled.get(str(schedule.series), schedule.touched)
        ended = max(ran, default=0) if schedule.runs_left == 0 else ended
        last = 0 if schedule.removed else min(schedule.accounted_through or 0, ended)
    ahead, reaching = passed[::-1], list[Stretch]()
    slot = line.after(max(schedule.timing_since, schedule.pruned or 0))
    while slot is not None and slot <= last:
        if slot not in ran:
            while ahead and ahead[-1].first <= slot:
                reaching.append(ahead.pop())
            reaching = [stretch for stretch in reaching if stretch.last >= slot]
            holder = next((stretch for stretch in reaching if _holds(stretch, slot)), None)
            if holder is None:
                return slot
            if holder.first > schedule.timing_since:  # it may hold a year of seconds, so take its word
                slot = holder.last
        slot = line.after(slot)
    return None


def _holds(stretch: Stretch, slot: Slot) -> bool:
    rest = stretch.after(slot - 1)
    return rest is not None and rest.first == slot
