"""The supervisor's child processes, and the pipes that finished jobs leave open."""

import os
import resource
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from recur.model.outcome import Usage
from recur.process import system
from recur.process.event_loop import EventLoop
from recur.process.pipes import CHUNK_BYTES, discard_in_background
from recur.process.spec import Child, ExecSpec, spawn
from recur.structs import replace

OnExit = Callable[[int, Usage], None]  # the exit code is negative after a signal

_MOST_DESCRIPTORS = 1 << 20


class Children:
    def __init__(self) -> None:
        self._spawned: dict[int, Child] = {}
        self._on_exit: dict[int, OnExit] = {}
        self._orphans: dict[int, Callable[[Usage], None]] = {}
        self._inherited_limit, self._hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._has_raised_limit = False

    def spawn(self, spec: ExecSpec, stdin: int, output: int, on_exit: OnExit) -> int:
        """Returns its pid."""
        if self._has_raised_limit:
            spec = replace(spec, open_files=self._inherited_limit)
        child = spawn(spec, stdin=stdin, stdout=output, stderr=output)
        self._spawned[child.pid] = child
        self.watch(child.pid, on_exit)
        return child.pid

    def watch(self, pid: int, on_exit: OnExit) -> None:
        """A fork server's child becomes ours if the server dies."""
        self._on_exit[pid] = on_exit

    def unwatch(self, pid: int) -> None:
        self._on_exit.pop(pid, None)

    def expect_orphans(self, pids: Iterable[int], on_reaped: Callable[[Usage], None]) -> None:
        """Each becomes ours if its parent dies first, and then nobody else counts its usage."""
        self._orphans |= dict.fromkeys(pids, on_reaped)

    def forget_orphans(self, pids: Iterable[int]) -> None:
        for pid in pids:
            self._orphans.pop(pid, None)

    def reap(self) -> None:
        """Wait for any child, not only the known ones: a subreaper also inherits what jobs leave behind."""
        while True:
            try:
                reaped = system.reap(-1)
            except ChildProcessError:
                return
            if not reaped:
                return
            pid, code, usage = reaped
            if child := self._spawned.pop(pid, None):
                child.returncode = code  # or Popen would wait for that pid again
            if on_exit := self._on_exit.pop(pid, None):
                on_exit(code, usage)
            elif on_reaped := self._orphans.pop(pid, None):
                on_reaped(usage)

    def reserve_descriptors(self, newest_fd: int) -> None:
        """Raise our limit on open files once a quarter is in use, since a job can hold up to four.

        It is not raised sooner, because each job must then be given the old limit, which slows its start.
        """
        if not self._has_raised_limit and 0 < self._inherited_limit < 4 * newest_fd:
            limit = _MOST_DESCRIPTORS if self._hard_limit == resource.RLIM_INFINITY else self._hard_limit
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, self._hard_limit))
                self._has_raised_limit = limit != self._inherited_limit


class Drains:
    """Discards what finished jobs' background processes print, or they would block on a full pipe."""

    def __init__(self, loop: EventLoop) -> None:
        self._loop = loop
        self._pipes: set[int] = set()

    def add(self, pipe: int) -> None:
        self._pipes.add(pipe)
        self._loop.watch(pipe, partial(self._read, pipe))

    def hand_over(self) -> None:
        """To processes that go on after the supervisor has exited."""
        with suppress(OSError):
            for pipe in self._pipes:
                discard_in_background(pipe)

    def _read(self, pipe: int) -> None:
        with suppress(BlockingIOError):
            if not os.read(pipe, CHUNK_BYTES):
                self._pipes.remove(pipe)
                self._loop.unwatch(pipe)
                os.close(pipe)
