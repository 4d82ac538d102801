import json
import random
import subprocess
import sys
from contextlib import suppress

import pytest

from recur.config.keys import read_key
from recur.errors import ErrorCode, Invalid
from recur.model.codec import from_json, to_json
from recur.model.timing import Timing
from recur.timing.calendar import read_exclusion, read_holidays
from recur.timing.checks import check, warnings
from recur.timing.describe import brief, describe
from recur.timing.moments import read_moment
from recur.timing.timeline import anchored, timeline
from tests.timing.support import at, checked


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (
            {"every": "day", "at": "0:00", "timezone": "utc", "jitter": "0s", "months": "1-12"},
            {"every": "day"},
        ),
        ({"cron": "RRULE:FREQ=DAILY"}, {"rrule": "FREQ=DAILY"}),
        ({"every": "day", "until": "2001-01-01T09:00Z"}, {"every": "day", "until": "2001-01-01T09:00:00"}),
        ({"rrule": "FREQ=YEARLY;BYMONTH=2"}, {"rrule": "FREQ=YEARLY;BYMONTH=2"}),
        ({"every": "week", "exclude": "mon-sat"}, {"every": "week", "exclude": {"weekdays": [*range(6)]}}),
    ],
)
def test_checked(keys, expected):
    assert to_json(checked(**keys)) == expected


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({}, None, "nothing says when"),
        ({"cron": "@daily", "every": "day"}, "every", "both say"),
        ({"cron": "@daily", "at": "9am"}, "at", "goes with `every`"),
        ({"cron": ["@daily"]}, "cron", "not a list"),
        ({"cron": "@dialy"}, "cron", "@daily"),
        ({"cron": "0 24 * * *"}, "cron", "'24' is out of range for cron's hour"),
        ({"cron": "*/90 * * * *"}, "cron", "every: 90m"),
        ({"cron": "0 0 0 * * * x"}, "cron", "has 7"),
        ({"cron": "R * * * *"}, "cron", "makes no sense"),
        ({"cron": "0 0 30 2 *"}, "cron", "never fires"),
        ({"cron": "1," * 3000}, "cron", "limit of 4,000"),
        ({"cron": "@reboot", "first_run": "now"}, "first_run", "doesn't apply"),
        ({"rrule": "BYDAY=MO"}, "rrule", "no FREQ"),
        ({"rrule": "FREQ=DAILY;FREQ=DAILY"}, "rrule", "twice"),
        ({"rrule": "FREQ=DAILY;COUNT=3"}, "rrule", "max_runs"),
        ({"rrule": "FREQ=DAILY;UNTIL=20270101"}, "rrule", "`until`"),
        ({"rrule": "DTSTART:20270101T000000\nRRULE:FREQ=DAILY"}, "rrule", "`start`"),
        ({"rrule": "FREQ=DAILY;INTERVAL=0"}, "rrule", "INTERVAL can't be '0'"),
        ({"rrule": "FREQ=DAILY;BYMONTH=13"}, "rrule", "BYMONTH can't be '13'"),
        ({"rrule": "FREQ=MONTHLY;BYMONTHDAY=0"}, "rrule", "BYMONTHDAY can't be '0'"),
        ({"rrule": "FREQ=YEARLY;BYEASTER=0"}, "rrule", "not a part"),
        ({"rrule": "FREQ=WEEKLY;BYDAY=1MO"}, "rrule", "numbered BYDAY"),
        ({"rrule": "FREQ=MONTHLY;BYDAY=6MO"}, "rrule", "past 5"),
        ({"rrule": "FREQ=WEEKLY;BYMONTHDAY=1"}, "rrule", "can't go with"),
        ({"rrule": "FREQ=DAILY;BYYEARDAY=1"}, "rrule", "can't go with"),
        ({"rrule": "FREQ=MONTHLY;BYWEEKNO=1;BYDAY=MO"}, "rrule", "can't go with"),
        ({"rrule": "FREQ=DAILY;BYSETPOS=1"}, "rrule", "nothing to choose"),
        ({"rrule": "FREQ=YEARLY;BYWEEKNO=1"}, "rrule", "ambiguous"),
        ({"rrule": "FREQ=YEARLY;BYMONTHDAY=1"}, "rrule", "ambiguous"),
        ({"rrule": "FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30"}, "rrule", "never fires"),
        ({"rrule": "FREQ=DAILY;BYHOUR=1;BYSETPOS=2"}, "rrule", "never fires"),
        ({"rrule": "FREQ=HOURLY;INTERVAL=2;BYHOUR=1", "start": "2027-01-01"}, "start", "never fires"),
        ({"every": "15"}, "every", "no unit"),
        ({"every": "0s"}, "every", "never move on"),
        ({"every": "monday"}, "every", "days: monday"),
        ({"every": "101 years"}, "every", "100 years"),
        ({"every": "day", "at": "9"}, "at", "not a time"),
        ({"every": "day", "at": "24:00"}, "at", "midnight is 00:00"),
        ({"every": "day", "at": ":05"}, "at", "no hour"),
        ({"every": "6h", "at": "9:00"}, "at", "elapsed"),
        ({"every": "6h", "days": "mon"}, "days", "elapsed"),
        ({"every": "week", "days": "15"}, "days", "day of the month"),
        ({"every": "month", "days": "mon"}, "days", "first mon"),
        ({"every": "month", "days": "32"}, "days", "out of range"),
        ({"every": "weekday", "days": "sat"}, "every", "never fires"),
        ({"every": "month", "days": "25th workday"}, "every", "never fires"),
        ({"every": "day", "shift": "next"}, "shift", "add `exclude`"),
        ({"every": "1s", "exclude": "mon-sun", "shift": "next"}, "exclude", "every day of the week"),
        ({"every": "1s", "exclude": "2000-01-01..9999-12-31"}, "exclude", "never fires"),
        ({"cron": "0 0 * * SAT", "exclude": "sat"}, "exclude", "never fires"),
        ({"cron": "0 0 25 12 *", "holidays": "IT"}, "exclude", "never fires"),
        ({"every": "day", "start": "01/02/2027"}, "start", "ambiguous"),
        ({"every": "day", "start": "2027-02-30"}, "start", "no such date"),
        ({"every": "day", "start": "2027-02-02", "until": "2027-02-01"}, "until", "not after"),
        ({"every": "day", "timezone": "Europe/Roma"}, "timezone", "Europe/Rome"),
        ({"every": "day", "timezone": "../../etc/passwd"}, "timezone", "not a time zone"),
        ({"every": "day", "max_runs": "0"}, "max_runs", "not a whole number"),
        ({"provider": "app.times"}, "provider", "module:function"),
    ],
)
def test_refused(keys, key, words):
    with pytest.raises(Invalid) as refusal:
        checked(**keys)
    assert words in str(refusal.value)
    assert refusal.value.key == key
    assert refusal.value.fix
    assert (refusal.value.code is ErrorCode.NO_SLOTS) == (words in ("never fires", "every day of the week"))


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ({"cron": "0 22 1-7 * SAT"}, "'0 22 * * SAT#1'"),
        ({"cron": "0 0 13 * FRI"}, "BYMONTHDAY"),
        ({"cron": "* 3 * * *"}, "'0 3 * * *'"),
        ({"cron": "*/45 * * * *"}, "every: 45m"),
        ({"rrule": "FREQ=MONTHLY", "start": "2014-12-31"}, "BYMONTHDAY=-1"),
        ({"rrule": "FREQ=MONTHLY;BYMONTHDAY=31"}, "BYMONTHDAY=-1"),
        ({"every": "day", "timezone": "EST"}, "America/New_York"),
        ({"every": "month", "days": "last workday", "holidays": "IT"}, "sat and sun"),
    ],
)
def test_warned(keys, fix):
    [advice] = warnings(checked(**keys))
    assert fix in advice.fix


