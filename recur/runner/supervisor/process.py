"""One job's process, from the claim on its key to its recorded end."""

from __future__ import annotations

import fcntl
import os
import signal
import time

from . import system
from .channel import CHUNK
from .record import RUNNING, SPAWNING, Capture, Record, stdin_path
from .spawn import Launch, explain, is_shortage, output_pipe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .service import Supervisor

OUTPUT_DELAY = 0.1  # how far the spool may lag behind the output
RETRY_DELAY = 0.5
POLL = 0.02
LARGEST_PIPE = 1 << 20
_SHELL_FAULTS = {126: "could not be executed", 127: "was not found"}


class Process:
    def __init__(self, supervisor: Supervisor, key: str, launch: Launch) -> None:
        """Claims the key. Raises FileExistsError if it was claimed before."""
        self.key = key
        self.launch = launch
        self.capture = Capture(launch.log_limit)
        self.detail = ""  # why it ended, where the ending doesn't say
        self.finished = False
        self.lost_servers = 0  # fork servers that died before they had forked it
        self._supervisor = supervisor
        self._events = supervisor.events
        self._pipe: int | None = None
        self._exited = False
        self._killed = False
        path, boot = f"{supervisor.folder}/{key}", system.boot_id()
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self.record = Record(fd, supervisor.number, boot, launch.log_limit)
        self.record.born_after = system.uptime()
        try:
            if launch.call:  # a command's is saved at once, by `spawn`
                self.record.save()
        except OSError:
            os.close(fd)
            os.unlink(path)
            raise
        if launch.timeout is not None:
            self._events.after(launch.timeout, self._time_out)

    def spawn(self) -> None:
        supervisor, record = self._supervisor, self.record
        opened = []
        try:
            stdin = os.open(stdin_path(supervisor.folder, supervisor.number), os.O_RDONLY | os.O_CREAT, 0o444)
            opened.append(stdin)
            opened.append(output := self.open_output())
            # Should we die before the pid is on record, this lock tells whether the job lives.
            fcntl.flock(stdin, fcntl.LOCK_SH)
            record.stage, record.started = SPAWNING, time.time()
            record.save()
        except OSError as error:
            self.finish("unbegun", supervisor.spool_fault(error))
        else:
            try:
                pid = supervisor.spawner.spawn(self.launch, stdin, output)
            except (OSError, ValueError, MemoryError) as error:
                self.fail(error)
            else:
                supervisor.children[pid] = self.exited
                self.begin(pid)
            fcntl.flock(stdin, fcntl.LOCK_UN)
        for fd in opened:
            os.close(fd)

    def open_output(self) -> int:
        """The end to write to, which the caller closes."""
        self._close_output()
        self._pipe, writer = output_pipe(self.launch)
        self.record.pipe = os.fstat(self._pipe).st_ino
        try:
            self._events.watch(self._pipe, self._read)
        except OSError:
            os.close(writer)
            raise
        return writer

    def begin(self, pid: int) -> bool:
        """Whether the pid is now on record."""
        record = self.record
        record.stage, record.pid, record.born_before = RUNNING, pid, system.uptime()
        record.started = record.started or time.time()
        return self._save()

    def fail(self, error: Exception) -> None:
        self.finish("unbegun" if is_shortage(error) else "start", explain(error, self.launch))

    def halt(self, reason: str) -> None:
        """Ask the whole group to end, and see that it does."""
        record = self.record
        if self.finished or record.halt:
            return
        if not record.pid:
            waited = f"preload of {', '.join(self.launch.preload)}" if self.launch.preload else "its start"
            self.finish(reason, f"it was still waiting for {waited}")
        elif not system.has_ended(record.pid):
            record.halt = reason
            self._save()
            system.inherit_orphans()  # or the group's dead could linger as zombies, and seem alive
            self._signal(signal.SIGTERM)
            self._events.after(self._supervisor.grace, self._kill)

    def exited(self, code: int | None) -> None:
        """The main process is gone. `code` is negative after a signal, and None if nobody saw it."""
        if self.finished:
            return
        self._exited = True
        if code is not None:
            self.record.exit_code = code if code >= 0 else 128 - code
        if self.record.halt:
            self._await_group()
        elif code is None:
            self.finish("interrupted", "its fork server died, so its exit status is unknown")
        elif code < 0:
            self.finish("signal", f"killed by {system.signal_name(-code)}")
        elif self.launch.in_shell and code in _SHELL_FAULTS:
            path = self.launch.environment(self._supervisor.spawner.inherited).get("PATH", "not set")
            self.finish(
                "exit", f"status {code} usually means that a program {_SHELL_FAULTS[code]}; PATH was {path}"
            )
        else:
            self.finish("exit")

    def finish(self, ending: str, detail: str = "") -> None:
        if self.finished:
            return
        self.finished = True
        self._events.cancel(self._time_out, self._kill, self._await_group)
        for _ in range(LARGEST_PIPE // CHUNK):
            if not self._take_output():
                break
        if self._pipe is not None:
            self._supervisor.drain(self._pipe)
            self._pipe = None
        record = self.record
        record.stage, record.ended = ending, time.time()
        if ending in ("start", "unbegun"):
            record.started = 0
        self.detail = detail.encode(errors="backslashreplace").decode()
        self._save()
        self._supervisor.report(self)

    def _time_out(self) -> None:
        self.halt("timeout")

    def _kill(self) -> None:
        self._killed = True
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if not system.signal_group(self.record.pid, number) and not self._exited:
            system.signal_process(self.record.pid, number)  # a call forked this instant has no group yet

    def _await_group(self) -> None:
        group = self.record.pid
        remains = system.signal_group(group, 0)
        if remains and self._killed:
            try:  # zombies don't count
                remains = any(process.group == group for process in system.living())
            except OSError:
                remains = True
        if remains:
            self._events.after(POLL * 10 if self._killed else POLL, self._await_group)
        else:
            self.finish(self.record.halt, "it ignored SIGTERM, and was killed" if self._killed else "")

    def _read(self) -> None:
        if self._take_output() and not self._events.is_set(self._save_later):
            self._events.after(OUTPUT_DELAY, self._save_later)

    def _take_output(self) -> bool:
        if self._pipe is None:
            return False
        try:
            data = os.read(self._pipe, CHUNK)
        except BlockingIOError:
            return False
        if data:
            self.capture.add(data)
        else:
            self._close_output()
        return bool(data)

    def _close_output(self) -> None:
        if self._pipe is not None:
            self._events.unwatch(self._pipe)
            os.close(self._pipe)
            self._pipe = None

    def _save(self) -> bool:
        """Bring the spool up to date, or keep trying."""
        record = self.record
        try:
            try:
                record.save_output(self.capture)
                if self.finished:
                    record.save_detail(self.detail)
                    record.complete = True
            finally:
                record.save()
        except OSError:
            self._events.after(RETRY_DELAY, self._save_later)
            self._supervisor.unsaved.add(self.key)
            return False
        self._supervisor.unsaved.discard(self.key)
        if self.finished:
            self._release()
        return True

    def _save_later(self) -> None:
        if self.finished and not os.fstat(self.record.fd).st_nlink:  # the runner has it, and has said so
            self._supervisor.unsaved.discard(self.key)
            self._release()
        else:
            self._save()

    def _release(self) -> None:
        self._events.cancel(self._save_later)
        os.close(self.record.fd)
