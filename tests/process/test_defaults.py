"""What a call finds prepared: its setup, its PATH, logging, and an exception at a stop."""

import os
import signal
import sys

import pytest

from tests.process.harness import text

WAIT = "print(os.getpid(), flush=True); time.sleep(99)"


@pytest.fixture
def start(runner, tmp_path):
    def start(source, **keys):
        (tmp_path / "tasks.py").write_text(f"import asyncio, logging, os, threading, time\n{source}")
        return runner.start(call="tasks:f", **keys)

    return start


@pytest.mark.parametrize(("preload", "setups"), [([], "xx"), (["tasks"], "x")])
def test_setup_runs_before_any_import(runner, tmp_path, preload, setups):
    (tmp_path / "app.py").write_text("def setup(): global READY; READY = open('setups', 'a').write('x')")
    (tmp_path / "tasks.py").write_text("from app import READY\ndef f(): pass")
    assert all(runner.run(call="tasks:f", setup="app:setup", preload=preload).succeeded for _ in range(2))
    assert (tmp_path / "setups").read_text() == setups
    assert not runner.run(call="tasks:f", preload=preload).succeeded


def test_the_environment_of_python_comes_first_on_the_path(runner):
    keys = {"python": sys.executable, "env": {"PATH": "/usr/bin:/bin"}}
    expected = f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"
    assert text(runner.run("printf $PATH", **keys)) == expected
    assert runner.run(call="os:getenv", args=["PATH"], **keys).result == f'"{expected}"'
    assert text(runner.run("printf $PATH", python="/usr/bin/python3", env={"PATH": "/a"})) == "/a"


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("def f(): logging.info('a'); logging.debug('b')", "INFO:root:a\n"),
        ("def f(): logging.getLogger('app').info('a')", "a\n"),
        ("def f(): logging.basicConfig(format='<%(message)s>'); logging.info('a')", "<a>\n"),
        ("logging.basicConfig(format='%(message)s')\ndef f(): logging.info('a'); logging.error('b')", "b\n"),
    ],
)
def test_info_is_printed_unless_the_job_sets_up_logging(runner, start, source, printed):
    assert text(runner.outcome(start(source))) == printed


@pytest.mark.parametrize(
    "source",
    [
        f"def f():\n try: {WAIT}\n except Exception: print('caught')\n finally: print('cleaned', end='')",
        "async def f():\n try: print(1); await asyncio.sleep(99)\n"
        " finally: await asyncio.sleep(0); print('cleaned')",
        f"def f():\n threading.Timer(99, print).start()\n try: {WAIT}\n finally: print('cleaned')",
    ],
    ids=["plain", "async", "with a thread"],
)
def test_finally_runs_at_a_stop(runner, start, source):
    key = start(source, stop_grace=20)
    runner.first_line(key)
    runner.client.stop(key)
    outcome = runner.outcome(key)
    assert text(outcome).split()[1:] == ["cleaned"]
    assert (outcome.ending, outcome.exit_code, outcome.detail, outcome.exception) == (
        "stopped",
        143,
        None,
        None,
    )


def test_a_sigterm_from_elsewhere_is_still_a_signal(runner, start):
    key = start(f"def f(): {WAIT}", ok_exit=(0, 143))
    os.kill(*runner.pids(key), signal.SIGTERM)
    assert (runner.outcome(key).ending, runner.outcome(key).detail) == ("signal", "killed by SIGTERM")


def test_a_forked_worker_has_the_default_handler(runner, start):
    source = "import signal\ndef f(): os.wait() if os.fork() else print(signal.getsignal(15).name)"
    assert text(runner.outcome(start(source))) == "SIG_DFL\n"
