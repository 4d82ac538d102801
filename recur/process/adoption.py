"""Following a process through the spool, when its runner or its supervisor has died."""

import os
import signal
import time
from contextlib import suppress
from glob import glob
from io import FileIO

from recur.model.outcome import Ending, Outcome, Output
from recur.process import spool, system
from recur.process.cgroup import Cgroup
from recur.process.pipes import discard_in_background
from recur.process.record import DamagedRecord, Record, Stage
from recur.process.tree import OUTLIVED_SIGKILL, ProcessTree

_MOST_DAMAGED_READS = 3  # a header that was caught while being written is whole at the next poll


class AdoptedProcess:
    def __init__(
        self,
        folder: str,
        key: str,
        *,
        deadline: float | None,
        kill_seconds: float,
        cause: str = "",
        cgroup: Cgroup | None = None,
    ) -> None:
        """`cause` says why our own supervisor can't report on it. It is empty for another runner's."""
        self.stop_requested = False
        self.survivor = 0  # a process group that has outlived SIGKILL
        self._folder = folder
        self._key = key
        self._path = f"{folder}/{key}"
        self._deadline = deadline
        self._kill_seconds = kill_seconds
        self._cause = cause
        self._stop_reason: Ending | None = None
        self._kill_at: float | None = None
        self._cgroup = cgroup
        self._tree = ProcessTree([], cgroup)
        self._damaged_reads = 0
        self._is_drained = False

    def poll(self) -> Outcome | None:
        """Its outcome, once it has one."""
        try:
            # Check on each writer before reading the record, since it may write and then exit.
            may_yet_start = not self._cause and spool.is_locked(spool.lock_path(self._folder))
            with spool.open_record(self._path) as record:
                if not record:
                    return None if may_yet_start else self._outcome_without_record()
                self._damaged_reads = 0
                if record.complete:
                    return self._recorded_outcome(record)
                control = spool.control_path(self._folder, record.supervisor)
                if spool.contact_supervisor(control, self._key if self.stop_requested else None):
                    self.survivor = record.survivor
                    return None
                return self._supervise(Record.load(record.fd) or record)
        except DamagedRecord:
            self._damaged_reads += 1
            if self._damaged_reads < _MOST_DAMAGED_READS:
                return None
            return self._outcome(Ending.INTERRUPTED, "its record is damaged")
        except OSError:
            return None  # a failed read says nothing about the process

    def _supervise(self, record: Record) -> Outcome | None:
        """Do what is still possible of its dead supervisor's work."""
        if isinstance(record.stage, Ending):
            return self._recorded_outcome(record)
        if record.boot != system.boot_id():
            return self._outcome(Ending.INTERRUPTED, "the machine restarted", record)
        if record.stage is Stage.WAITING:
            return self._unbegun_outcome()
        self._stop_reason = self._stop_reason or record.stop_reason
        if self._find_processes(record):
            self._enforce_stop(record)
            if not self._is_drained:
                _drain(record.pipe_inode, self._tree)
                self._is_drained = True
            return None
        if self._stop_reason:
            return self._outcome(self._stop_reason, OUTLIVED_SIGKILL if self.survivor else None, record)
        detail = f"{self._cause or 'its supervisor died'}, so its exit status is unknown"
        return self._outcome(Ending.INTERRUPTED, detail, record)

    def _find_processes(self, record: Record) -> bool:
        """Update the processes that may be signalled. Returns whether the job is still running."""
        if record.stage is Stage.SPAWNING:
            stdin = spool.stdin_path(self._folder, record.supervisor)
            if spool.is_locked(stdin):
                self._follow(_sessions_holding(stdin))
                return True
        elif not system.HAS_PROC:
            return system.signal_group(record.pid, 0)  # the pid may have been reused, so only wait for it
        elif (main := system.status(record.pid)) and not main.ended:
            if main.born_between(record.born_after, record.born_before):
                self._follow({record.pid})
                return True
            self._tree = ProcessTree([], self._cgroup)
        elif not main and system.leads_session(record.pid):
            return True  # hidepid hides its age, so here too the pid may have been reused
        return bool(self._stop_reason) and self._tree.is_alive()

    def _follow(self, leaders: set[int]) -> None:
        if self._kill_at is None:  # once it is signalled, the tree knows members that can't be traced again
            self._tree = ProcessTree(leaders, self._cgroup)

    def _enforce_stop(self, record: Record) -> None:
        if not self._stop_reason:
            if self.stop_requested:
                self._begin_stop(Ending.STOPPED)
            elif self._deadline is not None and time.time() >= self._deadline:
                self._begin_stop(Ending.TIMEOUT)
            else:
                return
        if self._kill_at is None:
            self._kill_at = time.monotonic() + record.stop_grace
            self._tree.signal(signal.SIGTERM)
        elif time.monotonic() >= self._kill_at:
            self._tree.signal(signal.SIGKILL)
            if time.monotonic() >= self._kill_at + self._kill_seconds:
                self.survivor = self._tree.survivor() or record.pid

    def _begin_stop(self, reason: Ending) -> None:
        self._stop_reason = reason
        with suppress(OSError), spool.open_record(self._path, os.O_RDWR) as record:
            if record:  # for the next adopter, if we die too
                record.stop_reason = reason
                record.save()

    def _recorded_outcome(self, record: Record) -> Outcome:
        return record.outcome(self._key, record.read_texts(), record.read_output())

    def _outcome_without_record(self) -> Outcome:
        if system.boot_id() and os.path.exists(spool.lock_path(self._folder)):
            return self._unbegun_outcome()
        return self._outcome(Ending.INTERRUPTED, "the machine restarted, or the spool was removed")

    def _unbegun_outcome(self) -> Outcome:
        detail = f"{self._cause or 'its runner died'} before it began"
        return Outcome(self._key, Ending.UNBEGUN, detail=detail)

    def _outcome(self, ending: Ending, detail: str | None, record: Record | None = None) -> Outcome:
        started = (record.started or None) if record else None
        output = record.read_output() if record else Output()
        return Outcome(self._key, ending, started=started, ended=time.time(), detail=detail, output=output)


def _drain(inode: int, tree: ProcessTree) -> None:
    """Nobody reads the output of a job that has lost its supervisor, so it would block on a full pipe."""
    for path in (path for process in tree.members() for path in glob(f"/proc/{process.pid}/fd/*")):
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            if os.readlink(path) == f"pipe:[{inode}]":
                with FileIO(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
                    discard_in_background(pipe.fileno())
                return


def _sessions_holding(stdin: str) -> set[int]:
    """Every command of a supervisor reads that file, but only one of them through the locked descriptor."""
    sessions = set()
    for process in system.living():
        with suppress(OSError):
            if os.path.samefile(f"/proc/{process.pid}/fd/0", stdin):
                with open(f"/proc/{process.pid}/fdinfo/0", "rb") as file:
                    if b"FLOCK" in file.read():
                        sessions.add(process.session)
    return sessions
