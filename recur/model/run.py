"""What becomes of slots: runs with their attempts and hooks, and records of the slots that got no run."""

from enum import StrEnum

from msgspec import Struct

from recur.model.cause import ByCommand, Cause
from recur.model.job import DEFAULT_QUEUE, Arguments, Command, HookName, Labels
from recur.model.timing import Instant, Slot, Timing
from recur.structs import Stored


class RunState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    BLOCKED = "blocked"  # by an upstream; it goes on if that is repaired


class Origin(StrEnum):
    SCHEDULE = "schedule"
    CATCH_UP = "catch-up"
    TRIGGER = "trigger"
    BACKFILL = "backfill"


class Reason(StrEnum):
    """Why a run, or an attempt, did not succeed."""

    EXIT = "exit"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    MEMORY = "memory"  # the OOM killer ended it
    SHUTDOWN = "shutdown"  # it was stopped with the system
    START = "start"  # it could not be started
    INTERRUPTED = "interrupted"  # nobody saw it end
    CANCELLED = "cancelled"
    REPLACED = "replaced"  # under `overlap: replace`
    DISCARDED = "discarded"  # by `resume --skip`
    REMOVED = "removed"  # with its schedule or its job
    OVERLAP = "overlap"
    UPSTREAM = "upstream"
    CONDITION = "condition"  # its `only_if` said no
    EXPIRED = "expired"  # a one-off that was later than `max_age`
    RESTORED = "restored"  # it was pending in a backup, and may have run since


class LockState(StrEnum):
    """Where an unfinished run stands with its lock."""

    HOLDING = "holding"
    WAITING = "waiting"
    PAUSED = "paused"  # it is out of the queue until its schedule is resumed
    UPSTREAM = "upstream"  # it is out of the queue until its upstreams have succeeded


class Run(Struct, frozen=True, kw_only=True):
    id: int = 0  # until it is stored
    schedule: str | None  # None when a job was triggered by its own name
    series: int
    job: str
    slot: Slot
    origin: Origin
    created: Instant
    number: int = 0  # in the series
    since: Slot | None = None  # its window is from here to its slot
    missed: int = 0  # the other slots that it stands for
    state: RunState = RunState.PENDING
    reason: Reason | None = None
    blocker: int | None = None  # the run that it was skipped behind, replaced by, blocked by or awaits
    awaits: str | None = None  # the upstream that keeps it from starting, while that may yet change
    head: int | None = None  # of a follower: the run that began its flow
    covered_by: int | None = None  # it was skipped for overlap, and this later run stands for it
    lock: str = ""
    lock_state: LockState | None = None  # None while it is booked, and once it has finished
    queue: str = DEFAULT_QUEUE
    host: str | None = None  # the only host that may run it
    always_queue: bool = False  # it waits for its lock, and is never skipped or replaced
    in_backlog: bool = False  # fresh slots get room before it; if booked, it is set aside for its lock
    ready_at: Instant = 0  # it starts no sooner; this also orders the runs that wait
    attempts: int = 0
    attempts_before_requeue: int = 0
    condition_deadline: Instant | None = None  # its `only_if` has said no, and is asked again until then
    stop_reason: Reason | None = None  # it was asked to stop while running
    ended: Instant | None = None

    # Of a one-off:
    is_one_off: bool = False  # it was booked, unlike a plain trigger of a job
    key: str | None = None  # no other run of its job has it
    args: Arguments | None = None  # in place of its job's
    labels: Labels | None = None

    @property
    def name(self) -> str:
        return self.schedule or self.job

    @property
    def is_unfinished(self) -> bool:
        return self.state in (RunState.PENDING, RunState.RUNNING)

    @property
    def is_condition_skip(self) -> bool:
        """It had nothing to do, so it leaves no gap."""
        return self.state is RunState.SKIPPED and self.reason is Reason.CONDITION

    @property
    def flow(self) -> int:
        """The id that it shares with its leader and its followers."""
        return self.head or self.id

    @property
    def is_held_up(self) -> bool:
        """It waits for an upstream, or is blocked by one and will go on once that is repaired."""
        return self.lock_state is LockState.UPSTREAM or (self.state is RunState.BLOCKED and bool(self.awaits))

    @property
    def is_overlap_skip(self) -> bool:
        return self.state is RunState.SKIPPED and self.reason is Reason.OVERLAP

    @property
    def is_booked(self) -> bool:
        """It is a one-off that no runner has let in yet."""
        return self.state is RunState.PENDING and self.lock_state is None

    @property
    def is_scheduled(self) -> bool:
        """Nobody asked for it by hand, so a pause holds it."""
        return self.origin in (Origin.SCHEDULE, Origin.CATCH_UP)


