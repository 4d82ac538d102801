"""A runner for one run, which a command that waits for the run starts when no other would take it."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import DEVNULL

from recur.errors import Unavailable
from recur.model.run import Run
from recur.process.spec import Child, spawn
from recur.queries.health import live_runners
from recur.queries.history import get_run
from recur.queries.selector import is_dedicated
from recur.runner.options import OnStop, Options
from recur.session import Session


@contextmanager
def signals_as_exits() -> Iterator[None]:
    """SIGTERM and SIGHUP raise SystemExit, so that the runner can be stopped first. `nohup` still holds."""
    fatal = [
        number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


class TemporaryRunner:
    def __init__(self, session: Session) -> None:
        self._db = session.db
        self._process: Child | None = None

    @property
    def is_started(self) -> bool:
        return self._process is not None

    def is_needed(self, run: Run) -> bool:
        if is_dedicated(self._db, run.queue):
            return False
        return not any(runner.takes(run.queue) for runner in live_runners(self._db))

    def start_if_needed(self, run: Run) -> None:
        """Call it again while waiting. It raises if the runner has died with the run unfinished."""
        if self._process is None:
            if self.is_needed(run):
                # In its own session, it records the run's end even if our terminal is closed.
                options = Options(only_run=run.id, log_format=None, on_stop=OnStop.KILL)
                self._process = spawn(options.exec_spec(), stdin=DEVNULL, stdout=DEVNULL, stderr=None)
        elif (
            self._process.poll() is not None
            and (latest := get_run(self._db, run.id))
            and latest.is_unfinished
        ):
            raise Unavailable(
                f"the runner that was started for run {run.id} ended before it did",
                "the next `recur run` takes it over",
            )

    def stop(self) -> None:
        """This stops its job too."""
        if self._process:
            self._process.terminate()
        self.wait()

    def wait(self) -> None:
        """It exits after the run's hooks and alerts."""
        if self._process:
            self._process.wait()
