"""One job's process, from the claim on its key to its recorded end."""

import fcntl
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack

from msgspec import Struct, field

from recur.model.outcome import PATH_NOTE, Ending, Outcome, Usage
from recur.process import child, spool, system
from recur.process.cgroup import Cgroup, needed_by
from recur.process.environment import CannotStart
from recur.process.event_loop import EventLoop
from recur.process.messages import Timeouts
from recur.process.pipes import CHUNK_BYTES, LARGEST_PIPE_BYTES, Capture, open_output_pipe
from recur.process.record import Record, Stage, Texts
from recur.process.spec import JobSpec, explain_failure, is_shortage
from recur.process.supervisor.answer import CallAnswer
from recur.process.supervisor.children import Children, Drains
from recur.process.supervisor.containment import Containment
from recur.process.supervisor.upstream import write_upstream_file
from recur.process.tree import OUTLIVED_SIGKILL, ProcessTree
from recur.structs import replace
from recur.units import format_size

_STOP_POLL_SECONDS = 0.05
_KILL_AGAIN_SECONDS = 0.25
_OUTPUT_DELAY_SECONDS = 0.1  # how far the spool may lag behind the output
_SAVE_RETRY_SECONDS = 0.5
_NICE_RETRY_SECONDS = 0.1
_SHELL_STATUSES = {126: "could not be executed", 127: "was not found"}
_SIGNAL_STATUSES = range(128 + 1, 128 + 32)
_LARGE_OUTPUT_BYTES = 1 << 20
_OUTPUT_RELEASE_SECONDS = 0.5  # by when a finished job's output has left our memory


class SupervisorContext(Struct, frozen=True, kw_only=True):
    """What a supervisor's jobs and fork servers share."""

    folder: str
    number: int
    timeouts: Timeouts
    loop: EventLoop
    children: Children
    containment: Containment
    drains: Drains
    report: Callable[[Outcome], None]
    report_survivor: Callable[[str, int], None]
    unsaved: set[str] = field(default_factory=set)  # keys whose records the spool could not take

    def explain_spool_failure(self, error: OSError) -> str:
        return f"can't prepare its record in {self.folder}: {error.strerror}"


