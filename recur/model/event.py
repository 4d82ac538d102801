"""What happened, and who did it."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from recur.model.timing import Instant


class Level(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class EventKind(StrEnum):
    SCHEDULE_ADDED = "schedule.added"
    SCHEDULE_UPDATED = "schedule.updated"
    SCHEDULE_RECALCULATED = "schedule.recalculated"
    SCHEDULE_REBASED = "schedule.rebased"
    SCHEDULE_ADOPTED = "schedule.adopted"
    SCHEDULE_RENAMED = "schedule.renamed"
    SCHEDULE_REMOVED = "schedule.removed"
    SCHEDULE_PAUSED = "schedule.paused"
    SCHEDULE_RESUMED = "schedule.resumed"
    SCHEDULE_RESCHEDULED = "schedule.rescheduled"
    SCHEDULE_SKIPPED = "schedule.skipped"
    SCHEDULE_BACKFILLED = "schedule.backfilled"
    SCHEDULE_CANCELLED = "schedule.cancelled"
    SCHEDULE_RESTARTED = "schedule.restarted"
    SCHEDULE_HALTED = "schedule.halted"
    SCHEDULE_BROKEN = "schedule.broken"
    SCHEDULE_OVERDUE = "schedule.overdue"
    SCHEDULE_ERROR = "schedule.error"
    JOB_ADDED = "job.added"
    JOB_UPDATED = "job.updated"
    JOB_REMOVED = "job.removed"
    SLOTS_MISSED = "slots.missed"
    SLOTS_UNKNOWN = "slots.unknown"
    PROVIDER_FAILED = "provider.failed"

    RUN_TRIGGERED = "run.triggered"
    RUN_REQUEUED = "run.requeued"
    RUN_STARTED = "run.started"
    RUN_ADOPTED = "run.adopted"
    RUN_STOPPING = "run.stopping"
    RUN_RETRYING = "run.retrying"
    RUN_SUCCEEDED = "run.succeeded"
    RUN_FAILED = "run.failed"
    RUN_CANCELLED = "run.cancelled"
    RUN_WAITING = "run.waiting"
    RUN_SKIPPED = "run.skipped"
    RUN_BLOCKED = "run.blocked"
    RUN_UNBLOCKED = "run.unblocked"
    HOOK_FAILED = "hook.failed"

    TROUBLE_BEGAN = "trouble.began"
    TROUBLE_ENDED = "trouble.ended"
    TROUBLE_DISMISSED = "trouble.dismissed"

    RUNNER_STARTED = "runner.started"
    RUNNER_STOPPED = "runner.stopped"
    RUNNER_LOST = "runner.lost"
    RUNNER_SILENT = "runner.silent"
    RUNNER_RELEASED = "runner.released"
    STATE_RESTORED = "state.restored"
    SYNC_REFUSED = "sync.refused"
    TOKEN_CREATED = "token.created"
    TOKEN_REVOKED = "token.revoked"
    PING_DROPPED = "ping.dropped"
    ALERTS_REFUSED = "alerts.refused"
    ALERTS_DISCARDED = "alerts.discarded"


class ActorKind(StrEnum):
    USER = "user"  # a person, or an application that uses the API
    RUNNER = "runner"


class Actor(Struct, frozen=True):
    kind: ActorKind
    name: str

    @classmethod
    def user(cls, name: str) -> "Actor":
        return cls(ActorKind.USER, name)

    @classmethod
    def runner(cls, host: str) -> "Actor":
        return cls(ActorKind.RUNNER, f"runner@{host}")


class Event(Struct, frozen=True, kw_only=True):
    id: int = 0
    time: Instant
    kind: EventKind
    level: Level
    schedule: str | None
    job: str | None = None  # only where there is no schedule
    run: int | None
    actor_kind: ActorKind
    actor: str
    message: str
    data: Mapping[str, object]  # facts for scripts, as JSON holds them; recur never reads them back
