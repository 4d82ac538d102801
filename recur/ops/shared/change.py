"""One transaction: what it has decided so far, and the writing of it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from recur.model.declared import Instant, Keys
from recur.model.recorded import Alert, Event, HookCall, Level, Range, Run, Schedule
from recur.ops.shared.view import Answer, Topic, View
from recur.store import alerts, events, hooks, ranges, runs, schedules
from recur.store.database import Database


class Change(View):
    def __init__(self, db: Database, actor: str, now: Instant, answers: dict[Topic, Answer] | None) -> None:
        super().__init__(db, now, answers)
        self.actor = actor
        self.dry_run = False
        self.events: list[Event] = []
        self.ranges: list[Range] = []
        self.alerts: list[Alert] = []
        self.hooks: list[HookCall] = []
        self.locks: set[str] = set()  # whose turn may have to pass to another run
        self.calendars: Mapping[str, Keys] = {}  # known to a sync
        self._unsaved: dict[str, Schedule | None] = {}  # each as it is stored, if it is

    def save(self, schedule: Schedule) -> Schedule:
        if schedule.touched < self.now:
            schedule = schedule._replace(touched=self.now)
        return self.note(schedule)

    def note(self, schedule: Schedule) -> Schedule:
        """Save bookkeeping that is no change to the schedule."""
        self._unsaved.setdefault(schedule.name, self._schedules.get(schedule.name))
        self._schedules[schedule.name] = schedule
        return schedule

    def emit(
        self,
        kind: str,
        message: str,
        schedule: str | None = None,
        run: int | None = None,
        level: Level = "info",
        **data: Any,
    ) -> None:
        self.events.append(Event(0, self.now, kind, level, schedule, run, self.actor, message, data))

    def emit_for(self, run: Run, kind: str, what: str, level: Level = "info", **data: Any) -> None:
        """`what` follows "run 12"."""
        self.emit(f"run.{kind}", f"run {run.id} {what}", run.schedule, run.id, level, **data)

    def flush(self) -> None:
        """Write what was decided, so that later queries see it."""
        db, decided = self.db, (self._unsaved, self.locks, self.ranges, self.alerts, self.hooks)
        if not any(decided):
            return
        schedules.save(db, [(stored, self._schedules[name]) for name, stored in self._unsaved.items()])
        if self.locks:
            runs.pass_turns(db, sorted(self.locks))
        ranges.TABLE.add(db, self.ranges)
        alerts.TABLE.add(db, self.alerts)
        hooks.TABLE.add(db, self.hooks)
        for written in decided:
            written.clear()


class _DryRun(Exception):
    pass


@contextmanager
def changing(
    db: Database,
    actor: str,
    answers: dict[Topic, Answer] | None = None,
    *,
    alone: bool = True,
    now: Instant | None = None,
    not_before: Instant = 0,
    before_commit: Callable[[], None] | None = None,
) -> Iterator[Change]:
    """Its time is `now` if that is given; otherwise the state's, or `not_before` if that is later."""
    try:
        with db.writing(alone=alone):
            change = Change(db, actor, max(db.now(), not_before) if now is None else now, answers)
            yield change
            if change.dry_run:
                raise _DryRun
            change.flush()
            if change.events:
                change.events = events.TABLE.add(db, change.events)
                db.announce()
            if before_commit:
                before_commit()
    except _DryRun:
        pass
