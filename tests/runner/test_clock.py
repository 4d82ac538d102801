"""The wall clock leaps under a live runner. A suspend looks the same: elapsed time stands still."""

import time

import pytest

from recur.queries import invariants
from recur.store import missed_slots
from recur.units import DAY, HOUR
from soak.hosts import FAKETIME, faked_clock
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not FAKETIME, reason="needs libfaketime")


def set_clock(site, offset):
    (draft := site.folder / "offset.new").write_text(f"{offset:+.0f}")
    draft.rename(site.folder / "offset")


def runner_with_a_clock(site, offset=0, **how):
    set_clock(site, offset)
    env = faked_clock(FAKETIME_TIMESTAMP_FILE=str(site.folder / "offset"), FAKETIME_NO_CACHE="1")
    return site.runner(env=env, **how)


def daily_in(hours):
    """A schedule whose first slot is so many hours off, and that slot."""
    slot = int(time.time() + hours * HOUR) // 60 * 60
    return time.strftime(
        "schedules: {daily: {cron: '%M %H * * *', command: 'true'}}", time.gmtime(slot)
    ), slot


def test_a_leap_of_three_days_goes_to_the_misfire_policy(site):
    text, slot = daily_in(1.5)
    site.define(text)
    runner_with_a_clock(site)
    set_clock(site, 3 * DAY - 3 * HOUR)
    eventually(lambda: site.runs(state="succeeded"))
    assert [(run.slot, run.missed) for run in site.runs()] == [(slot + 2 * DAY, 2)]
    assert [missed.cause.kind for missed in missed_slots.touching(site.db, "daily")] == ["clock"]
    assert site.db.value("SELECT next_run FROM schedules") == slot + 3 * DAY


def test_after_a_suspend_a_slot_comes_at_its_time(site):
    text, slot = daily_in(14)
    site.define(text)
    runner_with_a_clock(site)
    set_clock(site, slot - 2 - time.time())
    [run] = eventually(lambda: site.runs(state="succeeded"))
    assert (run.slot, run.origin) == (slot, "schedule") and site.attempt(run.id).started >= slot


def test_a_step_back_repeats_nothing(site):
    site.define("schedules: {tick: {every: 1s, command: echo $RECUR_SLOT >> slots}}")
    runner_with_a_clock(site)
    site.succeeds("tick")
    set_clock(site, -2)
    site.succeeds("tick", times=2)
    slots = (site.folder / "slots").read_text().split()
    assert slots == sorted(set(slots)) and not invariants.violations(site.db)


@pytest.mark.parametrize("offset", [-600, 600])
def test_on_postgresql_the_hosts_clock_counts_for_nothing(shared_site, offset):
    site = shared_site
    site.define("schedules: {tick: {every: 1s, command: sleep 0.1}}")
    runner_with_a_clock(site, offset)
    site.succeeds("tick")
    set_clock(site, -offset)
    site.succeeds("tick")
    for run in site.runs(state="succeeded"):
        attempt = site.attempt(run.id)
        assert run.slot <= attempt.started <= attempt.ended <= time.time()
    assert all(missed.size < 60 for missed in missed_slots.touching(site.db, "tick"))
