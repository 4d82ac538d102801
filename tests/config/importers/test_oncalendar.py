import os
import random
import re
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from recur.config.importers.oncalendar import keys_of_event, read_event, timing_keys, union
from recur.config.keys import read_key
from recur.errors import ErrorCode, Invalid
from recur.model.keys import KeyValues
from recur.model.timing import Timing
from recur.timing.checks import check
from recur.timing.timeline import timeline

EVENTS = int(os.environ.get("RECUR_TEST_EVENTS", "150"))
SLOTS = 12
BASE = datetime(2027, 1, 10, 11, 12, 13, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("daily", {"every": "day"}),
        ("Weekly UTC", {"every": "week", "days": "mon", "timezone": "UTC"}),
        ("monthly", {"every": "month", "days": "1"}),
        ("quarterly", {"every": "month", "days": "1", "months": ["jan", "apr", "jul", "oct"]}),
        ("hourly", {"cron": "0 * * * *"}),
        ("*-*-* 6,18:00", {"every": "day", "at": ["06:00", "18:00"]}),
        ("Mon..Fri 3:30:15.000 Asia/Tokyo", {"every": "weekday", "at": "03:30:15", "timezone": "Asia/Tokyo"}),
        ("Mon *-*-1..7 03:44", {"every": "month", "days": "first mon", "at": "03:44"}),
        ("Fri *-*~7/1", {"every": "month", "days": "last fri"}),
        ("*-*~01", {"every": "month", "days": "last"}),
        ("*-*-31", {"cron": "0 0 31 * *"}),
        ("*-*~1..6/2", {"cron": "0 0 L-4,L-2,L * *"}),
        ("*:0/15", {"cron": "*/15 * * * *"}),
        ("*:5..5/2:0/20", {"cron": "*/20 5 * * * *"}),
        ("Fri *-13", {"rrule": "FREQ=MONTHLY;BYMONTHDAY=13;BYDAY=FR;BYHOUR=0;BYMINUTE=0;BYSECOND=0"}),
        ("30..31-*-*", {"every": "day", "start": "2030-01-01", "until": "2031-12-31"}),
    ],
)
def test_the_plainest_spelling(text, keys):
    assert timing_keys(text) == keys


@pytest.mark.parametrize(
    "text",
    ["", "UTC", "often", "25:00", "Fri..Mon", "*:*/5", "*:0/0", "5..1:00", "*-*~29", "0:0:0.5", "daily Mars"],
)
def test_what_is_not_an_event_is_refused(text):
    with pytest.raises(Invalid):
        timing_keys(text)


@pytest.mark.parametrize(
    ("first", "second", "keys"),
    [
        ("06:00", "18:30", {"every": "day", "at": ["06:00", "18:30"]}),
        ("Mon 06:00", "Thu 06:00", {"every": "week", "days": ["mon", "thu"], "at": "06:00"}),
        ("*-01", "*~01", {"every": "month", "days": ["1", "last"]}),
        ("daily", "00:00", {"every": "day"}),
        ("Mon 06:00", "Thu 07:00", None),
        ("*-31 06:00", "*-31 18:30", None),
        ("06:00", "06:00 UTC", None),
    ],
)
def test_union(first, second, keys):
    both = union(read_event(first), read_event(second))
    assert (both and keys_of_event(both)) == keys


def generated(rng):
    def term(low, high, from_end):
        first, last = sorted(rng.sample(range(low, high + 1), 2))
        step = rng.randint(1, last - first)
        repeated = f"{last if from_end else first}/{step}"
        return rng.choice([f"{first}", f"{last:02}", f"{first}..{last}", f"{first}..{last}/{step}", repeated])

    def field(low, high, star=0.3, from_end=False):
        terms = [term(low, high, from_end) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
        return "*" if rng.random() < star else ",".join(terms)

    weekdays = rng.choice(["Mon", "sunday", "Mon..Fri", "Sat,Sun", "Tue-Thu,Sun", "Wed,", *[""] * 6])
    # systemd refuses a list of three days from the end that reaches past ~22.
    days = rng.choice([f"-{field(1, 31)}", f"~{field(1, 22, 0.1, True)}", "-1..7", "-22..28", "~7/1", "-*"])
    years = rng.choice(["", "*-", "*-", f"{field(2027, 2036, 0)}-", f"{field(27, 36, 0)}-"])
    date = rng.choice(["", f"{years}{field(1, 12, 0.6)}{days}", f"{years}*{days}"])
    minute = f"{field(0, 23)}:{field(0, 59, 0.1)}"
    time = rng.choice(
        ["", f"{rng.randrange(24)}:{rng.randrange(60)}", minute, f"{minute}:{field(0, 59, 0.1)}"]
    )
    zone = rng.choice(["", "", "UTC", "Asia/Kolkata", "Asia/Tokyo"])  # no clock changes: those rules differ
    return " ".join(filter(None, [weekdays, date, time, zone])) if weekdays or date or time else "weekly"


def our_slots(text):
    try:
        values = {name: read_key(name, value) for name, value in timing_keys(text).items()}
        slots = timeline(check(KeyValues(values).build(Timing)))
    except Invalid as error:
        assert error.code is ErrorCode.NO_SLOTS, f"{text}: {error}"
        return []
    series, slot = [], BASE
    while len(series) < SLOTS and (slot := slots.after(slot)):
        series.append(slot)
    return series


def systemd_slots(texts):
    command = ["systemd-analyze", "calendar", f"--iterations={SLOTS}", f"--base-time=@{BASE:.0f}", *texts]
    env = os.environ | {"TZ": "UTC", "LC_ALL": "C"}
    for answer in subprocess.check_output(command, env=env, text=True).split("\n\n"):
        times = re.findall(r"(?:Next elapse|Iter[a-z.]* #\d+): \w+ (.*) UTC", answer)
        yield [datetime.fromisoformat(f"{time}Z").timestamp() for time in times]


def without_open_steps(text):
    """When a step such as 0/5 passes the end of a month or a year, systemd 252 may lose the next slot."""
    words = text.split()
    for index, word in enumerate(words):
        fields = re.split("([-~:])", word)
        ends = [23, 59, 59] if ":" in word else [2199, 12, 31][-(len(fields) // 2 + 1) :]
        for place, end in zip(range(0, len(fields), 2), ends, strict=False):
            if end != 2199 and "~" not in fields[place - 1 : place]:
                fields[place] = re.sub(r"(?<![\d.])(\d+)/", rf"\1..{end}/", fields[place])
        words[index] = "".join(fields)
    return " ".join(words)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_slots_are_systemds():
    rng = random.Random(1)
    shorthands = ["minutely", "semiannually", "bi-annually", "yearly", "@1900000000", "*:0/7", "0/5:00"]
    texts = [generated(rng) for _ in range(EVENTS)]
    expected = [*systemd_slots(shorthands), *systemd_slots(map(without_open_steps, texts))]
    pairs = zip([*shorthands, *texts], expected, strict=True)
    assert [text for text, slots in pairs if our_slots(text) != slots] == []
