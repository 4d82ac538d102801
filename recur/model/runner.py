"""A `recur run` process, as the state knows it."""

import re
from enum import StrEnum

from msgspec import Struct

from recur.model.timing import Instant
from recur.structs import Stored, replace


class RunnerState(StrEnum):
    UP = "up"
    SILENT = "silent"  # on another host, and not heard from lately
    STOPPED = "stopped"


def is_older(version: str | None, than: str) -> bool:
    return version is None or _rank(version) < _rank(than)


def _rank(version: str) -> tuple[list[int], bool]:
    """What leads up to a release, such as 1.2.0.dev0, comes before it."""
    release = re.match(r"[\d.]*", version)
    numbers = release[0] if release else ""
    return [int(number) for number in numbers.split(".") if number], numbers == version


class Serves(Stored, frozen=True, kw_only=True):
    """The work that a runner takes on. The default is all of it."""

    queues: tuple[str, ...] | None = None
    only: int | None = None  # the one run that it was started for
    dedicated: tuple[str, ...] = ()  # the queues that it serves only by name; they follow the file


class Runner(Struct, frozen=True, kw_only=True):
    id: str
    host: str
    pid: int
    started: Instant
    seen: Instant
    serves: Serves = Serves()
    fingerprint: str | None = None  # of its copy of the file
    version: str | None = None  # of recur; 0.1.0 did not record it
    stopped: Instant | None = None
    told_silent: bool = False  # people have been told that it is silent

    @property
    def queues(self) -> tuple[str, ...] | None:
        """None when it serves all that are not dedicated."""
        return self.serves.queues

    @property
    def keeps_schedules(self) -> bool:
        return self.serves.only is None

    def takes(self, queue: str) -> bool:
        return queue not in self.serves.dedicated if self.queues is None else queue in self.queues

    def knowing(self, dedicated: tuple[str, ...]) -> "Runner":
        """With the queues that the file now dedicates."""
        if dedicated == self.serves.dedicated:
            return self
        return replace(self, serves=replace(self.serves, dedicated=dedicated))


class Boot(Struct, frozen=True, kw_only=True):
    """One start of process 1: that of a machine, or of a container."""

    kernel: str  # the kernel's boot id, which its containers share
    init_born: float | None  # the kernel's uptime when process 1 began; None if that is hidden from us
    age: float  # in seconds; the kernel's, if process 1 is hidden
