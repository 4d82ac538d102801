"""A real runner, taking a slot's step ahead of the slot."""

import fcntl
import os
import sys
import time

import pytest

from recur.ops.engine.step import LARGEST_CROWD
from recur.ops.pausing import pause
from recur.ops.shared import find
from recur.runner import head_start
from tests.support.waiting import eventually

LONG_LEAD = {"recur.runner.head_start._EACH_SCHEDULE": 3600}


def due_in(site, seconds, count=1):
    slot = round(time.time()) + seconds
    entry = f"{{cron: '{time.strftime('%S %M %H %d %m *', time.gmtime(slot))}', command: date +%s.%N}}"
    site.define(
        "defaults: {timezone: UTC}\nschedules:\n" + "".join(f"  s{n}: {entry}\n" for n in range(count))
    )
    return slot


def holds_the_state(site):
    """Waits until the writers' lock has been taken at twenty looks in a row, which no usual step would be."""
    looks = []

    def look():
        folder = os.open(site.db.folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            looks.clear()
        except BlockingIOError:
            looks.append(True)
        os.close(folder)
        return len(looks) >= 20

    eventually(look, what="the head start")


def test_a_crowd_starts_once_each_and_none_early(site_on_each_store):
    site = site_on_each_store
    slot = due_in(site, 3, count=150)
    site.runner()
    eventually(lambda: len(site.runs(state="succeeded")) == 150)
    assert len(site.runs()) == 150
    assert min(float(site.output(run.id)) for run in site.runs()) >= slot


def test_a_stop_before_the_slot_starts_nothing_and_loses_nothing(site):
    slot = due_in(site, 600)
    runner = site.runner(constants=LONG_LEAD)
    holds_the_state(site)
    assert site.stop(runner) == 0
    assert not site.runs() and find.schedule(site.db, "s0").cursor == slot


def test_a_command_that_comes_meanwhile_takes_effect_after_the_slot(site):
    slot = due_in(site, 5)
    site.runner(constants=LONG_LEAD)
    holds_the_state(site)
    pause(site.session, ["s0"])
    [run] = site.runs()
    assert run.slot == slot and site.ended(run.id)[0] == "succeeded"
    assert site.events("run.started")[0].id < site.events("schedule.paused")[0].id


@pytest.mark.parametrize("step", [-30, 30])
def test_a_step_of_the_clock_meanwhile_undoes_it(step):
    class SteppedClock:
        def now(self):
            return times.pop(0)

    times = [999.99, 1000 + step]
    silent, writer = os.pipe()
    with open(silent) as signals, open(writer, "w"), pytest.raises(head_start.Overtaken):
        head_start.await_commit(1000, SteppedClock(), signals)


@pytest.mark.parametrize(("runners", "crowd"), [(1, LARGEST_CROWD + 20), (2, LARGEST_CROWD - 1)])
def test_a_run_that_ends_during_the_head_start_does_not_block_the_slot(site, runners, crowd):
    slot = round(time.time()) + 7
    cron = f"cron: '{time.strftime('%S %M %H %d %m *', time.gmtime(slot))}'"
    ending = f"import time; time.sleep(max({slot} - 0.2 - time.time(), 0))"
    site.define(
        "defaults: {timezone: UTC}\nqueues: {few: 40}\nschedules:\n"
        + "".join(f"  s{n}: {{{cron}, queue: few, command: [sleep, '1']}}\n" for n in range(crowd))
        + f"  tight: {{{cron}, command: [{sys.executable}, -c, '{ending}']}}\n"
    )
    earlier = site.trigger("tight")
    started = [site.runner(on_stop="kill")]
    eventually(lambda: site.run(earlier).state != "pending")
    started += [site.runner(on_stop="kill") for _ in range(runners - 1)]
    eventually(lambda: len(site.runs("tight")) == 2)
    assert site.ended(earlier)[0] == "succeeded"
    assert site.runs("tight")[1].state != "skipped" or site.run(earlier).ended > slot - 0.01
    assert [site.stop(runner) for runner in started] == [0] * runners


def test_a_timings_library_is_loaded_before_its_first_slot(site):
    due_in(site, 10)
    runner = site.launch(env={"PYTHONPROFILEIMPORTTIME": "1"})
    site.says(runner, "croniter")
    assert not site.runs() and find.schedule(site.db, "s0").cursor > time.time()
