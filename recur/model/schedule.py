"""A schedule as the state holds it: its definition, its place in time, what holds it, and its health."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from recur.model.cause import HaltPeriod, Interruption, PausePeriod
from recur.model.definition import Definition
from recur.model.job import Labels
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.run import RunState
from recur.model.timing import Instant, Slot, Spans, Timing


class Source(StrEnum):
    FILE = "file"
    DYNAMIC = "dynamic"


class ScheduleState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    HALTED = "halted"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    REMOVED = "removed"
    BROKEN = "broken"


@dataclass(frozen=True, kw_only=True)
class Series:
    """One life of a schedule. `recur restart` begins the next."""

    number: int = 1
    started_at: Instant
    run_count: int = 0
    cancellations: Mapping[int, Instant] = field(default_factory=dict)  # of this series and earlier ones


@dataclass(frozen=True)
class AskProvider:
    """The next slot is not known yet: it is the provider's first after this instant."""

    after: Instant


class NoSlot(StrEnum):
    """Why a schedule has no next slot."""

    BOOT = "boot"  # it runs when a host boots
    FINISHED = "finished"  # its timing gives no more
    STOPPED = "stopped"  # it was cancelled or removed before that


Position = Slot | AskProvider | NoSlot


class StallKind(StrEnum):
    PROVIDER = "provider"
    INTERNAL = "internal"  # a bug in recur


@dataclass(frozen=True)
class Stall:
    """A failure that keeps the cursor from moving. It is tried again, less and less often."""

    kind: StallKind
    cause: str
    failures: int = 1


@dataclass(frozen=True, kw_only=True)
class Skip:
    """An operator's `recur skip`. It outlasts edits of the timing."""

    slots: Spans  # their identities
    is_of_dates: bool  # otherwise it covers a span of time
    by: str
    at: Instant


@dataclass(frozen=True, kw_only=True)
class Cursor:
    """How far a schedule has come along its slots."""

    position: Position  # the oldest slot that it has yet to deal with
    handled: Spans = ()  # the identities that have run or have a record, or have gone by
    skips: tuple[Skip, ...] = ()
    jitter_offset: float = 0  # how long after each slot its run starts
    grace_from: Instant = 0  # when an edit put the position in the past; grace starts here
    timing_since: Instant = 0  # slots from here on came from today's timing
    accounted_through: Slot | None = None  # the latest slot of this series that has a record, skips aside
    pruned_through: Slot | None = None  # the latest slot whose record was pruned
    has_skipped: bool = False  # for overlap, since its last run; the next run stands for those slots
    recheck_at: Instant | None = None  # nothing more can be done before this
    stall: Stall | None = None
    provider_queue: str | None = None  # only runners that serve it are sure to have the provider's code

    # Under `misfire: all`:
    awaited_run: int | None = None  # it must start before the next run is made
    reported_backlog: Slot | None = None  # the newest slot of the backlog that was last warned of
    approved_backlog: Slot | None = None  # the newest slot that an operator agreed to run


@dataclass(frozen=True, kw_only=True)
class Pause:
    by: str
    since: Instant
    until: Instant | None = None
    reason: str | None = None
    of_all: bool = False  # by `pause --all`


@dataclass(frozen=True, kw_only=True)
class Hold:
    """What keeps a schedule's due slots from running."""

    pause: Pause | None = None
    halted_at: Instant | None = None  # its backlog passed `max_backlog`
    released: Interruption | None = None  # the last hold that ended, to explain the slots that it delayed

    def as_cause(self, now: Instant) -> Interruption | None:
        if self.halted_at is not None:
            return HaltPeriod(start=self.halted_at, end=now)
        if pause := self.pause:
            return PausePeriod(start=pause.since, end=now, by=pause.by, reason=pause.reason)
        return None


@dataclass(frozen=True, kw_only=True)
class Health:
    """How a schedule's runs have gone, and what people have been told of it."""

    last_run: int | None = None
    recent: tuple[RunState, ...] = ()  # oldest first
    last_success_at: Instant | None = None
    failures: int = 0  # in a row
    failed_run: int | None = None
    overdue: bool = False  # no success within `expect_success_every`
    check_at: Instant | None = None  # its next reminder, or its next deadline for a success
    last_alert_at: Instant | None = None  # that it is failing or overdue
    last_missed_alert_at: Instant | None = None
    fault_reported: bool = False  # that it is broken


