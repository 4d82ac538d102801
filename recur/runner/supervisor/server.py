"""The supervisor's side of a fork server, which starts `call` jobs.

A server is handed a socket and an output pipe, forks, and answers with the child's pid. Only when that pid
is on record does the child learn, over the socket, what to call. So whoever dies, a call has either
provably not begun or can be found. A server may be another user's, and is believed only about its children.
"""

from __future__ import annotations

import _socket
import marshal
import os
import signal
import struct
from collections import deque
from functools import partial

from . import guest, system
from .channel import CHUNK, MARSHAL_VERSION, Channel
from .process import POLL, Process
from .record import Capture
from .spawn import Launch, output_pipe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .pool import ForkServers

MOST_UNANSWERED = 32
LAST_WORDS = 5
CHECK_INTERVAL = 0.5
MOST_LOST_SERVERS = 2  # per call: a preload that crashes its interpreter must not be tried for ever
_REPORT = struct.Struct("cii")  # as guest/forkserver.py packs it


class ForkServer:
    def __init__(self, pool: ForkServers, kind: str, launch: Launch) -> None:
        self._pool = pool
        self._kind = kind
        self._launch = launch
        self._supervisor = supervisor = pool.supervisor
        self._events = supervisor.events
        self._ready = False
        self._gone = False
        self._last_check = 0.0
        self._waiting: deque[Process] = deque()
        self._asked: deque[tuple[Process, _socket.socket]] = deque()
        self._running: dict[int, Process] = {}
        self._printed = Capture(CHUNK)
        system.inherit_orphans()  # so that its children's statuses reach us if it dies
        ours, theirs = _socket.socketpair()
        try:
            self._pipe, writer = output_pipe(launch)
            try:
                self._pid = supervisor.spawner.spawn(launch, theirs.fileno(), writer)
            except BaseException:
                os.close(self._pipe)
                raise
            finally:
                os.close(writer)
        except BaseException:
            ours.close()
            raise
        finally:
            theirs.close()
        supervisor.children[self._pid] = self._exited
        self._events.watch(self._pipe, self._read_output)
        self._channel = Channel(self._events, ours, self._read_reports, self._hung_up)
        self._channel.outbox += guest.bundle(pool.sources, launch.cwd, launch.preload, pool.preload_limit)
        self._channel.flush()

    def check(self) -> None:
        """Have it find out now, ahead of a run, whether its code has changed."""
        if self._ready and (now := system.uptime()) > self._last_check + CHECK_INTERVAL:
            self._last_check = now
            self._channel.outbox += struct.pack("d", now)
            self._channel.flush()
        self._events.after(self._supervisor.idle, self._idled)

    def submit(self, process: Process) -> None:
        self._waiting.append(process)
        self._events.after(self._supervisor.idle, self._idled)
        self._ask()

    def end_if_idle(self) -> bool:
        calls = (*self._waiting, *(process for process, _ in self._asked), *self._running.values())
        if idle := all(process.finished for process in calls):
            self._withdraw()
            self._kill()
        return idle

    def _idled(self) -> None:
        if not self.end_if_idle():
            self._events.after(self._supervisor.idle, self._idled)

    def _kill(self) -> None:
        if not self._gone:
            system.signal_group(self._pid, signal.SIGKILL)

    def _hung_up(self) -> None:
        """One whose preload failed hangs up on its way out, and needs a moment to say why."""
        self._events.after(0 if self._ready else LAST_WORDS, self._kill_alone)

    def _kill_alone(self) -> None:
        if not self._gone:  # not its group, which a child that was forked this instant has yet to leave
            system.signal_process(self._pid, signal.SIGKILL)

    def _ask(self) -> None:
        while self._ready and self._waiting and len(self._asked) < MOST_UNANSWERED:
            process = self._waiting.popleft()
            try:
                if not process.finished:
                    self._asked.append((process, self._ask_for(process)))
            except ConnectionError:
                self._waiting.appendleft(process)  # it has died, as `_exited` will hear
                return
            except OSError as error:
                process.finish("unbegun", f"can't reach its fork server: {error.strerror}")

    def _ask_for(self, process: Process) -> _socket.socket:
        if self._channel.closed:
            raise ConnectionError
        output = process.open_output()
        try:
            ours, theirs = _socket.socketpair()
            rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("ii", theirs.fileno(), output))
            self._channel.socket.sendmsg([struct.pack("d", process.record.born_after)], [rights])
            theirs.close()
        finally:
            os.close(output)
        return ours

    def _read_reports(self) -> None:
        inbox = self._channel.inbox
        while len(inbox) >= _REPORT.size:
            verb, pid, number = _REPORT.unpack_from(inbox)
            del inbox[: _REPORT.size]
            if verb == b"R":
                self._ready = True
            elif verb == b"S":
                self._replace()
            elif verb == b"F" and self._asked:
                self._forked(*self._asked.popleft(), pid, number)
            elif verb == b"X" and pid in self._running:
                self._child_exited(pid, number)
        self._ask()

    def _forked(self, process: Process, socket: _socket.socket, pid: int, error: int) -> None:
        if not pid:
            process.finish("unbegun", f"can't fork {self._launch.program}: {os.strerror(error)}")
        elif self._launch.identity and not self._is_child(pid):
            process.finish("unbegun", "its fork server named a process that can't be confirmed as its own")
        elif not process.finished and not process.begin(pid):
            process.finish("unbegun", f"can't write its record in {self._supervisor.folder}")
        if process.finished:
            socket.close()  # which sends the child away
            return
        self._running[pid] = process
        self._supervisor.children[pid] = partial(self._child_exited, pid)
        channel: Channel = Channel(self._events, socket, lambda: channel.inbox.clear(), lambda: None)
        channel.send_and_close(marshal.dumps(process.launch.call, MARSHAL_VERSION))

    def _is_child(self, pid: int) -> bool:
        try:
            return system.Status(pid).parent == self._pid
        except OSError:
            return not system.HAS_PROC and pid > 1

    def _child_exited(self, pid: int, code: int | None) -> None:
        self._supervisor.children.pop(pid, None)
        self._running.pop(pid).exited(code)
        if self._pool.current.get(self._kind) is not self and not self._running:
            self._kill()

    def _withdraw(self) -> list[Process]:
        """Take no more calls, and give back those that have not begun."""
        self._ready = False
        self._events.cancel(self._idled)
        if self._pool.current.get(self._kind) is self:
            del self._pool.current[self._kind]
        unbegun = [*(process for process, _ in self._asked), *self._waiting]
        for _, socket in self._asked:
            socket.close()
        self._asked.clear()
        self._waiting.clear()
        return [process for process in unbegun if not process.finished]

    def _replace(self) -> None:
        for process in self._withdraw():
            self._pool.submit(process)
        self._pool.warm(self._launch)
        self.end_if_idle()

    def _read_output(self) -> None:
        try:
            if data := os.read(self._pipe, CHUNK):
                self._printed.add(data)
            else:
                self._events.unwatch(self._pipe)
        except BlockingIOError:
            pass

    def _exited(self, code: int) -> None:
        self._gone = True
        self._channel.exchange()
        self._channel.close()
        if not self._running:
            system.signal_group(self._pid, signal.SIGKILL)  # whatever its preload started
        self._read_output()
        self._events.unwatch(self._pipe)
        os.close(self._pipe)
        was_killed = self._ready or (code < 0 and code != -signal.SIGALRM)
        for process in self._withdraw():
            process.lost_servers += 1
            if was_killed and process.lost_servers <= MOST_LOST_SERVERS:
                self._pool.submit(process)
            else:
                process.capture.add(bytes(self._printed.head + self._printed.tail))
                process.finish("start", self._cause_of_death(code))
        self._watch_orphans()

    def _cause_of_death(self, code: int) -> str:
        launch = self._launch
        subject = f"preload of {', '.join(launch.preload)}" if launch.preload else launch.program
        if code == -signal.SIGALRM:
            return f"{subject} took longer than the limit of {self._pool.preload_limit:g} s"
        last_line = guest.last_line(bytes(self._printed.head + self._printed.tail))
        if code > 0 and last_line:
            return f"{subject} failed: {last_line}"
        return f"{subject} failed: the interpreter {system.describe_exit(code)}"

    def _watch_orphans(self) -> None:
        """Its children are ours now. Where the system gives them to init, we can only see them go."""
        for pid in list(self._running):
            try:
                reaped, status = os.waitpid(pid, os.WNOHANG)
                if reaped:
                    self._child_exited(pid, os.waitstatus_to_exitcode(status))
            except ChildProcessError:
                if system.signal_group(pid, 0):
                    self._events.after(POLL, self._watch_orphans)
                else:
                    self._child_exited(pid, None)
