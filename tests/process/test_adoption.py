"""Whoever dies, and whatever runs out, each key gets one true outcome."""

import fcntl
import os
import resource
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from recur.process.record import Stage
from recur.process.spool import lock_path, open_record
from tests.process.harness import UNTIL_RELEASED, as_root, is_alive, kill, limited, text, wait_for

HELD = f"echo $$ $PPID; {UNTIL_RELEASED}; exit 7"
STUBBORN = "trap '' TERM; sleep 999 & trap - TERM; echo $! $PPID; wait"


def rewrite(runner, owner, key, **fields):
    with open_record(f"{runner.spool}/{owner}/{key}", os.O_RDWR) as record:
        for name, value in fields.items():
            setattr(record, name, value)
        record.save()


def adopt(runner, key, deadline=None):
    runner.client.adopt(key, "other", deadline)
    return key


def test_a_job_outlives_its_runner(other, new_runner):
    runner, later = new_runner(), new_runner()
    key = other.start(runner.job(f"echo $PPID; {UNTIL_RELEASED}; echo late; exit 7"))
    (supervisor,) = runner.pids(key, "other")
    other.kill()
    adopt(runner, key)
    assert not runner.poll_twice()
    runner.release()
    outcome = runner.outcome(key)
    assert (outcome.ending, outcome.exit_code, text(outcome)) == ("exit", 7, f"{supervisor}\nlate\n")
    assert runner.client.timeout() is None
    wait_for(lambda: not is_alive(supervisor))
    assert later.outcome(adopt(later, key)) == outcome


def test_the_old_supervisor_still_times_out_and_stops(other, runner):
    slow, stopped = other.start(runner.job(STUBBORN, timeout=0.5)), other.start(runner.job(STUBBORN))
    children = [runner.pids(key, "other")[0] for key in (slow, stopped)]
    other.kill()
    adopt(runner, slow)
    runner.client.stop(adopt(runner, stopped))
    assert [runner.outcome(key).ending for key in (slow, stopped)] == ["timeout", "stopped"]
    assert runner.outcome(stopped).exit_code == 143 and not any(map(is_alive, children))


def test_the_supervisor_records_a_shutdown(other, runner):
    key = other.start(runner.job(HELD))
    pid, supervisor = runner.pids(key, "other")
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        os.kill(supervisor, number)
    other.do("client.close()")
    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not is_alive(supervisor))
    assert runner.outcome(adopt(runner, key)).detail == "killed by SIGTERM"


def test_a_start_that_was_never_sent_is_unbegun_once_the_runner_is_gone(other, runner):
    adopt(runner, "unsent")
    assert not runner.poll_twice()
    other.kill()
    assert runner.outcome("unsent").ending == "unbegun"


@pytest.mark.parametrize(("fate", "ending"), [(signal.SIGCONT, "exit"), (signal.SIGKILL, "unbegun")])
def test_a_start_still_in_the_socket(other, runner, tmp_path, fate, ending):
    (supervisor,) = runner.pids(other.start(runner.job("echo $PPID")), "other")
    os.kill(supervisor, signal.SIGSTOP)
    key = other.start(runner.job("touch ran"))
    other.kill()
    adopt(runner, key)
    assert not runner.poll_twice()
    os.kill(supervisor, fate)
    assert runner.outcome(key).ending == ending
    assert (tmp_path / "ran").exists() == (ending == "exit")


def test_nothing_is_proved_across_a_reboot(other, runner):
    key = other.start(runner.job(HELD))
    pid, supervisor = runner.pids(key, "other")
    other.kill()
    kill(supervisor)
    rewrite(runner, "other", key, boot="earlier")
    os.rename(lock_path(f"{runner.spool}/other"), f"{runner.spool}/other/earlier.lock")
    with open(f"{runner.spool}/other/torn", "wb") as file:
        file.write(bytes(500))
    for each in (key, "no-record", "torn"):
        assert runner.outcome(adopt(runner, each, deadline=0)).ending == "interrupted"
    assert is_alive(pid)


@pytest.mark.parametrize("pid_on_record", [True, False])
def test_a_job_without_a_supervisor_runs_until_it_is_gone(other, runner, pid_on_record):
    key = other.start(runner.job(f"exec < /dev/null; {HELD}" if pid_on_record else HELD))
    pid, supervisor = runner.pids(key, "other")
    other.kill()
    kill(supervisor)
    if not pid_on_record:
        kill(pid)
        holder = spawned_but_unrecorded(runner, key, UNTIL_RELEASED)
    adopt(runner, key)
    assert not runner.poll_twice()
    runner.release()
    assert (runner.outcome(key).ending, text(runner.outcome(key))) == ("interrupted", f"{pid} {supervisor}\n")
    assert pid_on_record or holder.wait() == 0


