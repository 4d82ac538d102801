"""What the supervisor records of a job's end: its usage, and the meaning of its status."""

import sys

import pytest

from tests.process.harness import UNTIL_RELEASED, kill, text

MB = 10**6
WORK = """
import sys, time
def main(seconds=0):
    held = b"x" * 150_000_000
    while time.process_time() < 0.3:
        pass
    print("done", flush=True)
    time.sleep(seconds)
"""


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work.py").write_text(WORK)
    return lambda seconds=0: f"{sys.executable} -c 'import work; work.main({seconds})' | cat"


@pytest.mark.parametrize("kind", ["command", "call"])
def test_usage_is_each_attempts_own(runner, work, kind):
    heavy, light = {"command": work()}, {"command": "true"}
    if kind == "call":
        heavy, light = {"call": "work:main"}, {"call": "gc:enable"}
    used, next_used = runner.run(**heavy).usage, runner.run(**light).usage
    assert next_used.cpu_seconds < 0.29 < used.cpu_seconds
    assert 0 < next_used.peak_memory < 100 * MB
    assert 150 * MB < used.peak_memory < 250 * MB


def test_a_stop_counts_the_processes_that_it_orphans(runner, work):
    key = runner.start(f"(trap '' TERM; {work(999)}) & wait")
    runner.first_line(key)
    runner.client.stop(key)
    used = runner.outcome(key).usage
    assert used.cpu_seconds > 0.29 and used.peak_memory > 150 * MB


def test_usage_reaches_an_adopter(runner, other, work):
    key = other.start(runner.job(work()))
    other.kill()
    runner.client.adopt(key, "other", None)
    assert runner.outcome(key).usage.peak_memory > 150 * MB


def test_what_nobody_measured_is_unknown(runner):
    assert runner.run(["no-such-program"]).usage is None
    key = runner.start("echo $$ $PPID; exec sleep 999")
    pid, supervisor = runner.pids(key)
    kill(supervisor)
    kill(pid)
    assert runner.outcome(key).usage is None


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("sh -c 'kill -KILL $$'; true", 137, ["SIGKILL"]),
        ("ulimit -c 0 -f 1; head -c 9999 /dev/zero > big; true", 153, ["SIGXFSZ"]),
        ("seq 200000 | sort -rn | head -1", 141, ["SIGPIPE", "pipefail"]),
    ],
)
def test_a_status_names_its_signal(runner, command, code, words):
    outcome = runner.run(command)
    assert (outcome.ending, outcome.exit_code) == ("exit", code)
    assert all(word in outcome.detail for word in words)


def test_other_statuses_get_no_guess(runner):
    assert [runner.run(f"exit {code}").detail for code in (1, 128, 255)] == [None] * 3
    assert runner.run("set +o pipefail; seq 200000 | sort -rn | head -1").succeeded


def test_output_is_masked_in_the_spool_while_the_job_runs(runner):
    key = runner.start(f'echo "$PW"; {UNTIL_RELEASED}; printf hunt', env={"PW": "hunter2"})
    assert runner.first_line(key) == "${PW}"
    runner.release()
    assert text(runner.outcome(key)) == "${PW}\nhunt"
