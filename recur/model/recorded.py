"""What the state records. Each class is a table, and each field a column."""

from typing import Literal, NamedTuple

from recur.model.declared import Hook, Instant, Keys, Slot

Source = Literal["file", "dynamic"]
ScheduleState = Literal["active", "paused", "halted", "finished", "cancelled", "removed", "broken"]
RunState = Literal["pending", "running", "succeeded", "failed", "cancelled", "skipped"]
Origin = Literal["schedule", "catch-up", "trigger", "backfill"]
Level = Literal["info", "warning", "error"]

Line = Literal["turn", "waiting", "held"]
"""Where an unfinished run stands under its lock: it has the lock, waits for it, or is held by a pause."""

RangeReason = Literal[
    "missed",  # under `misfire: skip`
    "coalesced",  # under `misfire: once`; one run stands for them
    "expired",  # older than `max_age`
    "overflow",  # past `max_backlog`, under `overflow: drop-oldest`
    "discarded",  # by an operator's command, or an edit of the timing
    "removed",  # while the schedule was out of the file
    "finished",  # after its end, which was later moved
]

UNREADABLE = "unreadable"
"""The key that the store puts in place of a value that it can't read."""
UNREADABLE_DEFINITION = "its stored definition can't be read"


class Schedule(NamedTuple):
    name: str
    job: str
    source: Source
    declared: Keys  # the timing as the file, or `recur add`, gave it
    job_keys: Keys  # laid over a shared job's
    overrides: Keys  # set by `recur reschedule`; None unsets a key
    timing: Keys  # declared, with overrides, settled
    created: Instant
    began: Instant  # this series
    cancelled: Keys  # when each cancelled series was cancelled, by its number
    version: int = 1
    series: int = 1
    run_count: int = 0
    touched: Instant = 0  # the last write; one in the future betrays a wrong clock

    cursor: Slot | None = None
    jitter_offset: float = 0  # this schedule's own offset
    grace_from: Instant = 0  # when a rebase or a calendar put the cursor in the past; grace starts here
    timing_since: Instant = 0  # slots from here on came from today's timing
    accounted_through: Slot | None = None  # the latest slot of this series that has a run or a range
    pruned: Slot | None = None  # the latest slot whose record was pruned
    revisit: Instant | None = None  # nothing more can be done about the cursor before this

    awaiting: int | None = None  # under `misfire: all`, the run that must start before the next is made
    backlog: Slot | None = None  # the newest slot of the backlog that was last reported
    approved: Slot | None = None  # the newest slot of the backlog that an operator approved
    held_back: Keys | None = None  # the pause or halt that was last released, to explain missed slots

    ask_after: Instant | None = None  # the cursor is unknown: it is the provider's first slot after this
    provider_queue: str | None = None  # only runners that serve it are sure to have the provider's code
    provider_error: str | None = None
    provider_failures: int = 0

    pause: Keys | None = None  # by, from, until, reason, all
    halted: Instant | None = None
    finished: bool = False
    removed: bool = False
    fault: str | None = None

    last_run: int | None = None
    recent: str = ""  # a letter of RESULT_LETTERS for each recent result, oldest first
    succeeded: Instant | None = None
    failures: int = 0  # in a row
    failed_run: int | None = None
    overdue: bool = False  # no success within `expect_success_every`
    told: Instant | None = None  # when people last heard that it is failing or overdue
    told_missed: Instant | None = None
    health_due: Instant | None = None  # when its health next needs a look

    def is_cancelled(self, series: int) -> bool:
        return str(series) in self.cancelled

    def next_version(self) -> "Schedule":
        return self._replace(version=self.version + 1)

    def has_ended(self, series: int) -> bool:
        """Whether that series may have no more attempts."""
        return self.removed or self.is_cancelled(series)

    @property
    def runs_left(self) -> int | None:
        max_runs: int | None = self.timing.get("max_runs")
        return None if max_runs is None else max(max_runs - self.run_count, 0)

    @property
    def damage(self) -> str | None:
        """What is plainly wrong with the stored row, even before a runner has tripped on it."""
        is_damaged = (
            UNREADABLE in self.timing
            or UNREADABLE in self.declared
            or UNREADABLE in self.overrides
            or UNREADABLE in self.job_keys
        )
        return self.fault or (UNREADABLE_DEFINITION if is_damaged else None)

    @property
    def state(self) -> ScheduleState:
        if self.removed:
            return "removed"
        if self.cancelled and self.is_cancelled(self.series):
            return "cancelled"
        if self.damage:
            return "broken"
        if self.finished:
            return "finished"
        if self.pause:
            return "paused"
        return "active" if self.halted is None else "halted"

    @property
    def zone(self) -> str:
        return str(self.timing.get("timezone", "UTC"))

    @property
    def slot_due(self) -> Instant | None:
        """When the cursor next needs a runner."""
        due = self.ask_after if self.cursor is None else self.cursor + self.jitter_offset
        return None if due is None or self.state != "active" else max(due, self.revisit or due)

    @property
    def due(self) -> Instant | None:
        """When anything about this schedule next needs a runner. Runners find work by this alone."""
        state = self.state
        if state in ("removed", "cancelled", "broken"):
            return self.touched if state == "broken" and not self.fault else None  # to tell of it, once
        times = (self.slot_due, self.health_due, self.pause and self.pause.get("until"))
        return min((time for time in times if isinstance(time, int | float)), default=None)


