"""A state with rows in its tables, and a way to compare states."""

import pytest

from recur.actions.pause import pause
from recur.actions.runs import trigger
from recur.actions.schedules import add
from recur.actions.tokens import create_token
from recur.model.trouble import Episode, Failure
from recur.queries.selector import Selector
from recur.store import schedules, schema, trouble


@pytest.fixture
def lived_in(world):
    """A world with rows in every table but `flow_notes`, which any command empties, and no runner up."""
    world.sync("""
        calendars:
          long:
            dates: [2020-01-01, 2020-02-01, 2020-03-01, 2020-04-01, 2020-05-01,
                    2020-06-01, 2020-07-01, 2020-08-01, 2020-09-01]
        jobs:
          shared: {command: "true", labels: {team: ops}}
        schedules:
          minutely: {every: 1m, command: "true", notify: {command: cat}, on_failure: "true"}
          Zoned: {every: day, at: "09:00", timezone: Europe/Rome, exclude: long, command: "echo è"}
    """)
    add(world.session, "tenant:1", "shared", {"every": "1h"}, args=["1"])
    world.later("1d").work_off(output=bytes(range(256)))
    world.later("1m").work_off(code=1)
    pause(world.session, Selector(("Zoned",)), reason="audit")
    trigger(world.session, "shared")
    create_token(world.session, "viewer", read_only=True)
    world.stop_runner()
    with world.db.writing():
        schedules.mark_booted(world.db, "minutely", "test", "boot-1")
        world.db.execute("INSERT INTO tombstones VALUES ('tenant:0', 1, 2, '[]')")
        world.db.execute("INSERT INTO hooks (run, attempt, hook, queue) VALUES (1, 1, 'on_start', 'other')")
        world.db.execute("INSERT INTO dependencies VALUES ('Zoned', 'minutely', 'minutely', FALSE)")
        world.db.execute("INSERT INTO run_labels VALUES ('team=ops', 1)")
        trouble.FAILURES.add(
            world.db,
            [
                Failure(
                    run=1,
                    schedule=None,
                    job="shared",
                    lock="shared",
                    hook=None,
                    ending="exit 1",
                    last_line="",
                )
            ],
        )
        trouble.EPISODES.add(world.db, [Episode(kind="late", schedule="minutely", job=None, since=1)])
    return world


@pytest.fixture
def contents():
    """Every row of a state, by table, less what tells a state from its copy."""

    def contents(db):
        tables = {
            table: sorted(db.rows(f"SELECT * FROM {table}"), key=lambda row: row[:2])
            for table in schema.TABLES
        }
        return tables | {"meta": [row for row in tables["meta"] if row[0] not in ("id", "move")]}

    return contents
