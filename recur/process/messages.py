"""What a runner and its supervisor send each other, pickled, over a socket that only they hold."""

import pickle
import signal
from collections.abc import Iterator

from msgspec import Struct

from recur.model.outcome import Outcome
from recur.process.spec import JobSpec

# By these, recur-jobs.service finds a supervisor of any version, and has it stop its jobs and exit.
SUPERVISOR_NAME = "recur-supervise"
SHUTDOWN_SIGNAL = signal.SIGUSR1

_LENGTH_BYTES = 8


class Timeouts(Struct, frozen=True, kw_only=True):
    kill_seconds: float = 5  # from SIGKILL until what is left counts as unkillable
    idle_seconds: float = 60  # until an unused supervisor or fork server exits
    preload_seconds: float = 300
    output_seconds: float = 0.5  # from a job's end until its background processes' output is discarded


class Start(Struct, frozen=True):
    key: str
    spec: JobSpec


class Stop(Struct, frozen=True):
    key: str


class Warm(Struct, frozen=True):
    """The job is due soon: stay up, and get its fork server ready if it has one."""

    spec: JobSpec


class Ended(Struct, frozen=True):
    outcome: Outcome


class Survived(Struct, frozen=True):
    """A process group of the job has outlived SIGKILL."""

    key: str
    group: int


class AlreadyClaimed(Struct, frozen=True):
    """The key has a record in the spool, so it was not started again."""

    key: str


class Idle(Struct, frozen=True):
    """An offer to exit. The count tells the runner whether a request is still on its way."""

    requests_received: int


class Crashed(Struct, frozen=True):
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
