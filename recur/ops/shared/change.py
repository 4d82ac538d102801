"""One transaction: what it has decided so far, and the writing of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from recur.errors import ProviderFailed, Refused
from recur.model.declared import Instant, Job, Keys, Slot, Timing
from recur.model.recorded import Alert, Event, HookCall, Level, Range, Run, Schedule
from recur.rules import merge
from recur.store import alerts, events, hooks, jobs, ranges, runs, schedules
from recur.store.database import Database


class Question(NamedTuple):
    """What a provider must be asked before a transaction can go on."""

    job: Job
    timing: Timing
    after: Instant
    through: Instant
    at_least: int


class Answer(NamedTuple):
    through: Instant
    slots: list[Slot]
    failure: ProviderFailed | None = None


Topic = tuple[str, int, Instant]
"""A schedule's name and version, and the instant asked after. An answer holds while these stand."""


class Change:
    def __init__(self, db: Database, actor: str, now: Instant, answers: dict[Topic, Answer]) -> None:
        self.db = db
        self.actor = actor
        self.now = now
        self.answers = answers
        self.questions: dict[Topic, Question] = {}
        self.dry_run = False
        self.events: list[Event] = []
        self.ranges: list[Range] = []
        self.alerts: list[Alert] = []
        self.hooks: list[HookCall] = []
        self.locks: set[str] = set()  # whose turn may have to pass to another run
        self.jobs: dict[str, Keys] = {}
        self.calendars: Mapping[str, Keys] = {}  # known to a sync
        self._schedules: dict[str, Schedule] = {}
        self._unsaved: dict[str, Schedule | None] = {}  # each as it is stored, if it is

    def remember(self, found: Iterable[Schedule]) -> list[Schedule]:
        """Take in schedules that a query returned, with their jobs."""
        known = [self._schedules.setdefault(schedule.name, schedule) for schedule in found]
        self.load_jobs(schedule.job for schedule in known)
        return known

    def load(self, names: Iterable[str | None], locking: str = "") -> None:
        wanted = {name for name in names if name and name not in self._schedules}
        self.remember(schedules.named(self.db, wanted, locking))

    def load_jobs(self, names: Iterable[str]) -> None:
        self.jobs |= jobs.named(self.db, {name for name in names if name not in self.jobs})

    def loaded(self, name: str | None) -> Schedule | None:
        return self._schedules.get(name) if name else None

    def peek(self, name: str | None) -> Schedule | None:
        """To read only: its row is not locked."""
        return self.loaded(name) or next(iter(schedules.named(self.db, [name] if name else [])), None)

    def save(self, schedule: Schedule) -> Schedule:
        if schedule.touched < self.now:
            schedule = schedule._replace(touched=self.now)
        return self.note(schedule)

    def note(self, schedule: Schedule) -> Schedule:
        """Save bookkeeping that is no change to the schedule."""
        self._unsaved.setdefault(schedule.name, self._schedules.get(schedule.name))
        self._schedules[schedule.name] = schedule
        return schedule

    def job(self, name: str, schedule: Schedule | None = None) -> Job:
        """The job as this schedule runs it."""
        if name not in self.jobs:
            self.load_jobs([name])
        return job_of(name, self.jobs.get(name), schedule)

    def job_if_any(self, name: str, schedule: Schedule | None) -> Job:
        """For the end of a run, which must be recorded even if its job is gone or unreadable."""
        try:
            return self.job(name, schedule)
        except Refused:
            return Job()

    def job_for(self, run: Run) -> Job:
        """What its next attempt would be. Its schedule is loaded."""
        schedule = self.loaded(run.schedule)
        return self.job_if_any(schedule.job if schedule else run.job, schedule)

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
        db = self.db
        schedules.save(db, [(stored, self._schedules[name]) for name, stored in self._unsaved.items()])
        if self.locks:
            runs.pass_turns(db, sorted(self.locks))
        ranges.TABLE.add(db, self.ranges)
        alerts.TABLE.add(db, self.alerts)
        hooks.TABLE.add(db, self.hooks)
        for written in (self._unsaved, self.locks, self.ranges, self.alerts, self.hooks):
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
            change = Change(db, actor, max(db.now(), not_before) if now is None else now, answers or {})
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


def job_of(name: str, keys: Keys | None, schedule: Schedule | None = None) -> Job:
    if keys is None:
        raise Refused(
            f"the job {name!r} is not in the state", "put it back in the file, and run `recur sync`"
        )
    try:
        if schedule and schedule.job == name:
            keys = merge.job_keys(keys, schedule.job_keys, schedule.overrides)
        return Job.from_keys(keys)
    except (TypeError, ValueError):
        raise Refused(f"the stored job {name!r} can't be read", "run `recur sync` to mend it") from None
