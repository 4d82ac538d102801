"""Alerts from a real runner, and `notify-test`."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from recur.store import alerts
from recur.store.location import open_state
from tests.support.waiting import eventually

SECRET = "s3cr3t-t0ken"
needs_proc = pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="needs /proc")


def outbox(recur):
    with open_state(recur.location) as db:
        return alerts.TABLE.select(db, "ORDER BY id")


def notifiers(recur):
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_notifier = b"recur.runner.notifier" in (process / "cmdline").read_bytes()
            if is_notifier and f"RECUR_DB={recur.location}\0".encode() in (process / "environ").read_bytes():
                pids.append(int(process.name))
    return pids


@needs_proc
def test_an_alert_outlives_a_receiver_that_is_down_and_a_runner_that_is_killed(recur, receiver):
    receiver.manner = 503
    recur.write(f"jobs: {{job: {{command: 'false', notify: '{receiver.url}/{SECRET}'}}}}")
    first = recur.start_runner()
    recur("trigger", "job")
    eventually(lambda: "can't send" in first.log.read_text())
    status = recur("status").stdout
    assert "1 alert could not be delivered" in status
    recur.stop(first, signal.SIGKILL)
    eventually(lambda: not notifiers(recur), what="the notifier to follow its runner")

    receiver.manner = 200
    second = recur.start_runner()
    eventually(lambda: 'sent "job failed"' in second.log.read_text())
    assert receiver.titles() == ["job failed"]
    assert outbox(recur) == []
    assert SECRET not in status + first.log.read_text() + second.log.read_text() + recur("events").stdout


@needs_proc
def test_an_alert_outlives_a_notifier_killed_in_the_act(recur, receiver):
    receiver.manner = "hang"
    recur.write(f"jobs: {{job: {{command: 'false', notify: '{receiver.url}'}}}}")
    runner = recur.start_runner()
    recur("trigger", "job")
    eventually(lambda: receiver.tried)
    [notifier] = notifiers(recur)
    os.kill(notifier, signal.SIGKILL)
    recur.stop(runner, signal.SIGKILL)

    receiver.manner = 200
    with open_state(recur.location) as db, db.writing():
        [alert] = alerts.TABLE.select(db, "")
        assert alert.due <= db.now() + 15
        alerts.renew(db, alert.channel, alert.notifier, db.now() + 1)  # to spare the test the wait
    recur.start_runner()
    assert eventually(receiver.titles) == ["job failed"]


@needs_proc
def test_a_receiver_that_hangs_delays_no_job_and_no_ping(recur_on_each_store, receiver, other_receiver):
    recur = recur_on_each_store
    receiver.manner = "hang"
    recur.write(f"""
        schedules:
          bad: {{every: 1s, command: "false", notify: "{receiver.url}"}}
          good: {{every: 1s, command: "true", ping: "{other_receiver.url}/check"}}
    """)
    recur.start_runner()
    [notifier] = eventually(lambda: other_receiver.tried and notifiers(recur))
    eventually(lambda: receiver.tried)
    before = len(other_receiver.accepted)
    eventually(lambda: len(other_receiver.accepted) >= before + 4)
    assert [alert.tries for alert in outbox(recur) if alert.kind == "failed"] == [0]  # it still hangs
    assert notifiers(recur) == [notifier]


def test_run_once_delivers_before_it_exits(recur, receiver, other_receiver):
    keys = f"notify: '{receiver.url}', ping: '{other_receiver.url}'"
    recur.sync(f"jobs: {{job: {{command: 'false', {keys}}}}}")
    recur("trigger", "job")
    recur("run", "--once", status=None)
    assert receiver.titles() == ["job failed"]
    assert [request.path.partition("?")[0] for request in other_receiver.accepted] == ["/start", "/fail"]


def test_notify_test_tries_each_distinct_target_once(recur, receiver):
    recur.sync(f"""
        defaults: {{notify: "{receiver.url}/{SECRET}"}}
        jobs:
          spare: {{command: "true"}}
        schedules:
          a: {{every: day, command: "true", ping: "{receiver.url}/check"}}
          b:
            every: day
            command: "true"
            env: {{KEY: {SECRET}}}
            notify: {{command: "echo $KEY is revoked >&2; exit 2"}}
          quiet: {{every: day, command: "true", notify: none}}
    """)
    assert recur("notify-test", status=1).stdout == (
        "sent    http://127.0.0.1/*** (a, spare)\n"
        "failed  command echo (b): it exited with status 2\n"
        "        last output: ${KEY} is revoked\n"
    )
    assert receiver.titles() == ["test alert"]
    assert [(target["used_by"], target["delivered"]) for target in recur.json("notify-test", "a")] == [
        (["a"], True)
    ]
    recur("notify-test", "--pings")
    assert receiver.accepted[-1].path == "/check/log"
    assert "quiet has no `notify`" in recur("notify-test", "quiet", status=1).stderr
    assert "did you mean quiet" in recur("notify-test", "quite", status=1).stderr
    assert recur.json("notify-test", "--discard") == {"discarded": 0}
