"""How a process ended, and what it printed."""

from typing import Literal, NamedTuple

Ending = Literal[
    "exit",
    "signal",
    "timeout",
    "stopped",  # on request
    "start",  # it could not be started; `detail` says why
    "interrupted",  # its end is unknown
    "unbegun",  # it provably never began
]


class Output(NamedTuple):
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


class Outcome(NamedTuple):
    key: str  # names the process; letters, digits and dashes
    ending: Ending
    started: float | None = None
    ended: float | None = None
    exit_code: int | None = None  # 128 + N after signal N, as shells report it
    detail: str | None = None
    output: Output = Output()

    @property
    def succeeded(self) -> bool:
        return self.ending == "exit" and self.exit_code == 0
