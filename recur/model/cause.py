"""Why slots did not run on time."""

from dataclasses import dataclass
from typing import ClassVar

from recur.model.timing import Instant


@dataclass(frozen=True, kw_only=True)
class Interruption:
    """A time in which a schedule's slots could not run. An end that is unknown is None."""

    kind: ClassVar[str]
    start: Instant | None = None
    end: Instant | None = None

    def lasted_until(self, instant: Instant) -> bool:
        return self.end is not None and instant <= self.end


class Downtime(Interruption):
    """No runner was up."""

    kind = "downtime"


class ClockJump(Interruption):
    """The machine was suspended, or its clock was set forward."""

    kind = "clock"


class Outage(Interruption):
    """The state could not be written."""

    kind = "outage"


@dataclass(frozen=True, kw_only=True)
class PausePeriod(Interruption):
    kind = "pause"
    by: str
    reason: str | None = None


class BlackoutPeriod(Interruption):
    kind = "blackout"


class DisabledPeriod(Interruption):
    """It had `enabled: false`."""

    kind = "disabled"


class HaltPeriod(Interruption):
    kind = "halt"


class ProviderDown(Interruption):
    kind = "provider"


class LostHistory(Interruption):
    """From a backup to its restore."""

    kind = "restore"


class InternalError(Interruption):
    """A bug in recur kept the schedule from being planned."""

    kind = "internal"


@dataclass(frozen=True)
class Backlog:
    """Earlier runs of the schedule were still going."""

    kind: ClassVar[str] = "backlog"


@dataclass(frozen=True)
class RunnerBusy:
    """The runner was busy, or stopped by a signal."""

    kind: ClassVar[str] = "late"


@dataclass(frozen=True, kw_only=True)
class ByCommand:
    """An operator's command discarded the slots."""

    kind: ClassVar[str] = "command"
    SKIP: ClassVar[str] = "skip"
    action: str  # the command's name
    by: str
    during: Interruption | None = None  # what had kept them from running until then


Cause = Interruption | Backlog | RunnerBusy | ByCommand
