"""What whoever waits for runs asks the state, and how often."""

import time
from collections.abc import Iterator, Sequence
from math import inf

from recur.model.run import RunState
from recur.queries import find
from recur.store import dependencies, dependents, runs
from recur.store.database import Database

_FASTEST_SECONDS, _SLOWEST_SECONDS = 0.01, 0.2


def pauses(timeout: float | None = None) -> Iterator[float]:
    """Seconds to sleep between polls: few at first, for a short job. They end at the timeout."""
    pause, deadline = _FASTEST_SECONDS, time.monotonic() + (inf if timeout is None else timeout)
    while (left := deadline - time.monotonic()) > 0:
        yield min(pause, left)
        pause = min(pause * 1.2, _SLOWEST_SECONDS)


def count_unfinished(db: Database, ids: Sequence[int]) -> int:
    counts = runs.count_states(db, ids)
    return counts[RunState.PENDING] + counts[RunState.RUNNING]


def awaited(db: Database, ids: Sequence[int], *, followers: bool) -> list[int]:
    """These runs, and with `followers` those that have so far been made to follow them; oldest first."""
    with db.reading():
        stored = runs.by_id(db, ids)
        leaders = [stored.get(run_id) or find.run(db, run_id) for run_id in ids]
        if not followers:
            return sorted(stored)
        names = {name: dependencies.followers_of(db, name) for name in {run.name for run in leaders}}
        wanted = {(run.flow, name) for run in leaders if run.schedule for name in names[run.name]}
        in_flows = dependents.of_heads(db, {flow for flow, _ in wanted})
        return sorted({*ids, *(run.id for run in in_flows if (run.flow, run.schedule) in wanted)})
