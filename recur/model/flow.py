"""Dependencies between schedules, the notes by which a change reaches dependents, and what holds runs up."""

from enum import StrEnum

from msgspec import Struct

from recur.model.run import RunState
from recur.model.timing import Slot
from recur.structs import replace


class Dependency(Struct, frozen=True, kw_only=True):
    """One name in a schedule's `after`."""

    schedule: str
    upstream: str
    root: str  # whose slots the upstream has: its own, unless it is a follower
    is_leader: bool  # the schedule has a run for each of the upstream's


class Change(StrEnum):
    LEADER_RUN = "leader-run"  # its leader has a new run, which needs a follower
    OWN_RUN = "own-run"  # its own run, or with none named each undecided one, is to be judged
    UPSTREAM_RUN = "upstream-run"  # an upstream's run ended, or is to run again
    UPSTREAM_SLOTS = "upstream-slots"  # an upstream has dealt with more slots


class FlowNote(Struct, frozen=True, kw_only=True):
    """It is written with the change, and deleted by whoever acts on it under the schedule's locks."""

    id: int = 0
    schedule: str
    lock: str  # the schedule's; it is not passed on until then, so that a follower can be first in line
    change: Change
    run: int | None = None
    slot: Slot | None = None  # of a run that did not succeed, or the earliest that has a new run


class HoldupKind(StrEnum):
    RUN_ENDED = "run-ended"  # without success
    NOT_RUN = "not-run"  # slots have no run
    CANCELLED = "cancelled"
    PAUSED = "paused"  # with no end
    DISABLED = "disabled"


class Stretch(Struct, frozen=True, kw_only=True):
    """Consecutive slots of an upstream that have no run."""

    schedule: str
    first: Slot
    last: Slot
    may_have_run: bool = False  # before a restore
    section: int = 0  # within one, a single backfill can span several stretches and repeat no work


class Holdup(Struct, frozen=True, kw_only=True):
    """What keeps a run from starting until someone acts, at the upstream where that begins."""

    kind: HoldupKind
    schedule: str
    zone: str
    runs: frozenset[int] = frozenset()  # to requeue: all that ended in its way, or else the first held up
    stretches: frozenset[Stretch] = frozenset()  # to backfill: all that are in its way

    # If a run ended:
    run: int = 0
    state: RunState | None = None

    # If slots have no run:
    first: Slot = 0
    last: Slot = 0

    @property
    def is_repairable(self) -> bool:
        """By running the upstream's slots."""
        return self.kind in (HoldupKind.RUN_ENDED, HoldupKind.NOT_RUN)

    @property
    def cause(self) -> "Holdup":
        """What it shares with the holdups of other runs by the same upstream."""
        return replace(self, run=0, runs=frozenset(), stretches=frozenset())