@pytest.mark.parametrize(
    "keys",
    [
        {"command": f"echo $$ $PPID; {UNTIL_RELEASED}; seq 200000; touch finished"},
        {"call": "os:system", "args": [f"echo $PPID; {UNTIL_RELEASED}; seq 200000 && touch finished"]},
    ],
)
def test_a_job_without_a_supervisor_may_go_on_printing(other, runner, tmp_path, keys):
    (supervisor,) = runner.pids(other.start(runner.job("echo $PPID")), "other")
    key = other.start(runner.job(**keys))
    runner.first_line(key, "other")
    other.kill()
    kill(supervisor)
    runner.release()
    assert runner.outcome(adopt(runner, key)).ending == "interrupted"
    assert (tmp_path / "finished").exists()


def spawned_but_unrecorded(runner, key, command):
    """What a supervisor leaves when it dies just after the spawn."""
    rewrite(runner, "other", key, stage=Stage.SPAWNING, pid=0)
    with open(f"{runner.spool}/other/1.stdin") as stdin:
        fcntl.flock(stdin, fcntl.LOCK_SH)
        return subprocess.Popen(["sh", "-c", command], stdin=stdin, cwd=runner.folder, start_new_session=True)


def test_a_job_with_no_pid_on_record_is_found_by_its_lock(other, runner):
    key, sibling = other.start(runner.job(HELD)), other.start(runner.job(HELD))
    pid, supervisor = runner.pids(key, "other")
    sibling_pid, _ = runner.pids(sibling, "other")
    other.kill()
    kill(supervisor)
    kill(pid)
    holder = spawned_but_unrecorded(runner, key, "sleep 999")
    assert runner.outcome(adopt(runner, key, deadline=0)).ending == "timeout"
    assert holder.wait() == -signal.SIGTERM and is_alive(sibling_pid)


def test_the_adopter_enforces_deadlines_and_stops(other, runner):
    slow, stopped = other.start(runner.job(STUBBORN)), other.start(runner.job(STUBBORN))
    (first, supervisor), (second, _) = runner.pids(slow, "other"), runner.pids(stopped, "other")
    other.kill()
    kill(supervisor)
    adopt(runner, slow, deadline=time.time() + 0.1)
    runner.client.stop(adopt(runner, stopped))
    assert [runner.outcome(key).ending for key in (slow, stopped)] == ["timeout", "stopped"]
    assert not is_alive(first) and not is_alive(second)


def test_a_stranger_with_the_jobs_pid_is_never_signalled(other, runner):
    key = other.start(runner.job(HELD))
    pid, supervisor = runner.pids(key, "other")
    other.kill()
    kill(supervisor)
    kill(pid)
    stranger = subprocess.Popen(["sleep", "999"], start_new_session=True)
    rewrite(runner, "other", key, pid=stranger.pid)
    runner.client.stop(adopt(runner, key, deadline=0))
    assert runner.outcome(key).ending == "interrupted"
    stranger.kill()
    assert stranger.wait() == -signal.SIGKILL


def test_our_own_supervisor_dies(runner):
    held, slow = runner.start(HELD), runner.start("echo up; sleep 999", timeout=1)
    _, supervisor = runner.pids(held)
    runner.first_line(slow)
    os.kill(supervisor, signal.SIGSTOP)
    unread = runner.start("true")
    kill(supervisor)
    assert runner.outcome(unread).ending == "unbegun"
    assert runner.supervisor() != supervisor
    assert runner.outcome(slow).ending == "timeout" and held not in runner.outcomes
    runner.release()
    assert (
        runner.outcome(held).detail == "its supervisor was killed by SIGKILL, so its exit status is unknown"
    )


def test_a_supervisor_that_hits_a_bug_gives_its_traceback(runner):
    held = runner.start(HELD)
    runner.first_line(held)
    runner.client.start("bad", runner.job("true", log_limit=None), {})
    runner.client.flush()
    assert runner.outcome("bad").ending == "unbegun"
    traceback = runner.crashes.pop()
    assert "pipes.py" in traceback and "TypeError" in traceback
    runner.release()
    assert runner.outcome(held).detail == "its supervisor exited with status 1, so its exit status is unknown"


def test_a_start_after_an_unnoticed_death_is_not_lost(runner):
    kill(runner.supervisor())
    assert runner.run("true").ending == "unbegun"
    assert runner.run("true").succeeded


