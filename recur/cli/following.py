"""Watching a run to its end."""

import time
from collections.abc import Callable

from recur.cli.job_output import Relay
from recur.cli.terminal import note
from recur.model.recorded import Run
from recur.ops.shared import find
from recur.ops.shared.wording import ending
from recur.runner.output import output_of
from recur.store import attempts
from recur.store.database import Database

_QUICKEST, _SLOWEST = 0.01, 0.2  # seconds between looks


def follow(
    db: Database, run_id: int, relay: Relay, *, attempt: int = 1, tend: Callable[[Run], None] | None = None
) -> Run:
    """Relay a run's output from one attempt on, until the run ends. `tend` is called while it waits."""
    offset, pause = 0, _QUICKEST
    while True:
        with db.reading():
            run, current = find.run(db, run_id), attempts.get(db, run_id, attempt)
            output = output_of(db, current) if current else None
        if output and output.size > offset:
            relay.write(output.since(offset))
            offset, pause = output.size, _QUICKEST
        if current and current.ended is not None:
            relay.finish()
            if run.unfinished or run.attempts > attempt:
                note(f"attempt {attempt} ended ({ending(current) or 'succeeded'}); another follows")
            attempt, offset = attempt + 1, 0
        elif not run.unfinished:
            return run
        else:
            if tend:
                tend(run)
            time.sleep(pause)
            pause = min(pause * 1.2, _SLOWEST)
