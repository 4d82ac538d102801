"""The supervisor's side of the fork servers, which start `call` jobs.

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
    from .service import Supervisor

MOST_SERVERS = 16  # beyond this many, idle ones end early
MOST_UNANSWERED = 32
MOST_LOST_SERVERS = 2  # per call: a preload that crashes its interpreter must not be tried for ever
_REPORT = struct.Struct("cii")  # as guest/forkserver.py packs it


class ForkServers:
    def __init__(self, supervisor: Supervisor, preload_limit: float) -> None:
        self.supervisor = supervisor
        self.preload_limit = preload_limit
        self.sources = guest.sources("call", "forkserver")  # read now, before an upgrade can replace them
        self.current: dict[str, ForkServer] = {}

    def warm(self, launch: Launch) -> None:
        try:
            self._server_for(launch).check()
        except (OSError, ValueError):
            return  # the run will meet the same fault, and report it

    def submit(self, process: Process) -> None:
        try:
            server = self._server_for(process.launch)
        except (OSError, ValueError) as error:
            process.fail(error)
        else:
            server.submit(process)

    def close(self) -> None:
        for server in list(self.current.values()):
            server.end_if_idle()

    def _server_for(self, launch: Launch) -> ForkServer:
        kind = repr(
            (launch.program, launch.cwd, launch.env, launch.inherits, launch.identity, launch.preload)
        )
        if kind in self.current:
            server = self.current.pop(kind)  # to keep them in order of last use
        else:
            for oldest in list(self.current.values())[: 1 - MOST_SERVERS]:
                oldest.end_if_idle()
            server = ForkServer(self, kind, launch)
        self.current[kind] = server
        return server


class ForkServer:
    def __init__(self, pool: ForkServers, kind: str, launch: Launch) -> None:
        self._pool = pool
        self._kind = kind
        self._launch = launch
        self._supervisor = supervisor = pool.supervisor
        self._events = supervisor.events
        self._ready = False
        self._gone = False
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
        self._channel = Channel(self._events, ours, self._read_reports, self._kill)
        self._channel.outbox += guest.bundle(pool.sources, launch.cwd, launch.preload, pool.preload_limit)
        self._channel.flush()

    def check(self) -> None:
        """Have it find out now, ahead of a run, whether its code has changed."""
        if self._ready and not self._asked:
            self._channel.outbox += struct.pack("d", system.uptime())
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
        elif self._launch.identity and not self._may_be_child(pid):
            process.finish("start", "its fork server named a process that is not its own")
        elif not process.finished and not process.begin(pid):
            process.finish("unbegun", f"can't write its record in {self._supervisor.folder}")
        if process.finished:
            socket.close()  # which sends the child away
            return
        self._running[pid] = process
        self._supervisor.children[pid] = partial(self._child_exited, pid)
        channel = Channel(self._events, socket, lambda: None, lambda: None)
        channel.outbox += marshal.dumps(process.launch.call, MARSHAL_VERSION)
        channel.flush()
        if not channel.outbox:
            channel.close()

    def _may_be_child(self, pid: int) -> bool:
        status = system.status(pid)
        return pid > 1 and (status is None or status.parent == self._pid)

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
        self._kill()  # whatever its preload left running
        self._gone = True
        self._channel.exchange()
        self._channel.close()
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
