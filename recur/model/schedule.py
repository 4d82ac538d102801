"""A schedule as the state holds it: its definition, its place in time, what holds it, and its health."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Self

from msgspec import Struct, field
from msgspec.structs import asdict

from recur.model.cause import BlackoutPeriod, DisabledPeriod, HaltPeriod, Interruption, PausePeriod
from recur.model.definition import Definition
from recur.model.job import Labels
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.run import RunState
from recur.model.timing import Instant, Slot, Spans, Timing
from recur.structs import Stored, replace


class Source(StrEnum):
    FILE = "file"
    DYNAMIC = "dynamic"


class ScheduleState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    BLACKOUT = "blackout"
    DISABLED = "disabled"
    HALTED = "halted"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    REMOVED = "removed"
    BROKEN = "broken"

    @property
    def is_on_schedule(self) -> bool:
        """It goes on with nobody's help."""
        return self in (ScheduleState.ACTIVE, ScheduleState.BLACKOUT)


PAUSED_STATES = (ScheduleState.PAUSED, ScheduleState.BLACKOUT, ScheduleState.DISABLED)


class Series(Struct, frozen=True, kw_only=True):
    """One life of a schedule. `recur restart` begins the next."""

    number: int = 1
    started_at: Instant
    run_count: int = 0
    cancellations: Mapping[int, Instant] = field(default_factory=dict)  # of this series and earlier ones


class AskProvider(Struct, frozen=True):
    """The next slot is not known yet: it is the provider's first after this instant."""

    after: Instant


class NoSlot(StrEnum):
    """Why a schedule has no next slot."""

    BOOT = "boot"  # it runs when a host boots
    FOLLOWER = "follower"  # it runs when its leader does
    FINISHED = "finished"  # its timing gives no more
    STOPPED = "stopped"  # it was cancelled or removed before that


Position = Slot | AskProvider | NoSlot


class StallKind(StrEnum):
    PROVIDER = "provider"
    INTERNAL = "internal"  # a bug in recur


class Stall(Stored, frozen=True):
    """A failure that keeps the cursor from moving. It is tried again, less and less often."""

    kind: StallKind
    cause: str
    failures: int = 1


class Skip(Stored, frozen=True, kw_only=True):
    """An operator's `recur skip`. It outlasts edits of the timing."""

    slots: Spans  # their identities
    is_of_dates: bool  # otherwise it covers a span of time
    by: str
    at: Instant


class Cursor(Struct, frozen=True, kw_only=True):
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


class PauseSource(StrEnum):
    """Of several pauses that have begun, the one whose source is first here is in force."""

    DISABLED = "disabled"  # `enabled: false`
    COMMAND = "command"
    ALL = "all"  # `pause --all`
    BLACKOUT = "blackout"


class Pause(Stored, frozen=True, kw_only=True):
    source: PauseSource = PauseSource.COMMAND
    by: str
    since: Instant  # in the future, while it is only planned
    until: Instant | None = None
    reason: str | None = None

    @property
    def is_by_operator(self) -> bool:
        """Only these can be resumed."""
        return self.source in (PauseSource.COMMAND, PauseSource.ALL)

    def is_over(self, instant: Instant) -> bool:
        return self.until is not None and self.until <= instant

    def as_cause(self, now: Instant) -> Interruption:
        end = min(now, self.until or now)
        if self.is_by_operator:
            return PausePeriod(start=self.since, end=end, by=self.by, reason=self.reason)
        period = BlackoutPeriod if self.source is PauseSource.BLACKOUT else DisabledPeriod
        return period(start=self.since, end=end)


class PauseRequest(Stored, frozen=True, kw_only=True):
    """A pause with its times as they were typed, since each schedule reads them in its own zone."""

    pause: Pause  # in a stored request, from the earliest of those starts to the latest of those ends
    made: Instant
    start: str | None = None
    end: str | Instant | None = None


