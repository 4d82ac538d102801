"""How a process ended, and what it printed."""

from enum import StrEnum

from msgspec import Struct

PATH_NOTE = "; PATH was "
"""What follows it in an outcome's `detail` is long, so only `show` gives it."""


class Ending(StrEnum):
    EXIT = "exit"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    MEMORY = "memory"  # it failed after the OOM killer had struck in its cgroup
    SHUTDOWN = "shutdown"  # it was stopped with the system, or with the jobs' unit
    STOPPED = "stopped"  # on request
    START = "start"  # it could not be started; `detail` says why
    INTERRUPTED = "interrupted"  # its end is unknown
    UNBEGUN = "unbegun"  # it provably never began, so it may be started again


class Output(Struct, frozen=True):
    """The start and the end of `size` bytes of output. What lay between them was cut."""

    head: bytes = b""
    tail: bytes = b""
    size: int = 0

    def since(self, offset: int = 0) -> bytes:
        """What is kept from byte `offset` on, with a line in place of the cut."""
        tail_start = self.size - len(self.tail)
        cut = tail_start - max(offset, len(self.head))
        notice = f"\n[recur: {cut:,} bytes cut]\n".encode() if cut > 0 else b""
        return self.head[offset:] + notice + self.tail[max(offset - tail_start, 0) :]


class Usage(Struct, frozen=True):
    """Of some processes."""

    cpu_seconds: float
    peak_memory: int  # the resident bytes of the largest

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(round(self.cpu_seconds + other.cpu_seconds, 6), max(self.peak_memory, other.peak_memory))


class Outcome(Struct, frozen=True):
    key: str  # names the process; letters, digits and dashes
    ending: Ending
    started: float | None = None
    ended: float | None = None
    exit_code: int | None = None  # 128 + N after signal N, as shells report it
    is_ok_exit: bool | None = None  # as its job's `ok_exit` judges it; None without that key
    detail: str | None = None
    result: str | None = None  # what a call returned: JSON, unless a cut or a mask has broken that
    exception: str | None = None  # what a call raised: its type and message
    output: Output = Output()
    usage: Usage | None = None  # None if it never began, or nobody saw it end

    @property
    def succeeded(self) -> bool:
        is_ok_exit = self.exit_code == 0 if self.is_ok_exit is None else self.is_ok_exit
        return self.ending == Ending.EXIT and is_ok_exit
