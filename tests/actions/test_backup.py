import filecmp
import os
import resource
import shutil
import signal
import threading
from contextlib import closing

import pytest

from recur.actions.runs import trigger
from recur.actions.state import backup
from recur.errors import Invalid, Refused, Unavailable
from recur.queries import invariants
from recur.store.location import open_state
from recur.store.sqlite import WriterLock
from tests.support.command import PROGRAM
from tests.support.waiting import eventually

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
def vault(tmp_path):
    (tmp_path / "vault").mkdir()
    return tmp_path / "vault"


def test_a_backup_is_one_private_file_that_opens_as_a_state(lived_in, vault, contents):
    path = backup(lived_in.db, str(vault / "it's 100%?.db"))
    assert os.listdir(vault) == ["it's 100%?.db"]
    assert os.stat(path).st_mode & 0o777 == 0o600
    with open_state(path) as restored:
        copied = contents(restored)
        mark = f'{{"backed_up_at":{lived_in.now},"dropped_tokens":["viewer"]}}'
        copied["meta"].remove(("restoration", mark))
        assert copied["tokens"] == []
        copied["tokens"] = contents(lived_in.db)["tokens"]
        assert copied == contents(lived_in.db)


def test_a_backup_made_during_writes_is_of_one_moment(lived_in, vault):
    done = threading.Event()

    def keep_writing(session):
        while not done.is_set():
            trigger(session, "shared")

    writer = threading.Thread(target=keep_writing, args=[lived_in.another_session()])
    writer.start()
    try:
        paths = [backup(lived_in.db, str(vault / f"{n}.db")) for n in range(5)]
    finally:
        done.set()
        writer.join()
    for path in paths:
        with open_state(path) as db:
            triggered = db.value("SELECT COUNT(*) FROM runs WHERE origin = 'trigger'")
            assert db.value("SELECT COUNT(*) FROM events WHERE kind = 'run.triggered'") == triggered
            assert invariants.violations(db) == []


@on_sqlite
@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("state.db", Refused, "part of the live state"),
        ("state.db-wal", Refused, "part of the live state"),
        ("state.db.spool/copy.db", Refused, "part of the live state"),
        ("link.db", Refused, "part of the live state"),
        ("open.db", Refused, "is a database that is in use"),
        ("vault", Refused, "not a regular file"),
        ("nowhere/copy.db", Unavailable, "No such file or directory"),
        ("postgresql:///recur", Invalid, "a backup is a file"),
    ],
)
def test_places_that_even_force_does_not_write(world, vault, tmp_path, monkeypatch, name, error, cause):
    monkeypatch.chdir(tmp_path)
    os.symlink("state.db", "link.db")
    with open_state(str(tmp_path / "open.db"), create=True), pytest.raises(error, match=cause):
        backup(world.db, name, force=True)


def test_the_command_replaces_a_file_only_when_forced_and_only_with_a_whole_one(recur, vault):
    recur.sync("schedules: {a: {every: day, start: 2090-01-01, command: 'true'}}")
    file = vault / "recur.db"
    file.write_text("last night's")
    assert "add --force" in recur("backup", file, status=1).stderr

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    assert "the backup failed" in recur("backup", file, "--force", status=1, preexec_fn=fill_the_disk).stderr
    assert (os.listdir(vault), file.read_text()) == (["recur.db"], "last night's")

    assert recur.json("backup", file, "--force") == {"path": str(file), "bytes": file.stat().st_size}
    assert recur.json("status", env={"RECUR_DB": str(file)}) == recur.json("status")


def test_a_runner_goes_on_from_a_backup_made_in_mid_run(recur, vault):
    recur.write(f"jobs: {{saver: {{command: [{PROGRAM}, backup, {vault}/recur.db]}}}}")
    recur("sync")
    recur("trigger", "saver", "--wait")
    recur("run", "--once", "--db", vault / "recur.db", status=None)
    [run] = recur.json("history", "--db", vault / "recur.db")
    assert (run["state"], run["reason"]) == ("failed", "interrupted")
    with open_state(str(vault / "recur.db")) as restored:
        assert restored.value("PRAGMA journal_mode") == "wal"


@on_sqlite
def test_an_old_sqlite_is_named_as_the_cause(world, vault, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 26, 0))
    with pytest.raises(Refused, match=r"needs SQLite 3\.27"):
        backup(world.db, str(vault / "recur.db"))
    assert os.listdir(vault) == []


def test_a_backup_put_back_beside_the_old_wal_is_refused_unharmed(recur, vault):
    recur.sync("schedules: {a: {every: day, start: 2090-01-01, command: 'true'}}")
    recur("backup", file := vault / "recur.db")
    recur.stop(recur.start_runner(), signal.SIGKILL)
    shutil.copy(file, recur.location)
    assert "-wal belongs to the database that" in recur("run", "--once", status=1).stderr
    assert filecmp.cmp(file, recur.location, shallow=False)
    os.remove(f"{recur.location}-wal")
    assert "restored from a backup" in recur("run", "--once").stdout


def test_a_backup_put_back_under_a_runner_is_noticed(recur, vault):
    recur.sync("schedules: {a: {every: 1s, misfire: all, command: echo $RECUR_SLOT >> slots}}")
    recur("backup", file := vault / "recur.db")
    runner = recur.start_runner()
    eventually(lambda: recur.json("history", "--state", "succeeded"))
    with open_state(recur.location) as db, closing(WriterLock(db.folder, 30)):
        for suffix in ("-wal", "-shm"):
            os.remove(recur.location + suffix)
        os.replace(file, recur.location)
    eventually(lambda: "restored from a backup" in runner.log.read_text())
    eventually(lambda: recur.json("history", "--state", "succeeded"))
    assert recur.stop(runner) == 0
    slots = (recur.folder / "slots").read_text().split()
    assert slots == sorted(set(slots))
