"""No reader, pager or stopped command holds the state up."""

import os
import select
import signal
import subprocess
import sys

import pytest

from recur.actions.reschedule import reschedule
from recur.actions.runs import trigger
from recur.store.location import connect
from tests.runner.site import Site
from tests.support.waiting import eventually
from tests.support.world import backfill

PRELUDE = """
import os, signal, sys, threading
from recur.store.location import open_state
db = open_state(sys.argv[1])
"""
on_postgres = pytest.mark.parametrize("location", ["postgres"], indirect=True)


@pytest.fixture
def site(tmp_path, location):
    with Site(tmp_path, location) as site:
        site.define("schedules: {job: {every: 1s, command: seq 100000}}")
        yield site


def stopped(site, script):
    process = site.start(
        sys.executable, "-c", PRELUDE + script, site.location, executable="env", process_group=0
    )
    assert os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED).si_code == os.CLD_STOPPED
    return process


def has_open_transaction(site):
    db = site.db
    if db.shared:
        others = (
            "datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'"
        )
        return bool(db.value(f"SELECT 1 FROM pg_stat_activity WHERE {others} AND xact_start IS NOT NULL"))
    db.rows("PRAGMA busy_timeout = 0")
    db.execute("UPDATE schedules SET version = version + 1")
    return bool(db.value("PRAGMA wal_checkpoint(TRUNCATE)"))


@pytest.mark.parametrize(
    ("kind", "name"), [("reading", "SIGTSTP"), ("writing", "SIGTSTP"), ("reading", "SIGSTOP")]
)
def test_ctrl_z_is_put_off_where_sigstop_is_not(site, kind, name):
    stopped(site, f"with db.{kind}(): db.tables(); os.kill(0, signal.{name}); db.tables()")
    assert has_open_transaction(site) == (name == "SIGSTOP")


def test_the_dashboard_stops_only_between_requests(site):
    script = """
from recur.web.suspension import suspend_between_requests, using_the_state
import time
def respond():
    with using_the_state(), db.reading():
        db.tables(); os.kill(0, signal.SIGTSTP); time.sleep(0.3)
suspend_between_requests()
threading.Thread(target=respond).start()
while True: time.sleep(0.01)
"""
    stopped(site, script)
    assert not has_open_transaction(site)


def test_a_command_that_waits_for_its_pager_holds_nothing(site):
    site("trigger", "job", "--wait")
    site("backfill", "job", "--from", "2020-01-01 00:00", "--to", "2020-01-01 00:30")
    for command in (
        ["history", "-n", "0"],
        ["history", "-n", "0", "--json"],
        ["logs", "1"],
        ["next", "job", "-n", "1000"],
        ["backfill", "job", "--from", "2021-01-01 00:00", "--to", "2021-01-01 00:30", "--dry-run", "--json"],
    ):
        process = site.start(*command, stdout=subprocess.PIPE, pipesize=4096)
        select.select([process.stdout], [], [], 30)
        assert not has_open_transaction(site), command
        assert process.poll() is None, command


def test_a_dry_run_needs_no_lock(world):
    world.sync("schedules: {job: {every: hour, command: 'true'}}")
    world.db.lock_timeout = 0.1
    world.db.close()
    with world.another_session().db.writing():
        assert len(backfill(world.session, "job", "2027-03-01", "2027-03-02", dry_run=True).runs) == 24
        assert reschedule(world.session, "job", {"at": ":30"}, dry_run=True).dry_run


@on_postgres
def test_the_server_undoes_a_frozen_write_and_the_command_says_so(site):
    process = stopped(site, "with db.writing(): db.execute('DELETE FROM jobs'); os.kill(0, signal.SIGSTOP)")
    trigger(site.session, "job")  # it would give up long before a reader's two minutes
    process.send_signal(signal.SIGCONT)
    assert process.wait(30) == 1
    assert "stopped in the middle of a transaction" in process.log.read_text()


@on_postgres
def test_a_command_that_is_only_busy_keeps_its_transaction(site):
    age = "SELECT extract(epoch FROM clock_timestamp() - min(xact_start)) FROM pg_stat_activity WHERE pid = ?"
    with site.db.writing():
        pid = site.db.value("SELECT pg_backend_pid()")
        with connect(site.location) as other:
            eventually(lambda: other.value(age, [pid]) > 4)
        site.db.execute("DELETE FROM events")
    assert site.events(None) == []
