"""Looking at a backup leaves it as it is."""

import os
import sqlite3
from contextlib import closing

import pytest

from recur.actions.runs import trigger
from recur.queries.history import history
from recur.session import open_session
from recur.store import migrations
from tests.store.test_formats import FORMATS, install

KEPT = min(FORMATS.glob("*.db.gz")).name.removesuffix(".db.gz")


@pytest.fixture(params=["current", "format 1"])
def file(request, recur, tmp_path):
    (vault := tmp_path / "vault").mkdir()
    recur.sync("schedules: {a: {every: day, start: 2090-01-01, command: 'true'}}")
    if request.param == "current":
        recur("backup", vault / "recur.db")
    else:
        install(KEPT, str(vault / "recur.db"), tmp_path)
    return vault / "recur.db"


def test_no_command_that_looks_changes_the_file_or_its_folder(recur, file, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    before = file.read_bytes(), file.parent.stat().st_mtime_ns
    for command in (["history"], ["gaps"], ["sync", "--dry-run", "--force"], ["copy-state", "copy.db"]):
        recur(*command, "--db", file, env={"TMPDIR": str(scratch)})
    assert recur.json("doctor", "--db", file, status=None)
    # An untouched folder also shows that it may be read-only, which root could not tell.
    assert (file.read_bytes(), file.parent.stat().st_mtime_ns) == before
    assert os.listdir(scratch) == []


def test_a_write_upgrades_the_file_and_other_readers_follow(tmp_path):
    install(KEPT, path := str(tmp_path / "old.db"), tmp_path)
    reader, writer = open_session(path), open_session(path)
    with reader.db, writer.db:
        job = history(reader.db).runs[0].job
        [run] = trigger(writer, job).runs
        assert history(reader.db).runs[0].id == run.id
    with closing(sqlite3.connect(path)) as upgraded:
        [(stored,)] = upgraded.execute("SELECT value FROM meta WHERE key = 'format'")
    assert int(stored) == migrations.FORMAT
