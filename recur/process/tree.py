"""All the processes of one job, for stopping them.

A process group is not enough: `timeout` makes a group of its own, and `su` and `sudo` a session.
"""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from recur.process import system
from recur.process.cgroup import Cgroup
from recur.process.system import ProcessStatus

OUTLIVED_SIGKILL = "a process outlived SIGKILL"


class _ProcessTable:
    """One reading of /proc. It is empty if there is none, or no descriptor to read it with."""

    def __init__(self) -> None:
        self.read_at = time.monotonic()
        self.groups: set[int] = set()  # with those that hold only zombies
        self.living: dict[int, ProcessStatus] = {}
        self.relatives: dict[int, list[ProcessStatus]] = defaultdict(list)  # by parent and by session
        with suppress(OSError):
            for process in system.processes():
                self.groups.add(process.group)
                if not process.ended:
                    self.living[process.pid] = process
                    self.relatives[process.parent].append(process)
                    self.relatives[process.session].append(process)


def _is_in_use(group: int) -> bool:
    """Or is about to be: its leader lives."""
    return system.signal_group(group, 0) or not system.has_ended(group)


class ProcessTree:
    """The members of some sessions and of a cgroup, their descendants, and the sessions that those lead.

    Without a cgroup, a process that left its session and lost its parent before the first look can't be
    traced. A cgroup alone is not enough either: `su` may have systemd move its child to a login session.
    """

    _table: _ProcessTable | None = None  # shared, or a thousand stops would each read every process

    def __init__(self, leaders: Iterable[int], cgroup: Cgroup | None = None) -> None:
        self._cgroup = cgroup
        self._sessions = set(leaders)
        self._groups = set(self._sessions)
        self._looked_at = time.monotonic()

    def members(self) -> list[ProcessStatus]:
        """Those that /proc shows. A number that has no process left is forgotten, since it may be reused."""
        table = ProcessTree._table
        if table is None or table.read_at <= self._looked_at:
            table = ProcessTree._table = _ProcessTable()
        self._looked_at = table.read_at
        traced = self._sessions | (self._cgroup.pids() if self._cgroup else set())
        unvisited = list(traced)
        while unvisited:
            pids = {process.pid for process in table.relatives.get(unvisited.pop(), ())} - traced
            traced |= pids
            unvisited += pids
        members = [table.living[pid] for pid in traced if pid in table.living]
        # A call that was just forked is still in its fork server's session and group.
        settled = [process for process in members if process.session in traced]
        unseen = set(filter(_is_in_use, (self._groups | self._sessions) - table.groups))
        self._groups = unseen | {process.group for process in settled}
        self._sessions = unseen | {process.session for process in settled}
        return members

    def is_alive(self) -> bool:
        """One that we may not see or signal counts too."""
        return bool(self.members() or self._groups or (self._cgroup and self._cgroup.is_populated()))

    def survivor(self) -> int:
        """One of its process groups that still has a member, or 0."""
        self.members()
        return min(self._groups, default=0)

    def signal(self, number: int) -> list[int]:
        """Returns the pids of the members that were seen."""
        members = self.members()
        pids = [process.pid for process in members]
        if self._cgroup:  # first, or it would also reach what the members start in order to clean up
            self._cgroup.signal(number, except_for=set(pids))
        for group in self._groups:  # this also reaches what was forked since the look
            system.signal_group(group, number)
        for process in members:
            if process.group not in self._groups:
                system.signal_process(process.pid, number)
        return pids