class Invocation(Stored, frozen=True, kw_only=True):
    """What an attempt ran. The job may have been edited since."""

    command: Command | None = None
    call: str | None = None
    args: Arguments | None = None
    cwd: str | None = None
    user: str | None = None


class Attempt(Struct, frozen=True, kw_only=True):
    run: int
    number: int
    key: str  # names its process in the spool
    runner: str  # the one that follows it now
    host: str
    started: Instant
    ran: Invocation
    lock: str | None  # None when it was free to overlap
    is_check: bool = False  # it runs the `only_if`, and is kept only if the job does not follow
    deadline: Instant | None = None
    ended: Instant | None = None
    exit_code: int | None = None
    reason: Reason | None = None
    detail: str | None = None
    released: bool = False  # given up on while its host was silent; its true end may yet arrive
    pid: int | None = None  # stored only for other hosts, which can't read it in the spool
    survivor: int | None = None  # a process group of it that has outlived SIGKILL
    cpu_seconds: float | None = None
    peak_memory: int | None = None  # bytes
    result: str | None = None  # what its call returned, as JSON
    exception: str | None = None  # what its call raised: the type and the message


class HookCall(Struct, frozen=True, kw_only=True):
    """A hook that is owed or, once it has a key, running."""

    id: int = 0
    run: int
    attempt: int
    hook: HookName
    queue: str
    key: str | None = None
    runner: str | None = None
    deadline: Instant | None = None
    survivor: int | None = None  # a process group of it that has outlived SIGKILL


class ProcessRef(Struct, frozen=True):
    """Ties a process to the attempt, or the hook, that it is."""

    key: str
    run: int
    attempt: int
    hook: HookCall | None = None

    @classmethod
    def of(cls, attempt: Attempt) -> "ProcessRef":
        return cls(attempt.key, attempt.run, attempt.number)

    @property
    def owner(self) -> str:
        """The runner that started it."""
        return self.key.rpartition("-")[0]


class MissReason(StrEnum):
    MISSED = "missed"  # under `misfire: skip`
    COALESCED = "coalesced"  # under `misfire: once`; one run stands for them
    EXPIRED = "expired"  # older than `max_age`
    OVERFLOW = "overflow"  # past `max_backlog`, under `overflow: drop-oldest`
    DISCARDED = "discarded"  # by an operator's command, or an edit of the timing
    REMOVED = "removed"  # while the schedule was out of the file
    FINISHED = "finished"  # after its end, which was later moved
    UNKNOWN = "unknown"  # owed when a backup was restored, so they may have run


class MissedSlots(Struct, frozen=True, kw_only=True):
    """Slots that have no run of their own: `first`, and every slot of `timing` from there to `last`."""

    id: int = 0
    schedule: str
    series: int
    first: Slot
    last: Slot
    size: int
    exact: bool  # otherwise there are at least `size`
    reason: MissReason
    cause: Cause | None
    timing: Timing
    recorded: Instant
    run: int | None = None  # the run that stands for them

    @property
    def is_skip(self) -> bool:
        return isinstance(self.cause, ByCommand) and self.cause.action == ByCommand.SKIP

    @property
    def is_open_ended(self) -> bool:
        """Its provider did not list all of them. `last` is then the end of the time, and no slot."""
        return bool(self.timing.provided) and self.last > self.timing.provided[-1]

    @property
    def last_known(self) -> Slot:
        return self.timing.provided[-1] if self.is_open_ended else self.last
