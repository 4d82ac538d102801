"""What people and monitors are to be told, and where."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct, field

from recur.model.job import Target
from recur.model.timing import Instant
from recur.structs import Stored


class AlertKind(StrEnum):
    FAILED = "failed"
    REMINDER = "reminder"
    RECOVERED = "recovered"
    HALTED = "halted"
    BROKEN = "broken"
    MISSED = "missed"
    OVERDUE = "overdue"
    PROVIDER = "provider"
    INTERNAL = "internal"
    SILENT = "silent"
    RESTORED = "restored"
    HOOK = "hook"
    # Each of these has the value of the ProblemKind that it tells of.
    HUNG = "hung"
    STARVED = "starved"
    BLOCKED = "blocked"
    RETRYING = "retrying"
    UNKILLABLE = "unkillable"
    HOLIDAYS = "holidays"
    CLOCK = "clock"
    LATE = "late"
    UNSERVED = "unserved"
    SYNC_REFUSED = "sync-refused"
    FILE_DIFFERS = "file-differs"
    ALERTS = "alerts"

    OUTPUT = "output"
    PING = "ping"
    TEST = "test"


class PingSignal(StrEnum):
    START = "start"
    SUCCESS = "success"
    FAIL = "fail"


class Address(Stored, frozen=True, kw_only=True):
    """A target, with the job keys that say where and as whom to send to it."""

    target: Target
    env: Mapping[str, str] = field(default_factory=dict)
    env_file: tuple[str, ...] = ()
    cwd: str = "/"
    shell: tuple[str, ...] | None = None
    user: str | None = None
    reached: tuple[str, ...] = ()  # digests of the target's recipients who have this alert already


class Alert(Struct, frozen=True, kw_only=True):
    """One thing to tell one target, kept until it is delivered."""

    id: int = 0
    created: Instant
    due: Instant  # while it is leased, the end of the lease
    kind: AlertKind
    schedule: str | None
    run: int | None
    address: Address
    channel: str  # alerts that share it go to one receiver, in order
    title: str  # of a ping, its PingSignal
    body: str
    tries: int = 0
    error: str | None = None
    error_fix: str | None = None
    notifier: str | None = None  # the one that has leased it
