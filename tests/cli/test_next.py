import os
import shlex

import pytest


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--cron '30 2 * * *' --timezone America/New_York --after 2026-03-08T06:30Z",
            ["2026-03-08T07:00", "2026-03-09T06:30"],
        ),
        ("--cron '0 2 * * 0' --after 2019-12-19", ["2019-12-22T02:00", "2019-12-29T02:00"]),
        (
            "--rrule FREQ=MONTHLY --start 2014-12-31 --after 2015-01-01",
            ["2015-01-31T00:00", "2015-03-31T00:00"],
        ),
        (
            "--rrule 'FREQ=DAILY;BYHOUR=6;BYMINUTE=0;BYSECOND=0' --after 2001-01-01",
            ["2001-01-01T06:00", "2001-01-02T06:00"],
        ),
        (
            "--every day --at 09:00 --at 15:00 --after '2040-05-01 09:00'",
            ["2040-05-01T15:00", "2040-05-02T09:00"],
        ),
        (
            "--every day --at 09:00 --timezone Europe/Rome --after '2020-01-01 08:59' --max-runs 1",
            ["2020-01-01T08:00"],
        ),
        (
            "--every day --at 09:00 --exclude sat,sun --after 2027-01-02 --until 2027-01-04",
            ["2027-01-04T09:00"],
        ),
    ],
)
def test_a_timing_needs_no_file_or_state(inline, flags, expected):
    found = inline("next", *shlex.split(flags), "-n", 2, "--json").json
    assert found == [{"schedule": None, "slot": f"{slot}:00Z"} for slot in expected]
    assert os.listdir() == []


def test_a_timing_is_said_in_words_with_its_surprises(inline):
    done = inline("next", "--cron", "30 2 1-7 * SUN", "--timezone", "Europe/Rome", "--after", "2027-03-01")
    assert "(Europe/Rome)\nnote: on 2027-03-28 clocks go forward" in done.out
    assert "#1" in done.err


def test_the_calendar_marks_run_days(inline):
    flags = (
        "--every month --days 27 --at 10:00 --exclude sat,sun --shift previous --after 2027-01-01 --calendar"
    )
    lines = inline("next", *flags.split(), "-n", 2).out.splitlines()
    assert lines[2].split() == ["January", "2027", "February", "2027"]
    assert lines[7:9] == ["18 19 20 21 22 23 24     22 23 24 25 26*27 28", "25 26 27*28 29 30 31"]


def test_the_calendar_of_a_busy_schedule_leaves_out_closed_days(inline, tmp_path):
    (tmp_path / "schedules.yaml").write_text("schedules: {a: {every: 1s, exclude: [sun], command: x}}")
    inline("sync")
    assert inline("next", "a", "--calendar", "--after", "2090-01-01", "-n", 1).out.count("*") == 31 - 5
