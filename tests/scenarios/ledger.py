"""The judge of `test_edits.py`: what may and must become of each unshifted slot.

It imports nothing of recur. A schedule here has at most one slot a date, so a date names the slot, and where
it lands is found by walking the calendar.
"""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from enum import Enum, auto
from functools import lru_cache
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Europe/Rome")
DATES = [date(2027, 1, 1) + timedelta(days) for days in range(730)]
WORKDAY = 3


class RanTwice(AssertionError):
    pass


class RanUnowed(AssertionError):
    """It was skipped, recorded as not run, or never due."""


class Lost(AssertionError):
    """It came due, and has neither a run nor a record."""


def date_of(instant):
    return datetime.fromtimestamp(instant, ZONE).date()


@dataclass(frozen=True)
class Terms:
    """What an edit may change."""

    hour: int
    closed: frozenset = frozenset()  # dates, and weekdays as numbers
    shift: int = 0  # 1 for `next`, -1 for `previous`

    def is_open(self, day):
        return day not in self.closed and day.weekday() not in self.closed

    def on(self, day):
        return int(datetime.combine(day, time(self.hour), ZONE).timestamp())


@lru_cache(maxsize=10_000)
def _landing(day, terms, is_workday):
    if is_workday:
        terms = terms if terms.closed else replace(terms, closed=frozenset({5, 6}))
        month = (day.replace(day=number) for number in range(1, 29))
        return terms.on([each for each in month if terms.is_open(each)][WORKDAY - 1])
    while terms.shift and not terms.is_open(day):
        day += timedelta(terms.shift)
    return terms.on(day) if terms.is_open(day) else None


class Due(Enum):
    OWED = auto()  # once it has come, it needs a run or a record
    SETTLED = auto()  # it ran, or has a record
    NEVER = auto()  # it passed before the schedule had it
    EITHER = auto()  # the manual promises nothing, except that it does not run twice


