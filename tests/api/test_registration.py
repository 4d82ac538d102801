import time
from datetime import UTC, datetime, timedelta

import pytest

from recur.actions.schedules import add, cancel_series
from recur.api import Recur
from recur.config.arguments import read_arg_flags
from recur.errors import Invalid, Refused
from recur.model.job import Retry
from recur.queries import find, gaps
from tests.support.world import told

FILE = """
    queues: {slow: 1}
    jobs:
      digest: {call: "app:digest", timeout: 1h}
    schedules:
      filed: {every: day, command: "true", labels: {tenant: 1}}
"""
DAILY = {"every": "day", "at": "9:00"}


@pytest.fixture
def register(world):
    world.sync(FILE)
    return lambda flags, name="t", **options: add(world.session, name, "digest", flags, **options)


@pytest.fixture
def api(world):
    world.now = time.time()
    world.sync(FILE)
    with Recur(world.location) as api:
        yield api


def test_add_lifts_a_cancellation_only_with_restart(world, register):
    register(DAILY)
    cancel_series(world.session, "t")
    assert "stays cancelled" in told(world, register(DAILY))
    register({"every": "1h"})
    assert world.schedule("t").state == "cancelled"
    register(DAILY, restart=True)
    assert (world.schedule("t").series.number, world.cursor("t")) == (2, "2027-03-10T09:00Z")
    assert register(DAILY, restart=True).action == "kept"


def test_a_later_time_for_a_finished_schedule_is_refused(world, register):
    once = {"every": "year", "max_runs": "1", "first_run": "2027-03-10 01:00"}
    register(once)
    world.later("1h").work_off()
    assert register(once).action == "kept"
    with pytest.raises(Refused, match="recur trigger digest --at T"):
        register(once | {"first_run": "2027-03-11"})
    register(once | {"first_run": "2027-03-11"}, restart=True)
    assert world.cursor("t") == "2027-03-11T00:00Z"


def test_a_first_run_that_is_past_goes_to_the_misfire_policy(world, register):
    once = {"every": "year", "max_runs": "1"}
    register(once | {"first_run": "2027-03-10 00:00:29"}, "just")
    register(once | {"first_run": "2027-03-09"}, "late")
    register(once | {"first_run": "2027-03-09", "misfire": "skip"}, "skipped")
    world.work_off()
    assert world.fates("just") == [("2027-03-10T00:00:29Z", "succeeded")]
    assert world.fates("late") == [("2027-03-09T00:00Z", "succeeded")]
    assert [(gap.schedule, gap.reason) for gap in gaps.gaps(world.db)] == [("skipped", "missed")]


def test_add_follows_defaults_and_a_schedule_keeps_its_zone(world, register):
    register(DAILY, "old")
    world.sync(FILE + "    defaults: {timezone: Europe/Rome, exclude: [wed, thu]}")
    register(DAILY, "new")
    register(DAILY | {"exclude": "none"}, "old")
    assert [world.cursor("new"), world.cursor("old")] == ["2027-03-12T08:00Z", "2027-03-10T09:00Z"]


def test_add_can_rebase(world, register):
    register(DAILY)
    world.at("2027-03-10T09:00:01Z").work_off()
    assert register(DAILY | {"at": "10:00"}, rebase=True).action == "rebased"
    assert world.cursor("t") == "2027-03-11T10:00Z"


def test_an_argument_is_a_number_only_in_its_plain_spelling():
    texts = ["7", "-1.5", "true", "007", "12e3", "1.50", "+1", "0x1f", "1e999", ".nan"]
    assert read_arg_flags(texts, None, is_function=True) == [7, -1.5, True, *texts[3:]]
    assert read_arg_flags(texts, None, is_function=False) == texts
    with pytest.raises(Invalid, match="--args-json"):
        read_arg_flags([], "[NaN]", is_function=True)


def test_add_lays_keys_over_the_job(api, world):
    keys = {"overlap": "queue", "lock": "db", "queue": "slow"}
    retry = {"times": 2, "delay": timedelta(seconds=5), "backoff": 1.5}
    api.add("t", job="digest", every="day", timeout="none", retry=retry, blackout="sun 01:00..04:00", **keys)
    job = find.runnable(world.db, "t").job()
    assert {key: getattr(job, key) for key in keys} == keys
    assert (job.timeout, job.retry, len(job.blackout)) == (None, Retry(times=2, delay=5, backoff=1.5), 1)
    with pytest.raises(Invalid, match="did you mean slow"):
        api.add("t", job="digest", every="day", queue="slwo")
    world.sync(FILE.replace("queues: {slow: 1}", ""))
    api.trigger("t")
    world.now = time.time()
    assert [start.job.queue for start in world.step()] == ["slow"]


def test_apply_makes_the_labelled_schedules_match(api):
    def apply(*entries, tenant=1, **options):
        listed = [{"name": name, "job": "digest", "every": every} for name, every in entries]
        return [(each.name, each.action) for each in api.apply(listed, labels={"tenant": tenant}, **options)]

    apply(("other", "day"), tenant=2)
    apply(("a", "day"), ("b", "day"), ("c", "day"))
    api.cancel("a")
    wanted = ("a", "day"), ("b", "1h"), ("d", "day")
    plan = [("a", "kept"), ("b", "recalculated"), ("c", "removed"), ("d", "added")]
    before = api.schedules()
    assert apply(*wanted, dry_run=True) == plan
    for entries, words in [([("e", "fortnite")], "e: "), ([("b", "day")], "listed twice")]:
        with pytest.raises(Invalid, match=words):
            apply(*wanted, *entries)
    with pytest.raises(Invalid, match="no label"):
        api.apply([], labels={})
    assert api.schedules() == before
    assert apply(*wanted) == plan
    states = {each.name: each.state for each in api.schedules(labels={"tenant": 1})}
    assert states == {"a": "cancelled", "b": "active", "d": "active", "filed": "active"}
    assert [each.name for each in api.select(labels={"tenant": "1"}).remove()] == ["a", "b", "d"]
    assert [each.name for each in api.select("*").pause()] == ["filed", "other"]


def test_one_offs_from_python(api):
    at = datetime(2090, 1, 1, tzinfo=UTC)
    run = api.trigger("digest", args={"user": 1}, at=at, key=1, labels={"tenant": 1})
    assert (run.slot, run.args, run.key, run.labels) == (at, {"user": 1}, "1", {"tenant": "1"})
    many = api.trigger_many({"job": "digest", "at": timedelta(hours=1), "key": n} for n in range(3))
    assert many[1] == run == api.history(labels={"tenant": 1})[0]
    assert api.cancel("digest", key=0).state == "cancelled"
    assert [each.name for each in api.select(labels={"tenant": 1}).cancel()] == ["filed", "digest"]
    with pytest.raises(Invalid, match="has no 'when'"):
        api.trigger_many([{"job": "digest", "when": at}])