@pytest.mark.parametrize("cron", ["*/15 * * * *", "* 9-17 * * 1-5", "0 0 1 * *", "@reboot"])
def test_not_warned(cron):
    assert warnings(checked(cron=cron)) == []


SEEDS = {
    "cron": ["*/5 1-3,7 L-2 JAN-MAR 5#3", "0 0 0 15W * FRIL", "0 22-2/2 */2,L * 1-7"],
    "rrule": [
        "FREQ=YEARLY;INTERVAL=2;BYWEEKNO=53;BYDAY=MO;WKST=SU",
        "FREQ=MONTHLY;BYDAY=-1FR,MO;BYSETPOS=1",
        "FREQ=HOURLY;INTERVAL=5;BYYEARDAY=-36;BYMINUTE=5",
    ],
    "every": ["1h30m", "2 weeks", "3 months", "100 years"],
    "at": ["9:00 pm, 10:15:30", ":05:30"],
    "days": ["1-5, last fri, 3rd workday", "mon-fri"],
    "months": ["nov-feb, 6"],
    "timezone": ["Etc/GMT+5"],
    "start": ["2027-03-10T09:00:00.5+01:00", "9999-12-31 23:59", "1900-01-01T00:00+23:59"],
    "until": ["9999-12-31", "9998-12-31T23:59-23:59"],
    "first_run": ["in 10m", "2027-03-10 9am", "9:00"],
    "jitter": ["1.5m"],
    "max_runs": ["10"],
    "provider": ["a.b:c"],
    "shift": ["next"],
}
NOISE = [*"0123456789" * 3, *"*/-,#LW?;=:. +TZ", "", "", "\0", "\n", "²", "٣", "ß", "\ud800", "9" * 30]
NOW = at("2027-01-01")


