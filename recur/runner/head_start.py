"""Taking a slot's step just before the slot, so that its jobs wait neither for the rules nor for the disk.

The transaction stays open until the slot is all but here. So nobody sees its runs early, and a command that
comes meanwhile takes effect after them.
"""

import select
import time

from recur.model.declared import Instant
from recur.ops.engine.step import LARGEST_CROWD
from recur.runner.clock import Clock
from recur.runner.signals import Signals

_COMMIT = 0.003
_EARLIEST = 2 * _COMMIT  # no commit is made further ahead, so that is the longest that its jobs are held back
_EACH_SCHEDULE = 0.0003
_STALE = 1  # later than this, as after a suspend, the slot may be one that was missed


class Overtaken(Exception):
    """A signal came, or the clock is no longer near the slot. The step must be undone."""


def lead(crowd: int) -> float:
    """The seconds by which to begin ahead of a slot that so many schedules share."""
    return _COMMIT + crowd * _EACH_SCHEDULE


def await_commit(slot: Instant, clock: Clock, signals: Signals) -> None:
    """Returns when it is time to commit."""
    left = min(max(slot - _COMMIT - clock.now(), 0), lead(LARGEST_CROWD))
    is_signalled = select.select([signals], [], [], left)[0]
    if is_signalled or not -_EARLIEST <= clock.now() - slot <= _STALE:
        raise Overtaken


def await_slot(slot: Instant, clock: Clock) -> None:
    if 0 < (early := slot - clock.now()) <= _EARLIEST:
        time.sleep(early)
