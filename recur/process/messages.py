"""What a runner and its supervisor send each other, pickled, over a socket that only they hold."""

import pickle
import signal
from collections.abc import Iterator
from dataclasses import dataclass

from recur.model.outcome import Outcome
from recur.process.spec import JobSpec

# By these, recur-jobs.service finds a supervisor of any version, and has it stop its jobs and exit.
SUPERVISOR_NAME = "recur-supervise"
SHUTDOWN_SIGNAL = signal.SIGUSR1

_LENGTH_BYTES = 8


@dataclass(frozen=True, kw_only=True)
class Timeouts:
    kill_seconds: float = 5  # from SIGKILL until what is left counts as unkillable
    idle_seconds: float = 60  # until an unused supervisor or fork server exits
    preload_seconds: float = 300


@dataclass(frozen=True)
class Start:
    key: str
    spec: JobSpec


@dataclass(frozen=True)
class Stop:
    key: str


@dataclass(frozen=True)
class Warm:
    """The job is due soon: stay up, and get its fork server ready if it has one."""

    spec: JobSpec


@dataclass(frozen=True)
class Ended:
    outcome: Outcome


@dataclass(frozen=True)
class Survived:
    """A process group of the job has outlived SIGKILL."""

    key: str
    group: int


@dataclass(frozen=True)
class AlreadyClaimed:
    """The key has a record in the spool, so it was not started again."""

    key: str


@dataclass(frozen=True)
class Idle:
    """An offer to exit. The count tells the runner whether a request is still on its way."""

    requests_received: int


@dataclass(frozen=True)
class Crashed:
    traceback: str


Request = Start | Stop | Warm
Reply = Ended | Survived | AlreadyClaimed | Idle | Crashed


def encode(message: Request | Reply) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_LENGTH_BYTES) + data


def take_messages(buffer: bytearray) -> Iterator[Request | Reply]:
    """Remove and yield each whole message. Unpickling runs code, so the peer must be trusted."""
    while len(buffer) >= (end := _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES])):
        message = pickle.loads(buffer[_LENGTH_BYTES:end])
        del buffer[:end]
        yield message
