import os
import signal
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import datetime

from tests.support.waiting import eventually

FILE = """
    defaults: {grace: 1s}
    schedules:
      all:  {cron: "* * * * * *", misfire: all, command: 'echo $RECUR_SLOT >> all.txt'}
      once: {rrule: FREQ=SECONDLY, misfire: once, call: "tasks:note", args: [once.txt]}
      skip: {every: 1s, misfire: skip, command: 'echo $RECUR_SLOT >> skip.txt'}
"""
TASKS = """
def note(path, run):
    with open(path, "a") as file:
        print(run.slot.isoformat(), file=file)
"""


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


def test_each_misfire_policy_meets_a_stop_and_a_start(recur):
    def slots(name):
        path = recur.folder / f"{name}.txt"
        return sorted(map(seconds, path.read_text().split())) if path.exists() else []

    def all_ran_after(instant):
        return all(max(slots(name), default=0) > instant for name in ("all", "once", "skip"))

    (recur.folder / "tasks.py").write_text(TASKS)
    recur.write(FILE)
    runner = recur.start_runner()
    eventually(lambda: all_ran_after(0))
    assert recur.stop(runner) == 0
    stopped = int(time.time())
    eventually(lambda: time.time() > stopped + 4, what="slots to be missed")
    runner = recur.start_runner()
    started = time.time()
    eventually(lambda: all_ran_after(started))
    assert recur.stop(runner) == 0

    assert slots("all") == list(range(slots("all")[0], slots("all")[-1] + 1))
    for name in ("once", "skip"):
        assert len(set(slots(name))) == len(slots(name))
        assert not {stopped + 1, stopped + 2} & set(slots(name))
    history = recur.json("history")
    catch_ups = [run for run in history if run["origin"] == "catch-up"]
    assert {run["schedule"] for run in catch_ups} == {"all", "once"}
    *_, standing = [run for run in catch_ups if run["schedule"] == "once" and seconds(run["slot"]) > stopped]
    assert standing["state"] == "succeeded"
    assert seconds(standing["slot"]) - standing["missed"] <= stopped + 1
    assert {event["schedule"] for event in recur.json("events", "--kind", "slots.missed")} == {
        "all",
        "once",
        "skip",
    }


def test_a_refused_file_leaves_the_stored_schedules_running(recur):
    recur.sync("schedules: {a: {every: day, first_run: now, command: touch ran}}")
    recur.write("schedules: {a: {every: dya, command: touch ran}}")
    done = recur("run", "--once", "--queue", "default", "--queue", "defualt", status=2)
    assert (recur.folder / "ran").exists()
    assert "NOT synced" in done.stdout and "did you mean default?" in done.stdout
    assert done.stderr.startswith(f"error: {recur.file}:1: ")


def test_a_missing_file_leaves_the_stored_schedules_running(recur):
    recur.sync("schedules: {a: {every: day, first_run: now, command: touch ran}}")
    recur.file.unlink()
    assert str(recur.file) in recur("run", "--once", status=2).stderr
    assert (recur.folder / "ran").exists()


def test_without_a_first_sync_sighup_still_finds_the_file(recur):
    recur.sync("schedules: {a: {every: day, command: 'true'}}")
    recur.write("schedules: {a: {every: day, first_run: now, command: touch ran}}")
    runner = recur.start_runner("--no-sync", cwd="/")
    assert "synced" not in runner.log.read_text()
    assert recur("status", "--check").stdout.startswith("ok: 1 runner up")
    runner.send_signal(signal.SIGHUP)
    eventually(lambda: "synced" in runner.log.read_text())
    assert recur.stop(runner) == 0


def test_a_runner_waits_for_a_state_that_is_out_of_reach(recur, postgres_server):
    recur.write("schedules: {a: {every: day, first_run: now, command: touch ran}}")
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket's path
        url = postgres_server.new_database().replace(postgres_server.folder, f"{folder}/link")
        runner = recur.start("run", "--db", url)
        eventually(lambda: "waiting for it" in runner.log.read_text())
        os.symlink(postgres_server.folder, f"{folder}/link")
        eventually((recur.folder / "ran").exists)
        assert recur.stop(runner) == 0


def test_status_says_when_the_runner_is_older(recur):
    recur.sync("schedules: {a: {every: day, command: 'true'}}")
    runner = recur.start_runner()
    assert "older" not in recur("status").stdout
    with closing(sqlite3.connect(recur.location)) as state, state:
        state.execute("UPDATE runners SET version = '0.1.9'")
    assert "its recur is older than this command's" in recur("status").stdout
    assert recur.stop(runner) == 0
