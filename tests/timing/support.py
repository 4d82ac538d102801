"""Timings built as users write them, and slots as text."""

from datetime import datetime
from itertools import islice

from recur.config.keys import read_key
from recur.model.timing import Timing
from recur.timing import search
from recur.timing.calendar import merge_calendars, read_exclusion, read_holidays
from recur.timing.checks import check
from recur.timing.timeline import anchored, timeline
from recur.timing.wallclock import from_local, to_local
from recur.units import format_utc

AWKWARD_CHANGES = [
    ("America/New_York", "2026-03-08T07:00Z"),
    ("America/New_York", "2026-11-01T06:00Z"),
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),  # half an hour back
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # a whole day skipped
    ("Pacific/Kiritimati", "1994-12-31T10:00Z"),
    ("America/Sao_Paulo", "2017-10-15T03:00Z"),  # no midnight
    ("America/Sao_Paulo", "2018-02-18T02:00Z"),  # back across midnight
    ("America/Nuuk", "2026-03-29T01:00Z"),  # the gap ends on the next day
    ("Europe/Dublin", "2026-03-29T01:00Z"),  # winter is its daylight saving time
    ("Europe/Dublin", "2026-10-25T01:00Z"),
    ("Antarctica/Troll", "2026-10-25T01:00Z"),  # two hours back
]


def at(text, zone="UTC"):
    when = datetime.fromisoformat(text)
    return int(when.timestamp()) if when.tzinfo else from_local(when, zone)


def checked(exclude="", holidays="", **texts):
    parts = [*map(read_exclusion, exclude.split()), *map(read_holidays, holidays.split())]
    keys = {key: read_key(key, text) for key, text in texts.items()}
    return check(Timing(**keys, exclude=merge_calendars(parts) if parts else None))


def timing_of(saved="2027-01-01", **texts):
    timing = checked(**texts)
    return anchored(timing, now=at(saved, timing.timezone))


def slots_after(timing, instant, n):
    return list(islice(search.slots(timeline(timing), instant), n))


def utc_slots(timing, after, n):
    return [format_utc(slot) for slot in slots_after(timing, at(after), n)]


def local(slot, zone="UTC"):
    return to_local(slot, zone).strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00").removesuffix(" 00:00")


def local_slots(timing, after, n):
    return [local(slot, timing.timezone) for slot in slots_after(timing, at(after, timing.timezone), n)]
