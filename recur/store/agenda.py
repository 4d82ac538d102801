"""What is left for a runner to do. Every step ends by asking, so all of it takes one statement."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from recur.model.runner import Runner
from recur.model.timing import Instant
from recur.store import alerts, one_offs, runs, schedules
from recur.store.database import Database, Query

_MOST_QUERIES = 100  # in one statement; each queue adds two


class Agenda(Struct, frozen=True, kw_only=True):
    slot: Instant | None  # when a schedule is next due
    ready: Instant | None  # when a run or a one-off that must still wait may start
    alert: Instant | None
    has_hooks: bool  # that are owed, in any queue
    has_flow_notes: bool
    has_peers: bool


def agenda(db: Database, runner: Runner, queues: Sequence[str], now: Instant) -> Agenda:
    """Runs that are ready by `now` wait for room, and the end of another run will wake the runner."""
    served = schedules.served_by(queues)
    startable = f"SELECT MIN(ready_at) FROM runs WHERE {runs.STARTABLE} AND ready_at > ?"
    booked = f"SELECT ready_at FROM runs WHERE {one_offs.IN_QUEUE} AND ready_at > ? ORDER BY ready_at LIMIT 1"
    queries: list[Query] = [
        (f"SELECT due FROM schedules WHERE due IS NOT NULL {served} ORDER BY due LIMIT 1", (*queues,)),
        (alerts.EARLIEST_DUE, ()),
        ("SELECT 1 FROM hooks WHERE key IS NULL LIMIT 1", ()),
        ("SELECT MIN(id) FROM flow_notes", ()),
        ("SELECT 1 FROM runners WHERE stopped IS NULL AND id <> ? LIMIT 1", (runner.id,)),
        *((startable, (queue, runner.host, now)) for queue in queues),
        *((booked, (queue, now)) for queue in queues),
    ]
    slot, alert, hook, note, peer, *ready = _answers(db, queries)
    return Agenda(
        slot=_earliest([slot]),
        ready=_earliest(ready),
        alert=_earliest([alert]),
        has_hooks=hook is not None,
        has_flow_notes=note is not None,
        has_peers=peer is not None,
    )


def _answers(db: Database, queries: Sequence[Query]) -> list[object]:
    """The one value of each query, or None if it has no row."""
    answers: list[object] = []
    for start in range(0, len(queries), _MOST_QUERIES):
        texts, values = zip(*queries[start : start + _MOST_QUERIES], strict=True)
        answers += db.rows(f"SELECT ({'), ('.join(texts)})", sum(values, ()))[0]
    return answers


def _earliest(values: Iterable[object]) -> Instant | None:
    """Ignores text, which a hand edit may have left in place of a time."""
    return min((value for value in values if isinstance(value, int | float)), default=None)
