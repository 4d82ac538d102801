"""What the kernel knows about processes, and how to signal them."""

import os
import signal
import time
from functools import cache

_TICK = 1 / os.sysconf("SC_CLK_TCK")
_UPTIME_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_PR_SET_CHILD_SUBREAPER = 36
HAS_PROC = os.path.realpath("/proc/self") == f"/proc/{os.getpid()}"  # and not that of another namespace


class Status:
    """A process as /proc shows it. Raises FileNotFoundError or ProcessLookupError when there is none."""

    def __init__(self, pid: int) -> None:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        self.pid = pid
        self.ended = fields[0] in b"ZX" and fields[17] == b"1"  # other threads may outlive the first
        self.parent = int(fields[1])
        self.group = int(fields[2])
        self.session = int(fields[3])
        self._born = int(fields[19]) * _TICK

    def born_between(self, earliest: float, latest: float) -> bool:
        return earliest - _TICK <= self._born <= latest


def status(pid: int) -> Status | None:
    try:
        return Status(pid)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None


def has_ended(pid: int) -> bool:
    """False when it can't be told."""
    try:
        os.kill(pid, 0)
        return HAS_PROC and Status(pid).ended
    except (ProcessLookupError, FileNotFoundError):
        return True
    except OSError:
        return False


def living() -> list[Status]:
    everyone = (status(int(name)) for name in (os.listdir("/proc") if HAS_PROC else ()) if name.isdigit())
    return [process for process in everyone if process and not process.ended]


def uptime() -> float:
    """The clock that dates the birth of a process."""
    return time.clock_gettime(_UPTIME_CLOCK)


@cache
def boot_id() -> str:
    """Empty where the system doesn't say."""
    try:
        with open("/proc/sys/kernel/random/boot_id", "rb") as file:
            return file.read().strip().decode()
    except FileNotFoundError:
        return ""


def signal_group(group: int, number: int) -> bool:
    """Whether the group had any member to signal."""
    try:
        os.killpg(group, number)
        if number == signal.SIGTERM:
            os.killpg(group, signal.SIGCONT)  # a suspended process can't act on it
    except (ProcessLookupError, PermissionError):
        return False
    return True


def signal_process(pid: int, number: int) -> None:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def describe_exit(code: int) -> str:
    """`code` is negative after a signal."""
    return f"was killed by {signal_name(-code)}" if code < 0 else f"exited with status {code}"


def inherit_orphans() -> None:
    """Become the parent of any descendant that loses its own, where the system allows it."""
    try:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    except (ImportError, AttributeError, OSError):
        pass
