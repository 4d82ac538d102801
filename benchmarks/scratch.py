"""A folder and an environment for one measurement, of which nothing outlives it."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from benchmarks import processes

PROGRAMS = Path(__file__).with_name("programs")
PATIENCE = 100  # seconds, for any one thing


class Scratch:
    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="recur-bench-"))
        self.env = {"PATH": os.defpath, "HOME": str(self.folder), "LANG": "C.UTF-8", "TZ": "UTC"}
        self._earlier = processes.descendants()
        self._daemons: list[subprocess.Popen[bytes]] = []
        for name in ("starts", "log"):
            (self.folder / name).touch()
        for name in ("quick_job.py", "slow_job.py"):
            shutil.copy(PROGRAMS / name, self.folder)
        return self

    def __exit__(self, *_: object) -> None:
        processes.end_all(sparing=self._earlier)
        shutil.rmtree(self.folder)

    def launch(self, *argv: str | Path, **env: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            daemon = subprocess.Popen(
                argv, cwd=self.folder, env=self.env | env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._daemons.append(daemon)
        return daemon

    def stop(self) -> None:
        """Stop all that was launched, as a service manager would."""
        for daemon in self._daemons:
            daemon.terminate()
        while self._daemons:
            self._daemons.pop().wait(PATIENCE)
        processes.end_all(sparing=self._earlier)

    def kill(self, daemon: subprocess.Popen[bytes]) -> None:
        self._daemons.remove(daemon)
        daemon.kill()
        daemon.wait()

    def timed(self, *argv: str | Path) -> float:
        """The seconds that a command takes, with its output piped. It must succeed."""
        began = time.perf_counter()
        done = subprocess.run(
            argv, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, argv))} exited with {done.returncode}:\n{done.stderr}")
        return time.perf_counter() - began

    def wait_for(self, condition: Callable[[], object], what: str, pause: float = 0.005) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline or any(daemon.poll() is not None for daemon in self._daemons):
                raise RuntimeError(f"gave up waiting for {what}. The log ends:\n{self.log()[-2000:]}")
            time.sleep(pause)

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def starts(self, at_least: int = 0) -> list[float]:
        """When each job began, by its own account, in order."""
        path = self.folder / "starts"
        self.wait_for(lambda: path.read_bytes().count(b"\n") >= at_least, f"{at_least} starts", pause=0.1)
        return sorted(map(float, path.read_text().split("\n")[:-1]))

    def megabytes(self) -> float:
        return processes.megabytes(processes.descendants(self._earlier))

    def cpu_during(self, seconds: float) -> float:
        """The CPU seconds used by the scheduler's lasting processes, and not by its jobs."""
        before = processes.cpu_seconds(processes.descendants(self._earlier))
        time.sleep(seconds)
        after = processes.cpu_seconds(processes.descendants(self._earlier))
        return sum(used - before.get(pid, 0) for pid, used in after.items())
