"""What a job may use of the machine."""

from enum import StrEnum

from recur.structs import Stored

STOP_GRACE_SECONDS = 10


class IoPriority(StrEnum):
    IDLE = "idle"
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


class Limits(Stored, frozen=True, kw_only=True):
    """What the processes of one attempt may use. The first three need a cgroup."""

    memory: int | None = None  # bytes
    cpu: float | None = None  # cores
    processes: int | None = None
    nice: int | None = None
    io: IoPriority | None = None