class Hold(Struct, frozen=True, kw_only=True):
    """What keeps a schedule's due slots from running. `rules/holds.py` says which pause is in force."""

    pause: Pause | None = None  # the one in force
    other_pauses: tuple[Pause, ...] = ()  # those that are planned, and those that it covers
    blackout: tuple[str, ...] = ()  # its job's; only the present or the next period is among the pauses
    enabled_at: Instant | None = None  # when it was last enabled again
    halted_at: Instant | None = None  # its backlog passed `max_backlog`
    released: Interruption | None = None  # the last hold that ended, to explain the slots that it delayed

    @property
    def pauses(self) -> tuple[Pause, ...]:
        return (self.pause, *self.other_pauses) if self.pause else self.other_pauses

    @property
    def operator_pauses(self) -> list[Pause]:
        return [pause for pause in self.pauses if pause.is_by_operator]

    @property
    def planned_pause(self) -> Pause | None:
        """The first of an operator's that is not in force."""
        others = (pause for pause in self.other_pauses if pause.is_by_operator)
        return min(others, key=lambda pause: pause.since, default=None)

    @property
    def is_disabled(self) -> bool:
        return self.pause is not None and self.pause.source is PauseSource.DISABLED

    @property
    def changes_at(self) -> Instant | None:
        """When its pause ends, or else the next one begins."""
        if self.pause:
            return self.pause.until
        return min((pause.since for pause in self.other_pauses), default=None)

    def is_stale(self, now: Instant) -> bool:
        return (changes_at := self.changes_at) is not None and changes_at <= now

    def has_begun(self, pause: Pause, instant: Instant) -> bool:
        """A clock that is set back ends a blackout, but lifts no other pause."""
        return pause.since <= instant or (pause == self.pause and pause.source is not PauseSource.BLACKOUT)

    def as_cause(self, now: Instant) -> Interruption | None:
        if self.halted_at is not None:
            return HaltPeriod(start=self.halted_at, end=now)
        return self.pause.as_cause(now) if self.pause else None


class Health(Struct, frozen=True, kw_only=True):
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


class BaseSchedule(Struct, frozen=True, kw_only=True):
    """What the state knows of a schedule even when its definition can't be used."""

    name: str
    source: Source
    version: int = 1
    created: Instant
    updated_at: Instant = 0  # one in the future betrays a wrong clock
    removed: bool = False
    lock: str = ""  # that its runs take
    root: str | None = None  # of a follower: the schedule with a timing whose slots it has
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

    def due_time(self, slot: Instant) -> Instant:
        """The slot with its jitter."""
        return slot + self.cursor.jitter_offset

    def hold_as_cause(self, now: Instant) -> Interruption | None:
        """Its hold until now, with the earlier ones whose slots it still owes."""
        cause, oldest = self.hold.as_cause(now), self.next_run or self.ask_after
        return cause.joined(self.hold.released, self.due_time(oldest)) if cause and oldest else cause

    @property
    def may_be_overdue(self) -> bool:
        """Cancelling does not lift `expect_success_every` while the file still asks for it."""
        return (self.is_live or self.source is Source.FILE) and not (self.removed or self.hold.is_disabled)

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


class Schedule(BaseSchedule, frozen=True, kw_only=True):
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
        pause = self.hold.pause
        if pause and pause.source is not PauseSource.BLACKOUT:
            return ScheduleState.PAUSED if pause.is_by_operator else ScheduleState.DISABLED
        if self.hold.halted_at is not None:
            return ScheduleState.HALTED
        return ScheduleState.BLACKOUT if pause else ScheduleState.ACTIVE

    @property
    def slot_due(self) -> Instant | None:
        """When the cursor next needs a runner."""
        cursor, slot = self.cursor, self.next_run
        due = self.ask_after if slot is None else self.due_time(slot)
        if due is None or self.state is not ScheduleState.ACTIVE:
            return None
        return max(due, cursor.recheck_at or due)

    @property
    def due(self) -> Instant | None:
        """When anything about this schedule next needs a runner. Runners find work by this alone."""
        if not self.is_live or self.hold.is_disabled:
            return self.health.check_at if self.may_be_overdue else None
        # A finished schedule is not woken for a pause to begin; `holds.not_held` guards its last runs.
        hold_changes_at = self.hold.changes_at if self.hold.pause or not self.is_finished else None
        times = (self.slot_due, self.health.check_at, hold_changes_at)
        return min((time for time in times if time is not None), default=None)


class BrokenSchedule(BaseSchedule, frozen=True, kw_only=True):
    """It can't run until a sync repairs it. The parts of its definition that can't be read are None."""

    fault: str
    job: str
    definition: Definition | None
    overrides: KeyValues = NO_KEYS
    timing: Timing | None

    @classmethod
    def of(cls, schedule: Schedule, fault: str) -> Self:
        return cls(**asdict(schedule), job=schedule.job, fault=fault)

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
