"""Edits of a calendar. The rule needs a schedule with a past, so these run on a real state."""

import json
import random
from datetime import date, datetime, time, timedelta
from itertools import islice, takewhile

import pytest

from recur.engine import retime
from recur.model.event import Actor
from recur.rules.reposition import Mode
from recur.store.unit_of_work import unit_of_work
from recur.structs import replace
from recur.timing import search
from recur.timing.timeline import timeline
from recur.timing.wallclock import from_local
from recur.units import DAY
from tests.support.world import World
from tests.timing.support import at, local, timing_of

pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)

PAYROLL = {"every": "month", "days": "27", "at": "10:00"}  # 27 January 2027 is a Wednesday
THIRD = {"every": "month", "days": "3rd workday", "at": "10:00"}
DAILY = {"every": "day", "at": "10:00"}


def closed(*days, shift=None):
    keys = {"exclude": ["weekend", *(f"2027-01-{day:02}" for day in days)]}
    return keys | {"shift": shift} if shift else keys


def define(world, now, **keys):
    world.now = float(now)
    world.sync(json.dumps({"schedules": {"job": {"command": "true", "misfire": "all", **keys}}}))


def to_come(world):
    schedule = world.schedule("job")
    yield schedule.next_run
    yield from search.slots(timeline(schedule.timing), schedule.next_run)


def next_two(world):
    return [local(slot)[5:] for slot in islice(to_come(world), 2)]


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
def test_one_edit_at_noon(world, keys, old, new, now, expected):
    define(world, at("2027-01-01"), **keys, **old)
    world.at(f"2027-01-{now:02}T12:00Z").work_off()
    define(world, world.now, **keys, **new)
    assert next_two(world) == [f"{day} 10:00" for day in expected.split()]


@pytest.mark.parametrize(("shift", "expected"), [("next", "01-28 10:00"), ("previous", "02-26 10:00")])
def test_a_slot_shifted_to_before_the_schedule_began_can_be_shifted_back(world, shift, expected):
    define(world, at("2027-01-26 12:00"), **PAYROLL, **closed(27, shift="previous"))
    define(world, world.now, **PAYROLL, **closed(4, 27, shift=shift))
    assert next_two(world)[0] == expected


@pytest.mark.parametrize(
    ("keys", "old", "new", "expected"),
    [
        (PAYROLL, closed(shift="previous"), closed(27, shift="previous"), "01-26 10:00"),
        (PAYROLL, closed(27, shift="next"), closed(shift="next"), "01-27 10:00"),
        (DAILY, closed(shift="previous"), closed(27, shift="previous"), "01-28 10:00"),
    ],
)
def test_new_holiday_data_moves_the_slot_at_the_cursor(world, keys, old, new, expected):
    """Both timings are read with the new data, so only the cursor shows what the old data said."""
    define(world, at("2027-01-01"), **keys, **old)
    world.at("2027-01-26T12:00Z").work_off()
    timing = timing_of(**keys, **new | {"exclude": " ".join(new["exclude"])})
    with unit_of_work(world.db, Actor.user("test")) as work:
        retimed = retime.retime(
            work, replace(world.schedule("job"), timing=timing), timing, Mode.KEEP_OWED, "sync"
        )
    assert local(retimed.schedule.next_run)[5:] == expected


def test_slots_that_move_onto_handled_ones_are_one_with_them(world):
    define(world, at("2027-01-10 23:00"), every="1s", misfire="once", **closed(shift="previous"))
    world.at("2027-01-11T00:20Z").work_off()
    define(world, world.now, every="1s", misfire="once", **closed(*range(12, 26), shift="previous"))
    assert world.schedule("job").next_run == world.now + 1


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
    keys = {"exclude": ["weekend", *sorted(map(str, dates))]} | ({"shift": shift} if shift else {})
    return keys, dates | {day for day in DAYS if day.weekday() > 4}, shift


@pytest.mark.parametrize(
    "terms", [[27], [1, 28], ["3rd workday"], ["last workday", "1st workday"], [2, "2nd workday"]], ids=str
)
def test_no_sequence_of_edits_doubles_or_loses_a_slot(location, tmp_path, terms):
    keys = {"every": "month", "days": list(map(str, terms)), "at": ["9:00", "15:00"], "timezone": ZONE}
    horizon = at("2027-06-15")
    for seed in range(10):
        rng, ledger, world = random.Random(seed), Ledger(terms), World(f"{location}{seed}", tmp_path)
        now = at("2027-03-22") + 0.5
        calendar, *rules = random_calendar(rng, now)
        define(world, now, **keys, **calendar)
        places, unshifted = ledger.places(*rules), ledger.places(set(), None)
        ledger.handled = {name for name in ledger.names if (places[name] or unshifted[name]) < now}
        for _ in range(16):
            world.now = now = now + rng.randrange(2 * DAY)
            if rng.random() < 0.9:  # the runner is sometimes behind
                world.work_off()
                ledger.handled |= {name for name, slot in places.items() if slot and slot <= now}
            dropped = (name for name, slot in places.items() if slot is None)
            cursor = world.schedule("job").next_run
            ledger.handled |= {name for name in dropped if unshifted[name] < min(now, cursor)}

            calendar, *rules = random_calendar(rng, now)
            define(world, now, **keys, **calendar)
            places, ran = ledger.places(*rules), {run.slot for run in world.runs()}
            # A slot that meets one which has run is one with it.
            ledger.handled |= {name for name, slot in places.items() if slot in ran}
            ahead = (
                slot for slot in takewhile(lambda slot: slot < horizon, to_come(world)) if slot not in ran
            )
            assert list(ahead) == [slot for slot in ledger.owed(places) if slot < horizon], seed
        world.close()
