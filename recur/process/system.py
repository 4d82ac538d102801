"""What the kernel knows about processes, and how to signal them."""

import os
import signal
import sys
import time
from contextlib import suppress
from functools import cache

from msgspec import Struct

from recur.model.outcome import Usage

HAS_PROC = os.path.realpath("/proc/self") == f"/proc/{os.getpid()}"  # and not that of another namespace

_TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")
_UPTIME_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_PR_SET_CHILD_SUBREAPER = 36
RUNNER_NAME = "recur-runner"
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class ProcessStatus(Struct, frozen=True, kw_only=True):
    """A process as /proc shows it."""

    pid: int
    ended: bool
    is_stopped: bool  # by a signal
    parent: int
    group: int
    session: int
    born: float  # on the clock of `uptime`, rounded down to a tick

    def born_between(self, earliest: float, latest: float) -> bool:
        return earliest - _TICK_SECONDS <= self.born <= latest


def read_status(pid: int) -> ProcessStatus:
    """Raises FileNotFoundError or ProcessLookupError when there is no such process."""
    with open(f"/proc/{pid}/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()
    return ProcessStatus(
        pid=pid,
        ended=fields[0] in b"ZX" and fields[17] == b"1",  # other threads may outlive the first
        is_stopped=fields[0] == b"T",
        parent=int(fields[1]),
        group=int(fields[2]),
        session=int(fields[3]),
        born=int(fields[19]) * _TICK_SECONDS,
    )


def status(pid: int) -> ProcessStatus | None:
    try:
        return read_status(pid)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None


def has_ended(pid: int) -> bool:
    """False when that is not known."""
    try:
        os.kill(pid, 0)
        return HAS_PROC and read_status(pid).ended
    except ProcessLookupError:
        return True
    except OSError:  # under hidepid, /proc has no entry for a process that is not dumpable
        return False


def leads_session(pid: int) -> bool:
    """This is known even of a process that /proc hides."""
    try:
        return os.getsid(pid) == pid
    except OSError:
        return False


def processes() -> list[ProcessStatus]:
    names = os.listdir("/proc") if HAS_PROC else []
    return [process for name in names if name.isdigit() and (process := status(int(name)))]


def living() -> list[ProcessStatus]:
    return [process for process in processes() if not process.ended]


def uptime() -> float:
    """Seconds since boot, including any suspend."""
    return time.clock_gettime(_UPTIME_CLOCK)


@cache
def boot_id() -> str:
    """Empty where the system has none."""
    try:
        with open("/proc/sys/kernel/random/boot_id", "rb") as file:
            return file.read().strip().decode()
    except FileNotFoundError:
        return ""


def signal_group(group: int, number: int) -> bool:
    """Returns whether the group has any member, even one that we may not signal."""
    try:
        os.killpg(group, number)
        if number == signal.SIGTERM:
            os.killpg(group, signal.SIGCONT)  # a suspended process can't act on SIGTERM
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def signal_process(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def describe_exit(code: int) -> str:
    """`code` is negative after a signal."""
    return f"was killed by {signal_name(-code)}" if code < 0 else f"exited with status {code}"


def reap(pid: int) -> tuple[int, int, Usage] | None:
    """The pid, exit code and usage of that child, or for -1 of any, if it has ended.

    The usage includes the descendants that were waited for. Raises ChildProcessError.
    """
    pid, wait_status, used = os.wait4(pid, os.WNOHANG)
    if not pid:
        return None
    usage = Usage(round(used.ru_utime + used.ru_stime, 6), used.ru_maxrss * _MAXRSS_BYTES)
    return pid, os.waitstatus_to_exitcode(wait_status), usage


def set_session_nice(leader: int, nice: int) -> bool:
    """With autogroups, Linux shares the CPU between sessions, and a process's nice counts only in its own.

    Returns False if it is too soon: the session is not yet made, or the kernel, which takes ten such changes
    a second from users other than root, has had its fill.
    """
    try:
        if not HAS_PROC or os.getsid(leader) != leader:
            return not HAS_PROC
        with open(f"/proc/{leader}/autogroup", "r+b", buffering=0) as file:
            file.write(b"%d" % nice)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def reset_peak_memory() -> None:
    """After vfork and exec, a child's peak starts at its parent's. This lowers ours to our present size."""
    with suppress(OSError), open("/proc/self/clear_refs", "w") as file:
        file.write("5")


def become_subreaper() -> None:
    """Become the parent of any descendant that loses its own, where the system allows it."""
    with suppress(ImportError, AttributeError, OSError):
        import ctypes  # some builds of Python lack it

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def process_name(pid: int) -> str:
    """Empty if it is gone."""
    with suppress(OSError), open(f"/proc/{pid}/comm", errors="replace") as file:
        return file.read().removesuffix("\n")
    return ""


def set_process_name(name: str) -> None:
    """The name that `top` and `ps -e` show in place of "python". Linux keeps 15 bytes of it."""
    with suppress(OSError), open("/proc/self/comm", "w") as file:
        file.write(name)
