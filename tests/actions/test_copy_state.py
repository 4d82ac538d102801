import os
from contextlib import closing

import pytest

from recur.actions.runs import trigger
from recur.actions.state import backup, copy_state, undo_move
from recur.actions.sync import sync_for_runner
from recur.actions.tokens import create_token, revoke_token
from recur.errors import Refused
from recur.model.outcome import Output
from recur.queries import invariants
from recur.queries.status import status
from recur.queries.tokens import token_with_secret
from recur.render.problems import problem_fix, problem_headline
from recur.store import attempts, meta, runners, schema, transfer, wakeup
from recur.store.location import open_state
from tests.support.world import World

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
def target(tmp_path):
    return str(tmp_path / "copy.db")


@on_sqlite
def test_the_round_trip_changes_no_row(lived_in, postgres_server, target, contents):
    for _ in range(transfer.BATCH_ROWS):
        trigger(lived_in.session, "shared")
    lived_in.db.execute("INSERT INTO flow_notes (schedule, lock, change) VALUES ('Zoned', 'z', 'own-run')")
    before, url = contents(lived_in.db), postgres_server.new_database()
    assert [table for table, rows in before.items() if not rows] == []
    counts = copy_state(lived_in.db, url).rows
    assert counts["runs"] == len(before["runs"])
    with open_state(url) as there:
        copy_state(there, target)
        with open_state(target) as back:
            for table in schema.TABLES:
                assert contents(there)[table] == contents(back)[table] == before[table], table
            assert invariants.violations(there) == invariants.violations(back) == []
            assert len({meta.ID.get(db) for db in (lived_in.db, there, back)}) == 3
    assert contents(lived_in.db) == before
    assert os.stat(target).st_mode & 0o777 == 0o600


def test_no_table_is_left_out(world):
    assert {table.name for table in transfer.table_infos()} == world.db.tables() - {"sqlite_sequence"}


def test_ids_go_on_from_the_last_ever_issued(lived_in, postgres_server, target, tmp_path):
    last_run, last_event = lived_in.runs()[-1].id, lived_in.events()[-1].id
    with lived_in.db.writing():
        lived_in.db.execute("DELETE FROM runs WHERE id = ?", [last_run])
        lived_in.db.execute("DELETE FROM events")
    location = target if lived_in.db.shared else postgres_server.new_database()
    copy_state(lived_in.db, location)
    moved = World(location, tmp_path)
    moved.now = lived_in.now
    assert trigger(moved.session, "shared").runs[0].id == last_run + 1
    assert [event.id for event in moved.events()] == [last_event + 1]
    moved.later("1m").work_off()
    assert moved.runs("minutely")[-1].state == "succeeded"
    assert invariants.violations(moved.db) == []
    moved.close()


def test_large_outputs_are_read_a_few_at_a_time(lived_in):
    tried = attempts.TABLE.select(lived_in.db, "ORDER BY run")
    sizes = [5_000_000, 1_500_000, 1_500_000, 1_500_000]
    with lived_in.db.writing():
        attempts.put_outputs(
            lived_in.db,
            [
                (one.run, one.key, Output(bytes(size), b"", size))
                for one, size in zip(tried, sizes, strict=True)
            ],
        )
    [table] = [table for table in transfer.table_infos() if table.name == "attempts"]
    assert list(map(len, transfer.batches(lived_in.db, table))) == [1, 2, 1]


def test_a_target_that_holds_a_state_is_refused(lived_in, target, contents):
    copy_state(lived_in.db, target)
    before = contents(lived_in.db)
    for location in (target, lived_in.location):
        with pytest.raises(Refused, match="already holds a state"):
            copy_state(lived_in.db, location)
    assert contents(lived_in.db) == before


