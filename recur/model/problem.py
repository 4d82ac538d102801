"""What can be wrong with a schedule, or with the state as a whole. `rules/health.py` decides which apply."""

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from recur.model.flow import Holdup
from recur.model.job import HookName
from recur.model.run import Attempt, Run
from recur.model.schedule import PauseSource
from recur.model.timing import Instant
from recur.model.trouble import Failure


class ProblemKind(StrEnum):
    """The values are public: JSON and metrics call them kinds of trouble."""

    NO_RUNNER = "no-runner"
    SILENT = "silent"
    FROZEN = "frozen"
    FILE_DIFFERS = "file-differs"
    SYNC_REFUSED = "sync-refused"
    ALERTS = "alerts"
    UNKILLABLE = "unkillable"
    BROKEN = "broken"
    HALTED = "halted"
    FAILING = "failing"
    OVERDUE = "overdue"
    PROVIDER = "provider"
    INTERNAL = "internal"
    CLOCK = "clock"
    HOLIDAYS = "holidays"
    LATE = "late"
    UNSERVED = "unserved"
    HUNG = "hung"
    STARVED = "starved"
    RETRYING = "retrying"
    HOOK = "hook"
    BLOCKED = "blocked"


class NoRunner(Struct, frozen=True, kw_only=True):
    kind: ClassVar = ProblemKind.NO_RUNNER
    queue: str | None = None  # set when runners are up, but none serves this queue
    host: str | None = None  # set when only a runner on this host will do
    has_temporary: bool = False  # one is up that ends with its own run
    moved_to: str | None = None  # the state goes on in this copy, so runners refuse it


class SilentRunner(Struct, frozen=True, kw_only=True):
    kind: ClassVar = ProblemKind.SILENT
    runner: str
    host: str
    seen: Instant
    running: int


class FrozenRunner(Struct, frozen=True, kw_only=True):
    """A runner of this host is stopped, as by Ctrl-Z or SIGSTOP."""

    kind: ClassVar = ProblemKind.FROZEN
    runner: str
    host: str
    pid: int


class FileDiffers(Struct, frozen=True, kw_only=True):
    """A runner's copy of the file is not the one last synced."""

    kind: ClassVar = ProblemKind.FILE_DIFFERS
    host: str


class SyncRefused(Struct, frozen=True, kw_only=True):
    kind: ClassVar = ProblemKind.SYNC_REFUSED
    time: Instant
    cause: str


class UndeliveredAlerts(Struct, frozen=True, kw_only=True):
    kind: ClassVar = ProblemKind.ALERTS
    count: int
    error: str  # of one of them
    fix: str | None = None  # of that error


class Unkillable(Struct, frozen=True, kw_only=True):
    """A process group has outlived SIGKILL. This is of the state, since a run need not have a schedule."""

    kind: ClassVar = ProblemKind.UNKILLABLE
    run: int
    schedule: str | None
    job: str
    hook: HookName | None  # None when it is the run's attempt
    host: str
    group: int


class Broken(Struct, frozen=True, kw_only=True):
    kind: ClassVar = ProblemKind.BROKEN
    schedule: str
    cause: str


class Halted(Struct, frozen=True, kw_only=True):
    """It owes more than `max_backlog` runs."""

    kind: ClassVar = ProblemKind.HALTED
    schedule: str
    since: Instant


class HeldUp(Struct, frozen=True, kw_only=True):
    """A run is blocked, and no later one has succeeded; or it has waited an hour for a paused upstream."""

    kind: ClassVar = ProblemKind.BLOCKED
    schedule: str
    run: int
    is_waiting: bool
    holdup: Holdup
    others: tuple[str, ...] = ()  # the schedules that it is reported for as well
    earlier: frozenset[Holdup] = frozenset()  # of the runs blocked before it, since the last success


class Failing(Struct, frozen=True, kw_only=True):
    """A run has failed, and none has succeeded since."""

    kind: ClassVar = ProblemKind.FAILING
    schedule: str
    run: int
    failures: int  # in a row
    attempt: Attempt | None  # the run's last, unless it is pruned
    last_line: str  # of that attempt's output
    is_requeued: bool
    blocks: HeldUp | None = None  # where the two are reported as one


class Overdue(Struct, frozen=True, kw_only=True):
    """No success within `expect_success_every`."""

    kind: ClassVar = ProblemKind.OVERDUE
    schedule: str
    last_success: Instant | None
    is_cancelled: bool = False


