"""A state of each released format must open, whole, in every later version.

Commit adc7c72 wrote the files in formats/, and they are never rewritten. The JSON is what that commit
itself reported of the state beside it.
"""

import gzip
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from recur.actions.pause import resume
from recur.actions.runs import requeue, trigger
from recur.model.alert import Address
from recur.model.job import CommandTarget
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.store import alerts, attempts, migrations, schedules, schema
from recur.store.location import connect, is_url, open_state
from recur.store.table import insert_sql
from tests.support.world import World

FORMATS = Path(__file__).with_name("formats")
FORMAT_1_TABLES = "meta jobs schedules runs attempts hooks ranges events alerts runners boots"


def install(name, location, folder):
    """Put a kept state at a location, as its own version would have it there."""
    path = folder / "kept.db" if is_url(location) else Path(location)
    path.write_bytes(gzip.decompress((FORMATS / f"{name}.db.gz").read_bytes()))
    if not is_url(location):
        return
    with closing(sqlite3.connect(path)) as kept, connect(location) as db:
        db.create()
        db.execute((FORMATS / "format-1.sql").read_text())
        for table in FORMAT_1_TABLES.split():
            types = dict(kept.execute("SELECT name, type FROM pragma_table_info(?)", [table]))
            rows = [
                [
                    bool(value) if type_ == "BOOLEAN" else value
                    for value, type_ in zip(row, types.values(), strict=True)
                ]
                for row in kept.execute(f"SELECT * FROM {table}")
            ]
            db.execute_many(insert_sql(table, list(types)), rows)
        for table, last_id in kept.execute("SELECT name, seq FROM sqlite_sequence"):
            db.issue_ids_after(table, last_id)


@pytest.fixture
def eventful(location, tmp_path):
    install("format-1-eventful", location, tmp_path)
    world = World(location, tmp_path, "2027-01-26T10:00:05Z")
    yield world
    world.close()