class Ledger:
    def __init__(self, dates, terms, now, *, is_workday=False):
        self.terms, self.is_workday = terms, is_workday
        self.due = dict.fromkeys(dates, Due.OWED)
        self.ran = set()  # (date, hour)
        self.skipped = set()  # dates
        self.settled_at = {}  # by date, the instant of its run or its record
        self.passed_over = {}  # by the instant of each recorded slot, its dates and their hour
        self.latest = now  # that the clock has ever said
        self.begin(now)

    def landing(self, day):
        return _landing(day, self.terms, self.is_workday)

    def landed(self, now, *states):
        """The dates in those states that have come."""
        horizon = date_of(now) + timedelta(40)
        return [
            day
            for day, due in self.due.items()
            if day < horizon and due in states and (landing := self.landing(day)) and landing <= now
        ]

    def _nearby(self, first, last):
        first, last = date_of(first) - timedelta(40), date_of(last) + timedelta(40)
        return [day for day in self.due if first < day < last]

    def _landing_on(self, slot):
        return [day for day in self._nearby(slot, slot) if self.landing(day) == slot]

    # What recur did

    def note_run(self, slot):
        dates = self._landing_on(slot)
        if dates and all(self._has_run(day) for day in dates):
            raise RanTwice(f"{dates} ran again on {date_of(slot)}")
        owed = [day for day in dates if self._may_run(day)]
        if not owed:
            raise RanUnowed(f"a run on {date_of(slot)} is for {[(day, self.due[day]) for day in dates]}")
        for day in owed:
            self.ran.add((day, self.terms.hour))
            self._settle(day, slot)

    def _may_run(self, day):
        return self.due[day] in (Due.OWED, Due.EITHER) and not self._has_run(day) and day not in self.skipped

    def _has_run(self, day):
        return (day, self.terms.hour) in self.ran

    def note_backfill(self, slot):
        slots = self.passed_over.pop(slot, None) or {(day, self.terms.hour) for day in self._landing_on(slot)}
        if slots and slots <= self.ran:
            raise RanTwice(f"{slots} ran again in a backfill")
        self.ran |= slots

    def note_accounts(self, slots, now):
        """These instants have a run or a record. Slots that land together share it."""
        for day in self.landed(now, Due.OWED):
            if (slot := self.landing(day)) in slots:
                self.passed_over.setdefault(slot, set()).add((day, self.terms.hour))
                self._settle(day, slot)

    def _settle(self, day, slot):
        self.due[day], self.settled_at[day] = Due.SETTLED, slot

    def require_accounts(self, now):
        if lost := self.landed(now, Due.OWED):
            raise Lost(f"nothing accounts for {lost}")

    # What the operator did

    def begin(self, now):
        """The schedule starts from now. A slot that only its shift has put behind may yet be moved ahead."""
        for day in self.landed(max(now, self.latest), Due.OWED):
            is_past = max(self.landing(day), self.terms.on(day)) <= now and not self.is_workday
            self.due[day] = Due.NEVER if is_past else Due.EITHER

    def skip(self, first, last):
        for day in self._nearby(first, last):
            if self.due[day] is Due.OWED and first <= (self.landing(day) or 0) <= last:
                self.skipped.add(day)

    def change_hour(self, hour, now):
        """A change of `at` recalculates from now, so today can have a slot again, unless it was moved."""
        self.require_accounts(now)
        self.terms = replace(self.terms, hour=hour)
        for day in self._nearby(now, self.latest):
            slot = self.settled_at.get(day)
            is_moved = slot is not None and (self.is_workday or date_of(slot) != day)
            is_today = date_of(now) <= day <= date_of(self.latest) or self.due[day] is Due.NEVER
            if self.due[day] in (Due.SETTLED, Due.NEVER) and not is_moved and is_today:
                last_settled = max(self.settled_at.values(), default=0)
                if max(self.terms.on(day), self.landing(day) or 0) > max(now, last_settled):
                    self.due[day] = Due.EITHER
        self.begin(now)

    def rebase(self, hour, now):
        """A skipped date whose new time has passed need not have a slot."""
        self.terms = replace(self.terms, hour=hour)
        self.due |= dict.fromkeys(self.skipped.intersection(self.landed(now, Due.OWED)), Due.EITHER)

    def change_calendar(self, closed, shift, now):
        """An excluded slot that has passed is not owed when its day is opened again."""
        is_behind = bool(self.landed(now, Due.OWED, Due.EITHER))
        for day, due in self.due.items():
            if due is Due.OWED and day <= date_of(self.latest) and not self.landing(day):
                if self.terms.on(day) < now and not is_behind:
                    self.due[day] = Due.NEVER
                elif self.terms.on(day) <= self.latest:
                    self.due[day] = Due.EITHER
        self.terms = replace(self.terms, closed=closed, shift=shift)

    def doubt_clock(self, now):
        """An edit behind a clock that has said more need not go back for the time between."""
        if now < self.latest:
            for day in set(self.landed(self.latest, Due.OWED)) - set(self.landed(now, Due.OWED)):
                self.due[day] = Due.EITHER

    def restore(self, now):
        """This is the ledger of a backup. Whatever has come due since may have run."""
        self.latest = max(self.latest, now)
        self.ran |= {(day, self.terms.hour) for day in self.landed(now, Due.OWED) if day not in self.skipped}

    def forget(self, now):
        """Pruning has deleted a removed schedule with its skips, and it is added again."""
        self.skipped.clear()
        self.begin(now)

    def rewind(self, now, *, force):
        """`reevaluate` takes the clock to be right. Only with `force` may what has run do so again."""
        for day, due in self.due.items():
            is_ahead = max(self.landing(day) or 0, self.terms.on(day), self.settled_at.get(day, 0)) > now
            if is_ahead and due in (Due.NEVER, Due.SETTLED) and (force or not self._has_run(day)):
                self.due[day] = Due.EITHER
                self.settled_at.pop(day, None)
                self.skipped -= {day} if force else set()
                self.ran -= {each for each in self.ran if each[0] == day}
