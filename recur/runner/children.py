"""The runner's short-lived children, for work that is slow or needs heavy imports: syncs and alerts."""

import json
import math
import os
import select
import time
from contextlib import suppress
from subprocess import PIPE, STDOUT

from recur.model.event import Level
from recur.process.pipes import CHUNK_BYTES
from recur.process.spec import module_spec, spawn
from recur.runner.log import Log
from recur.runner.systemd import Systemd
from recur.store import alerts
from recur.store.database import Database

_RESTART_SECONDS = 0.5
_RESTART_AFTER_FAILURE_SECONDS = 30
_LAST_DELIVERY_SECONDS = 20


class ChildProcess:
    """A module of ours. It logs with `log.write_to_parent`, and its input is closed to make it finish."""

    def __init__(self, log: Log, module: str, *arguments: str) -> None:
        self._log = log
        self._partial_line = b""
        spec = module_spec(module, *arguments, env=os.environ)
        self._process = spawn(spec, stdin=PIPE, stdout=PIPE, stderr=STDOUT)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        os.set_blocking(self.fileno(), False)

    def fileno(self) -> int:
        return self._output.fileno()

    def ask_to_finish(self) -> None:
        self._input.close()

    def poll(self) -> int | None:
        """Log what it has printed. Returns its exit code once it has ended; don't call it after that."""
        with suppress(BlockingIOError):
            while chunk := os.read(self.fileno(), CHUNK_BYTES):
                *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
                for line in lines:
                    self._relay(line.decode(errors="replace"))
            self._input.close()
            self._output.close()
            return self._process.wait()
        return None

    def _relay(self, line: str) -> None:
        try:
            self._log.write(**json.loads(line))
        except (ValueError, TypeError):  # a traceback, for example
            self._log.write("child.output", line, Level.ERROR)


def _try_to_start(log: Log, purpose: str, module: str, *arguments: str) -> ChildProcess | None:
    try:
        child = ChildProcess(log, module, *arguments)
    except OSError as error:
        log.failing(purpose, f"can't start the process for {purpose}: {error.strerror}")
        return None
    log.recovered(purpose, f"the process for {purpose} starts again")
    return child


class Reloader:
    """Syncs the file on SIGHUP, one sync at a time."""

    def __init__(self, file: str | None, runner_id: str, systemd: Systemd, log: Log) -> None:
        self.process: ChildProcess | None = None
        self._file = file
        self._runner_id = runner_id
        self._systemd = systemd
        self._log = log
        self._is_requested = False

    def request(self) -> None:
        self._systemd.reloading()
        self._is_requested = True

    def poll(self) -> bool:
        """Start a sync that was requested. Returns whether one has just ended."""
        was_reloading = self._is_requested or self.process is not None
        has_ended = self.process is not None and self.process.poll() is not None
        if has_ended:
            self.process = None
        if self._is_requested and not self.process:
            self._is_requested = False
            if self._file:
                self.process = _try_to_start(
                    self._log, "sync", "recur.runner.sync", self._file, self._runner_id
                )
            else:
                self._log.write(
                    "sync.refused", "not synced: this runner was started without a file", Level.WARNING
                )
        if was_reloading and not self.process:
            self._systemd.ready()
        return has_ended


class Notifier:
    """Keeps the notifier process running while alerts are due."""

    def __init__(self, log: Log) -> None:
        self.process: ChildProcess | None = None
        self._log = log
        self._not_before = 0.0

    def poll(self) -> None:
        if self.process and (code := self.process.poll()) is not None:
            self.process = None
            self._not_before = time.monotonic() + (
                _RESTART_AFTER_FAILURE_SECONDS if code else _RESTART_SECONDS
            )

    def start_if_due(self, seconds_to_next_alert: float) -> float:
        """Returns the seconds after which to call this again."""
        if self.process:
            return math.inf
        if (seconds := max(seconds_to_next_alert, self._not_before - time.monotonic())) > 0:
            return seconds
        self._start()
        return _RESTART_SECONDS

    def finish(self, db: Database, *, wait: bool) -> None:
        """Give each alert that is still untried its first try."""
        if not self.process and alerts.any_untried(db):
            self._start()
        if process := self.process:
            process.ask_to_finish()
            deadline = time.monotonic() + (_LAST_DELIVERY_SECONDS if wait else 0)
            while process.poll() is None and (seconds := deadline - time.monotonic()) > 0:
                select.select([process], [], [], seconds)

    def _start(self) -> None:
        self.process = _try_to_start(self._log, "alerts", "recur.runner.notifier")
        self._not_before = time.monotonic() + _RESTART_SECONDS
