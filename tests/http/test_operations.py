"""What the operations do. The `api` fixture also holds each response to the OpenAPI document."""

import json

import pytest

from recur.api import Selection
from recur.http.routes import OPERATIONS
from tests.manual.pages import DOCS, blocks, fits, shell, transcript
from tests.web.serving import start_dashboard

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def test_the_life_of_a_schedule(api, world):
    path = "/schedules/t:1"
    added = api(f"PUT {path}", job="report", every="day", at="07:00", args=[1], retry={"times": 2})
    assert (added["source"], added["args"]) == ("dynamic", ["1"])
    assert api(f"POST {path}/pause", reason="audit", if_version=1)["pause"]["by"] == "shop (token)"
    assert api(f"POST {path}/resume", 409, if_version=1)["code"] == "version-conflict"
    assert api(f"POST {path}/resume")["state"] == "active"
    slots = api(f"GET {path}/next?count=3")
    assert api(f"POST {path}/skip", count=2)["next_run"] == slots[2]["slot"]
    assert api(f"POST {path}/reschedule", at="08:00", until=None)["overrides"]["at"] == ["08:00:00"]
    assert api(f"POST {path}/reevaluate", dry_run=True)["mode"] == "recalculate"
    planned = api(f"POST {path}/backfill", start="2d", end="now", dry_run=True)
    assert [run["id"] for run in planned] == [None, None]

    run = api(f"POST {path}/trigger")["id"]
    world.work_off(code=1, output=b"no\xff\n")
    assert api(f"GET /runs/{run}")["attempts"][0]["exit_code"] == 1
    assert api(f"GET /runs/{run}/logs")["output"] == api(f"GET {path}/logs")["output"] == "no\\xff\n"
    assert api(f"POST /runs/{run}/cancel")["state"] == "cancelled"
    assert api(f"POST /runs/{run}/requeue")["state"] == "pending"
    assert api(f"POST {path}/cancel")["state"] == "cancelled"
    version = api(f"POST {path}/restart")["version"]
    assert api(f"DELETE {path}?if_version={version - 1}", 409)["code"] == "version-conflict"
    assert api(f"DELETE {path}?if_version={version}")["state"] == "removed"
    assert api("DELETE /schedules/backup", 409)["code"] == "from-file"
    assert api("POST /schedules/backup/pause", 400, untill="2h")["fix"] == "did you mean `until`?"
    assert api("GET /schedules/bakup", 404)["fix"] == "did you mean backup?"


@on_sqlite
def test_reading(api, world):
    world.later("1d").work_off(code=1)
    assert api("GET /schedules/backup")["success_rate"] == 0
    assert api("GET /status")["schedules"][0]["trouble"][0]["kind"] == "failing"
    assert api("GET /trouble") == api("GET /status")
    assert api("GET /why?label=team=ops") == [api("GET /schedules/backup/why")]
    assert api("GET /gaps")[0]["runs"] == [api("GET /logs?name=b*")[0]["run"]]
    assert [entry["schedule"] for entry in api("GET /outlook?to=1d")] == ["backup"]
    assert api("GET /runners")[0]["host"] == "test"
    assert api("GET /jobs") == ["backup", "report"]
    assert api("GET /schedules/backup/runs") == api("GET /runs?name=backup")
    assert api("GET /runs?state=succeeded")["items"] == []
    assert api("POST /requeue-all-failed")[0]["state"] == "pending"


def test_tenants(api):
    listed = [{"name": f"t{n}", "job": "report", "every": "day", "args": [n]} for n in range(2)]
    tenant = {"tenant": 42}
    assert [each["action"] for each in api("POST /apply", schedules=listed, labels=tenant)] == ["added"] * 2
    asked = [{"job": "report", "at": "2h", "key": n, "labels": tenant} for n in range(2)]
    ids = [run["id"] for run in api("POST /one-offs", one_offs=asked)]
    assert api("POST /jobs/report/trigger", key="1")["id"] == ids[1]
    assert api("POST /one-offs/cancel", key=0)["id"] == ids[0]
    assert [each["name"] for each in api("POST /pause", labels=tenant)] == ["t0", "t1"]
    assert api("POST /pause", 400)["code"] == "invalid"
    assert api("GET /schedules/backup")["state"] == "active"
    assert [each.get("name") or each["id"] for each in api("POST /cancel", labels=tenant)] == [
        "t0",
        "t1",
        ids[1],
    ]


