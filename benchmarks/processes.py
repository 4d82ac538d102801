"""Finding, measuring and ending the processes that the benchmarks started."""

import ctypes
import os
import signal
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """A process that detaches itself then stays our descendant, so it is counted and ended like the rest."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "can't become a subreaper")


def descendants(sparing: Collection[int] = ()) -> list[int]:
    """Parents come first. Those in `sparing` are left out, with all that they started."""
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(FileNotFoundError, ProcessLookupError):
            parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(pid))
    found = [os.getpid()]
    for parent_pid in found:
        found += [child for child in children.get(parent_pid, []) if child not in sparing]
    return found[1:]


def end_all(sparing: Collection[int]) -> None:
    while pids := descendants(sparing):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for pid in pids:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def megabytes(pids: Iterable[int]) -> float:
    """Their PSS, in which a shared page is divided between those who share it."""
    kibibytes = 0
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            kibibytes += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0])
    return kibibytes * 1024 / 1e6


def cpu_seconds(pids: Iterable[int]) -> dict[int, float]:
    """What each has used in all its threads, without its children. /proc would round it to 10 ms."""
    used = {}
    for pid in pids:
        with suppress(OSError):
            used[pid] = time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid(3) makes it
    return used
