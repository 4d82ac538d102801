"""A real runner, around a slot, and when recur has a bug."""

import sys
import time

from recur.queries import find
from recur.store import wakeup
from tests.support.waiting import eventually

BUGGY_RUNNER = """
import os
from recur.engine import step

def buggy(*args, real=step.step, **keywords):
    return real(*args, **keywords) if os.path.exists(os.environ["FIXED"]) else None.attribute

step.step = buggy
import recur.runner.__main__
"""

BUGGY_RULE = """
from recur.rules import misfire

misfire.decide = lambda *_, **__: None.attribute
import recur.runner.__main__
"""


def due_in(site, seconds, count=1, months="%m"):
    slot = round(time.time()) + seconds
    cron = time.strftime(f"%S %M %H %d {months} *", time.gmtime(slot))
    entry = f"{{cron: '{cron}', command: date +%s.%N}}"
    site.define(
        "defaults: {timezone: UTC}\nschedules:\n" + "".join(f"  s{n}: {entry}\n" for n in range(count))
    )
    return slot


def test_a_crowd_starts_once_each_and_none_early(site_on_each_store):
    site = site_on_each_store
    slot = due_in(site, 3, count=150)
    site.runner()
    eventually(lambda: len(site.runs(state="succeeded")) == 150)
    assert len(site.runs()) == 150
    assert min(float(site.output(run.id)) for run in site.runs()) >= slot


def test_a_timings_library_is_loaded_before_its_first_slot(site):
    due_in(site, 10, months="1-12")  # a range needs the library
    runner = site.launch(env={"PYTHONPROFILEIMPORTTIME": "1"})
    site.says(runner, "croniter")
    assert not site.runs() and find.schedule(site.db, "s0").next_run > time.time()


def test_a_bug_logs_its_traceback_once_and_the_step_is_tried_again(site):
    site.define("schedules: {quick: {$NEVER, command: 'true'}}")
    env = {"FIXED": str(site.folder / "fixed")}
    runner = site.start(sys.executable, "-c", BUGGY_RUNNER, "{}", env=env, executable="env")
    site.says(runner, "nothing new starts")
    run = site.trigger("quick")
    (site.folder / "fixed").touch()
    assert site.ended(run)[0] == "succeeded"
    log = runner.log.read_text()
    assert log.count("Traceback (most recent call last)") == 1 and "in buggy" in log


def test_a_bug_in_planning_a_schedule_logs_its_traceback(site):
    site.define("schedules: {tick: {every: 1s, command: 'true'}}")
    runner = site.start(sys.executable, "-c", BUGGY_RULE, "{}", executable="env")
    site.says(runner, "Traceback (most recent call last)")
    site.says(runner, "in <lambda>")
    assert site.events("schedule.error") and not site.events("schedule.broken")


def test_a_setting_that_cannot_be_read_is_waited_out(site):
    site.define("schedules: {quick: {$NEVER, command: 'true'}}")
    runner = site.runner()
    settings = site.db.value("SELECT value FROM meta WHERE key = 'settings'")
    site.db.execute("UPDATE meta SET value = 'oops' WHERE key = 'settings'")
    wakeup.notify_all(site.db.folder)
    site.says(runner, "`settings` can't be read")
    site.db.execute("UPDATE meta SET value = ? WHERE key = 'settings'", [settings])
    assert site.ended(site.trigger("quick"))[0] == "succeeded"
