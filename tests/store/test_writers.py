"""Writers of one SQLite state: none is starved, and none is suspended in its turn."""

import os
import signal
import subprocess
import sys

import pytest

from recur.errors import Refused
from recur.store.location import open_state
from tests.runner.site import Site
from tests.support.waiting import eventually

PRELUDE = """
import os, signal, sys, time
from recur.store.location import open_state
db = open_state(sys.argv[1])
"""


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


def writer(site, script):
    return site.start(
        sys.executable, "-c", PRELUDE + script, site.location, executable="env", process_group=0
    )


def test_a_busy_writer_lets_a_waiting_one_go_next(site):
    site.db.execute("CREATE TABLE turns (taken)")
    writer(
        site, "while True:\n with db.writing(): db.execute('INSERT INTO turns VALUES (1)'); time.sleep(0.05)"
    )

    def turns():
        return site.db.value("SELECT COUNT(*) FROM turns")

    overtaken = []
    for _ in range(5):
        start = turns()
        before = eventually(lambda start=start: turns() > start and turns())
        with site.db.writing():
            overtaken.append(turns() - before)
    assert sorted(overtaken)[2] <= 2


def test_ctrl_z_takes_effect_after_the_transaction(site):
    site.db.execute("CREATE TABLE turns (taken)")
    process = writer(
        site, "with db.writing(): os.kill(0, signal.SIGTSTP); db.execute('INSERT INTO turns VALUES (1)')"
    )
    assert os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status == signal.SIGTSTP
    with site.db.writing():
        assert site.db.value("SELECT COUNT(*) FROM turns") == 1


def test_a_file_that_is_no_database_is_not_waited_for(site):
    site.write("schedules: {quick: {$NEVER, command: 'true'}}")
    with pytest.raises(Refused, match="not a database"):
        open_state(str(site.file))
    assert "not a database" in site("run", "--db", site.file, status=1, stdin=subprocess.DEVNULL).stderr
