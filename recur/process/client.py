"""The runner's side of its supervisors: start, stop and adopt processes, and collect their outcomes."""

import os
import select
import signal
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from io import FileIO
from subprocess import DEVNULL

from msgspec.structs import astuple

from recur.model.job import Job
from recur.model.outcome import Ending, Outcome
from recur.process import messages, spool
from recur.process.adoption import AdoptedProcess
from recur.process.cgroup import Delegation, delegated_path
from recur.process.environment import CannotStart, inherited_environment
from recur.process.event_loop import BufferedSocket, EventLoop
from recur.process.messages import (
    AlreadyClaimed,
    Crashed,
    Ended,
    Idle,
    Request,
    Start,
    Stop,
    Survived,
    Timeouts,
    Warm,
)
from recur.process.prepare import prepare
from recur.process.spec import Child, ExecSpec, module_spec, spawn
from recur.process.system import describe_exit

_POLL_SECONDS = 0.05
_POLL_SECONDS_PER_KEY = 0.002  # keeps the cost of following many processes to a few percent of a core
_FLUSH_BYTES = 8192  # so that the supervisor can begin on a long batch
_CLOSE_SECONDS = 2


class _Connection:
    """One supervisor."""

    def __init__(self, number: int, process: Child) -> None:
        self.number = number
        self.process = process
        self.channel: BufferedSocket
        self.deadlines: dict[str, float | None] = {}  # of the keys that it owes an outcome for
        self.requests_sent = 0

    def post(self, request: Request) -> None:
        self.requests_sent += 1
        self.channel.queue(messages.encode(request))
        if len(self.channel.outbox) > _FLUSH_BYTES:
            self.channel.flush()

    def hang_up(self) -> None:
        """It will exit after its last job."""
        with suppress(OSError):
            self.channel.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """A start that can't be sent in time never begins, and the next runner will find that."""
        deadline = time.monotonic() + _CLOSE_SECONDS
        self.channel.flush()
        while self.channel.outbox and (seconds_left := deadline - time.monotonic()) > 0:
            poll = select.poll()
            poll.register(self.channel.socket, select.POLLOUT)
            poll.poll(seconds_left * 1000)
            self.channel.flush()
        self.channel.close()


