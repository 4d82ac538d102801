"""A runner for one run, for as long as no other would see it through."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from recur.errors import Unavailable
from recur.model.recorded import Run
from recur.ops.engine.presence import live_runners
from recur.runner.options import Options
from recur.store import runs
from recur.store.database import Database


@contextmanager
def signals_as_exits() -> Iterator[None]:
    """SIGTERM and SIGHUP raise SystemExit, so that a stand-in can be stopped first. `nohup` still holds."""
    fatal = [one for one in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(one) == signal.SIG_DFL]
    for one in fatal:
        signal.signal(one, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for one in fatal:
            signal.signal(one, signal.SIG_DFL)


class StandIn:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._process: subprocess.Popen[bytes] | None = None

    def is_needed(self, run: Run) -> bool:
        return not any(one.takes(run.queue) for one in live_runners(self._db))

    def tend(self, run: Run) -> None:
        if self._process is None:
            if self.is_needed(run):
                # In a session of its own, it records the run's end even if our terminal is closed.
                self._process = subprocess.Popen(
                    Options(only=run.id, log_format="none", on_stop="kill").command(),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )
        elif self._process.poll() is not None and (now := runs.get(self._db, run.id)) and now.unfinished:
            raise Unavailable(
                f"the runner that was started for run {run.id} ended before it did",
                "the next `recur run` takes it over",
            )

    def stop(self) -> None:
        """Along with the job, if it is running it."""
        if self._process:
            self._process.terminate()
        self.wait()

    def wait(self) -> None:
        """For the run's hooks and alerts."""
        if self._process:
            self._process.wait()
