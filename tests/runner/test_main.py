"""A runner under a service manager: readiness, reloads, stops, and being process 1."""

import json
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from recur.process import system
from tests.process.harness import is_alive
from tests.support.command import PROGRAM, as_process_1
from tests.support.waiting import eventually

ONE_HELD = (
    "schedules: {held: {$NEVER, command: $HELD, on_failure: touch hooked}, quick: {$NEVER, command: 'true'}}"
)


@pytest.fixture
def manager(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0recur-test-{hash(tmp_path)}")
        listener.settimeout(30)
        yield listener


def notify_variables(manager):
    return {"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode(), "WATCHDOG_USEC": "300000"}


def news(manager):
    """The next message that is not for the watchdog."""
    return next(text for text in iter(lambda: manager.recv(999).decode(), "") if text != "WATCHDOG=1")


def test_readiness_watchdog_reload_and_stop(site, manager):
    site.sync_before_boot("schedules: {first: {$NEVER, command: env}, second: {cron: '@reboot', command: x}}")
    site.write("schedules: {first: {$NEVER, command: env}}")
    runner = site.start("run", env=notify_variables(manager))
    assert news(manager) == "READY=1"
    assert [manager.recv(999) for _ in range(3)] == [b"WATCHDOG=1"] * 3
    assert site.ended(run := site.trigger("first"))[0] == "succeeded"
    assert "NOTIFY_SOCKET" not in site.output(run) and "WATCHDOG" not in site.output(run)

    site.write("schedules: {first: {$NEVER, command: env}, second: {cron: '@reboot', command: 'true'}}")
    runner.send_signal(signal.SIGHUP)
    assert news(manager).startswith("RELOADING=1\nMONOTONIC_USEC=")
    assert news(manager) == "READY=1"
    eventually(lambda: site.runs("second", "succeeded"))

    site.write("schedules: {first: {every: fortnite, command: env}}")
    runner.send_signal(signal.SIGHUP)
    assert news(manager).startswith("RELOADING=1") and news(manager) == "READY=1"
    site.says(runner, "NOT synced")
    assert "fortnite" in runner.log.read_text()
    assert site.ended(site.trigger("second"))[0] == "succeeded"

    assert site.stop(runner) == 0 and news(manager) == "STOPPING=1"


@pytest.mark.parametrize(
    "numbers", [[signal.SIGINT], [signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT]]
)
def test_a_stop_waits_for_jobs_and_their_hooks_and_starts_nothing(site, numbers):
    """Signals that come together are one stop, as when a wrapper passes on what the runner got too."""
    site.define(ONE_HELD)
    runner = site.runner()
    run, *_ = site.held()
    for number in numbers:
        runner.send_signal(number)
    site.says(runner, "waiting for 1 job")
    late = site.trigger("quick")
    site.release()
    assert runner.wait(30) == 0
    assert site.ended(run) == ("failed", "exit", 7) and (site.folder / "hooked").exists()
    assert site.run(late).state == "pending"


@pytest.mark.parametrize("on_stop", ["wait", "kill"])
def test_kill_or_a_second_signal_stops_the_jobs(site, on_stop):
    site.define(ONE_HELD)
    runner = site.runner(on_stop=on_stop)
    run, pid, _ = site.held()
    if on_stop == "wait":
        runner.terminate()
        site.says(runner, "waiting for 1 job")
    assert site.stop(runner) == 0
    assert not is_alive(pid) and site.ended(run) == ("failed", "signal", 143)


def test_jobs_that_are_left_go_to_a_runner_that_is_already_up(site):
    site.define(ONE_HELD)
    first = site.start_runner("--on-stop", "leave")
    run, pid, _ = site.held()
    second = site.runner()
    assert site.stop(first) == 0 and is_alive(pid)
    site.says(second, f"run {run} adopted")
    site.release()
    assert site.ended(run) == ("failed", "exit", 7) and not site.events("runner.lost")


def test_a_stop_while_the_state_is_locked_loses_no_result(site):
    site.define(ONE_HELD)
    runner = site.runner()
    run, *_ = site.held()
    with closing(sqlite3.connect(site.location)) as other:
        other.execute("BEGIN IMMEDIATE")
        site.release()
        assert site.stop(runner) == 0
    assert site.launch(once=True).wait(30) == 0
    assert site.ended(run) == ("failed", "exit", 7)


def test_the_log_as_json(site):
    site.sync_before_boot("schedules: {boot: {cron: '@reboot', command: 'true'}}")
    site.write("schedules: {boot: {cron: '@reboot', command: exit 3}}")
    lines = list(map(json.loads, site("run", "--once", "--log-format", "json").stdout.splitlines()))
    kinds = ["sync.done", "runner.started", "run.started", "run.failed", "runner.stopped"]
    assert [line["kind"] for line in lines] == kinds and lines[3]["data"]["exit_code"] == 3


def test_as_process_1(site):
    site.write("""
        schedules:
          orphaning: {$NEVER, overlap: concurrent, command: "sleep 0.1 & exit 3"}
          held: {$NEVER, command: $HELD}
    """)
    outer = site.start(*as_process_1(), PROGRAM, "run", executable="env")
    site.says(outer, "runner started")
    [init] = [process.pid for process in system.living() if process.parent == outer.pid]
    triggered = [site.trigger("orphaning") for _ in range(10)]
    assert {site.ended(run) for run in triggered} == {("failed", "exit", 3)}

    def census():
        listing = subprocess.run(["ls", f"/proc/{init}/root/proc"], capture_output=True, text=True).stdout
        return sum(map(str.isdigit, listing.split()))

    eventually(lambda: census() == 3, what="only process 1, the runner and the supervisor to remain")
    run, *_ = site.held()
    system.signal_process(init, signal.SIGTERM)
    site.says(outer, "waiting for 1 job")
    site.release()
    assert outer.wait(30) == 0 and site.ended(run) == ("failed", "exit", 7)


def test_ps_shows_the_runner_and_the_supervisor_whether_or_not_the_file_changed(site):
    def shown_by_ps(pid):
        name = Path(f"/proc/{pid}/comm").read_text().strip()
        arguments = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
        return name, arguments[arguments.index("-m") + 1]

    for name in ("first", "first", "changed"):
        site.write(f"schedules: {{{name}: {{$NEVER, command: $HELD}}}}")
        runner = site.start_runner("--on-stop", "kill")
        _, _, supervisor = site.held(name)
        assert shown_by_ps(runner.pid) == ("recur-runner", "recur.runner")
        assert shown_by_ps(supervisor) == ("recur-supervise", "recur.process.supervisor")
        assert site.stop(runner) == 0
