"""Why slots did not run on time."""

from typing import ClassVar, Self

from recur.model.timing import Instant
from recur.structs import Stored, replace


class Interruption(Stored, frozen=True, kw_only=True):
    """A time in which a schedule's slots could not run. An end that is unknown is None."""

    kind: ClassVar[str]
    start: Instant | None = None
    end: Instant | None = None
    others: tuple["Interruption", ...] = ()  # that kept slots of the same stretch from running

    @property
    def parts(self) -> list["Interruption"]:
        """Itself alone, and then the others."""
        return [replace(self, others=()), *self.others]

    def lasted_until(self, instant: Instant) -> bool:
        return self.end is not None and instant <= self.end

    def covers(self, *instants: Instant | None) -> bool:
        return all(each and (self.start or each) <= each <= (self.end or each) for each in instants)

    def joined(self, other: "Interruption | None", first_due: Instant) -> Self:
        """With the parts of another that explain more, of the slots from `first_due` on."""
        parts = other.parts if other else []
        more = (
            each for each in parts if each.lasted_until(first_due) and not self.covers(each.start, each.end)
        )
        return replace(self, others=(*self.others, *more))

    def undated(self) -> Self:
        return replace(self, start=None, end=None, others=tuple(each.undated() for each in self.others))


class Downtime(Interruption, frozen=True):
    """No runner was up."""

    kind = "downtime"


class ClockJump(Interruption, frozen=True):
    """The machine was suspended, or its clock was set forward."""

    kind = "clock"


class Outage(Interruption, frozen=True):
    """The state could not be written."""

    kind = "outage"


class PausePeriod(Interruption, frozen=True, kw_only=True):
    kind = "pause"
    by: str
    reason: str | None = None


class BlackoutPeriod(Interruption, frozen=True):
    kind = "blackout"


class DisabledPeriod(Interruption, frozen=True):
    """It had `enabled: false`."""

    kind = "disabled"


class HaltPeriod(Interruption, frozen=True):
    kind = "halt"


class ProviderDown(Interruption, frozen=True):
    kind = "provider"


class LostHistory(Interruption, frozen=True):
    """From a backup to its restore."""

    kind = "restore"


class InternalError(Interruption, frozen=True):
    """A bug in recur kept the schedule from being planned."""

    kind = "internal"


class Backlog(Stored, frozen=True):
    """Earlier runs of the schedule were still going."""

    kind: ClassVar[str] = "backlog"


class RunnerBusy(Stored, frozen=True):
    """The runner was busy, or stopped by a signal."""

    kind: ClassVar[str] = "late"


class ByCommand(Stored, frozen=True, kw_only=True):
    """An operator's command discarded the slots."""

    kind: ClassVar[str] = "command"
    SKIP: ClassVar[str] = "skip"
    action: str  # the command's name
    by: str
    during: Interruption | None = None  # what had kept them from running until then


Cause = Interruption | Backlog | RunnerBusy | ByCommand