def mutations(seeds, n=400):
    rng = random.Random(seeds[0])
    for _ in range(n):
        text = rng.choice(seeds)
        for _ in range(rng.randint(0, 3)):
            place = rng.randint(0, len(text))
            text = text[:place] + rng.choice(NOISE) + text[place + rng.randint(0, 2) :]
        yield text


@pytest.mark.parametrize("key", SEEDS)
def test_fuzzed_keys_are_refused_or_work(key):
    kind = {} if key in ("cron", "rrule", "provider") else {"every": "month"}
    for text in mutations(SEEDS[key]):
        try:
            value = read_key(key, text)
            timing = check(Timing(**{**kind, key: value}))
        except Invalid:
            continue
        assert from_json(Timing, json.loads(json.dumps(to_json(timing)))) == timing == check(timing), text
        if key != "jitter":
            assert read_key(key, list(map(str, value)) if isinstance(value, tuple) else str(value)) == value
        timing = anchored(timing, now=NOW)
        assert (timeline(timing).after(NOW) or NOW + 1) > NOW, text
        assert describe(timing) and brief(timing), text
        assert all(advice.cause and advice.fix for advice in warnings(timing))


@pytest.mark.parametrize(
    ("read", "seeds"),
    [
        (read_exclusion, ["2027-01-01..2027-02-01", "fri-mon"]),
        (read_holidays, ["GB-ENG", "NYSE"]),
        (
            lambda text: read_moment(text, "Asia/Tokyo", now=NOW),
            ["last tue 03:00", "2h ago", *SEEDS["start"]],
        ),
    ],
)
def test_other_fuzzed_text_is_refused_or_read(read, seeds):
    for text in mutations(seeds):
        with suppress(Invalid):
            assert read(text)


def test_libraries_load_only_for_their_kind():
    program = """
import sys
from recur.model.timing import Timing
from recur.timing import checks, describe, identity, search, timeline
timeline.timeline(checks.check(Timing(every="day"))).after(0)
describe.brief(Timing(cron="*/5 * * * *"))
print(sorted({"croniter", "dateutil", "holidays"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
