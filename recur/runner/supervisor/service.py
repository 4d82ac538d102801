"""The supervisor's loop: it takes the runner's requests, and reports ends."""

from __future__ import annotations

import _socket
import os
import signal
from collections import deque
from collections.abc import Callable

from . import system
from .channel import CHUNK, Channel
from .events import Events
from .pool import ForkServers
from .process import Process
from .record import control_path
from .spawn import Launch, Spawner, discard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STARTS_PER_TURN = 16  # between two turns, output is read and ends are reported


class Supervisor:
    # These come with the runner's first message.
    folder: str
    number: int
    grace: float
    idle: float
    servers: ForkServers
    spawner: Spawner

    def __init__(self, runner: _socket.socket, folder_lock: int) -> None:
        self.events = Events()
        self.children: dict[int, Callable[[int], None]] = {}  # whom to tell of each exit
        self.unsaved: set[str] = set()  # keys whose records the spool could not take
        self.runner = Channel(self.events, runner, lambda: self.runner.deliver(self._handle), lambda: None)
        self._folder_lock: int | None = folder_lock
        self._queue: deque[tuple[str, Launch]] = deque()
        self._processes: dict[str, Process] = {}
        self._drains: set[int] = set()
        self._stop_requests = b""
        self._messages = 0
        self._told_to_go = False
        self._take_signals()

    def run(self) -> None:
        while not self._done():
            self.events.step(wait=not self._queue)
            for _ in range(min(len(self._queue), STARTS_PER_TURN)):
                self._start(*self._queue.popleft())
            self.runner.flush()
        if self._messages:
            self.servers.close()
        self._hand_over_drains()

    def report(self, process: Process) -> None:
        del self._processes[process.key]
        record = process.record
        exit_code = None if record.exit_code < 0 else record.exit_code
        facts = record.stage, record.started or None, record.ended, exit_code, process.detail or None
        self.runner.post("ended", process.key, facts, process.capture.parts())
        self.events.after(self.idle, self._offer_to_leave)

    def spool_fault(self, error: OSError) -> str:
        return f"can't prepare its record in {self.folder}: {error.strerror}"

    def drain(self, pipe: int) -> None:
        """Discard what a finished job's children still print, or they would come to wait on a full pipe."""

        def empty() -> None:
            try:
                if os.read(pipe, CHUNK):
                    return
            except BlockingIOError:
                return
            self._drains.remove(pipe)
            self.events.unwatch(pipe)
            os.close(pipe)

        self._drains.add(pipe)
        self.events.watch(pipe, empty)

    def _done(self) -> bool:
        if not self.runner.closed or self._queue:
            return False
        if self._folder_lock is not None:  # from here on, a key with no record will never start
            os.close(self._folder_lock)
            self._folder_lock = None
        return not self._processes and (self._told_to_go or not self.unsaved)

    def _handle(self, verb: str, *details: Any) -> None:
        self._messages += 1
        if verb == "start":
            self._queue.append((details[0], Launch(**details[1])))
        elif verb == "stop":
            self._stop(details[0])
        elif verb == "configure":
            self._configure(*details)
        elif verb == "warm" and details[0]:
            self.servers.warm(Launch(**details[0]))
        self.events.after(self.idle, self._offer_to_leave)

    def _configure(
        self, folder: str, number: int, env: dict[str, str], grace: float, idle: float, preload_limit: float
    ) -> None:
        self.folder, self.number, self.grace, self.idle = folder, number, grace, idle
        self.spawner = Spawner(env)
        self.servers = ForkServers(self, preload_limit)
        control = os.open(control_path(folder, number), os.O_RDWR | os.O_NONBLOCK)
        self.events.watch(control, lambda: self._read_stop_requests(control))

    def _start(self, key: str, launch: Launch, *, stopped: bool = False) -> None:
        try:
            process = self._processes[key] = Process(self, key, launch)
        except FileExistsError:
            self.runner.post("taken", key)
        except OSError as error:
            facts = "stopped" if stopped else "unbegun", None, None, None, self.spool_fault(error)
            self.runner.post("ended", key, facts, ())
        else:
            if stopped:
                process.halt("stopped")
            elif launch.call:
                self.servers.submit(process)
            else:
                process.spawn()

    def _stop(self, key: str) -> None:
        if process := self._processes.get(key):
            process.halt("stopped")
        elif queued := next((entry for entry in self._queue if entry[0] == key), None):
            self._queue.remove(queued)
            self._start(*queued, stopped=True)

    def _read_stop_requests(self, control: int) -> None:
        *keys, self._stop_requests = (self._stop_requests + os.read(control, CHUNK)).split(b"\n")
        for key in keys:
            self._stop(key.decode())

    def _offer_to_leave(self) -> None:
        """Only the runner knows whether a request is on its way, so it decides, by hanging up."""
        if self._processes or self._queue or self.unsaved:
            self.events.after(self.idle, self._offer_to_leave)
        else:
            self.runner.post("idle", self._messages)

    def _take_signals(self) -> None:
        """Catch rather than ignore: an ignored signal would stay ignored in the jobs."""
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        self.events.watch(reader, lambda: self._on_signals(reader))
        ignored = {number for number in signal.valid_signals() if signal.getsignal(number) == signal.SIG_IGN}
        for number in {signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, *ignored}:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def _on_signals(self, reader: int) -> None:
        self._told_to_go |= signal.SIGTERM in os.read(reader, CHUNK) and self.runner.closed
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if tell := self.children.pop(pid, None):
                tell(os.waitstatus_to_exitcode(status))

    def _hand_over_drains(self) -> None:
        for pipe in self._drains:
            try:
                discard(pipe)
            except OSError:
                return


def main() -> None:
    os.chdir("/")
    for fd in map(int, os.listdir("/proc/self/fd" if system.HAS_PROC else "/dev/fd")):
        if fd > 2:
            os.closerange(fd, fd + 1)
    supervisor = Supervisor(_socket.socket(fileno=os.dup(0)), os.dup(1))
    os.dup2(2, 0)
    os.dup2(2, 1)
    try:
        supervisor.run()
    except Exception as error:
        supervisor.runner.post("failed", repr(error))
        supervisor.runner.flush()
        os._exit(1)
    os._exit(0)  # the runner takes the end of the socket to mean that there is a process to reap
