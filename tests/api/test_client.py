import dataclasses
import enum
import os
import pickle
import subprocess
import sys
import time as clock
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from recur.api import Recur
from recur.errors import Invalid, NotFound, Refused
from recur.model.job import MISFIRE_KEYS
from recur.model.timing import CLOCK_KEYS
from recur.store import meta
from tests.support.world import World

FILE = """
    jobs:
      cleanup: {call: "app:cleanup"}
    schedules:
      report: {every: day, at: "09:00", start: 2090-01-01, command: "true"}
"""
ROME = ZoneInfo("Europe/Rome")
Day = enum.IntEnum("Day", ["MONDAY", "TUESDAY"], start=0)
LOOP = []
LOOP.append(LOOP)
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
def api(world):
    world.now = clock.time()
    world.sync(FILE)
    with Recur(world.location, actor="billing") as api:
        yield api


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def test_a_dynamic_schedule_from_add_to_remove(api, world):
    keys = {"job": "cleanup", "every": "day", "at": time(3), "timezone": ROME, "start": date(2090, 1, 1)}
    added = api.add("tenant-1", args=(1, {"deep": True}), **keys)
    assert (added.state, added.source, added.args) == ("active", "dynamic", [1, {"deep": True}])
    assert added.next_run == utc("2090-01-01T02:00")
    assert api.add("tenant-1", args=(1, {"deep": True}), **keys) == added == api.get("tenant-1")
    assert [one.name for one in api.schedules()] == ["report", "tenant-1"]
    assert api.schedules(job="cleanup") == [added]

    assert api.remove("tenant-1").state == "removed"
    assert [len(api.schedules()), len(api.schedules(removed=True))] == [1, 2]
    assert [(event.kind, event.actor) for event in world.events(name="tenant-1")] == [
        ("schedule.added", "billing"),
        ("schedule.removed", "billing"),
    ]


def test_pause_resume_reschedule_and_cancel(api):
    paused = api.pause("report", until=datetime(2089, 6, 1, 12, tzinfo=ROME), reason="audit")
    assert (paused.state, paused.paused_until) == ("paused", utc("2089-06-01T10:00"))
    an_hour = api.pause("report", until=timedelta(hours=1)).paused_until - datetime.now(UTC)
    assert timedelta(minutes=55) < an_hour <= timedelta(hours=1)
    assert api.resume("report").state == "active"

    assert api.reschedule("report", at=time(11), dry_run=True).next_run == utc("2090-01-01T11:00")
    assert api.get("report").next_run == utc("2090-01-01T09:00")
    moved = api.reschedule("report", at=time(10), rebase=True)
    assert (moved.next_run, moved.overridden) == (utc("2090-01-01T10:00"), True)
    assert api.reschedule("report", at=None).next_run == utc("2090-01-01T00:00")
    assert not api.reschedule("report", reset=True).overridden
    with pytest.raises(Refused, match="someone else has changed it"):
        api.cancel("report", if_version=moved.version)
    assert api.cancel("report").state == "cancelled"


def test_a_run_from_trigger_to_requeue_and_cancel(api, world):
    run = api.trigger("report")
    assert (run.state, run.origin, run.attempts) == ("pending", "trigger", ())
    world.now = clock.time()
    world.work_off(code=3)
    failed = api.get_run(run.id)
    assert (failed.state, [attempt.exit_code for attempt in failed.attempts]) == ("failed", [3])
    assert failed.attempts[0].started.tzinfo is UTC
    assert api.history("report", state="failed", since=timedelta(hours=1)) == [failed]
    assert api.get("report").failures == 1

    assert api.requeue(run.id).state == "pending"
    assert api.cancel(run.id).state == "cancelled"
    later = api.trigger("cleanup")
    assert api.history(limit=1) == [later]
    assert [one.id for one in api.history(before_id=later.id)] == [run.id]
    assert (api.get("nothing"), api.get_run(10**30)) == (None, None)


@on_sqlite
@pytest.mark.parametrize(
    ("natural", "written"),
    [
        ({"every": timedelta(minutes=90)}, {"every": "1h30m"}),
        ({"every": timedelta(days=1)}, {"every": "24h"}),
        ({"every": "day", "at": [time(9), "5pm"]}, {"every": "day", "at": "09:00, 17:00"}),
        ({"every": "month", "days": range(1, 3)}, {"every": "month", "days": "1, 2"}),
        ({"every": "week", "days": Day.TUESDAY}, {"every": "week", "days": "tue"}),
        ({"every": "day", "months": {3}, "max_runs": 5}, {"every": "day", "months": "mar", "max_runs": "5"}),
        ({"every": "day", "exclude": [date(2090, 1, 2)]}, {"every": "day", "exclude": "2090-01-02"}),
        ({"every": "day", "exclude": [], "timezone": None}, {"every": "day"}),
        ({"every": "day", "timezone": UTC}, {"every": "day", "timezone": "UTC"}),
        ({"every": "1h", "jitter": timedelta(seconds=100)}, {"every": "1h", "jitter": "100s"}),
        ({"every": "1h", "first_run": timedelta(0)}, {"every": "1h", "first_run": "now"}),
        ({"every": "1h", "until": datetime(2090, 1, 1, 8)}, {"every": "1h", "until": "2090-01-01 08:00"}),
        (
            {"every": "1h", "until": datetime(2090, 1, 1, 9, 0, 0, 5, ROME)},
            {"every": "1h", "until": "2090-01-01T08:00Z"},
        ),
    ],
)
def test_python_values_mean_what_their_text_does(api, natural, written):
    first = api.add("one", job="cleanup", **written)
    assert api.add("one", job="cleanup", **natural) == first