def includes(new, old):
    """Whether JSON has all that it had. Fields may have been added."""
    if isinstance(old, dict):
        return all(name in new and includes(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(includes, new, old))
    return new == old


def test_a_pause_of_all_from_format_1_is_lifted_by_resume_all(tmp_path):
    location = str(tmp_path / "state.db")
    install("format-1", location, tmp_path)
    with closing(sqlite3.connect(location)) as old, old:
        of_all = json.dumps({"by": "ann", "from": 1773453600, "all": True})
        paused = old.execute("UPDATE schedules SET pause = ? WHERE cursor IS NOT NULL", [of_all]).rowcount
    with closing(World(location, tmp_path, "2026-03-14T02:00:05Z")) as opened:
        assert len(resume(opened.session, Selector()).schedules) == paused > 0


def test_format_1_is_whole_and_goes_on(location, tmp_path):
    install("format-1", location, tmp_path)
    with closing(World(location, tmp_path, "2026-03-14T02:00:05Z")) as opened:
        assert {each.name: (each.state, opened.cursor(each.name)) for each in schedules.every(opened.db)} == {
            "at-boot": ("active", None),
            "backup": ("active", "2026-03-15T02:00Z"),
            "gone": ("removed", None),
            "payroll": ("active", "2026-04-14T08:00Z"),
            "report": ("active", "2026-03-15T09:00Z"),
            "roll-up": ("paused", "2026-03-13T12:00Z"),
            "tenant-1": ("active", "2026-03-16T00:00Z"),
        }
        assert [run.state for run in opened.runs()] == ["succeeded"] * 6 + ["failed", "pending"]
        assert attempts.output(opened.db, 7, 2).since() == b"disk full\n"
        assert opened.ranges("backup") == [("2026-03-11T02:00Z", "2026-03-12T02:00Z", 2, "coalesced")]
        assert opened.schedule("report").overrides == {"at": ("10:00:00",)}
        assert opened.schedule("tenant-1").series.number == 2
        assert (len(opened.events()), opened.db.value("SELECT COUNT(*) FROM alerts")) == (37, 1)

        requeue(opened.session, [7])
        assert [(start.ref.run, start.job.env) for start in opened.work_off()] == [
            (8, {}),
            (7, {"LEVEL": "9"}),
        ]
        assert [start.ref.run for start in opened.at("2026-03-15T09:00Z").work_off()] == [9, 10]
        assert violations(opened.db) == []


def test_commands_report_what_format_1_reported(eventful, recur_on_each_store):
    reported = json.loads(gzip.decompress((FORMATS / "format-1-eventful.json.gz").read_bytes()))
    assert includes(recur_on_each_store.json("history")[::-1], reported["history"])
    assert includes(recur_on_each_store.json("events"), reported["events"])
    for old in reported["status"]:
        del old["trouble"]  # it depends on the time
        [new] = recur_on_each_store.json("status", old["name"])["schedules"]
        assert includes(new, old), old["name"]


def test_what_format_1_held_back_is_still_held_back(eventful):
    assert eventful.step() == []
    assert {each.name: each.lock for each in schedules.every(eventful.db)}["tenant"] == "disk"
    assert [(event.actor_kind, event.actor) for event in eventful.events("schedule")[-3:-1]] == [
        ("user", "operator@test")
    ] * 2
    assert {event.actor_kind for event in eventful.events("run")} == {"runner"}
    assert [(alert.address, alert.error) for alert in alerts.TABLE.select(eventful.db, "ORDER BY id")] == [
        (Address(target="${HOOK}"), "it is down"),
        (Address(target=CommandTarget(("mail", "ops")), env={"A": "b"}, cwd="/srv/app"), "it is down"),
    ]

    [retry] = eventful.at("2027-01-26T11:00Z").work_off()
    assert (retry.ref.run, retry.ref.attempt) == (7, 2)
    for day in (27, 28, 29):
        eventful.at(f"2027-01-{day}T08:00Z").work_off()
    assert eventful.fates("payroll") == [("2027-01-26T10:00Z", "succeeded")]
    assert eventful.fates("skipping") == [("2027-01-29T08:00Z", "succeeded")]
    assert (eventful.fates("halted"), eventful.run(4).state) == ([], "pending")

    resume(eventful.session, Selector(("paused", "halted")))
    eventful.work_off()
    assert (len(eventful.runs("halted")), eventful.run(4).state) == (212, "succeeded")
    assert "paused by operator@test (audit)" in eventful.events("slots.missed", "paused")[0].message
    assert violations(eventful.db) == []


def test_ids_go_on_from_the_last_that_format_1_issued(location, tmp_path):
    install("format-1-eventful", location, tmp_path)
    with connect(location) as db:
        db.execute("DELETE FROM runs WHERE id = 8")
    with closing(World(location, tmp_path, "2027-01-26T10:00:05Z")) as world:
        assert trigger(world.session, "payroll").runs[0].id == 9


def describe(db):
    """Its columns, indexes and foreign keys."""
    columns = {table: db.columns(table) for table in db.tables()}
    if db.shared:
        indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'recur' AND indexname NOT LIKE '%pkey'"
        keys = "SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint"
        keys += " WHERE contype = 'f'"
    else:
        indexes = "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
        keys = 'SELECT name, "table", on_update, on_delete FROM sqlite_master, pragma_foreign_key_list(name)'
    return columns, sorted(db.rows(indexes)), sorted(db.rows(keys))


def test_a_migrated_state_has_the_tables_of_a_new_one(eventful, request, tmp_path):
    shared = eventful.db.shared
    location = (
        request.getfixturevalue("postgres_server").new_database() if shared else str(tmp_path / "new.db")
    )
    with open_state(location, create=True) as new:
        assert describe(eventful.db) == describe(new)
        assert new.tables() - {"sqlite_sequence"} == set(schema.TABLES)


KILLED_BEFORE_COMMIT = """
import os, sys
from recur.store import location, migrations
die = lambda db: os.kill(os.getpid(), 9)
migrations.migrate(location.connect(sys.argv[1]), [*migrations.MIGRATIONS, die])
"""


def test_a_migration_that_is_killed_leaves_format_1_intact(location, tmp_path):
    def rows():
        with connect(location) as db:
            return {table: sorted(db.rows(f"SELECT * FROM {table}"), key=repr) for table in db.tables()}

    install("format-1-eventful", location, tmp_path)
    before = rows()
    assert (
        subprocess.run([sys.executable, "-c", KILLED_BEFORE_COMMIT, location]).returncode == -signal.SIGKILL
    )
    assert rows() == before
    with open_state(location) as db:
        assert (migrations.format_of(db), violations(db)) == (migrations.FORMAT, [])


def test_a_row_that_was_damaged_in_format_1_breaks_only_its_own_schedule(location, tmp_path):
    install("format-1-eventful", location, tmp_path)
    with connect(location) as db:
        db.execute("UPDATE schedules SET timing = '{', pause = 'x', job_keys = '[' WHERE name = 'payroll'")
    with open_state(location) as db:
        assert [each.name for each in schedules.every(db) if each.state == "broken"] == ["payroll"]
