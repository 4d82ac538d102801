"""Following a process through the spool, when its runner or its supervisor has died."""

import os
import signal
import time
from contextlib import suppress
from glob import glob
from io import FileIO
from typing import cast

from recur.model.outcome import Ending, Outcome, Output
from recur.runner import spool
from recur.runner.supervisor import system
from recur.runner.supervisor.record import (
    RUNNING,
    SPAWNING,
    WAITING,
    Damaged,
    Record,
    control_path,
    stdin_path,
)
from recur.runner.supervisor.spawn import discard

DAMAGED_LOOKS = 3  # a header caught while it is written is whole at the next look


class Adopted:
    def __init__(
        self, folder: str, key: str, deadline: float | None, grace: float, *, loss: str = ""
    ) -> None:
        """`loss` says how our own supervisor ended, if the process was its."""
        self.stop_wanted = False
        self._folder = folder
        self._key = key
        self._deadline = deadline
        self._grace = grace
        self._loss = loss
        self._halt = ""
        self._kill_at: float | None = None
        self._groups: set[int] = set()  # the process groups that were its at the last look
        self._damaged_looks = 0
        self._is_drained = False

    def look(self) -> Outcome | None:
        """Its outcome, once it has one."""
        path = f"{self._folder}/{self._key}"
        try:
            # Each writer is asked about before its record is read, since it may write and then go.
            may_yet_start = not self._loss and spool.is_locked(spool.lock_path(self._folder))
            with spool.opened_record(path) as record:
                if not record:
                    return None if may_yet_start else self._without_record()
                self._damaged_looks = 0
                if record.complete:
                    return self._recorded(record)
                control = control_path(self._folder, record.supervisor)
                if spool.tell_supervisor(control, f"{self._key}\n" if self.stop_wanted else ""):
                    return None
                return self._unsupervised(Record.load(record.fd) or record)
        except Damaged:
            self._damaged_looks += 1
            return (
                self._interrupted("its record is damaged") if self._damaged_looks >= DAMAGED_LOOKS else None
            )
        except OSError:
            return None  # not being able to look proves nothing

    def _without_record(self) -> Outcome:
        if system.boot_id() and os.path.exists(spool.lock_path(self._folder)):
            return self._unbegun()
        return self._interrupted("the machine restarted, or the spool was removed")

    def _unsupervised(self, record: Record) -> Outcome | None:
        if record.stage not in (WAITING, SPAWNING, RUNNING):
            return self._recorded(record)
        if record.boot != system.boot_id():
            return self._interrupted("the machine restarted", record)
        if record.stage == WAITING:
            return self._unbegun()
        self._halt = self._halt or record.halt
        if self._lives(record):
            self._enforce(record)
            if not self._is_drained:
                _drain(record.pipe, self._groups)
                self._is_drained = True
            return None
        if self._halt:
            return self._ended(cast(Ending, self._halt), None, record)
        return self._interrupted(
            f"{self._loss or 'its supervisor died'}, so its exit status is unknown", record
        )

    def _lives(self, record: Record) -> bool:
        """Also settles which groups may be signalled."""
        if record.stage == SPAWNING:
            stdin = stdin_path(self._folder, record.supervisor)
            if spool.is_locked(stdin):
                self._groups = _groups_holding(stdin)
                return True
        elif not system.HAS_PROC:
            return system.signal_group(record.pid, 0)  # perhaps a stranger's, so never signalled
        elif (main := system.status(record.pid)) and not main.ended:
            if main.born_between(record.born_after, record.born_before):
                self._groups = {record.pid}
                return True
            self._groups = set()
        if self._halt and self._groups:  # a group's number is not reused while it has members
            self._groups &= {process.group for process in system.living()}
            return bool(self._groups)
        return False

    def _enforce(self, record: Record) -> None:
        if not self._halt:
            overdue = self._deadline is not None and time.time() >= self._deadline
            self._halt = record.halt = "stopped" if self.stop_wanted else "timeout" if overdue else ""
            if not self._halt:
                return
            with suppress(OSError), spool.opened_record(f"{self._folder}/{self._key}", os.O_RDWR) as writable:
                if writable:  # for the next adopter, should we die too
                    writable.halt = self._halt
                    writable.save()
        if self._kill_at is None:
            self._kill_at, number = time.monotonic() + self._grace, signal.SIGTERM
        elif time.monotonic() >= self._kill_at:
            number = signal.SIGKILL
        else:
            return
        for group in self._groups:
            system.signal_group(group, number)

    def _recorded(self, record: Record) -> Outcome:
        exit_code = None if record.exit_code < 0 else record.exit_code
        outcome = self._ended(cast(Ending, record.stage), record.read_detail() or None, record)
        return outcome._replace(ended=record.ended, exit_code=exit_code)

    def _unbegun(self) -> Outcome:
        return Outcome(self._key, "unbegun", detail=f"{self._loss or 'its runner died'} before it began")

    def _interrupted(self, detail: str, record: Record | None = None) -> Outcome:
        return self._ended("interrupted", detail, record)

    def _ended(self, ending: Ending, detail: str | None, record: Record | None) -> Outcome:
        started, output = (
            (record.started or None, Output(*record.read_output())) if record else (None, Output())
        )
        return Outcome(self._key, ending, started, time.time(), None, detail, output)


def _drain(inode: int, groups: set[int]) -> None:
    """Nobody reads the output of a job that has lost its supervisor, so it would wait on a full pipe."""
    for process in system.living():
        for path in glob(f"/proc/{process.pid}/fd/*") if process.group in groups else ():
            with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                if os.readlink(path) == f"pipe:[{inode}]":
                    with FileIO(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
                        return discard(pipe.fileno())
    return None


def _groups_holding(stdin: str) -> set[int]:
    """Every command of a supervisor reads that file, but only one of them through the locked descriptor."""
    groups = set()
    for process in system.living():
        with suppress(OSError):
            if os.path.samefile(f"/proc/{process.pid}/fd/0", stdin):
                with open(f"/proc/{process.pid}/fdinfo/0", "rb") as file:
                    if b"FLOCK" in file.read():
                        groups.add(process.group)
    return groups