class JobProcess:
    def __init__(self, context: SupervisorContext, key: str, spec: JobSpec) -> None:
        """Claims the key. Raises FileExistsError if it was claimed before."""
        self.key = key
        self.spec = spec
        self.capture = Capture(spec.log_limit, spec.secrets)
        self.finished = False
        self.resubmissions = 0  # after fork servers that died before they had forked it
        self._context = context
        self._loop = context.loop
        self._is_reported = False
        self._texts = Texts()
        self._answer: CallAnswer | None = None
        self._pipe: int | None = None
        self._tree = ProcessTree([])  # set when it is stopped
        self._stopped_pids: list[int] = []
        self._killed_at: float | None = None
        self._cgroup: Cgroup | None = None
        self._upstream_file: str | None = None
        path, boot = f"{context.folder}/{key}", system.boot_id()
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        context.children.reserve_descriptors(fd)
        self.record = Record(
            fd,
            supervisor=context.number,
            boot=boot,
            limit=spec.log_limit,
            born_after=system.uptime(),
            stop_grace=spec.stop_grace,
        )
        try:
            if spec.call:  # a command's record is saved at once, by `spawn`
                self.record.save()
            if spec.upstream:
                self.spec, self._upstream_file = write_upstream_file(spec, spec.upstream, context.folder)
        except OSError:
            os.close(fd)
            os.unlink(path)
            raise
        if spec.timeout is not None:
            self._loop.call_later(spec.timeout, self._time_out)

    def spawn(self) -> None:
        """Start a command. A call is started by its fork server."""
        context, record = self._context, self.record
        with ExitStack() as cleanup:
            try:
                stdin_path = spool.stdin_path(context.folder, context.number)
                stdin = os.open(stdin_path, os.O_RDONLY | os.O_CREAT, 0o444)
                cleanup.callback(os.close, stdin)
                output = self.open_output()
                cleanup.callback(os.close, output)
                # If we die before the pid is on record, this lock shows whether the job is running.
                fcntl.flock(stdin, fcntl.LOCK_SH)
                cleanup.callback(fcntl.flock, stdin, fcntl.LOCK_UN)
                record.stage, record.started = Stage.SPAWNING, time.time()
                record.save()
            except OSError as error:
                self.finish(Ending.UNBEGUN, context.explain_spool_failure(error))
                return
            try:
                pid = self._spawn_contained(stdin, output)
            except (CannotStart, OSError, ValueError, MemoryError) as error:
                self.fail_to_start(error)
            else:
                self.record_pid(pid)

    def _spawn_contained(self, stdin: int, output: int) -> int:
        containment, spec = self._context.containment, self.spec.exec
        self._cgroup = cgroup = containment.create(self.key, self.spec.limits)
        with ExitStack() as visit:
            if cgroup and needed_by(self.spec.limits):  # they must not apply to us, even for a moment
                spec = replace(spec, cgroup=cgroup.path)
            elif cgroup and containment.delegation:  # a step in the child would cost a fork, not a vfork
                visit.enter_context(containment.delegation.visiting(cgroup))
            return self._context.children.spawn(spec, stdin, output, self.on_exit)

    def contain(self, pid: int) -> None:
        """Move a call that is forked, and has not begun, to its cgroup. If that fails, it is finished."""
        try:
            self._cgroup = self._context.containment.create(self.key, self.spec.limits)
            if self._cgroup:
                self._cgroup.add(pid)
        except (CannotStart, OSError) as error:
            self.fail_to_start(error)

    def begin_call(self, connection: socket.socket) -> None:
        """Tell a forked process, whose pid is on record, what to call."""
        assert self.spec.call
        self._answer = CallAnswer(self._loop, connection, child.encode_call(self.spec.call))

    def open_output(self) -> int:
        """Returns the end to write to, which the caller closes."""
        self._close_output()
        self._pipe, writer = open_output_pipe(self.spec.exec.identity)
        self.record.pipe_inode = os.fstat(self._pipe).st_ino
        try:
            self._loop.watch(self._pipe, self._on_output)
        except OSError:
            os.close(writer)
            raise
        return writer

    def record_pid(self, pid: int) -> bool:
        """Returns whether it reached the spool."""
        record = self.record
        record.stage, record.pid, record.born_before = Stage.RUNNING, pid, system.uptime()
        record.started = record.started or time.time()
        self._set_session_nice()
        return self._save()

    def fail_to_start(self, error: Exception) -> None:
        ending = Ending.UNBEGUN if is_shortage(error) else Ending.START
        cause = error.cause if isinstance(error, CannotStart) else explain_failure(error, self.spec.exec)
        self.finish(ending, cause)

    def stop(self, reason: Ending) -> None:
        """Send all its processes SIGTERM, and SIGKILL after the grace."""
        record, call = self.record, self.spec.call
        if self.finished or record.stop_reason:
            return
        if not record.pid:
            awaited = f"preload of {', '.join(call.preload)}" if call and call.preload else "its start"
            self.finish(reason, f"it was still waiting for {awaited}")
        elif not system.has_ended(record.pid):
            record.stop_reason = reason
            self._save()
            system.become_subreaper()  # or unreaped members would make a group seem alive
            self._tree = ProcessTree([record.pid], self._cgroup)
            self._loop.call_later(0, self._terminate)  # so that stops that come together share a look
            self._loop.call_later(self.spec.stop_grace, self._kill)

    def on_exit(self, code: int | None, usage: Usage | None) -> None:
        """The main process is gone. `code` is negative after a signal, and None if it is unknown."""
        if self.finished:
            return
        if usage:
            self._add_usage(usage)
        if code is not None:
            self.record.exit_code = code if code >= 0 else 128 - code
        if self.record.stop_reason:
            self._loop.call_later(0, self._await_tree)
        elif code != 0 and self._cgroup and self._cgroup.ran_out_of_memory():
            limit = self.spec.limits.memory
            self.finish(Ending.MEMORY, f"its limit is {format_size(limit)}" if limit else "")
        elif code is None:
            self.finish(Ending.INTERRUPTED, "its fork server died, so its exit status is unknown")
        elif code < 0:
            self.finish(Ending.SIGNAL, f"killed by {system.signal_name(-code)}")
        else:
            self.finish(Ending.EXIT, "" if code in self.spec.ok_exit else _explain_status(code, self.spec))

    def finish(self, ending: Ending, detail: str = "") -> None:
        if self.finished:
            return
        self.finished = True
        self._loop.cancel(
            self._set_session_nice, self._time_out, self._terminate, self._kill, self._await_tree
        )
        self._context.children.forget_orphans(self._stopped_pids)
        record = self.record
        record.stage, record.ended = ending, time.time()
        if ending in (Ending.START, Ending.UNBEGUN):
            record.started = 0
        result, exception = self._answer.take(self.spec.secrets) if self._answer else ("", "")
        if self.spec.ok_exit:  # an exception exits with 1, which may be listed
            record.is_ok_exit = record.exit_code in self.spec.ok_exit and not exception
        detail = self.spec.secrets.mask(detail).encode(errors="backslashreplace").decode()
        self._texts = Texts(detail, result, exception)
        for _ in range(LARGEST_PIPE_BYTES // CHUNK_BYTES):  # a background process may never stop printing
            if not self._read_output():
                break
        if self._pipe is None:
            self._report()
        else:  # a filter, as in `exec > >(tee log)`, prints the job's last lines after the job has ended
            self._save()
            self._loop.call_later(self._context.timeouts.output_seconds, self._report)

    def _report(self) -> None:
        self._is_reported = True
        self._loop.cancel(self._report)
        self.capture.add(b"", is_last=True)
        if self._pipe is not None:
            self._context.drains.add(self._pipe)
            self._pipe = None
        if self._cgroup:
            self._cgroup.remove()
        if self._upstream_file:
            spool.remove(self._upstream_file)
        self._save()
        self._context.report(self.record.outcome(self.key, self._texts, self.capture.output()))
        if self.capture.size > _LARGE_OUTPUT_BYTES:
            self._loop.call_later(_OUTPUT_RELEASE_SECONDS, system.reset_peak_memory)

    def _add_usage(self, usage: Usage) -> None:
        self.record.usage = self.record.usage + usage if self.record.usage else usage

    def _set_session_nice(self) -> None:
        if (nice := self.spec.exec.nice) and not system.set_session_nice(self.record.pid, nice):
            self._loop.call_later(_NICE_RETRY_SECONDS, self._set_session_nice)

    def _time_out(self) -> None:
        self.stop(Ending.TIMEOUT)

    def _terminate(self) -> None:
        self._stopped_pids = self._tree.signal(signal.SIGTERM)
        self._context.children.expect_orphans(self._stopped_pids, self._add_usage)

    def _kill(self) -> None:
        """Again and again, since a process may be forked between the look and the signal."""
        self._killed_at = self._killed_at or time.monotonic()
        self._tree.signal(signal.SIGKILL)
        if time.monotonic() >= self._killed_at + self._context.timeouts.kill_seconds:
            self._report_survivor()
        self._loop.call_later(_KILL_AGAIN_SECONDS, self._kill)

    def _report_survivor(self) -> None:
        if (group := self._tree.survivor()) not in (0, self.record.survivor):
            self.record.survivor = group
            self._save()
            self._context.report_survivor(self.key, group)

    def _await_tree(self) -> None:
        reason = self.record.stop_reason
        assert reason
        if self._tree.is_alive():
            self._loop.call_later(
                _KILL_AGAIN_SECONDS if self._killed_at else _STOP_POLL_SECONDS, self._await_tree
            )
            return
        self._context.children.reap()  # for the usage of the last to end
        if self.record.survivor:
            self.finish(reason, OUTLIVED_SIGKILL)
        else:
            self.finish(reason, "it ignored SIGTERM, and was killed" if self._killed_at else "")

    def _on_output(self) -> None:
        if self._read_output() and not self._loop.is_scheduled(self._save_later):
            self._loop.call_later(_OUTPUT_DELAY_SECONDS, self._save_later)
        if self.finished and self._pipe is None:
            self._report()

    def _read_output(self) -> bool:
        """Returns whether there was any."""
        if self._pipe is None:
            return False
        try:
            data = os.read(self._pipe, CHUNK_BYTES)
        except BlockingIOError:
            return False
        if data:
            self.capture.add(data)
        else:
            self._close_output()
        return bool(data)

    def _close_output(self) -> None:
        if self._pipe is not None:
            self._loop.unwatch(self._pipe)
            os.close(self._pipe)
            self._pipe = None

    def _save(self) -> bool:
        """Bring the spool up to date. Returns False if that failed, and will be tried again."""
        record = self.record
        try:
            try:
                record.save_output(self.capture)
                if self.finished:
                    record.save_texts(self._texts)
                    record.complete = self._is_reported
            finally:
                record.save()  # the header is rewritten in place, so it fits on a full disk
        except OSError:
            self._loop.call_later(_SAVE_RETRY_SECONDS, self._save_later)
            self._context.unsaved.add(self.key)
            return False
        self._context.unsaved.discard(self.key)
        if self._is_reported:
            self._close_record()
        return True

    def _save_later(self) -> None:
        if self._is_reported and not os.fstat(self.record.fd).st_nlink:  # the outcome is committed
            self._context.unsaved.discard(self.key)
            self._close_record()
        else:
            self._save()

    def _close_record(self) -> None:
        self._loop.cancel(self._save_later)
        os.close(self.record.fd)


def _explain_status(code: int, spec: JobSpec) -> str:
    """Empty unless shells give the status a meaning."""
    meaning = f"status {code} usually means that a program"
    if spec.in_shell and code in _SHELL_STATUSES:
        return f"{meaning} {_SHELL_STATUSES[code]}{PATH_NOTE}{spec.exec.env.get('PATH', 'not set')}"
    if code not in _SIGNAL_STATUSES:
        return ""
    killed = f"{meaning} was killed by {system.signal_name(code - 128)}"
    if code - 128 == signal.SIGPIPE:
        return f"{killed}, as when head stops reading; to allow that, begin with set +o pipefail"
    return killed