@on_sqlite
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"every": 90}, "90"),
        ({"every": timedelta(seconds=1.5)}, "1.5s"),
        ({"every": timedelta(seconds=-5)}, "-5s"),
        ({"at": time(9, tzinfo=ROME)}, "a zone of its own"),
        ({"max_runs": True}, "`max_runs` can't be True"),
        ({"timezone": timezone(timedelta(hours=1))}, "`timezone` can't be"),
        ({"evry": "day"}, "did you mean every"),
        ({"args": "42"}, "a list or a mapping, not str"),
        ({"args": [1, {"day": date(2027, 1, 1)}]}, r"args\[1\]\['day'\] is of type date, which JSON"),
        ({"args": [Decimal(1)]}, "of type Decimal"),
        ({"args": [{1}]}, "of type set"),
        ({"args": [float("nan")]}, "is nan"),
        ({"args": {1: 2}}, "has the key 1"),
        ({"args": ["a\0b"]}, "NUL"),
        ({"args": LOOP}, "nested deeper"),
        ({"env": {"A B": "c"}}, "can't be a variable's name"),
    ],
)
def test_bad_values_are_refused_and_write_nothing(api, keys, cause):
    with pytest.raises(Invalid, match=cause):
        api.add("one", job="cleanup", **{"every": "day"} | keys)
    assert api.get("one") is None


@on_sqlite
@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda api: api.add("one", job="cleanp", every="day"), NotFound, "did you mean cleanup"),
        (lambda api: api.add(42, job="cleanup", every="day"), Invalid, "a name is text, not 42"),
        (lambda api: api.remove("report"), Refused, "comes from the file"),
        (lambda api: api.requeue("report"), Invalid, "a run's id is an int"),
        (lambda api: api.cancel(7), NotFound, "there is no run 7"),
        (lambda api: api.history("reprt"), NotFound, "did you mean report"),
        (lambda api: api.history(state="bad"), Invalid, "not a run's state"),
        (lambda api: api.history(limit=0), Invalid, "`limit` can't be 0"),
    ],
)
def test_refusals(api, call, error, cause):
    with pytest.raises(error, match=cause):
        call(api)


@on_sqlite
def test_warnings_are_logged(api, caplog):
    api.add("one", job="cleanup", cron="* 3 * * *")
    assert [(record.name, record.message[:4]) for record in caplog.records] == [("recur", "one:")]


@on_sqlite
def test_values_are_frozen_hashable_and_can_be_pickled(api):
    values = {api.get("report"), api.trigger("report")}
    assert pickle.loads(pickle.dumps(values)) == values
    with pytest.raises(dataclasses.FrozenInstanceError):
        api.get("report").state = "paused"


@on_sqlite
def test_every_timing_and_misfire_key_is_taken(api):
    for name in (*CLOCK_KEYS, *MISFIRE_KEYS):
        with pytest.raises(Invalid) as refusal:
            api.reschedule("report", **{name: "?"})
        assert refusal.value.key == name and "unknown key" not in refusal.value.cause


@on_sqlite
@pytest.mark.parametrize("name", ["cleanup", "*"])
def test_pause_takes_one_schedule_and_no_job_or_glob(api, name):
    api.add("one", job="cleanup", every="day")
    with pytest.raises(NotFound):
        api.pause(name)


def test_a_missing_state_is_not_made(tmp_path):
    with pytest.raises(NotFound, match="there is no state at"):
        Recur(tmp_path / "other.db").schedules()
    assert not os.listdir(tmp_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@on_sqlite
def test_root_may_not_use_another_users_state(api, world):
    os.chown(world.location, 65534, 65534)
    with pytest.raises(Refused, match="belongs to another user"):
        api.schedules()


def test_a_state_upgraded_meanwhile_is_refused(api, world):
    api.schedules()
    with world.db.writing():
        meta.FORMAT.put(world.db, 99)
    with pytest.raises(Refused, match="has format 99"):
        api.trigger("report")


def test_it_outlives_a_restart_of_the_server(postgres_server, tmp_path):
    world = World(postgres_server.new_database(), tmp_path)
    world.sync(FILE)
    world.close()
    with Recur(world.location) as api:
        api.schedules()
        postgres_server.stop()
        postgres_server.start()
        assert api.trigger("report").state == "pending"


def test_threads_share_one_instance(api):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: api.add(f"t{n}", job="cleanup", every="day", args=[n]), range(64)))
    assert sorted(one.args[0] for one in api.schedules(job="cleanup")) == list(range(64))


