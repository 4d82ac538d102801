"""The machine fails the runner, which stays up, says so once, loses no result, and recovers."""

import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest

from recur.queries import invariants
from tests.process.harness import is_alive, limited
from tests.runner.site import Site
from tests.support.command import PROGRAM
from tests.support.waiting import eventually

FILE = """
    schedules:
      held: {$NEVER, command: $HELD}
      tick: {every: 1s, misfire: all, command: echo $RECUR_SLOT >> slots}
"""
FAILING, RECOVERED = "nothing new starts until this passes", "the state is working again"


@pytest.fixture
def site_on_small_disk(small_disk, tmp_path):
    with Site(tmp_path, small_disk / "state.db") as site:
        yield site


@contextmanager
def filled(disk):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(13_000_000))
    yield
    (disk / "filler").unlink()


@contextmanager
def locked(site, _):
    with closing(sqlite3.connect(site.location)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def a_frozen_writer(site, _):
    return site.db.writing()


def unwritable(_, runner):
    return limited(runner.pid, resource.RLIMIT_FSIZE, 4096)  # which leaves room for its log


def out_of_descriptors(_, runner):
    return limited(runner.pid, resource.RLIMIT_NOFILE, 3)


def assert_nothing_lost(site, runner):
    assert site.stop(runner) == 0
    slots = (site.folder / "slots").read_text().split()
    assert slots == sorted(set(slots)) and len(slots) == len(site.runs("tick", "succeeded"))
    assert not site.runs("tick", "failed") and not invariants.violations(site.db)


def outlasts(site, fault):
    site.define(FILE)
    runner = site.runner()
    run, pid, _ = site.held()
    with fault(site, runner):
        site.release()
        site.says(runner, FAILING)
        eventually(lambda: not is_alive(pid))
    site.says(runner, RECOVERED)
    assert site.ended(run) == ("failed", "exit", 7) and site.output(run).endswith("late\n")
    site.succeeds("tick")
    assert_nothing_lost(site, runner)
    assert runner.log.read_text().count(FAILING) == 1


@pytest.mark.parametrize("fault", [locked, a_frozen_writer, unwritable, out_of_descriptors])
def test_a_state_that_cannot_be_written(site, fault):
    outlasts(site, fault)


def test_a_disk_that_fills(site_on_small_disk, small_disk):
    outlasts(site_on_small_disk, lambda *_: filled(small_disk))


@contextmanager
def read_only(disk):
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    yield
    subprocess.run(["mount", "-o", "remount,rw", disk], check=True)


@pytest.mark.parametrize("fault", [filled, read_only])
def test_a_runner_that_starts_on_a_bad_disk_waits_for_it(site_on_small_disk, small_disk, fault):
    site = site_on_small_disk
    site.define(FILE)
    site.db.close()
    with fault(small_disk):
        runner, impatient = site.start("run"), site.launch()
        site.says(runner, "waiting for it")
        site.says(impatient, "waiting for it")
        assert site.stop(impatient) == 0
    site.succeeds("tick")
    assert_nothing_lost(site, runner)


@pytest.mark.parametrize("spare", [1, 2])
def test_code_that_cannot_be_loaded_breaks_no_schedule(site, spare):
    """The runner loads what a schedule needs when it first meets it, here with few descriptors to do so."""
    site.define("schedules: {held: {$NEVER, command: $HELD}}")
    (site.folder / "vars").write_text("A=1")
    runner = site.runner()
    with limited(runner.pid, resource.RLIMIT_NOFILE, len(os.listdir(f"/proc/{runner.pid}/fd")) + spare):
        site.define("""
            defaults: {timezone: Asia/Tokyo, env_file: vars}
            schedules:
              a: {cron: "* * * * * *", command: 'true'}
              b: {rrule: FREQ=SECONDLY, command: 'true'}
        """)
        eventually(lambda: " error " in runner.log.read_text() or site.runs(state="succeeded"))
    eventually(lambda: site.runs("a", "succeeded") and site.runs("b", "succeeded"))
    assert not site.events("schedule.broken") and not site.runs(state="failed")


def test_no_processes_left(site):
    # The limit does not bind root, so root becomes a user who may only get at its files.
    rights = ["--securebits=+no_setuid_fixup", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    as_user = ["setpriv", "--reuid=54321", *rights] if os.geteuid() == 0 else []
    if subprocess.run([*as_user, "true"], capture_output=True).returncode:
        pytest.skip("needs to give up root")
    site.define(FILE)
    runner = site.runner(wrapper=[*as_user, "prlimit", "--nproc=0:"])
    run = site.trigger("held")
    site.says(runner, "can't start jobs")
    eventually(lambda: site.runs("tick"))
    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    subprocess.run([*as_user, "prlimit", f"--pid={runner.pid}", f"--nproc={hard}:"], check=True)
    site.release()
    site.says(runner, "jobs are starting again")
    assert site.ended(run) == ("failed", "exit", 7) and site.run(run).attempts == 1
    site.succeeds("tick")
    assert_nothing_lost(site, runner)
    assert runner.log.read_text().count("can't start jobs") == 1


def test_a_log_that_nobody_reads_delays_nothing(site):
    site.define("schedules: {quick: {$NEVER, command: 'true'}}")
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    runner = site.launch(popen={"stdout": writer})
    os.close(writer)
    assert site.ended(site.trigger("quick"))[0] == "succeeded"
    with open(reader) as log:
        assert any("run 1 succeeded" in line for line in log)
    assert site.ended(site.trigger("quick"))[0] == "succeeded"
    assert site.stop(runner) == 0


def test_a_runner_without_standard_streams(site):
    site.define("schedules: {quick: {$NEVER, command: echo hello}}")
    runner = site.start("sh", "-c", 'exec "$0" run <&- >&- 2>&-', PROGRAM, executable="env")
    assert site.ended(run := site.trigger("quick"))[0] == "succeeded" and site.output(run) == "hello\n"
    assert site.stop(runner) == 0 and len(site.events("runner.stopped")) == 1


def test_a_deleted_working_folder(site):
    (release := site.folder / "release-1").mkdir()
    site.define("schedules: {there: {$NEVER, cwd: release-1, command: 'true'}}")
    site.start_runner(cwd=release)
    release.rmdir()
    assert site.ended(run := site.trigger("there")) == ("failed", "start", None)
    assert str(release) in site.attempt(run).detail
    release.mkdir()
    assert site.ended(site.trigger("there"))[0] == "succeeded"


def test_a_deleted_spool_makes_no_runner_take_another_for_dead(site):
    site.define("schedules: {held: {$NEVER, command: $HELD}, quick: {$NEVER, command: 'true'}}")
    site.runner()
    run, *_ = site.held()
    site.runner()
    shutil.rmtree(site.db.folder)
    eventually(lambda: len(list(site.folder.glob("*.spool/runners/*"))) == 2)
    assert site.ended(site.trigger("quick"))[0] == "succeeded"
    site.release()
    assert site.ended(run) == ("failed", "exit", 7) and not site.events("runner.lost")


def test_a_runner_follows_a_state_that_is_deleted_and_made_anew(site):
    site.define(FILE)
    runner = site.runner()
    site.db.close()
    for path in site.folder.glob("state.db*"):
        if path.is_file():
            path.unlink()
    site.says(runner, "was deleted or replaced")
    site("sync")
    site.succeeds("tick")
    assert [row["pid"] for row in site.json("runners")] == [runner.pid]
