"""The supervisor's side of the fork servers, which start `call` jobs. child/forkserver.py is the other.

A server is handed a socket and an output pipe, forks, and answers with the child's pid. Only when that pid
is on record does the child learn, over the socket, what to call. So whoever dies, a call has either
provably not begun or can be found. A server may be another user's, so the pids that it reports are checked.
"""

import os
import signal
import socket
from collections import deque
from collections.abc import Hashable
from contextlib import ExitStack, suppress
from functools import partial

from recur.model.outcome import Ending, Usage
from recur.process import child, system
from recur.process.child.protocol import REPORT, REQUEST, ServerReport
from recur.process.event_loop import BufferedSocket
from recur.process.pipes import CHUNK_BYTES, Capture, open_output_pipe
from recur.process.spec import JobSpec
from recur.process.supervisor.job import JobProcess, SupervisorContext

_ORPHAN_POLL_SECONDS = 0.02
_MOST_SERVERS = 16  # beyond this many, idle ones end early
_MOST_UNANSWERED = 32
_MOST_RESUBMISSIONS = 2  # of one call: a preload that crashes its interpreter must not be tried for ever
_ERROR_OUTPUT_SECONDS = 5  # for a server whose preload failed to print why
_STALENESS_CHECK_SECONDS = 0.5


class ForkServerPool:
    """One server for each way that an interpreter can be started."""

    def __init__(self, context: SupervisorContext) -> None:
        self.context = context
        # Read now, before an upgrade replaces them.
        self.sources = child.read_sources("protocol", "context", "defaults", "call", "forkserver")
        self.servers: dict[Hashable, ForkServer] = {}  # in order of last use

    def warm(self, spec: JobSpec) -> None:
        with suppress(OSError, ValueError):  # the job's start will fail in the same way, and report it
            self._server_for(spec).check_staleness()

    def submit(self, job: JobProcess) -> None:
        try:
            server = self._server_for(job.spec)
        except (OSError, ValueError) as error:
            job.fail_to_start(error)
        else:
            server.submit(job)

    def close(self) -> None:
        for server in list(self.servers.values()):
            server.end_if_idle()

    def _server_for(self, spec: JobSpec) -> "ForkServer":
        assert spec.call
        kind = (spec.exec, spec.call.server_setup, spec.call.preload)
        server = self.servers.pop(kind, None)
        if not server:
            for oldest in list(self.servers.values())[: 1 - _MOST_SERVERS]:
                oldest.end_if_idle()
            server = ForkServer(self, kind, spec)
        self.servers[kind] = server
        return server


