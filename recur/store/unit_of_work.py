"""One look at the state, and one transaction on it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from functools import cached_property
from typing import TypeVar

from recur.errors import Unreadable
from recur.model.alert import Alert
from recur.model.event import Actor, Event, EventKind, Level
from recur.model.job import Job
from recur.model.provider import ProviderRequest, ProviderResult, RequestKey
from recur.model.restoration import Restoration
from recur.model.run import HookCall, MissedSlots, Run
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant
from recur.store import alerts, dependencies, events, hooks, jobs, labels, meta, missed_slots, runs, schedules
from recur.store.database import Database
from recur.store.dependencies import FlowChanges
from recur.structs import replace

ScheduleT = TypeVar("ScheduleT", bound=AnySchedule)
ProviderResults = Mapping[RequestKey, ProviderResult]


class Snapshot:
    """The state at one instant. It keeps the schedules and jobs that have been looked up."""

    def __init__(self, db: Database, now: Instant, provider_results: ProviderResults | None = None) -> None:
        self.db = db
        self.now = now
        self.provider_results = provider_results or {}
        self.provider_requests: dict[RequestKey, ProviderRequest] = {}  # for results that were missing
        self.jobs: dict[str, Job | None] = {}  # None for one that can't be read
        self._schedules: dict[str, AnySchedule] = {}

    @cached_property
    def restoration(self) -> Restoration | None:
        return meta.RESTORATION.get(self.db)

    @cached_property
    def has_dependencies(self) -> bool:
        """Whether any schedule has `after`. If none has, this is all that it costs."""
        return dependencies.exist(self.db)

    @cached_property
    def zone_of_defaults(self) -> str | None:
        """The `timezone` under the file's `defaults`."""
        return next(iter((meta.DEFAULTS.get(self.db) or {}).get("timezone", ())), None)

    @property
    def is_backup(self) -> bool:
        """No runner has started on it since `recur backup` wrote it."""
        return self.restoration is not None and self.restoration.is_pending

    def remember(self, queried: Iterable[AnySchedule]) -> list[AnySchedule]:
        """Take in schedules that a query returned, with their jobs. Returns our own copy of each."""
        known = [self._schedules.setdefault(schedule.name, schedule) for schedule in queried]
        self.load_jobs(schedule.job for schedule in known)
        return known

    def assume(self, stored: Mapping[str, AnySchedule]) -> None:
        """Take these as the state has them now, in place of any that are loaded. Jobs are not loaded."""
        self._schedules |= stored

    def load(self, names: Iterable[str | None], locking: str = "") -> None:
        if wanted := {name for name in names if name and name not in self._schedules}:
            self.remember(schedules.named(self.db, wanted, locking))

    def load_jobs(self, names: Iterable[str]) -> None:
        if wanted := {name for name in names if name not in self.jobs}:
            self.jobs |= jobs.named(self.db, wanted)

    def loaded(self, name: str | None) -> AnySchedule | None:
        return self._schedules.get(name) if name else None

    def peek(self, name: str | None) -> AnySchedule | None:
        """To read only: its row is not locked."""
        return self.loaded(name) or next(iter(schedules.named(self.db, [name] if name else [])), None)

    def unfinished_of(self, name: str) -> list[Run]:
        """That schedule's unfinished runs."""
        return runs.unfinished_of(self.db, [name])

    def job(self, name: str, schedule: AnySchedule | None = None) -> Job:
        """The job as this schedule runs it. Raises Unreadable if it is missing or can't be read."""
        self.load_jobs([name])
        if name not in self.jobs:
            raise Unreadable(
                f"the job {name!r} is not in the state", "put it back in the file, and run `recur sync`"
            )
        shared = self.jobs[name]
        if shared and (schedule is None or schedule.job != name):
            return shared
        if shared and schedule and schedule.definition:
            return schedule.definition.job_from(shared, schedule.overrides)
        raise Unreadable(f"the stored job {name!r} can't be read", "run `recur sync` to repair it")

    def job_of(self, schedule: AnySchedule) -> Job:
        return self.job(schedule.job, schedule)

    def job_or_default(self, name: str, schedule: AnySchedule | None) -> Job:
        """For what must be done even if the job is gone, such as recording the end of a run."""
        with suppress(Unreadable):
            return self.job(name, schedule)
        return Job()

    def next_job_of(self, run: Run) -> Job:
        """What the run's next attempt would be. Its schedule must be loaded."""
        schedule = self.loaded(run.schedule)
        return self.job_or_default(schedule.job if schedule else run.job, schedule)

    def zone_of(self, run: Run) -> str:
        """Its schedule must be loaded."""
        return self.zone_for(self.loaded(run.schedule))

    def zone_for(self, schedule: AnySchedule | None) -> str:
        """Of its runs. Those with no schedule have the zone that a schedule would get."""
        return schedule.zone if schedule else self.zone_of_defaults or "UTC"


