"""Each method gives the records that its command prints with --json."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest

from recur.api import Recur, dumps
from recur.errors import Invalid, NotFound, Refused
from tests.support.command import Recur as Command

FILE = """
    jobs:
      chore: {command: "false", labels: {tenant: 1}}
    schedules:
      load: {every: day, at: "09:00", command: "true", labels: {tenant: 1}}
      report: {after: load, command: "true"}
      mail: {every: day, at: "10:00", command: "true", labels: {tenant: 1}, misfire: skip}
"""
ONE = {"tenant": 1}
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def plain(value):
    return json.loads(dumps(value))


@pytest.fixture
def api(world):
    world.now = time.time() - 5 * 86400
    world.sync(FILE)
    world.now = time.time()
    with Recur(world.location) as api:
        yield api


@pytest.fixture
def command(world, tmp_path):
    with Command(tmp_path, world.location) as command:
        yield command


def work_off(world, **how):
    world.now = time.time()
    world.work_off(**how)


@on_sqlite
def test_what_is_read(api, world, command):
    api.trigger("mail")
    work_off(world, code=3, output=b"caf\xe9\n")
    run = api.history("mail")[0]
    then = "2090-01-01"
    pairs = {
        ("status", "-l", "tenant=1"): api.status(labels=ONE),
        ("runners",): api.runners(),
        ("show", "mail"): api.show("mail"),
        ("show", "m*", "load"): api.select("m*", "load").show(),
        ("show", run.id): api.get_run(run.id),
        ("history", "mail", "load"): api.history("mail", "load"),
        ("events", "-l", "tenant=1", "--kind", "run"): api.events(labels=ONE, kind="run"),
        ("gaps", "mail"): api.gaps("mail"),
        ("why", "mail", then): api.why("mail", then),
        ("why", "load", "mail", then): api.select("load", "mail").why(then),
        ("why", "-l", "tenant=1", then): api.select(labels=ONE).why(then),
        ("logs", "mail"): api.logs(run.id),
        ("next", "-l", "tenant=1", "--after", then, "--to", "3d"): api.outlook(
            labels=ONE, after=then, to="3d"
        ),
    }
    for words, records in pairs.items():
        assert records and command.json(*words, env={"TZ": "UTC"}) == plain(records), words
    slots = api.next("mail", "load", count=3, after=then)
    assert [
        each | {"start": each["slot"]}
        for each in command.json("next", "mail", "load", "-n3", "--after", then)
    ] == plain(slots)
    assert "recur_" in api.metrics()

    lines = map(json.loads, command("logs", "-l", "tenant=1", "--json").stdout.splitlines())
    assert [(line["run"], line["output"]) for line in lines] == [
        (each.run, each.output) for each in api.select(labels=ONE).logs()
    ]


@on_sqlite
def test_what_is_changed(api, command):
    moved = api.reschedule("mail", at="11:00", dry_run=True)
    assert moved.discarded == 5
    assert command.json("reschedule", "mail", "--at", "11:00", "--dry-run").items() <= plain(moved).items()
    afresh = api.select(labels=ONE).reevaluate(dry_run=True)
    for printed, record in zip(
        command.json("reevaluate", "-l", "tenant=1", "--dry-run"), afresh, strict=True
    ):
        assert printed.items() <= plain(record).items()

    window = "2020-01-01", "2020-01-03"
    runs = api.backfill("mail", *window, dry_run=True)
    assert len(runs) == 2
    assert command.json("backfill", "mail", "--from", window[0], "--to", window[1], "--dry-run") == plain(
        runs
    )
    assert command.json("skip", "mail", "-n", "7") == plain([api.get("mail")])
    assert api.get("mail").next_run + timedelta(days=2) == api.skip("mail", 2).next_run
    assert {each.state for each in api.pause_all(reason="disk")} == {"paused"}
    assert {each.state for each in api.resume_all()} == {"active"}


def test_waiting_for_a_run_and_its_flow(api, world):
    run = api.trigger("load")
    with pytest.raises(TimeoutError, match="2 runs did not end"):
        api.wait_all([run], timeout=0.05)
    with pytest.raises(NotFound):
        api.wait(10**6)
    with ThreadPoolExecutor() as pool:
        flow = pool.submit(api.wait_all, [run], timeout=30)
        assert api.get("load")  # the wait holds no lock
        work_off(world)
        assert [(each.name, each.state) for each in flow.result()] == [
            ("load", "succeeded"),
            ("report", "succeeded"),
        ]
    assert api.wait(run.id, timeout=0) == flow.result()[0]


def test_events_are_paged_and_followed(api):
    coming = api.follow_events("mail", timeout=30)
    api.pause("load")
    api.pause("mail")
    api.close()
    api.resume("mail")
    assert [next(coming).kind, next(coming).kind] == ["schedule.paused", "schedule.resumed"]
    newest = api.events(limit=2)
    assert api.events(before_id=newest[0].id) + newest == api.events()


def test_dismissing_by_a_selector(api, world, command):
    for which in ("ch*",), ("-l", "tenant=1"):
        api.trigger("chore", args=["x"])
        work_off(world, code=1)
        assert command.json("dismiss", *which) == {"dismissed": 1}
    api.trigger_many({"job": "chore", "args": [n], "labels": {"user": n}} for n in (1, 2))
    work_off(world, code=1)
    assert [api.dismiss(labels={"user": 1}), api.dismiss("chore")] == [1, 1]
    with pytest.raises(Refused, match="has no failed hook"):
        api.dismiss("chore", "mail")
    with pytest.raises(NotFound, match="did you mean chore"):
        api.dismiss("chores")
    with pytest.raises(Invalid):
        api.dismiss()
    with pytest.raises(NotFound, match="-l tenant=1 has no `notify`"):
        api.notify_test(labels=ONE)


@on_sqlite
def test_one_offs_from_standard_input(api, command):
    lines = '{"args": [1], "key": 7, "at": "2h"}\n\n{"job": "chore", "labels": {"tenant": 2}}\n'
    assert command.json("trigger", "chore", "--stdin", input=lines) == plain(api.history("chore")[::-1])
    assert "1 one-off triggered; 1 unchanged" in command("trigger", "chore", "--stdin", input=lines).stdout
    for bad, cause in {'{"arg": 1}': "line 4: ", '{"at": "soonish"}': "one-off 3 of the list: "}.items():
        assert cause in command("trigger", "chore", "--stdin", input=lines + bad, status=2).stderr
    assert len(api.history("chore")) == 3


@on_sqlite
def test_values_that_an_application_has_at_hand(api):
    tenant = uuid4()
    run = api.trigger("chore", at=timedelta(seconds=90.25), key=tenant, labels={"tenant": tenant})
    assert api.history(labels={"tenant": tenant}) == [run]
    assert api.cancel(key=tenant).key == str(tenant)
    assert api.add("own", job="chore", every="day", labels={"tenant": tenant}).labels == run.labels
    assert api.next("mail", after=timedelta(days=9))[0].slot > run.slot + timedelta(days=8)
    with pytest.raises(Invalid, match="too long a number"):
        api.trigger("chore", args=[10**5000])
    with pytest.raises(Invalid, match="the label 'tenant' can't have the value None"):
        api.history(labels={"tenant": None})