RESULT_LETTERS: dict[RunState, str] = {"succeeded": "s", "failed": "f", "cancelled": "c", "skipped": "k"}


class Run(NamedTuple):
    id: int
    schedule: str | None  # None when a job was triggered by its own name
    series: int
    job: str
    slot: Slot
    origin: Origin
    created: Instant
    number: int = 0  # in the series
    since: Slot | None = None
    missed: int = 0  # the other slots that it stands for
    state: RunState = "pending"
    reason: str | None = None
    blocker: int | None = None  # the run that it was skipped behind, or replaced by
    lock: str = ""
    queue: str = "default"
    host: str | None = None  # the only host that may run it
    line: Line | None = None
    patient: bool = False  # it waits its turn, and is never skipped or replaced
    ready: Instant = 0  # it starts no sooner; also its place in line
    attempts: int = 0
    renewed: int = 0  # attempts made before it was last requeued
    stop: Literal["cancelled", "replaced"] | None = None  # asked to stop while running
    ended: Instant | None = None

    @property
    def unfinished(self) -> bool:
        return self.state in ("pending", "running")


class Attempt(NamedTuple):
    run: int
    number: int
    key: str  # its process, in the spool
    runner: str  # who follows it now
    host: str
    started: Instant
    ran: Keys  # command or call, args, cwd
    lock: str | None  # None when it was free to overlap
    deadline: Instant | None = None
    ended: Instant | None = None
    exit_code: int | None = None
    reason: str | None = None
    detail: str | None = None
    released: bool = False  # given up on while its host was silent; its true end may yet arrive


class HookCall(NamedTuple):
    """A hook that is owed, or running."""

    id: int
    run: int
    attempt: int
    hook: Hook
    queue: str
    key: str | None = None
    runner: str | None = None
    deadline: Instant | None = None


class Range(NamedTuple):
    """Slots that have no run of their own: `first`, and every slot of `timing` from there to `last`."""

    id: int
    schedule: str
    series: int
    first: Slot
    last: Slot
    size: int
    exact: bool  # otherwise `size` reads "at least"
    reason: RangeReason
    cause: Keys  # kind, and what belongs to it: from, to, by, reason, action
    timing: Keys
    recorded: Instant
    run: int | None = None  # the run that stands for them


class Event(NamedTuple):
    id: int
    time: Instant
    kind: str
    level: Level
    schedule: str | None
    run: int | None
    actor: str
    message: str
    data: Keys


class Alert(NamedTuple):
    """One thing to tell one target, kept until it is delivered."""

    id: int
    created: Instant
    due: Instant
    kind: str  # failed, reminder, recovered, halted, broken, missed, overdue, provider, silent, ping
    schedule: str | None
    run: int | None
    target: Keys  # {"url": …} or {"command": …}, with ${VAR} not yet filled in
    context: Keys  # the job keys that say where and as whom to send it
    title: str  # for a ping: start, success or fail
    body: str
    tries: int = 0
    error: str | None = None
    channel: str = ""  # alerts that share it go to one receiver, in order
    courier: str | None = None  # who is sending it; `due` is then the end of the lease


class Runner(NamedTuple):
    id: str
    host: str
    pid: int
    started: Instant
    seen: Instant
    serves: Keys  # queues (all, when absent); `only`, the one run that it was started for
    fingerprint: str | None = None  # of its copy of the file
    stopped: Instant | None = None
    told_silent: bool = False

    @property
    def queues(self) -> list[str] | None:
        """None when it serves them all."""
        queues: list[str] | None = self.serves.get("queues")
        return queues

    def takes(self, queue: str) -> bool:
        return self.queues is None or queue in self.queues

    @property
    def keeps_schedules(self) -> bool:
        return "only" not in self.serves