class UnitOfWork(Snapshot):
    """A transaction's changes, gathered so that each kind is written in one batch."""

    def __init__(
        self, db: Database, actor: Actor, now: Instant, provider_results: ProviderResults | None
    ) -> None:
        super().__init__(db, now, provider_results)
        self.actor = actor
        self.dry_run = False  # set it to have the transaction rolled back
        self.events: list[Event] = []
        self.missed_slots: list[MissedSlots] = []
        self.alerts: list[Alert] = []
        self.hooks: list[HookCall] = []
        self.locks_to_pass: set[str] = set()  # each goes to its next waiter, if it is free
        self.flow = FlowChanges()
        self._unsaved: dict[str, AnySchedule | None] = {}  # by name, as each is stored
        self._relabelled: set[str] = set()

    def as_of(self, instant: Instant) -> "UnitOfWork":
        """The same transaction and changes, at another time."""
        other = copy(self)
        other.now = instant
        return other

    def save(self, schedule: ScheduleT) -> ScheduleT:
        if schedule.updated_at < self.now:
            schedule = replace(schedule, updated_at=self.now)
        old = self._schedules.get(schedule.name)
        if old is None or old.cursor is not schedule.cursor or old.series is not schedule.series:
            self.flow.moved.add(schedule.name)
        self.save_bookkeeping(schedule)
        return schedule

    def save_bookkeeping(self, schedule: AnySchedule) -> None:
        """For a change that does not count as an update of the schedule."""
        old = self._schedules.get(schedule.name)
        if schedule.labels != (old.labels if old else {}):
            self._relabelled.add(schedule.name)
        self._unsaved.setdefault(schedule.name, old)
        self._schedules[schedule.name] = schedule

    def emit(
        self,
        kind: EventKind,
        message: str,
        schedule: str | None = None,
        run: int | None = None,
        level: Level = Level.INFO,
        of_job: str | None = None,
        **data: object,
    ) -> None:
        event = Event(
            time=self.now,
            kind=kind,
            level=level,
            schedule=schedule,
            job=None if schedule else of_job,
            run=run,
            actor_kind=self.actor.kind,
            actor=self.actor.name,
            message=message,
            data=data,
        )
        self.events.append(event)

    def emit_for(
        self, run: Run, kind: EventKind, what: str, level: Level = Level.INFO, **data: object
    ) -> None:
        """`what` follows "run 12"."""
        self.emit(kind, f"run {run.id} {what}", run.schedule, run.id, level, run.job, **data)

    def changes_only(self, name: str) -> bool:
        """Whether all that it has gathered is that schedule, its events and its missed slots."""
        flow = self.flow
        return (
            self._unsaved.keys() <= {name}
            and all(event.schedule == name for event in self.events)
            and all(record.schedule == name for record in self.missed_slots)
            and not (self.alerts or self.hooks or self.locks_to_pass)
            and not (flow.leading or flow.new or flow.changed or flow.to_judge)
        )

    def flush(self) -> None:
        """Write what has been gathered, so that later queries see it."""
        db = self.db
        if unsaved := self._unsaved:
            schedules.update(db, ((unsaved[name], self._schedules[name]) for name in sorted(unsaved)))
            unsaved.clear()
        if self._relabelled:
            labels.index_schedules(db, [self._schedules[name] for name in self._relabelled])
            self._relabelled.clear()
        if self.flow:
            if self.has_dependencies:
                dependencies.write_notes(db, self.flow)
            self.flow = FlowChanges()
        if self.locks_to_pass and self.has_dependencies:
            self.locks_to_pass -= dependencies.locks_with_notes(db, self.locks_to_pass)
        if self.locks_to_pass:
            runs.pass_locks(db, sorted(self.locks_to_pass))
            self.locks_to_pass.clear()
        if self.missed_slots or self.alerts or self.hooks:
            missed_slots.TABLE.add(db, self.missed_slots)
            alerts.TABLE.add(db, self.alerts)
            hooks.TABLE.add(db, self.hooks)
            for written in (self.missed_slots, self.alerts, self.hooks):
                written.clear()


class _RollBack(Exception):
    pass


@contextmanager
def unit_of_work(
    db: Database,
    actor: Actor,
    provider_results: ProviderResults | None = None,
    *,
    exclusive: bool = True,
    is_rehearsal: bool = False,
    now: Instant | None = None,
) -> Iterator[UnitOfWork]:
    """Its time is the state's, read once, unless `now` is given. Runners pass `exclusive=False`.

    A rehearsal takes no lock, and raises WriteAttempted if it turns out to need one.
    """
    with suppress(_RollBack), db.rehearsing() if is_rehearsal else db.writing(exclusive=exclusive):
        work = UnitOfWork(db, actor, db.now() if now is None else now, provider_results)
        yield work
        if work.dry_run or is_rehearsal:
            raise _RollBack
        work.flush()
        if work.events:
            work.events = events.TABLE.add(db, work.events)
            db.announce()
