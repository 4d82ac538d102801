"""A timing's fixed points: the anchor that gives it its phase, and the bounds of its slots."""

from datetime import datetime
from typing import NamedTuple

from recur.model.declared import Slot, Timing
from recur.timing.clock import BEGINNING, END, Clock, clock_of
from recur.timing.days import END_DAY, Day, Wall, wall_of
from recur.units import DAY


class Anchor(NamedTuple):
    instant: Slot
    wall: Wall
    clock: Clock

    @property
    def day(self) -> Day:
        return min(self.wall // DAY, END_DAY)


def _place(text: str, clock: Clock) -> Anchor:
    when = datetime.fromisoformat(text)
    wall = min(wall_of(when), END)
    return Anchor(wall, clock.wall(wall), clock) if when.tzinfo else Anchor(clock.instant(wall), wall, clock)


def anchor_of(timing: Timing) -> Anchor:
    clock = clock_of(timing.anchor_zone or timing.timezone)
    if timing.start:
        return _place(timing.start, clock)
    return Anchor(timing.anchor, clock.wall(timing.anchor), clock)


def start_of(start: str | None, clock: Clock) -> Slot:
    """The earliest instant that may be a slot."""
    return _place(start, clock).instant if start else BEGINNING


def end_of(until: str | None, clock: Clock) -> Slot:
    """The earliest instant that is too late to be a slot."""
    if not until:
        return END
    place = _place(until, clock)
    return min(END, place.instant if "T" in until else clock.midnight(place.day + 1))