class ProviderFailing(Struct, frozen=True, kw_only=True):
    kind: ClassVar = ProblemKind.PROVIDER
    schedule: str
    error: str
    retry_at: Instant | None


class InternalFault(Struct, frozen=True, kw_only=True):
    """A bug in recur keeps its slots from being planned."""

    kind: ClassVar = ProblemKind.INTERNAL
    schedule: str
    error: str
    retry_at: Instant | None


class WrongClock(Struct, frozen=True, kw_only=True):
    """It was last written at a time that is still to come."""

    kind: ClassVar = ProblemKind.CLOCK
    schedule: str
    written_at: Instant


class HolidaysRunOut(Struct, frozen=True, kw_only=True):
    """Its slots reach, or soon will, a year whose holidays the installed package lacks."""

    kind: ClassVar = ProblemKind.HOLIDAYS
    schedule: str
    code: str
    last_year: int


class Late(Struct, frozen=True, kw_only=True):
    """Runners are up, and none has taken its due slot."""

    kind: ClassVar = ProblemKind.LATE
    schedule: str
    due: Instant


class Unserved(Struct, frozen=True, kw_only=True):
    """It has a pending run in a queue that no runner serves."""

    kind: ClassVar = ProblemKind.UNSERVED
    run: int
    queue: str


class Hung(Struct, frozen=True, kw_only=True):
    """A run with no `timeout` has gone on far longer than its schedule and its history allow."""

    kind: ClassVar = ProblemKind.HUNG
    run: int  # the oldest such
    since: Instant
    replaced: int  # the runs before it that were replaced in a row; `since` is then that of the first
    longest_success: float | None  # in seconds
    others: int  # hung runs


class Starved(Struct, frozen=True, kw_only=True):
    """A run is first in line, and has waited an hour for room or for a lock."""

    kind: ClassVar = ProblemKind.STARVED
    run: int
    since: Instant
    queue: str
    lock: str
    behind: int | None  # the run that holds that lock; None if it waits for room
    behind_name: str | None


class PassedOver(Struct, frozen=True, kw_only=True):
    """Its latest runs were all skipped behind those of another schedule or job."""

    kind: ClassVar = ProblemKind.STARVED
    newest: Run
    count: int
    since: Instant

    @property
    def run(self) -> int:
        return self.newest.id


class Retrying(Struct, frozen=True, kw_only=True):
    """A run has failed and been tried again for so long that people can't wait for its last attempt."""

    kind: ClassVar = ProblemKind.RETRYING
    run: int
    since: Instant  # its first failure
    failures: int


class HookFailing(Struct, frozen=True, kw_only=True):
    """A hook has failed, and has not succeeded since."""

    kind: ClassVar = ProblemKind.HOOK
    name: str  # of its schedule, or else its job
    failure: Failure


class UnscheduledFailing(Struct, frozen=True, kw_only=True):
    """A run with no schedule has failed, and the same work has not succeeded since."""

    kind: ClassVar = ProblemKind.FAILING
    failure: Failure  # the job's newest
    others: int
    is_requeued: bool


RunProblem = Hung | Retrying | Starved | PassedOver | Unserved | HookFailing | UnscheduledFailing


class JobProblem(Struct, frozen=True):
    """A problem of a job's runs that have no schedule. It is listed with those of the state."""

    job: str
    problem: RunProblem

    @property
    def kind(self) -> ProblemKind:
        kind: ProblemKind = self.problem.kind
        return kind

    @property
    def run(self) -> int:
        problem = self.problem
        return problem.failure.run if isinstance(problem, HookFailing | UnscheduledFailing) else problem.run


StateProblem = (
    NoRunner
    | SilentRunner
    | FrozenRunner
    | FileDiffers
    | SyncRefused
    | UndeliveredAlerts
    | Unkillable
    | JobProblem
)
ScheduleProblem = (
    Broken
    | Halted
    | Failing
    | Overdue
    | ProviderFailing
    | InternalFault
    | WrongClock
    | HolidaysRunOut
    | Late
    | HeldUp
    | RunProblem
)
Problem = StateProblem | ScheduleProblem


class Paused(Struct, frozen=True, kw_only=True):
    """Not a problem, since someone asked for it, but it blocks slots and runs as some problems do."""

    kind: ClassVar = "paused"
    schedule: str
    source: PauseSource = PauseSource.COMMAND
    by: str
    since: Instant
    until: Instant | None
    reason: str | None


Blocker = Broken | Paused | Halted | NoRunner | ProviderFailing | InternalFault
"""What keeps a schedule's due slots from becoming runs."""