class ForkServer:
    def __init__(self, pool: ForkServerPool, kind: Hashable, spec: JobSpec) -> None:
        assert spec.call
        self._pool = pool
        self._kind = kind
        self._spec = spec
        self._preload = spec.call.preload
        self._context = context = pool.context
        self._loop = context.loop
        self._ready = False
        self._exited = False
        self._checked_at = 0.0
        self._waiting: deque[JobProcess] = deque()
        self._forking: deque[tuple[JobProcess, socket.socket]] = deque()
        self._running: dict[int, JobProcess] = {}
        self._exit_codes: dict[int, int] = {}  # of children that it has yet to reap
        self._output = Capture(CHUNK_BYTES, spec.secrets)
        system.become_subreaper()  # so that its children's statuses reach us if it dies
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(ours)
            self._pipe, writer = open_output_pipe(spec.exec.identity)
            on_failure.callback(os.close, self._pipe)
            try:
                self._pid = context.children.spawn(spec.exec, theirs.fileno(), writer, self._on_exit)
            finally:
                os.close(writer)
            on_failure.pop_all()
        self._loop.watch(self._pipe, self._read_output)
        self._channel = BufferedSocket(self._loop, ours, self._read_reports, self._on_hang_up)
        limit = context.timeouts.preload_seconds
        self._channel.send(
            child.bundle(
                pool.sources,
                cwd=spec.exec.cwd,
                setup=spec.call.server_setup,
                preload=self._preload,
                limit=limit,
            )
        )

    def check_staleness(self) -> None:
        """Have it find out now, ahead of a run, whether its code has changed."""
        if self._ready and (now := system.uptime()) > self._checked_at + _STALENESS_CHECK_SECONDS:
            self._checked_at = now
            self._channel.send(REQUEST.pack(now))
        self._restart_idle_timer()

    def submit(self, job: JobProcess) -> None:
        self._waiting.append(job)
        self._restart_idle_timer()
        self._request_forks()

    def end_if_idle(self) -> bool:
        jobs = (*self._waiting, *(job for job, _ in self._forking), *self._running.values())
        if is_idle := all(job.finished for job in jobs):
            self._retire()
            self._kill_group()
        return is_idle

    def _restart_idle_timer(self) -> None:
        self._loop.call_later(self._context.timeouts.idle_seconds, self._on_idle_timer)

    def _on_idle_timer(self) -> None:
        if not self.end_if_idle():
            self._restart_idle_timer()

    def _on_hang_up(self) -> None:
        self._loop.call_later(0 if self._ready else _ERROR_OUTPUT_SECONDS, self._kill_server_only)

    def _kill_group(self) -> None:
        if not self._exited:
            system.signal_group(self._pid, signal.SIGKILL)

    def _kill_server_only(self) -> None:
        if not self._exited:  # a child that was just forked is still in its group
            system.signal_process(self._pid, signal.SIGKILL)

    def _request_forks(self) -> None:
        while self._ready and self._waiting and len(self._forking) < _MOST_UNANSWERED:
            job = self._waiting.popleft()
            try:
                if not job.finished:
                    self._forking.append((job, self._request_fork(job)))
            except ConnectionError:
                self._waiting.appendleft(job)  # the server has died, and `_on_exit` will resubmit it
                return
            except OSError as error:
                job.finish(Ending.UNBEGUN, f"can't reach its fork server: {error.strerror}")

    def _request_fork(self, job: JobProcess) -> socket.socket:
        """Returns a socket to the child that the server will fork."""
        if self._channel.closed:
            raise ConnectionError
        output = job.open_output()
        try:
            ours, theirs = socket.socketpair()
            with theirs:
                request = REQUEST.pack(job.record.born_after)
                socket.send_fds(self._channel.socket, [request], [theirs.fileno(), output])
        finally:
            os.close(output)
        return ours

    def _read_reports(self, inbox: bytearray) -> None:
        while len(inbox) >= REPORT.size:
            report, pid, number, cpu_microseconds = REPORT.unpack_from(inbox)
            del inbox[: REPORT.size]
            match report:
                case ServerReport.READY:
                    self._ready = True
                case ServerReport.STALE:
                    self._replace()
                case ServerReport.FORKED if self._forking:
                    self._on_forked(*self._forking.popleft(), pid, number)
                case ServerReport.EXITED if pid in self._running:
                    self._exit_codes[pid] = number
                case ServerReport.REAPED if pid in self._exit_codes:
                    usage = Usage(cpu_microseconds / 1e6, max(number, 0) * 1024)
                    self._on_child_exit(pid, self._exit_codes[pid], usage)
        self._request_forks()

    def _on_forked(self, job: JobProcess, connection: socket.socket, pid: int, errno: int) -> None:
        if not pid:
            job.finish(Ending.UNBEGUN, f"can't fork {self._spec.exec.program}: {os.strerror(errno)}")
        elif self._spec.exec.identity and not self._is_child(pid):
            job.finish(Ending.UNBEGUN, "its fork server named a process that can't be confirmed as its own")
        elif not job.finished:
            job.contain(pid)
        if not job.finished and not job.record_pid(pid):
            job.finish(Ending.UNBEGUN, f"can't write its record in {self._context.folder}")
        if job.finished:
            connection.close()  # the child then exits without calling anything
            return
        self._running[pid] = job
        self._context.children.watch(pid, partial(self._on_child_exit, pid))
        job.begin_call(connection)

    def _is_child(self, pid: int) -> bool:
        try:
            return system.read_status(pid).parent == self._pid
        except OSError:
            return not system.HAS_PROC and pid > 1

    def _on_child_exit(self, pid: int, code: int | None, usage: Usage | None) -> None:
        self._exit_codes.pop(pid, None)
        self._context.children.unwatch(pid)
        self._running.pop(pid).on_exit(code, usage)
        if self._pool.servers.get(self._kind) is not self and not self._running:
            self._kill_group()

    def _retire(self) -> list[JobProcess]:
        """Take no more calls. Returns those that have not begun."""
        self._ready = False
        self._loop.cancel(self._on_idle_timer)
        if self._pool.servers.get(self._kind) is self:
            del self._pool.servers[self._kind]
        unbegun = [*(job for job, _ in self._forking), *self._waiting]
        for _, connection in self._forking:
            connection.close()
        self._forking.clear()
        self._waiting.clear()
        return [job for job in unbegun if not job.finished]

    def _replace(self) -> None:
        for job in self._retire():
            self._pool.submit(job)
        self._pool.warm(self._spec)
        self.end_if_idle()

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            if data := os.read(self._pipe, CHUNK_BYTES):
                self._output.add(data)
            else:
                self._loop.unwatch(self._pipe)

    def _on_exit(self, code: int, _: Usage) -> None:
        self._exited = True
        self._channel.exchange()
        self._channel.close()
        if not self._running:
            system.signal_group(self._pid, signal.SIGKILL)  # whatever its preload started
        self._read_output()
        self._loop.unwatch(self._pipe)
        os.close(self._pipe)
        self._output.add(b"", is_last=True)
        printed = bytes(self._output.head + self._output.tail)
        was_killed = self._ready or (code < 0 and code != -signal.SIGALRM)
        for job in self._retire():
            if was_killed and job.resubmissions < _MOST_RESUBMISSIONS:
                job.resubmissions += 1
                self._pool.submit(job)
            else:
                job.capture.add(printed)
                job.finish(Ending.START, self._explain_exit(code, printed))
        self._poll_orphans()

    def _explain_exit(self, code: int, printed: bytes) -> str:
        subject = f"preload of {', '.join(self._preload)}" if self._preload else self._spec.exec.program
        if code == -signal.SIGALRM:
            return f"{subject} took longer than the limit of {self._context.timeouts.preload_seconds:g} s"
        if code > 0 and (last_line := child.last_line(printed)):
            return f"{subject} failed: {last_line}"
        return f"{subject} failed: the interpreter {system.describe_exit(code)}"

    def _poll_orphans(self) -> None:
        """Its children are ours now. Without subreapers they go to init, and their statuses are lost."""
        for pid in list(self._running):
            try:
                if reaped := system.reap(pid):
                    self._on_child_exit(*reaped)
            except ChildProcessError:
                if pid not in self._exit_codes and system.signal_group(pid, 0):
                    self._loop.call_later(_ORPHAN_POLL_SECONDS, self._poll_orphans)
                else:
                    self._on_child_exit(pid, self._exit_codes.get(pid), None)
