import pytest

from recur.timing.describe import brief, clock_change_note, closed_days_note, describe, exclusion_reason
from tests.timing.support import at, timing_of

PAYROLL = {"every": "month", "days": "27", "at": "10am", "exclude": "weekend", "shift": "previous"}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"cron": "0 9 * * 1,3"}, "at 09:00 on Monday and Wednesday"),
        ({"cron": "*/15 * * * *"}, "every 15 minutes"),
        ({"cron": "0 3 * 6-8 *"}, "at 03:00 every day in June to August"),
        ({"cron": "*/10 9-17 * * 1-5"}, "every 10 minutes from 09:00 to 17:59 on Monday to Friday"),
        ({"cron": "0 22 1-7 * SAT"}, "at 22:00 on the 1st to 7th of each month and on Saturday"),
        ({"cron": "0 0 15W,L 1 *"}, "at 00:00 on the weekday nearest the 15th and last day of January"),
        ({"cron": "30 9 * * 5#3"}, "at 09:30 on the 3rd Friday of each month"),
        ({"cron": "@reboot"}, "once each time the machine starts"),
        ({"every": "15m", "max_runs": "3", "jitter": "5m"}, "every 15 minutes, for 3 runs, up to 5m later"),
        ({"every": "week", "until": "2028-01-01"}, "at 00:00 on Wednesday, through 2028-01-01"),
        ({"every": "3 days"}, "at 00:00 every 3 days, counted from 2027-01-06"),
        (
            {"every": "day", "exclude": "sun", "holidays": "IT"},
            "at 00:00 every day, except on Sunday and IT holidays",
        ),
        (PAYROLL, "at 10:00 on the 27th of each month, or the open day before"),
        (
            {"rrule": "FREQ=MONTHLY;BYDAY=1MO;BYHOUR=6;BYMINUTE=0;BYSECOND=0"},
            "at 06:00 on the 1st Monday of each month",
        ),
        (
            {"rrule": "FREQ=DAILY;BYHOUR=6"},
            "at 06:07 every day (BYMINUTE=7;BYSECOND=0 taken from when it was saved)",
        ),
        ({"rrule": "FREQ=MINUTELY;INTERVAL=5;BYDAY=MO;BYSECOND=0"}, "every 5 minutes on Monday"),
        ({"provider": "app:tides"}, "when app:tides says"),
    ],
)
def test_describe(keys, expected):
    assert describe(timing_of("2027-01-06 10:07", **keys)) == expected


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"cron": "0 3 * * *"}, "0 3 * * *"),
        ({"every": "day", "at": "9am"}, "every day at 09:00"),
        ({"every": "2 weeks", "days": "mon-fri", "months": "jan"}, "every 2 weeks on mon-fri in jan"),
    ],
)
def test_brief(keys, expected):
    assert brief(timing_of(**keys)) == expected


FORWARD = "on 2027-03-28 clocks go forward from 02:00 to 03:00: "
BACK = "on 2027-10-31 clocks go back from 03:00 to 02:00: "


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"cron": "30 2 * * *"}, FORWARD + "the 02:30 slot runs at 03:00"),
        ({"rrule": "FREQ=DAILY;BYHOUR=2;BYMINUTE=30"}, FORWARD + "the 02:30 slot runs at 03:30"),
        ({"cron": "*/5 * * * *"}, FORWARD + "there are no slots in between"),
        ({"cron": "*/5 * * 10 *"}, BACK + "slots in between run on both passes"),
        ({"every": "day", "at": "2:30", "start": "2027-04-01"}, BACK + "02:30 runs only the first time"),
        ({"cron": "0 3 * * *"}, None),
        ({"cron": "30 2 * * *", "exclude": "sun"}, None),
        ({"every": "5m"}, None),
        ({"rrule": "FREQ=SECONDLY;BYSECOND=0"}, None),
    ],
)
def test_clock_change_note(keys, expected):
    assert clock_change_note(timing_of(timezone="Europe/Rome", **keys), now=at("2027-01-06")) == expected


@pytest.mark.parametrize(
    ("keys", "instant", "expected"),
    [
        (PAYROLL, "2027-02-27 10:00", "a Saturday; shifted to Friday 2027-02-26"),
        (PAYROLL, "2027-02-27 11:00", None),
        (PAYROLL, "2027-01-27 10:00", None),
        ({"every": "day", "holidays": "IT"}, "2027-12-25", "Christmas Day (IT)"),
        ({"every": "1h", "exclude": "2027-08-09"}, "2027-08-09 05:00", "an excluded date"),
    ],
)
def test_exclusion_reason(keys, instant, expected):
    assert exclusion_reason(timing_of(**keys), at(instant)) == expected


def test_closed_days_are_noted_where_the_phrase_leaves_them_out():
    keys = {"every": "month", "days": "27", "exclude": "2027-01-27"}
    assert closed_days_note(timing_of(**keys, shift="previous")) == "2027-01-27"
    assert closed_days_note(timing_of(**keys)) is None
