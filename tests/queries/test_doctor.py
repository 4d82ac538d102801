import os
import shutil
import time
from types import SimpleNamespace

import pytest

from recur.queries.doctor import examine
from recur.render.doctor import checkup_record
from recur.store import meta, schema

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
def healthy(world):
    world.now = time.time() - 60
    world.sync("schedules: {a: {every: 1m, command: 'true'}, b: {cron: '@daily', call: 'os:getcwd'}}")
    world.arrive()
    world.later("1m").work_off()
    return world


def findings(world, check=None, **options):
    listed = checkup_record(examine(world.db, **options)).findings
    return [finding for finding in listed if check in (None, finding.check)]


def faults(world, **options):
    return [
        (finding.check, finding.cause, list(finding.names))
        for finding in findings(world, **options)
        if finding.level == "fault"
    ]


def contents(db):
    return {table: sorted(db.rows(f"SELECT * FROM {table}"), key=repr) for table in schema.TABLES}


def edit(world, sql):
    with world.db.writing():
        world.db.execute(sql)


def test_a_healthy_state_has_no_fault_and_is_left_as_it_is(healthy):
    before = contents(healthy.db)
    assert faults(healthy) == []
    assert contents(healthy.db) == before


@on_sqlite
@pytest.mark.parametrize(
    ("sql", "check", "cause", "names"),
    [
        ("UPDATE schedules SET timing = 'oops'", "definitions", "can't be read", ["a", "b"]),
        ("""UPDATE schedules SET timing = '{"cron":"61 * * * *"}'""", "definitions", "", ["a", "b"]),
        ("UPDATE jobs SET keys = '[]' WHERE name = 'b'", "definitions", "job 'b' can't be read", ["b"]),
        ("DELETE FROM jobs WHERE name = 'a'", "definitions", "job 'a' is not in the state", ["a"]),
        ("UPDATE schedules SET due = NULL WHERE name = 'a'", "history", "a is indexed under another", []),
        ("UPDATE schedules SET updated_at = 4e9 WHERE name = 'a'", "clock", "still to come", ["a"]),
    ],
)
def test_damage_to_the_state(healthy, sql, check, cause, names):
    edit(healthy, sql)
    [(found, about)] = [fault[1:] for fault in faults(healthy) if fault[0] == check]
    assert (cause in found, about) == (True, names)


@on_sqlite
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("command: [no-such-program]", "the program 'no-such-program' was not found"),
        ("command: no-such-program --now", "there is no program 'no-such-program' on PATH"),
        ("command: [./schedules.yaml]", "may not execute"),
        ("command: 'true', cwd: gone", "/gone does not exist"),
        ("command: 'true', env_file: gone.env", "can't read env_file"),
        ("command: 'true', user: no-such-user", "there is no user 'no-such-user'"),
        ("command: 'true', on_failure: ./gone.sh", "gone.sh"),
        ("call: 'os:getcwd', python: /no/python", "the interpreter /no/python does not exist"),
        ("call: 'no_such_module:main'", "there is no module 'no_such_module'"),
    ],
)
def test_what_a_job_lacks_is_said_once_for_all_who_use_it(world, keys, cause):
    world.sync(
        f"jobs: {{j: {{{keys}}}}}\nschedules: {{a: {{every: day, job: j}}, b: {{every: week, job: j}}}}"
    )
    [(check, found, names)] = faults(world)
    assert (check, cause in found, names) == ("jobs", True, ["a", "b"]), found


@on_sqlite
@pytest.mark.parametrize(
    ("name", "mode", "cause"),
    [
        ("state.db", 0o644, "state.db is open to other users (mode 644)"),
        ("state.db-wal", 0o640, "state.db-wal is open to other users (mode 640)"),
        ("state.db.spool", 0o755, "state.db.spool is open to other users (mode 755)"),
        (".", 0o777, "anyone can replace recur's files"),
    ],
)
def test_loose_permissions(healthy, tmp_path, name, mode, cause):
    healthy.another_session()  # keeps the side files in place
    os.chmod(tmp_path / name, mode)
    [(check, found, _)] = faults(healthy)
    assert (check, cause in found) == ("permissions", True)


@on_sqlite
@pytest.mark.parametrize(("free", "levels"), [(10**7, ["fault"]), (10**8, ["warning"]), (10**9, [])])
def test_a_filling_disk(healthy, monkeypatch, free, levels):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    assert [finding.level for finding in findings(healthy, "disk")] == levels


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_a_host_whose_clock_is_not_the_databases(world):
    world.now = time.time() + 3630
    [(check, cause, _)] = faults(world)
    assert (check, cause.startswith("this host's clock is 1h"), "behind" in cause) == ("clock", True, True)
    assert "fsync off" in findings(world, "storage")[0].cause


@on_sqlite
def test_zone_data_that_has_changed_or_is_old(healthy):
    with healthy.db.writing():
        meta.ZONE_DATA.put(healthy.db, "2019a")
    changed, old = findings(healthy.at("2090-01-01T00:00Z"), "zones")
    assert ("zone data of 2019a" in changed.cause, changed.fix) == (True, "recur sync")
    assert "tzdata" in old.fix


@on_sqlite
def test_a_runner_that_takes_no_slots(healthy):
    assert ("runners", "late, although a runner is up", ["a", "b"]) in faults(healthy.later("2d"))


def test_a_write_lock_that_is_never_released(healthy):
    with healthy.another_session().db.writing():
        [(check, cause, _)] = faults(healthy, lock_timeout_seconds=0.1)
    assert (check, "lock" in cause) == ("storage", True)


def test_the_command(recur):
    assert "there is no state at" in recur("doctor", status=1).stdout
    recur.sync("schedules: {a: {every: day, command: 'true'}}")
    healthy = recur("doctor").stdout
    assert "jobs         ok\nrunners      warning: no runner is up" in healthy
    assert "\n0 faults, " in healthy

    os.chmod(recur.location, 0o644)
    report = recur.json("doctor", status=1)
    fault = next(finding for finding in report["findings"] if finding["level"] == "fault")
    assert (report["ok"], fault["check"]) == (False, "permissions")
    assert fault["fix"] == f"chmod go= {recur.location}"


@pytest.mark.parametrize("page", [0, 5, 12])
def test_a_corrupt_file(recur, page):
    recur.sync("schedules: {a: {every: day, command: 'true'}}")
    with open(recur.location, "r+b") as file:
        file.seek(page * 4096 + 100 * (page == 0))
        file.write(b"\xff" * 2000)
    fault = recur.json("doctor", status=1)["findings"][0]
    assert (fault["check"], "restore a backup" in fault["fix"]) == ("storage", True)


@on_sqlite
def test_mail_with_no_sendmail(world):
    world.sync("jobs: {a: {command: 'true', notify: {command: [sh, -c, 'cat | /gone/sendmail -i root']}}}")
    assert faults(world) == [("jobs", "there is no program '/gone/sendmail', so no mail can be sent", ["a"])]
