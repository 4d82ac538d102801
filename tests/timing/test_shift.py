import random
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import takewhile

import pytest

from recur.timing import search
from recur.timing.shift import carry_over
from recur.timing.timeline import timeline
from recur.timing.wallclock import from_local
from recur.units import DAY
from tests.timing.support import at, local, timing_of

PAYROLL = {"every": "month", "days": "27", "at": "10:00"}  # 27 January 2027 is a Wednesday
THIRD = {"every": "month", "days": "3rd workday", "at": "10:00"}
DAILY = {"every": "day", "at": "10:00"}


def closed(*days, shift=None):
    keys = {"exclude": " ".join(["weekend", *(f"2027-01-{day:02}" for day in days)])}
    return keys | {"shift": shift} if shift else keys


def after_edit(old, new, cursor, now):
    spent, cursor = carry_over(old, new, cursor, now=now)
    following = timeline(replace(new, spent=spent)).after(cursor)
    return [local(slot)[5:] for slot in (cursor, following)]


@pytest.mark.parametrize(
    ("keys", "old", "new", "now", "expected"),
    [
        (PAYROLL, closed(27, shift="previous"), closed(shift="previous"), 26, "02-26 03-26"),
        (PAYROLL, closed(27, shift="previous"), closed(), 26, "04-27 05-27"),
        (PAYROLL, closed(27, shift="previous"), closed(27, shift="next"), 26, "03-01 03-29"),
        (PAYROLL, closed(shift="previous"), closed(27, shift="previous"), 26, "01-26 02-26"),
        (PAYROLL, closed(shift="next"), closed(27, shift="next"), 27, "03-01 03-29"),
        (PAYROLL, closed(27, shift="next"), closed(shift="next"), 27, "01-27 03-01"),
        (PAYROLL, closed(27), closed(27, shift="previous"), 26, "01-26 02-26"),
        (PAYROLL, closed(27), closed(27, shift="next"), 27, "03-01 03-29"),
        (PAYROLL, closed(27), closed(), 27, "04-27 05-27"),
        (DAILY, closed(shift="previous"), closed(27, shift="previous"), 26, "01-28 01-29"),
        (THIRD, closed(), closed(1), 5, "02-03 03-03"),
        (THIRD, closed(1), closed(), 5, "01-05 02-03"),
    ],
)
def test_one_edit_at_noon(keys, old, new, now, expected):
    old, new, now = timing_of(**keys, **old), timing_of(**keys, **new), at(f"2027-01-{now:02} 12:00")
    assert after_edit(old, new, timeline(old).after(now), now) == [f"{day} 10:00" for day in expected.split()]


def test_a_slot_shifted_to_before_the_schedule_began_can_be_shifted_back():
    saved = "2027-01-26 12:00"
    old, new = (timing_of(saved, **PAYROLL, **closed(27, shift=way)) for way in ("previous", "next"))
    cursor = timeline(old).after(at(saved))
    assert after_edit(old, new, cursor, at(saved))[0] == "01-28 10:00"
    assert after_edit(old, old, cursor, at(saved))[0] == "02-26 10:00"


@pytest.mark.parametrize(
    ("keys", "calendar", "cursor", "expected"),
    [
        (PAYROLL, closed(27, shift="previous"), 27, "01-26 10:00"),
        (PAYROLL, closed(shift="next"), 28, "01-27 10:00"),
        (DAILY, closed(27, shift="previous"), 27, "01-28 10:00"),
    ],
)
def test_new_holiday_data_moves_the_slot_at_the_cursor(keys, calendar, cursor, expected):
    """Both timings are read with the new data, so only the cursor shows what the old data said."""
    new = timing_of(**keys, **calendar)
    old = replace(new, exclude=replace(new.exclude, holidays_version="0.1"))
    assert after_edit(old, new, at(f"2027-01-{cursor} 10:00"), at("2027-01-26 12:00"))[0] == expected


def test_a_one_second_schedule_is_carried_over_without_a_walk():
    old, new = (timing_of(every="1s", **closed(*days, shift="previous")) for days in ((), range(12, 26)))
    now = at("2027-01-11 23:00")
    assert carry_over(old, new, now, now=now)[1] == now


DAYS = [date(2027, 2, 1) + timedelta(n) for n in range(181)]
ZONE = "Europe/Rome"
HOURS = (9, 15)


class Ledger:
    """Tracks every slot by name, the slow and obvious way."""

    def __init__(self, terms):
        self.names = [(month, term, hour) for month in range(2, 8) for term in terms for hour in HOURS]
        self.handled = set()

    def places(self, excluded, shift):
        return {name: self.place(*name, excluded, shift) for name in self.names}

    def place(self, month, term, hour, excluded, shift):
        if isinstance(term, str):
            workdays = [day for day in DAYS if day.month == month and day not in excluded]
            day = workdays[-1 if term.startswith("last") else int(term[0]) - 1]
        else:
            day = date(2027, month, term)
        while shift and day in excluded:
            day += timedelta(1 if shift == "next" else -1)
        return None if day in excluded else from_local(datetime.combine(day, time(hour)), ZONE)

    def owed(self, places):
        return sorted({slot for name, slot in places.items() if slot and name not in self.handled})


def random_calendar(rng, now):
    near = [day for day in DAYS if abs(at(day.isoformat()) - now) < 5 * DAY]
    dates = set(rng.sample(near, rng.randint(0, 5)))
    shift = rng.choice(["next", "previous", "next", "previous", None])
    keys = {"exclude": " ".join(["weekend", *map(str, dates)])} | ({"shift": shift} if shift else {})
    return keys, dates | {day for day in DAYS if day.weekday() > 4}, shift


@pytest.mark.parametrize(
    "terms", [[27], [1, 28], ["3rd workday"], ["last workday", "1st workday"], [2, "2nd workday"]], ids=str
)
def test_no_sequence_of_edits_doubles_or_loses_a_slot(terms):
    keys = {"every": "month", "days": list(map(str, terms)), "at": "9:00, 15:00", "timezone": ZONE}
    horizon = at("2027-06-15")
    for seed in range(20):
        rng, ledger = random.Random(seed), Ledger(terms)
        now = at("2027-03-22") + 0.5
        calendar, *rules = random_calendar(rng, now)
        timing, places = timing_of(**keys, **calendar), ledger.places(*rules)
        unshifted = ledger.places(set(), None)
        ledger.handled = {name for name in ledger.names if (places[name] or unshifted[name]) < now}
        cursor = timeline(timing).after(now)
        for _ in range(16):
            now += rng.randrange(2 * DAY)
            while cursor <= now and rng.random() < 0.9:  # the runner is sometimes behind
                ledger.handled |= {name for name, slot in places.items() if slot == cursor}
                cursor = timeline(timing).after(cursor)
            dropped = (name for name, slot in places.items() if slot is None)
            ledger.handled |= {name for name in dropped if unshifted[name] < min(now, cursor)}

            calendar, *rules = random_calendar(rng, now)
            new, places = timing_of(**keys, **calendar), ledger.places(*rules)
            before, old_cursor = timeline(timing), cursor
            spent, cursor = carry_over(timing, new, cursor, now=now)
            timing = replace(new, spent=spent)

            for slot in ledger.owed(places):  # those that meet a handled slot are one with it
                if slot >= old_cursor or before.after(slot - 1) != slot:
                    break
                ledger.handled |= {name for name in ledger.names if places[name] == slot}
            ahead = takewhile(lambda slot: slot < horizon, search.slots(timeline(timing), cursor - 1))
            assert list(ahead) == [slot for slot in ledger.owed(places) if slot < horizon], seed