@dataclass(frozen=True, kw_only=True)
class BaseSchedule:
    """What the state knows of a schedule even when its definition can't be used."""

    name: str
    source: Source
    version: int = 1
    created: Instant
    updated_at: Instant = 0  # one in the future betrays a wrong clock
    removed: bool = False
    lock: str = ""  # that its runs take
    labels: Labels = field(default_factory=dict)  # its own and its job's
    series: Series
    cursor: Cursor
    hold: Hold = Hold()
    health: Health = Health()

    @property
    def next_run(self) -> Slot | None:
        position = self.cursor.position
        return position if isinstance(position, int) else None

    @property
    def ask_after(self) -> Instant | None:
        position = self.cursor.position
        return position.after if isinstance(position, AskProvider) else None

    @property
    def is_finished(self) -> bool:
        return self.cursor.position is NoSlot.FINISHED

    @property
    def is_cancelled(self) -> bool:
        return self.series.number in self.series.cancellations

    @property
    def is_live(self) -> bool:
        return not (self.removed or self.is_cancelled)

    def has_ended(self, series: int) -> bool:
        """Whether that series may have no more attempts."""
        return self.removed or series in self.series.cancellations

    def next_version(self) -> Self:
        return replace(self, version=self.version + 1)

    def moved_to(self, position: Position) -> Self:
        return replace(self, cursor=replace(self.cursor, position=position))

    def rechecked_at(self, instant: Instant | None) -> Self:
        return replace(self, cursor=replace(self.cursor, recheck_at=instant))

    def accounting_for(self, slot: Slot) -> Self:
        """The slot has just been given a record."""
        latest = self.cursor.accounted_through
        if latest is not None and latest >= slot:
            return self
        return replace(self, cursor=replace(self.cursor, accounted_through=slot))

    def with_last_run(self, run_id: int) -> Self:
        return replace(self, health=replace(self.health, last_run=run_id))

    def stopped(self) -> Self:
        """With no slot to come, and so no backlog to be halted for."""
        schedule = replace(self, hold=replace(self.hold, halted_at=None))
        return schedule if self.is_finished else schedule.moved_to(NoSlot.STOPPED)

    def _ended_state(self) -> ScheduleState | None:
        if self.removed:
            return ScheduleState.REMOVED
        return ScheduleState.CANCELLED if self.is_cancelled else None


@dataclass(frozen=True, kw_only=True)
class Schedule(BaseSchedule):
    definition: Definition
    overrides: KeyValues = NO_KEYS  # set by `recur reschedule`
    timing: Timing  # the definition's, with the overrides, as it was saved

    @property
    def job(self) -> str:
        return self.definition.job

    @property
    def zone(self) -> str:
        return self.timing.timezone

    @property
    def runs_left(self) -> int | None:
        max_runs = self.timing.max_runs
        return None if max_runs is None else max(max_runs - self.series.run_count, 0)

    @property
    def state(self) -> ScheduleState:
        if ended := self._ended_state():
            return ended
        if self.is_finished:
            return ScheduleState.FINISHED
        if self.hold.pause:
            return ScheduleState.PAUSED
        return ScheduleState.ACTIVE if self.hold.halted_at is None else ScheduleState.HALTED

    @property
    def slot_due(self) -> Instant | None:
        """When the cursor next needs a runner."""
        cursor, slot = self.cursor, self.next_run
        due = self.ask_after if slot is None else slot + cursor.jitter_offset
        if due is None or self.state is not ScheduleState.ACTIVE:
            return None
        return max(due, cursor.recheck_at or due)

    @property
    def due(self) -> Instant | None:
        """When anything about this schedule next needs a runner. Runners find work by this alone."""
        if not self.is_live:
            return None
        pause = self.hold.pause
        times = (self.slot_due, self.health.check_at, pause.until if pause else None)
        return min((time for time in times if time is not None), default=None)


@dataclass(frozen=True, kw_only=True)
class BrokenSchedule(BaseSchedule):
    """It can't run until a sync repairs it. The parts of its definition that can't be read are None."""

    fault: str
    job: str
    definition: Definition | None
    overrides: KeyValues = NO_KEYS
    timing: Timing | None

    @classmethod
    def of(cls, schedule: Schedule, fault: str) -> Self:
        return cls(**vars(schedule), job=schedule.job, fault=fault)

    @property
    def zone(self) -> str:
        return self.timing.timezone if self.timing else "UTC"

    @property
    def state(self) -> ScheduleState:
        return self._ended_state() or ScheduleState.BROKEN

    @property
    def due(self) -> Instant | None:
        """A runner reports it once."""
        return self.updated_at if self.is_live and not self.health.fault_reported else None


AnySchedule = Schedule | BrokenSchedule