def test_no_runner_repeats_the_copys_slots_on_the_original(world, target, tmp_path):
    world.sync("schedules: {a: {every: hour, misfire: all, command: x}}")
    world.at("2027-03-10T01:30Z").work_off()
    world.stop_runner()
    copy_state(world.db, target)
    for refused in (
        world.arrive,
        world.sync,
        lambda: trigger(world.session, "a"),
        lambda: sync_for_runner(world.session, world.file),
        lambda: copy_state(world.db, str(tmp_path / "second.db")),
    ):
        with pytest.raises(Refused, match=f"was copied to {target}"):
            refused()
    for location in (target, backup(world.db, str(tmp_path / "backup.db"))):
        with closing(World(location, tmp_path)) as other:
            other.arrive()

    undo_move(world.at("2027-03-10T03:30Z").session)
    world.arrive()
    assert world.work_off() == []
    assert world.ranges("a") == [("2027-03-10T02:00Z", "2027-03-10T03:00Z", 2, "unknown")]
    assert len(world.at("2027-03-10T04:00Z").work_off()) == 1


def test_going_back_revives_no_token_that_the_copy_revoked(world, target, tmp_path):
    _, secret = create_token(world.session, "leaked")
    copy_state(world.db, target)
    with closing(World(target, tmp_path)) as copy:
        revoke_token(copy.session, "leaked")
    undo_move(world.session)
    assert token_with_secret(world.db, secret) is None
    assert meta.RESTORATION.get(world.db).dropped_tokens == ("leaked",)


@on_sqlite
def test_the_originals_status_names_the_copy(world, target):
    world.sync("schedules: {a: {every: hour, command: x}}")
    copy_state(world.db, target)
    [problem] = status(world.db).problems
    assert f"was copied to {target}" in problem_headline(problem, world.db.now())
    assert "RECUR_DB" in problem_fix(problem)


def test_a_runner_or_a_running_run_is_refused(world, target):
    world.sync("schedules: {a: {every: 1m, command: x}}")
    world.later("1m").step()
    with pytest.raises(Refused, match="the runner on test, pid 1, is up"):
        copy_state(world.db, target, force=True)
    world.stop_runner()
    with pytest.raises(Refused, match="run 1 is running"):
        copy_state(world.db, target)
    assert not os.path.exists(target)
    assert copy_state(world.db, target, force=True).rows["attempts"] == 1


@on_sqlite
def test_a_runner_that_died_is_not_taken_for_silent_in_the_copy(world, postgres_server):
    wakeup.remove(world.db.folder, world.arrive().id)
    copy_state(world.db, url := postgres_server.new_database())
    with open_state(url) as there:
        assert runners.unstopped(there) == []


@on_sqlite
def test_a_copy_that_fails_leaves_the_target_empty_for_another_try(lived_in, postgres_server):
    url = postgres_server.new_database()
    with lived_in.db.writing():
        lived_in.db.execute("UPDATE events SET run = 'oops' WHERE id = 3")
    with pytest.raises(Refused, match="a row of `events` does not fit"):
        copy_state(lived_in.db, url)
    with lived_in.db.writing():
        lived_in.db.execute("UPDATE events SET run = NULL WHERE id = 3")
    assert copy_state(lived_in.db, url).rows["schedules"] == 3


@on_sqlite
def test_a_copy_on_postgresql_refuses_a_row_without_its_run(lived_in, postgres_server):
    lived_in.db.execute("PRAGMA foreign_keys = OFF")
    lived_in.db.execute("INSERT INTO run_labels VALUES ('tenant=1', 999)")
    with pytest.raises(Refused, match=r"`run_labels` does not fit .*: ForeignKeyViolation"):
        copy_state(lived_in.db, postgres_server.new_database())


def test_the_command_shows_no_password(recur, postgres_server):
    recur.sync("schedules: {a: {every: day, start: 2090-01-01, command: 'true'}}")
    url = postgres_server.new_database().replace("recur@", "recur:hunter22@", 1)
    before = recur.json("status")
    done, again = recur("copy-state", url), recur("copy-state", url, status=1)
    assert done.stdout.startswith("Copied 1 schedule and 0 runs to postgresql://")
    assert "hunter22" not in done.stdout + again.stderr
    refused = recur("run", "--once", status=1).stderr
    assert "was copied to postgresql://" in refused and "hunter22" not in refused
    assert "hunter22" not in recur("status").stdout
    assert recur.json("status", env={"RECUR_DB": url}) == before
