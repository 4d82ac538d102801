import sqlite3
from contextlib import closing

import pytest

from recur.errors import RecurError, Refused
from recur.store import meta, migrations
from recur.store.location import open_state

CURRENT = migrations.FORMAT


def test_a_newer_format_is_refused_and_left_alone(lived_in, contents):
    lived_in.arrive()
    with lived_in.db.writing():
        meta.FORMAT.put(lived_in.db, CURRENT + 1)
    before = contents(lived_in.db)
    for create in (False, True):
        with pytest.raises(
            Refused, match=f"has format {CURRENT + 1}, and this recur knows only up to {CURRENT}"
        ):
            open_state(lived_in.location, create=create)
    with pytest.raises(Refused, match="has format"):
        lived_in.later("1m").step()
    assert contents(lived_in.db) == before


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE customers (name)",
        "CREATE TABLE meta (key, value); CREATE TABLE schedules (name)",
        "CREATE TABLE meta (version); CREATE TABLE schedules (name)",
    ],
)
def test_another_programs_database_is_refused_and_left_alone(tmp_path, script):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as other:
        other.executescript(script)
    before = path.read_bytes()
    with pytest.raises(RecurError, match=r"other\.db"):
        open_state(str(path), create=True)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "schedules.yaml"
    path.write_text("schedules: {}\n")
    with pytest.raises(RecurError, match="not a database"):
        open_state(str(path), create=True)
    assert path.read_text() == "schedules: {}\n"


def running(*statements):
    return lambda db: [db.execute(statement) for statement in statements]


def test_migrations_run_in_order_and_once(lived_in, contents):
    later = [
        running("CREATE TABLE steps (taken TEXT)", "INSERT INTO steps VALUES ('a')"),
        running("UPDATE steps SET taken = taken || 'b'"),
        running("UPDATE steps SET taken = taken || 'c'"),
    ]
    db, runs = lived_in.db, contents(lived_in.db)["runs"]
    for count, taken in ((1, "a"), (3, "abc"), (3, "abc")):
        migrations.migrate(db, [*migrations.MIGRATIONS, *later[:count]])
        assert (migrations.format_of(db), db.value("SELECT taken FROM steps")) == (CURRENT + count, taken)
    assert contents(db)["runs"] == runs


def test_a_migration_that_fails_changes_nothing(lived_in, contents):
    before = contents(lived_in.db)
    later = [
        running("CREATE TABLE steps (taken TEXT)", "DELETE FROM events"),
        running("DELETE FROM no_such_table"),
    ]
    with pytest.raises(Exception, match="no_such_table"):
        migrations.migrate(lived_in.db, [*migrations.MIGRATIONS, *later])
    assert contents(lived_in.db) == before
    assert "steps" not in lived_in.db.tables()
