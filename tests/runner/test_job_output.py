"""Jobs' output in the runner's log."""

import json
import os
import re
import socket
import subprocess

import pytest

from recur.actions.runs import cancel_run


def copied(runner):
    return re.findall(r"(?m)^\S+ info +(\S+: run \d+ \| .*)$", runner.log.read_text())


def test_by_default_only_the_end_of_a_failed_attempt_is_copied(site_on_each_store):
    site = site_on_each_store
    site.define("""
        schedules:
          good: {$NEVER, command: echo fine}
          held: {$NEVER, command: $HELD}
          bad:
            {$NEVER, env: {TOKEN: hunter2hunter2}, retry: {times: 1, delay: 1s},
             command: seq 100; echo $TOKEN; exit 3, on_retry: echo hook; exit 1}
    """)
    runner = site.start_runner()
    site.ended(site.trigger("good"))
    cancel_run(site.session, next(iter(site.held())))
    site.trigger("bad")
    site.says(runner, "run 3 failed after")
    site.says(runner, "run 2 cancelled, after")
    assert copied(runner) == [f"bad: run 3 | {line}" for line in (*range(82, 101), "${TOKEN}")] * 2


def test_none_copies_nothing(site):
    site.define("schedules: {bad: {$NEVER, command: echo oops; exit 3}}")
    site.trigger("bad")
    log = site("run", "--once", "--job-output", "none").stdout
    assert "run 1 failed" in log and "oops" not in log


def test_all_copies_each_line_once_as_it_comes_and_follows_an_adopted_job(site):
    site.define("schedules: {held: {$NEVER, command: $HELD, on_start: echo hook}}")
    first = site.start_runner("--job-output", "all", "--on-stop", "leave")
    _, pid, supervisor = site.held()
    site.says(first, begun := f"held: run 1 | {pid} {supervisor}")
    site.stop(first)
    second = site.start_runner("--job-output", "all")
    site.says(second, begun)
    site.release()
    site.says(second, "run 1 failed")
    assert copied(first) == [begun] and copied(second) == [begun, "held: run 1 | late"]
    assert second.log.read_text().index("| late") < second.log.read_text().index("run 1 failed")


@pytest.mark.parametrize("which", ["all", "failed"])
def test_output_stays_text(site, which):
    site.define(r"""
        jobs:
          odd:
            command: printf '\033[31mred\033[2J\033]0;title\007\rforged\nend'; exit 1
    """)
    site.trigger("odd")
    log = site("run", "--once", "--job-output", which, text=False).stdout.decode()
    assert all(line.isprintable() for line in log.split("\n"))
    assert re.findall(r"odd: run 1 \| (.*)", log) == [r"red\x1b]0;title\x07", "forged", "end"]

    site.trigger("odd")
    log = site("run", "--once", "--job-output", which, "--log-format", "json").stdout
    lines = [line for line in map(json.loads, log.splitlines()) if line["kind"] == "job.output"]
    assert [line["message"] for line in lines] == ["\x1b[31mred\x1b[2J\x1b]0;title\x07", "forged", "end"]
    assert (lines[0]["schedule"], lines[0]["run"], lines[0]["data"]) == (
        None,
        2,
        {"job": "odd", "attempt": 1},
    )


def test_a_reader_that_keeps_up_gets_every_line(site):
    site.define("schedules: {loud: {$NEVER, command: seq 50000}}")
    site.trigger("loud")
    log = site("run", "--once", "--job-output", "all").stdout
    assert re.findall(r"\| (.*)", log) == [str(number) for number in range(1, 50_001)]


@pytest.mark.parametrize(
    "connect",
    [os.pipe, os.openpty, lambda: [end.detach() for end in socket.socketpair()]],
    ids=["pipe", "terminal", "socket"],
)
def test_a_stalled_reader_delays_no_job_and_loses_no_event(site, connect):
    site.define("""
        schedules:
          loud: {$NEVER, log_limit: 10MB, command: "seq -f %01000g 9000"}
          quick: {$NEVER, command: 'true'}
    """)
    reader, writer = connect()
    runner = site.start("run", "--job-output", "all", stdout=writer, stderr=subprocess.DEVNULL)
    os.close(writer)
    for name in ["loud"] * 5 + ["quick"]:
        assert site.ended(site.trigger(name))[0] == "succeeded"
    with open(reader, "rb") as log:
        events = []
        while not (events and b"lines of jobs' output went unread" in events[-1]):
            line = log.readline()
            assert line
            events += [] if b" | " in line else [line]
        assert b"".join(events).count(b"succeeded in") == 6
    assert site.stop(runner) == 0