FORKING = """
import os, sys, threading, recur
assert not [name for name in sys.modules if name.startswith("recur.")]
api = recur.Recur(sys.argv[1])

def add(prefix, count):
    for n in range(count):
        api.add(f"{prefix}-{n}", job="cleanup", every="day", args=[prefix, n])

add("before", 1)
busy = threading.Thread(target=add, args=["thread", 40])
busy.start()
children = []
for child in range(4):
    if not (pid := os.fork()):
        add(f"child{child}", 10)
        api.close()
        os._exit(0)
    children.append(pid)
busy.join()
assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * 4
add("after", 1)
"""


def test_forks_share_one_instance_with_a_busy_thread(api, world):
    subprocess.run([sys.executable, "-c", FORKING, world.location], check=True, timeout=60)
    assert len(api.schedules(job="cleanup")) == 82


def test_a_jobs_key_is_sent_to_the_job(api):
    with pytest.raises(Invalid, match="set it on the job"):
        api.add("one", job="cleanup", every="day", command="true")


def test_the_same_add_warns_once(api, caplog):
    api.add("one", job="cleanup", cron="*/7 * * * *")
    warned = len(caplog.records)
    api.add("one", job="cleanup", cron="*/7 * * * *")
    assert len(caplog.records) == warned > 0


def test_restart_begins_a_series_and_add_keeps_a_pause(api):
    api.add("one", job="cleanup", every="day")
    api.cancel("one")
    assert api.restart("one").state == "active"
    api.pause("one")
    assert api.add("one", job="cleanup", every="hour").state == "paused"


def test_history_takes_a_jobs_name(api):
    api.add("one", job="cleanup", every="day")
    runs = [api.trigger(name) for name in ("one", "report", "cleanup")]
    assert [run.id for run in api.history("cleanup", since="1h")] == [runs[2].id, runs[0].id]


TIMINGS = [
    "cron: '*/5 9-17 * * mon-fri', timezone: Europe/Rome",
    "cron: '@reboot', jitter: 90s",
    "rrule: 'FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=9', start: 2090-01-01",
    "provider: 'times:later'",
    "every: 90m, first_run: 10m, max_runs: 3, jitter: 1h",
    "every: hour, at: [':05', ':35:30'], until: '2090-01-01T08:00Z'",
    "every: 2 weeks, days: [mon, fri], at: [9am, 5pm], start: '2090-01-01 08:00', until: 2091-01-01",
    "every: month, days: [1, last, 1st mon, last workday], months: nov-feb, first_run: 2090-01-01 09:00",
    "every: day, exclude: [sat, sun, 2090-01-02, 2090-08-01..2090-08-20], shift: next",
    "every: day, exclude: closed",
    "every: day, exclude: [banks, closed, fri], shift: previous",
]


@on_sqlite
@pytest.mark.parametrize("timing", TIMINGS)
def test_a_schedules_timing_can_be_added_again(api, world, tmp_path, timing):
    (tmp_path / "times.py").write_text(
        "import datetime\nlater = lambda after: after + datetime.timedelta(hours=2)"
    )
    world.sync(f"""
        calendars:
          closed: {{weekdays: [sun], dates: [2090-12-24]}}
          banks: {{holidays: IT, weekdays: [sat]}}
          abroad: {{holidays: DE}}
        jobs: {{cleanup: {{command: "true"}}}}
        schedules: {{report: {{{timing}, job: cleanup}}}}
    """)
    original = api.get("report")
    copy = api.add("copy", job="cleanup", **original.timing)
    assert without_calendar_names(copy.timing) == original.timing
    assert api.add("copy", job="cleanup", **copy.timing) == copy


def without_calendar_names(timing):
    if "exclude" not in timing:
        return timing
    return timing | {"exclude": {part: days for part, days in timing["exclude"].items() if part != "written"}}


@on_sqlite
@pytest.mark.parametrize("calendar", [{"days": ["sat"]}, {"weekdays": [9]}, {"holidays": ["XX"]}])
def test_a_mapping_that_is_no_calendar_is_refused(api, calendar):
    with pytest.raises(Invalid) as refusal:
        api.add("one", job="cleanup", every="day", exclude=calendar)
    assert refusal.value.key == "exclude"
