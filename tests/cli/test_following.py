import json
import os
import re
import signal
import subprocess
from functools import partial

from tests.support.waiting import eventually
from tests.support.world import World

WAITS = (
    "schedules: {a: {every: day, command: 'echo begun; until test -e go; do sleep 0.02; done; echo done'}}"
)


def printed(process, text):
    eventually(lambda: text in process.log.read_text(), what=repr(text))


def test_trigger_streams_every_attempt_and_pipes_get_the_exact_bytes(recur):
    recur.sync(r"""
        schedules:
          a:
            every: day
            retry: {times: 1, delay: 1s}
            command: printf '%s\033[2J\377\r\n' $RECUR_ATTEMPT; exit $((6 + RECUR_ATTEMPT))
    """)
    done = recur("trigger", "a", "--wait", status=8, text=False)
    assert done.stdout == b"1\x1b[2J\xff\r\n2\x1b[2J\xff\r\n"
    assert done.stderr.decode().splitlines() == [
        "no runner is up for a, so it runs here, in this shell's environment",
        "attempt 1 ended (exit 7); another follows",
        "run 1 failed (exit 8)",
    ]
    assert recur("logs", 1, "--attempt", 1, text=False).stdout == b"1\x1b[2J\xff\r\n"


def test_trigger_sees_a_run_through_when_its_runner_goes_away(recur):
    recur.write(WAITS)
    runner = recur.start_runner("--on-stop", "leave")
    trigger = recur.start("trigger", "a", "--wait")
    printed(trigger, "begun")
    logs = recur.start("logs", "a", "--follow")
    printed(logs, "begun")
    assert "run 1 started" in runner.log.read_text()
    recur.stop(runner)
    (recur.folder / "go").touch()
    assert trigger.wait(30) == logs.wait(30) == 0
    assert trigger.log.read_text() == logs.log.read_text() == "begun\ndone\n"


def test_trigger_warns_of_an_unsynced_edit_of_that_job_only(recur):
    file = "jobs: {{shared: {{command: echo {}}}}}\nschedules: {{a: {{every: {}, command: echo {}}}}}".format
    recur.write(file("old", "day", "old"))
    recur.start_runner()
    recur("add", "dynamic", "--job", "shared", "--every", "day")

    def warning(name):
        done = recur("trigger", name, "--wait")
        assert done.stdout == "old\n"
        return done.stderr

    recur.write(file("new", "week", "old"))
    assert warning("a") == ""
    assert "has an edit of shared (command)" in warning("shared")
    assert "has an edit of dynamic (command)" in warning("dynamic")
    recur.write(file("old", "day", "new"))
    assert "has an edit of a (command)" in warning("a")
    recur.write(file("old", "fortnite", "new"))
    assert "is invalid" in warning("a")
    recur.write("schedules: {}")
    assert "no longer has a" in warning("a")


def test_logs_follows_every_job(recur_on_each_store):
    recur = recur_on_each_store
    recur.write(rf"""
        jobs:
          brief: {{retry: {{times: 1, delay: 1s}}, command: "printf 'try %s\\033[2J' $RECUR_ATTEMPT; exit 1"}}
        {WAITS}
    """)
    recur.start_runner()
    recur("trigger", "brief", "--wait", status=1)
    recur("trigger", "a")
    text, as_json = recur.start("logs", "--follow"), recur.start("logs", "--follow", "--json")
    printed(text, "begun")
    printed(as_json, "begun")
    recur("trigger", "brief", "--wait", status=1)
    printed(text, "try 2")
    (recur.folder / "go").touch()
    printed(text, "done")
    printed(as_json, "done")
    assert text.log.read_text().splitlines() == [
        "a: run 2 | begun",
        "brief: run 3 | try 1",
        "brief: run 3 | try 2",
        "a: run 2 | done",
    ]
    expected = {"schedule": None, "job": "brief", "run": 3, "attempt": 1, "output": "try 1\x1b[2J\n"}
    assert json.loads(as_json.log.read_text().splitlines()[1]) == expected
    assert "no schedule or run" in recur("logs", status=2).stderr


def test_ctrl_c_stops_a_job_that_trigger_runs_itself(recur):
    recur.sync(WAITS)
    trigger = recur.start(
        "trigger", "a", "--wait", preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    )
    printed(trigger, "begun")
    assert recur.stop(trigger, signal.SIGINT) == 130
    assert "Traceback" not in trigger.log.read_text()
    assert recur.json("show", 1)["attempts"][0]["exit_code"] == 128 + signal.SIGTERM


def test_a_closed_pipe_is_no_error_worth_a_word(recur):
    reader, writer = os.pipe()
    os.close(reader)
    process = recur.start(
        "next", "--every", "day", stdout=writer, stderr=subprocess.PIPE, env={"PYTHONUNBUFFERED": None}
    )
    os.close(writer)
    assert process.communicate(timeout=30)[1] == b""


def test_events_and_status_are_followed_as_json_lines(recur, inline):
    recur.write(WAITS)
    inline("sync")
    feed, watch = recur.start("events", "--follow", "--json"), recur.start("status", "--watch", "--json")
    printed(feed, "schedule.added")
    printed(watch, '"active"')
    inline("pause", "a")
    printed(feed, "schedule.paused")
    printed(watch, '"paused"')
    assert [json.loads(line)["id"] for line in feed.log.read_text().splitlines()] == [1, 2]


def test_a_silent_runner_is_listed_and_released(postgres_server, tmp_path, monkeypatch, inline):
    world = World(postgres_server.new_database(), tmp_path, now="2020-03-10T00:00:30Z")
    world.sync("schedules: {a: {every: 1m, command: x}}")
    world.later("1m").step()
    world.close()
    monkeypatch.setenv("RECUR_DB", world.location)
    monkeypatch.setenv("RECUR_SPOOL", str(tmp_path / "another host"))
    assert re.search(r"r1 +test +1 +silent .* last heard ", inline("runners").out)
    assert inline("runners", "--release", "test").out == "test is released, with 1 run (1).\n"
    assert inline("show", 1, "--json").json["reason"] == "interrupted"
    assert inline("runners", "--json").json == []