def test_pages_give_each_item_once(api, world):
    names = ["B", "a", "a-1", "a.0", "a0", "gone-1", "gone-2", "gone-3", "z"]
    api(
        "POST /apply",
        schedules=[{"name": n, "job": "report", "every": "day"} for n in names],
        labels={"k": 1},
    )
    api("POST /remove", names=["gone-*"])
    api("POST /trigger", labels={"k": 1})

    def paged(path, field):
        page = api(f"GET {path}limit=2")
        found = page["items"]
        while page["next_cursor"]:
            page = api(f"GET {path}limit=2&cursor={page['next_cursor']}")
            assert page["items"]
            found += page["items"]
        return [item[field] for item in found]

    assert paged("/schedules?", "name") == ["B", "a", "a-1", "a.0", "a0", "backup", "z"]
    assert paged("/schedules?label=k=1&removed=true&", "name") == names
    assert paged("/runs?", "id") == [6, 5, 4, 3, 2, 1]
    triggers = [event.id for event in world.events() if event.kind == "run.triggered"]
    assert paged("/events?kind=run&", "id") == triggers[::-1]


@on_sqlite
def test_a_caller_cannot_choose_code(api, world):
    timing = {"job": "report", "every": "day"}
    for code in (
        {"env": {"BASH_ENV": "x"}},
        {"provider": "os:system"},
        {"command": "id"},
        {"call": "os:system"},
    ):
        for refusal in (
            api("PUT /schedules/x", 400, **timing, **code),
            api("POST /apply", 400, schedules=[{"name": "x", **timing, **code}], labels={"k": 1}),
            api("POST /schedules/backup/reschedule", 400, **code),
            api("POST /reschedule", 400, names=["*"], **code),
            api("POST /jobs/report/trigger", 400, **code),
            api("POST /one-offs", 400, one_offs=[{"job": "report", **code}]),
        ):
            assert f"`{next(iter(code))}`" in refusal["cause"]
    assert len(api("GET /schedules")["items"]) == world.schedule("backup").version == 1
    assert world.runs() == []


def test_no_new_field_is_offered_unseen():
    """Fields come from the Python API and the table of keys. Add one here only if it can't choose code."""
    offered = {name for operation in OPERATIONS for name in operation.input_type.__struct_fields__}
    assert offered == set(
        """
        after args at attempt blackout count cron cursor days dry_run end every exclude expect_success_every
        first_run force grace if_version jitter job key kill kind labels limit lock max_age max_backlog
        max_runs misfire months names one_offs only overflow overlap pings queue reason rebase removed
        replace rerun reset restart retry rrule schedules shift since skip start state timeout timezone to
        until when
        """.split()  # noqa: SIM905
    )


def test_every_verb_of_a_selection_has_an_operation():
    verbs = {name for name in vars(Selection) if not name.startswith("_")}
    assert verbs - {each.function.__name__ for each in OPERATIONS if each.is_of_selection} == {"show"}


def test_the_manual(recur):
    page, port = DOCS / "http.md", 8377
    recur.write(*blocks(page, "yaml"))
    for command, shown in transcript("".join(blocks(page, "console"))):
        if command.endswith("&"):
            port = start_dashboard(recur, *command.split()[2:-1])[1].port
            continue
        printed = shell(recur, command.replace("8377", str(port)))
        assert not shown or fits(shown, printed), f"{command}\n{printed}"
    [run] = recur.json("history")
    url = f"localhost:{port}/api/v1/runs/{run['id']}"
    assert json.loads(shell(recur, f"curl -s --oauth2-bearer $(cat token) {url}")) == run


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_a_connection_is_kept_and_replaced_once_it_is_lost(api, world):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    api("GET /jobs")
    kept = world.db.rows(f"SELECT pid {others}")
    api("GET /schedules/nothing", 404)
    assert kept and world.db.rows(f"SELECT pid {others}") == kept
    world.db.rows(f"SELECT pg_terminate_backend(pid, 5000) {others}")
    assert api("GET /jobs") == ["backup", "report"]
