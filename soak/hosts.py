"""A runner that is started again whenever it is killed, as a service manager would."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path

from recur.process import system
from recur.runner.options import LogFormat, Options
from tests.process.harness import marked
from tests.support.command import PROGRAM, Recur

FAKETIME = next(iter(glob("/usr/lib/*/faketime/libfaketimeMT.so.1")), None)


def faked_clock(**settings: str) -> dict[str, str]:
    """The variables that put a process's wall clock under libfaketime."""
    assert FAKETIME, "a wrong clock needs libfaketime"
    path = filter(None, [str(Path(__file__).with_name("faked")), os.environ.get("PYTHONPATH")])
    wall_only = {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
    return {"LD_PRELOAD": FAKETIME, "PYTHONPATH": ":".join(path), **wall_only, **settings}


def supervisors(mark: str) -> list[int]:
    """The living supervisors that have `mark` in their environment."""
    pids = []
    for pid in marked(mark):
        with suppress(OSError):
            if b"recur.process.supervisor" in Path(f"/proc/{pid}/cmdline").read_bytes():
                pids.append(pid)
    # Until its exec, a job has the command line of the supervisor that forked it.
    return [pid for pid in pids if (process := system.status(pid)) and process.parent not in pids]


class Host:
    def __init__(self, recur: Recur, name: str, env: dict[str, str]) -> None:
        self.name = name
        self.deaths: list[str] = []  # that nobody caused
        self._recur = recur
        self._mark = os.urandom(8).hex()
        self._env = env | {"SOAK_HOST": self._mark}
        self._logs: list[Path] = []  # one for each life
        self.start()

    def start(self) -> None:
        """Mostly as the process that `recur run` becomes, which is up sooner."""
        in_full = [PROGRAM, "run", "--log-format", "json"]
        command = Options(log_format=LogFormat.JSON).exec_spec().argv if len(self._logs) % 5 else in_full
        self.runner = self._recur.start(*command, env=self._env, executable="env")
        self._logs.append(self.runner.log)

    def is_up(self) -> bool:
        if (status := self.runner.poll()) is not None:
            self.deaths.append(f"the runner on {self.name} exited with {status}; see {self.runner.log.name}")
            self.start()
        return b'"runner.started"' in self.runner.log.read_bytes()

    def supervisors(self) -> list[int]:
        return supervisors(self._mark)

    def kill_runner(self) -> None:
        self.runner.kill()
        self.runner.wait()
        self.start()

    def stop(self) -> None:
        self.runner.send_signal(signal.SIGTERM)
        if status := self.runner.wait(120):
            self.deaths.append(f"the runner on {self.name} stopped with {status}; see {self.runner.log.name}")

    def log(self) -> Iterator[dict[str, str]]:
        for log in self._logs:
            # A kill may cut the last line short.
            for line in log.read_text().split("\n")[:-1]:
                yield json.loads(line) if line.startswith("{") else {"kind": "stray", "message": line}
