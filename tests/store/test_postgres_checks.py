"""A database that recur can't work with is refused at set-up, with the cause and the fix."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from recur.errors import Refused
from recur.store import alerts, migrations
from recur.store.location import connect
from tests.runner.site import Site
from tests.support.postgres import Server
from tests.support.waiting import eventually

checks = pytest.importorskip("recur.store.postgres_checks")

FILE = "schedules: {job: {every: 1s, command: 'true'}}"
LATIN1 = "ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"


def refusals(recur, url):
    """A runner must not wait for it, as it would for a server that is down."""
    recur.write(FILE)
    return [recur(command, "--db", url, status=1).stderr for command in ("sync", "run")]


def test_latin1(recur, postgres_server):
    url = postgres_server.new_database(LATIN1)
    for refusal in refusals(recur, url):
        assert "has the encoding LATIN1" in refusal and "--encoding UTF8" in refusal
    with connect(url) as db:
        assert db.tables() == set()


def test_in_a_latin1_state_that_exists_one_runs_text_stops_no_other(tmp_path, postgres_server):
    with connect(url := postgres_server.new_database(LATIN1)) as db:
        db.execute("CREATE SCHEMA recur")
        migrations.migrate(db)
    with Site(tmp_path, url) as site:
        site.define(r"""
            schedules:
              job: {every: 1s, command: echo è}
              dash: {$NEVER, command: printf 'è \342\200\224'; false, notify: {command: "false"}}
        """)
        site.runner()
        assert site.ended(site.trigger("dash")) == ("failed", "exit", 1)
        assert "è ?" in alerts.TABLE.select(site.db, "")[0].body
        site.succeeds("job")
        assert "has the encoding LATIN1" in site("doctor", status=1).stdout
        assert "has the encoding LATIN1" in site("pause", "job", "--reason", "—", status=1).stderr


@pytest.mark.parametrize("grant", [None, "", "GRANT USAGE ON SCHEMA recur TO guest"])
def test_a_role_without_rights(recur, postgres_server, grant):
    url = postgres_server.new_database()
    if grant is not None:
        recur.sync(FILE, "--db", url)
    with connect(url) as db:
        if not db.value("SELECT 1 FROM pg_roles WHERE rolname = 'guest'"):
            db.execute("CREATE ROLE guest LOGIN")
        db.execute(grant or "SELECT 1")
    for refusal in refusals(recur, url.replace("recur@", "guest@")):
        assert 'the role "guest" lacks rights' in refusal and "GRANT" in refusal


def test_a_standby_is_refused_alone_and_passed_over_in_a_list(recur, postgres_server):
    url, standby = postgres_server.new_database(), Server()
    try:
        with connect(url) as primary, connect(standby.url("postgres")) as db:
            db.execute(f"CREATE DATABASE {primary.value('SELECT current_database()')}")
        standby.stop()
        Path(standby.folder, "data/standby.signal").touch()
        standby.start()
        for refusal in refusals(recur, standby.url("postgres")):
            assert "is a standby" in refusal and "name the primary" in refusal
        recur("run", "--once", "--db", url.replace("host=", f"host={standby.folder},"))
    finally:
        standby.close()


@contextmanager
def pooler(server, mode):
    """Yields the folder of its socket."""
    if not (program := shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    owner = Path(server.folder).owner()
    (folder := Path(server.folder, mode)).mkdir()
    shutil.chown(folder, owner)
    (folder / "ini").write_text(
        f"[databases]\n* = host={server.folder} user=recur\n[pgbouncer]\n"
        f"pool_mode = {mode}\nauth_type = any\nunix_socket_dir = {folder}\nlisten_port = 5432\n"
    )
    with subprocess.Popen(
        [program, "-q", folder / "ini"], user=owner if os.geteuid() == 0 else None
    ) as process:
        try:
            eventually((folder / ".s.PGSQL.5432").exists)
            yield folder
        finally:
            process.kill()


def test_a_pooler_must_be_in_session_mode(recur, postgres_server):
    url = postgres_server.new_database()
    with pooler(postgres_server, "transaction") as folder:
        for refusal in refusals(recur, url.replace(postgres_server.folder, str(folder))):
            assert "pooler in transaction mode" in refusal and "session mode" in refusal
    with pooler(postgres_server, "session") as folder:
        recur("run", "--once", "--db", url.replace(postgres_server.folder, str(folder)))


def test_a_server_that_is_too_old():
    checks.require_version("there", 110_000)
    with pytest.raises(Refused, match="is on PostgreSQL 10, and recur needs 11 or later"):
        checks.require_version("there", 100_023)
