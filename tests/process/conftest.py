import os
import signal
import subprocess
import uuid
from contextlib import suppress

import pytest

from tests.process.harness import OtherRunner, Runner, marked, wait_for


@pytest.fixture
def mark(monkeypatch):
    """Tags every process of the test, and ends those that are left."""
    value = uuid.uuid4().hex
    monkeypatch.setenv("TEST_MARK", value)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    yield value

    def end_all():
        pids = marked(value)
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not pids

    wait_for(end_all)


@pytest.fixture
def new_runner(tmp_path, mark):
    runners = []

    def make(spool=tmp_path / "spool", **timeouts):
        runners.append(Runner(tmp_path, spool, f"runner-{len(runners)}", **timeouts))
        return runners[-1]

    yield make
    for runner in runners:
        runner.client.close()
        assert not runner.crashes


@pytest.fixture
def runner(new_runner):
    return new_runner()


@pytest.fixture
def other(tmp_path, mark):
    other = OtherRunner(tmp_path / "spool")
    yield other
    other.kill()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk], capture_output=True)
    if mounting.returncode:
        pytest.skip("needs to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