class SupervisorClient:
    """For one thread. No method waits for a job, or raises because the machine is short of a resource.

    `on_crash` gets the traceback of a supervisor that has hit a bug.
    """

    def __init__(
        self, spool_root: str, owner: str, timeouts: Timeouts, on_crash: Callable[[str], None]
    ) -> None:
        self.survivors: dict[str, int] = {}  # by key, a process group that has outlived SIGKILL
        self._spool = os.path.abspath(spool_root)
        self._owner = owner
        self._folder = f"{self._spool}/{owner}"
        self._timeouts = timeouts
        self._on_crash = on_crash
        self._inherited = inherited_environment()
        self._cgroup_path = delegated_path()
        self._loop = EventLoop()
        self._current: _Connection | None = None
        self._connections: list[_Connection] = []  # including those that were told to exit
        self._last_number = 0
        self._adopted: dict[str, AdoptedProcess] = {}
        self._folders: dict[str, str] = {}  # of every key that is not yet forgotten
        self._stopping: set[str] = set()
        self._outcomes: list[Outcome] = []
        self._is_closed = False
        self._lock: FileIO | None = None
        with suppress(OSError):  # the first start tries again, and reports it
            self._lock = spool.lock_folder(self._folder)

    def start(self, key: str, job: Job, variables: Mapping[str, str], upstream: str | None = None) -> None:
        """Queue a start; `flush` sends it. Whatever becomes of it, `collect` will give one outcome."""
        if key in self._folders:
            return
        try:
            spec = prepare(job, variables, self._inherited, upstream)
            connection = self._connect()
        except (CannotStart, ValueError) as error:
            self._fail(key, Ending.START, str(error))
        except (OSError, ImportError, MemoryError) as error:
            self._fail(key, Ending.UNBEGUN, f"can't prepare its start: {str(error) or 'out of memory'}")
        else:
            connection.deadlines[key] = None if job.timeout is None else time.time() + job.timeout
            connection.post(Start(key, spec))
        self._folders[key] = self._folder

    def flush(self) -> None:
        """What does not fit in the socket now is sent by `collect`."""
        if self._current:
            self._current.channel.flush()

    def warm(self, job: Job) -> None:
        """Get ready for a job that is due in a few seconds."""
        with suppress(CannotStart, ValueError, OSError, ImportError):  # its start will report it
            self._connect().post(Warm(prepare(job, {}, self._inherited)))
        self.flush()

    def adopt(self, key: str, owner: str, deadline: float | None) -> None:
        """Follow a process that was started under `owner`, now dead. `deadline` is on the wall clock."""
        if key not in self._folders:
            self._folders[key] = f"{self._spool}/{owner}"
            self._follow(key, deadline)

    def stop(self, key: str) -> None:
        if key in self._stopping or key not in self._folders:
            return
        self._stopping.add(key)
        if key in self._adopted:
            self._adopted[key].stop_requested = True
            self._loop.call_later(0, self._poll_adopted)
        elif self._current and key in self._current.deadlines:
            self._current.post(Stop(key))
            self.flush()

    def fileno(self) -> int:
        """Readable when `collect` has work."""
        return self._loop.fileno()

    def timeout(self) -> float | None:
        """Seconds after which to call `collect`, even if `fileno` is not readable."""
        return 0 if self._outcomes else self._loop.timeout()

    def collect(self) -> list[Outcome]:
        self._loop.step(wait=False)
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def forget(self, keys: Iterable[str]) -> None:
        """Their outcomes are committed, so the spool need not keep them."""
        for key in keys:
            self._stopping.discard(key)
            self.survivors.pop(key, None)
            if folder := self._folders.pop(key, None):
                spool.remove(f"{folder}/{key}")

    def sweep(self, keep: set[str], dead_owners: set[str]) -> None:
        """Remove what dead owners left, except for the keys to keep and those that are being followed."""
        own = {key for key, folder in self._folders.items() if folder == self._folder}
        spool.sweep(self._spool, (keep | self._folders.keys()) - own, dead_owners - {self._owner})

    def close(self) -> None:
        """Running jobs go on, and their supervisor leaves their outcomes in the spool."""
        if self._is_closed:
            return
        self._is_closed = True
        for connection in self._connections:
            connection.close()
        if self._lock:
            self._lock.close()
        self._loop.close()

    def _connect(self) -> _Connection:
        """The current supervisor, which is started if there is none."""
        lock = self._lock
        if not lock or not os.access(spool.lock_path(self._folder), os.F_OK):
            lock = self._restore_folder()
        if not self._current:
            self._last_number += 1
            while os.path.exists(control := spool.control_path(self._folder, self._last_number)):
                self._last_number += 1
            os.mkfifo(control, 0o600)
            try:
                self._current = self._start_supervisor(self._last_number, lock)
            except OSError:
                spool.remove(control)
                raise
            self._connections.append(self._current)
        return self._current

    def _start_supervisor(self, number: int, lock: FileIO) -> _Connection:
        arguments = map(str, (self._folder, number, self._cgroup_path, *astuple(self._timeouts)))
        spec = module_spec("recur.process.supervisor", *arguments, env=self._inherited)
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                connection = _Connection(number, _spawn_supervisor(spec, theirs, lock))
            except BaseException:
                ours.close()
                raise
        on_data, on_end = partial(self._read_replies, connection), partial(self._reap, connection)
        connection.channel = BufferedSocket(self._loop, ours, on_data, on_end)
        return connection

    def _restore_folder(self) -> FileIO:
        # With keys in flight, a new lock would wrongly prove that those whose records are gone never began.
        if self._lock and self._folder in self._folders.values():
            spool.make_folder(self._folder)
            return self._lock
        self._dismiss()
        if self._lock:
            self._lock.close()
            self._lock = None
        self._lock = spool.lock_folder(self._folder)
        return self._lock

    def _dismiss(self) -> None:
        if self._current:
            self._current.hang_up()
            self._current = None

    def _read_replies(self, connection: _Connection, inbox: bytearray) -> None:
        for reply in messages.take_messages(inbox):
            match reply:
                case Ended(outcome):
                    del connection.deadlines[outcome.key]
                    self._outcomes.append(outcome)
                case Survived(key, group):
                    self.survivors[key] = group
                case AlreadyClaimed(key):
                    self._follow(key, connection.deadlines.pop(key), "an earlier start was given up")
                case Idle(received) if connection is self._current and received == connection.requests_sent:
                    self._dismiss()
                case Crashed(traceback):
                    self._on_crash(traceback)

    def _reap(self, connection: _Connection) -> None:
        """It closes its socket only when it is about to exit, so the wait is short."""
        self._connections.remove(connection)
        if connection is self._current:
            self._current = None
        cause = f"its supervisor {describe_exit(connection.process.wait())}"
        for key, deadline in connection.deadlines.items():
            self._follow(key, deadline, cause)
        spool.remove(spool.control_path(self._folder, connection.number))
        if not connection.deadlines:
            spool.remove(spool.stdin_path(self._folder, connection.number))

    def _follow(self, key: str, deadline: float | None, cause: str = "") -> None:
        folder, kill_seconds = self._folders[key], self._timeouts.kill_seconds
        cgroup = Delegation(self._cgroup_path).of_job(key) if self._cgroup_path else None
        process = AdoptedProcess(
            folder, key, deadline=deadline, kill_seconds=kill_seconds, cause=cause, cgroup=cgroup
        )
        process.stop_requested = key in self._stopping
        self._adopted[key] = process
        self._loop.call_later(0, self._poll_adopted)

    def _poll_adopted(self) -> None:
        for key, process in list(self._adopted.items()):
            if outcome := process.poll():
                del self._adopted[key]
                self._outcomes.append(outcome)
            elif process.survivor:
                self.survivors[key] = process.survivor
        if self._adopted:
            seconds = _POLL_SECONDS + _POLL_SECONDS_PER_KEY * len(self._adopted)
            self._loop.call_later(seconds, self._poll_adopted)

    def _fail(self, key: str, ending: Ending, detail: str) -> None:
        detail = detail.encode(errors="backslashreplace").decode()
        self._outcomes.append(Outcome(key, ending, ended=time.time(), detail=detail))


def _spawn_supervisor(spec: ExecSpec, connection: socket.socket, lock: FileIO) -> Child:
    # It inherits this mask, and lifts it once it has its handlers.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
    try:
        return spawn(spec, stdin=connection.fileno(), stdout=lock.fileno(), stderr=DEVNULL)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
