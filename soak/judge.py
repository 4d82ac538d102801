"""Holding the state's history against the ledger that the jobs wrote."""

from collections import Counter
from collections.abc import Iterator, Sequence

from recur.model.run import Attempt
from recur.model.schedule import AnySchedule
from recur.queries import invariants
from recur.render.doctor import violation_text
from recur.store import attempts, missed_slots, runs, schedules
from recur.store.database import Database
from recur.units import format_utc, parse_duration
from soak.ledger import Entry
from soak.pipelines import Pipelines

_CLOCKS_AGREE_WITHIN = 0.5


class Judge:
    """For a state whose runners have all stopped."""

    def __init__(self, db: Database, ledger: list[Entry], supervisor_deaths: Sequence[float]) -> None:
        self._db = db
        self._ledger = ledger
        self._supervisor_deaths = supervisor_deaths
        self._starts = [entry for entry in ledger if entry.word == "start"]
        self._schedules = schedules.every(db)
        self._runs = runs.history(db)
        tried = attempts.of_runs(db, (run.id for run in self._runs))
        self._attempts = {
            (attempt.run, attempt.number): attempt for group in tried.values() for attempt in group
        }

    def findings(self) -> list[str]:
        timings = {each.name: each.timing for each in self._schedules if each.timing}
        began = max(each.series.started_at for each in self._schedules)
        pipelines = Pipelines(timings, began, self._runs, self._ledger)
        return [
            *pipelines.premature(),
            *pipelines.left_behind(),
            *self._doubles(),
            *self._overlaps(),
            *self._early_starts(),
            *(finding for schedule in self._schedules for finding in self._unaccounted(schedule)),
            *self._false_results(),
            *map(violation_text, invariants.violations(self._db)),
        ]

    def figures(self) -> Counter[str]:
        figures = Counter(
            f"attempts that ended in {attempt.reason or 'success'}" for attempt in self._attempts.values()
        )
        figures.update(f"dependents' runs {run.state}" for run in self._runs if run.head or run.awaits)
        figures["job starts"] = len(self._starts)
        figures["slots"] = sum(len(_slots_of(schedule)) for schedule in self._schedules)
        return figures

    def _doubles(self) -> Iterator[str]:
        for (run, attempt), count in Counter((start.run, start.attempt) for start in self._starts).items():
            if count > 1:
                yield f"twice: attempt {attempt} of run {run} started {count} times"
        slotted = {
            (start.schedule, start.slot, start.run) for start in self._starts if start.origin != "trigger"
        }
        for (name, slot), count in Counter((name, slot) for name, slot, _ in slotted).items():
            if count > 1:
                yield f"twice: {name}'s slot of {format_utc(slot)} had {count} runs"

    def _overlaps(self) -> Iterator[str]:
        for entry in self._ledger:
            if entry.word == "clash":
                yield f"overlap: run {entry.run} found the lock {entry.detail} taken"

    def _early_starts(self) -> Iterator[str]:
        for start in self._starts:
            if float(start.detail) < start.slot:
                yield f"early: run {start.run} started before its slot"

    def _unaccounted(self, schedule: AnySchedule) -> Iterator[str]:
        name = schedule.name
        with_run = {run.slot for run in self._runs if run.schedule == name and run.origin != "trigger"}
        started = {
            start.slot for start in self._starts if start.schedule == name and start.origin != "trigger"
        }
        passed = {
            slot
            for missed in missed_slots.touching(self._db, name)
            for slot in range(missed.first, missed.last + 1)
        }
        for slot in _slots_of(schedule):
            if slot in started and slot in passed:
                yield f"untrue: {name}'s slot of {format_utc(slot)} ran, and is recorded as not run"
            elif slot not in with_run and slot not in passed:
                yield f"unaccounted: {name}'s slot of {format_utc(slot)} has neither a run nor a reason"

    def _false_results(self) -> Iterator[str]:
        for start in self._starts:
            if (start.run, start.attempt) not in self._attempts:
                yield f"untrue: attempt {start.attempt} of run {start.run} started, and is not on record"
        statuses = {
            (entry.run, entry.attempt): int(entry.detail) for entry in self._ledger if entry.word == "end"
        }
        for key, attempt in self._attempts.items():
            if fault := self._fault_of(attempt, statuses.get(key)):
                yield f"untrue: attempt {attempt.number} of run {attempt.run} {fault}"

    def _fault_of(self, attempt: Attempt, status: int | None) -> str | None:
        if attempt.ended is None:
            return "is still open"
        if attempt.reason == "condition":
            return None if status is None else "ran, though its check said no"
        if attempt.reason in (None, "exit"):
            if attempt.exit_code != status:
                return f"has status {attempt.exit_code} on record, and {status} in the ledger"
            if attempts.output(self._db, attempt.run, attempt.number).since() != b"run %d\n" % attempt.run:
                return "has other output on record than it printed"
        elif attempt.reason == "interrupted":
            first, last = attempt.started - _CLOCKS_AGREE_WITHIN, attempt.ended + _CLOCKS_AGREE_WITHIN
            if not any(first <= death <= last for death in self._supervisor_deaths):
                return f"lost its result while every supervisor lived: {attempt.detail}"
        elif attempt.reason not in ("timeout", "cancelled", "replaced"):
            return f"failed for a reason that no job gave: {attempt.reason}, {attempt.detail}"
        return None


def _slots_of(schedule: AnySchedule) -> range:
    """Those before its cursor. A follower has none of its own."""
    if schedule.root:
        return range(0)
    assert schedule.next_run is not None and schedule.timing and schedule.timing.every
    period = parse_duration(schedule.timing.every)
    return range((int(schedule.series.started_at) // period + 1) * period, schedule.next_run, period)
