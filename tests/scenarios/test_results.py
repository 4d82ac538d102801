"""Results and exceptions, from the function to what users see."""

import pytest

from recur.config.keys import read_key
from recur.errors import Invalid


def test_results_and_exceptions_are_shown(recur_on_each_store):
    recur = recur_on_each_store
    (recur.folder / "tasks.py").write_text(
        "def count(): return 2\ndef long(): return ['x'] * 9999\ndef fail(): raise ValueError('no rows')"
    )
    recur.sync("""
        defaults: {timezone: UTC}
        schedules:
          count: {every: year, call: tasks:count, retry: 2}
          long: {every: year, call: tasks:long}
          fail: {every: year, call: tasks:fail}
    """)
    recur.start_runner()
    counted, cut, failed = (
        recur.json("trigger", name, "--wait", status=None)[0] for name in ("count", "long", "fail")
    )
    assert (counted["state"], counted["result"], len(counted["attempts"])) == ("succeeded", 2, 1)
    assert cut["result"].startswith('["x", "x"') and cut["result"].endswith("…")
    assert failed["attempts"][0]["exception"] == "ValueError: no rows"
    history = recur("history").stdout
    assert "returned 2" in history and "ValueError: no rows" in history and "exit 1" not in history


def test_the_date_and_stamp_are_in_the_schedules_zone(world):
    world.sync(
        "schedules: {a: {cron: 30 0 * * *, timezone: Asia/Tokyo, command: x, ok_exit: 24, on_success: x}}"
    )
    [start] = world.at("2027-03-10T15:30Z").step()
    assert (start.variables["RECUR_DATE"], start.variables["RECUR_STAMP"]) == (
        "2027-03-11",
        "20270311T003000",
    )
    [hook] = world.end()
    assert (start.job.ok_exit, hook.job.ok_exit) == ((24,), ())


def test_an_hour_that_comes_twice_has_other_stamps(world):
    world.at("2027-10-30T23:30Z").sync("schedules: {a: {every: 1h, timezone: Europe/Rome, command: x}}")
    stamps = []
    for _ in range(3):
        stamps += [start.variables["RECUR_STAMP"] for start in world.later("1h").step()]
        world.end()
    assert stamps == ["20271031T020000", "20271031T020000+0100", "20271031T030000"]


def test_ok_exit_takes_statuses():
    assert read_key("ok_exit", ["24", "0", "24"]) == (0, 24)
    with pytest.raises(Invalid, match="from 0 to 255"):
        read_key("ok_exit", "256")
