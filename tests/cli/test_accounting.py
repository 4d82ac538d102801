"""The four verbs as they are typed, with real jobs."""

import os
import pty
import shlex
import signal
import time
from contextlib import suppress

from recur.units import format_utc
from tests.queries.histories import stop_runner
from tests.support.waiting import eventually

DAYS = ("backfill", "job", "--from", "2020-01-01", "--to")


def daily(recur, command, keys=""):
    recur.sync(f"schedules: {{job: {{cron: 0 0 * * *, timezone: UTC, command: '{command}', {keys}}}}}")


def on_a_terminal(recur, *arguments, typed=""):
    ours, theirs = pty.openpty()
    process = recur.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    os.write(ours, typed.encode())
    shown = b""
    with suppress(OSError):  # how a terminal says that its other end has closed
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    return process.wait(), shown.decode()


def test_pasting_what_gaps_prints_repairs_it(world, recur_on_each_store):
    recur = recur_on_each_store
    world.now = int(time.time()) - 72 * 3600
    # `start` sets the phase, which would otherwise be local midnight and depend on the time of day.
    world.sync(f"""
        schedules:
          job:
            every: 24h
            start: {format_utc(world.now)}
            first_run: now
            timezone: America/St_Johns
            misfire: skip
            command: 'true'
    """)
    world.work_off(code=1, output=b"\x1b[2Jno route\n")
    world.later("50h").step()
    stop_runner(world)

    told = recur("why", "job", "60h", "ago").stdout
    assert "is not a slot of job" in told and "    \\x1b[2Jno route\n  fix: recur requeue 1\n" in told
    assert [(gap["reason"], gap["count"]) for gap in recur.json("gaps", "--since", "9d")][:2] == [
        ("failed", 1),
        ("missed", 2),
    ]
    requeue, backfill, *_ = [
        line.split("fix: ")[1] for line in recur("gaps").stdout.splitlines() if "fix: " in line
    ]
    recur(*shlex.split(requeue)[1:])
    assert recur(*shlex.split(backfill)[1:], "--wait").stdout == "2 runs: 2 succeeded.\n"
    assert {gap["reason"] for gap in recur.json("gaps")} <= {"no-runner"}
    assert recur.json("why", "job", "60h")["fate"] == "succeeded"


def test_waiting_sees_retries_through_and_reports_a_failure(recur):
    daily(recur, "[ $RECUR_RUN_ID != 1 ]", "overlap: concurrent, retry: {times: 1, delay: 1s}")
    assert [run["id"] for run in recur.json(*DAYS, "2020-01-03", "--dry-run")] == [None, None]
    ended = recur.json(*DAYS, "2020-01-03", "--wait", status=1)
    assert [(run["state"], len(run["attempts"])) for run in ended] == [("failed", 2), ("succeeded", 1)]


def test_a_terminal_is_asked_first_and_shown_progress(recur):
    daily(recur, "echo $RECUR_SLOT >> log")
    status, shown = on_a_terminal(recur, *DAYS, "2021-01-01", typed="n\n")
    assert status == 1 and "would run 366 slots" in shown and recur.json("history") == []

    status, shown = on_a_terminal(recur, *DAYS, "2020-01-04", "--wait")
    assert status == 0 and "3/3" in shown
    assert (recur.folder / "log").read_text().split() == [
        f"2020-01-0{day}T00:00:00+00:00" for day in (1, 2, 3)
    ]


def test_ctrl_c_leaves_the_rest_pending(recur):
    daily(recur, "touch began; sleep 60")
    process = recur.start(*DAYS, "2020-01-03", "--wait")
    eventually((recur.folder / "began").exists)
    assert recur.stop(process, signal.SIGINT) == 130
    assert [run["state"] for run in recur.json("history")] == ["pending", "failed"]


def test_metrics_go_to_a_file_or_to_standard_output(recur):
    daily(recur, "true")
    assert recur("metrics", "--output", "recur.prom").stdout == ""
    for text in (recur("metrics").stdout, (recur.folder / "recur.prom").read_text()):
        assert "\nrecur_runners_up 0\n" in text


def test_a_boot_run_waits_for_its_jitter_and_not_for_a_retry(recur):
    recur.sync_before_boot("schedules: {a: {cron: '@reboot', jitter: 1000d, command: 'true'}}")
    recur("run", "--once")
    assert recur.json("show", 1)["waiting"] == "jitter"
    for line in ("history", "show 1", "show a", "why a"):
        text = recur(*line.split()).stdout
        assert "waiting for its jitter" in text and "retry" not in text and "again" not in text, line