def test_sweep_keeps_what_is_needed_and_nothing_else(other, runner, tmp_path):
    kept, dropped = other.start(runner.job("echo 1; exit 5")), other.start(runner.job("echo $PPID"))
    (supervisor,) = runner.pids(dropped, "other")
    runner.client.sweep(set(), {"other"})
    assert (tmp_path / "spool/other" / dropped).exists()
    other.kill()
    wait_for(lambda: not is_alive(supervisor))
    runner.client.sweep({kept, "unsent"}, {"other"})
    assert not (tmp_path / "spool/other" / dropped).exists()
    assert runner.outcome(adopt(runner, kept)).exit_code == 5
    runner.client.forget([kept])
    runner.client.sweep({"unsent"}, {"other"})
    assert runner.outcome(adopt(runner, "unsent")).ending == "unbegun"
    runner.client.forget(["unsent"])
    runner.client.sweep(set(), {"other"})
    assert os.listdir(runner.spool) == [runner.owner]


def test_a_removed_spool_never_makes_a_running_job_look_unbegun(other, runner):
    key = other.start(runner.job(HELD))
    runner.pids(key, "other")
    shutil.rmtree(runner.spool)
    assert runner.first_line(other.start(runner.job("echo still")), "other") == "still"
    assert runner.run("true").succeeded
    other.kill()
    assert runner.outcome(adopt(runner, key)).ending == "interrupted"


def test_deleted_working_folders(runner, tmp_path, monkeypatch):
    (folder := tmp_path / "folder").mkdir()
    assert runner.run(call="os:sched_yield", cwd=str(folder)).succeeded
    monkeypatch.chdir(folder)
    folder.rmdir()
    kill(runner.supervisor())
    runner.collect()
    assert runner.run("true").succeeded
    assert runner.run(call="os:getpid", cwd=str(folder)).ending == "start"


def first_free_descriptor(pid):
    return next(fd for fd in range(10_000) if not os.path.lexists(f"/proc/{pid}/fd/{fd}"))


@pytest.mark.parametrize("keys", [{"command": ["true"]}, {"call": "os:sched_yield"}])
def test_a_supervisor_short_of_descriptors(runner, keys):
    supervisor, endings = runner.supervisor(), []
    while "exit" not in endings:
        with limited(supervisor, resource.RLIMIT_NOFILE, first_free_descriptor(supervisor) + len(endings)):
            outcome = runner.run(**keys)
        endings.append(outcome.ending)
        assert outcome.succeeded or "Too many open files" in outcome.detail
    assert set(endings[:-1]) == {"unbegun"} and runner.supervisor() == supervisor


def test_a_supervisor_with_no_descriptors_still_stops_jobs(runner):
    key = runner.start(STUBBORN)
    child, supervisor = runner.pids(key)
    with limited(supervisor, resource.RLIMIT_NOFILE, 3):
        runner.client.stop(key)
        wait_for(lambda: not is_alive(child))
    assert (runner.outcome(key).ending, runner.outcome(key).exit_code) == ("stopped", 143)


def test_a_runner_short_of_descriptors(runner):
    with limited(0, resource.RLIMIT_NOFILE, 3):
        key = runner.start("true")
    assert runner.outcome(key).ending == "unbegun" and "Too many open files" in runner.outcome(key).detail
    assert runner.run("true").succeeded


@as_root
@pytest.mark.skipif(not os.path.exists("/usr/bin/python3"), reason="needs an interpreter that anyone may run")
def test_no_processes_left(runner):
    """The limit binds no process of root's, so the fork server is another user's."""
    keys = {"user": "nobody", "cwd": "/", "python": "/usr/bin/python3"}
    server = runner.run(call="os:system", args=["cut -d' ' -f4 /proc/$PPID/stat"], **keys)
    assert runner.run(
        ["prlimit", f"--pid={int(text(server))}", "--nproc=0:"], user="nobody", cwd="/"
    ).succeeded
    outcome = runner.run(call="os:sched_yield", **keys)
    assert outcome.ending == "unbegun" and "temporarily unavailable" in outcome.detail


def test_a_full_spool_loses_no_result(small_disk, new_runner):
    runner, later = new_runner(small_disk / "spool"), new_runner(small_disk / "spool")
    key = runner.start(f"echo up; {UNTIL_RELEASED}; seq 10000; exit 7")
    runner.first_line(key)
    with suppress(OSError):
        (small_disk / "filler").write_bytes(bytes(13_000_000))
    refused = runner.run("touch ran")
    assert refused.ending == "unbegun" and "No space left" in refused.detail
    runner.release()
    outcome = runner.outcome(key)
    assert outcome.exit_code == 7 and text(outcome).endswith("\n10000\n")
    runner.client.close()
    later.client.adopt(key, runner.owner, None)
    assert not later.poll_twice()
    (small_disk / "filler").unlink()
    assert later.outcome(key) == outcome
    assert later.run("test ! -e ran").succeeded
