"""Searching schedules, and finding those that may be in trouble, without loading them all."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec import Struct

from recur.model.run import RunState
from recur.model.schedule import ScheduleState
from recur.model.timing import Instant
from recur.store import trouble
from recur.store.database import Database, Row, SqlCondition, marks, one_of
from recur.store.runs import UNFINISHED
from recur.store.table import Table

_MOST_LOOKED_UP = 2000  # so many matches are quicker to look up than to search for again in each query
_ANY = SqlCondition("TRUE")
_STATES = {state.value: state for state in ScheduleState}
_RUNNING = f"SELECT schedule FROM runs WHERE {UNFINISHED} AND runs.state = 'running'"
_BY_THEIR_RUNS = (
    f"SELECT schedule FROM runs WHERE {UNFINISHED} UNION ALL SELECT schedule FROM failures"
    " UNION ALL SELECT schedule FROM runs WHERE awaits IS NOT NULL"
)
# An active schedule that is failing, or whose last run is blocked. There may be thousands, too many to load.
_IS_SURE = (
    "state = 'active' AND (failed_run IS NOT NULL OR EXISTS (SELECT 1 FROM runs held"
    " JOIN runs cause ON cause.id = held.blocker WHERE held.id = last_run AND held.series = schedules.series"
    " AND held.state = 'blocked' AND held.awaits IS NOT NULL AND cause.state IN ('failed', 'blocked')))"
)


class RunEnd(Struct, frozen=True, kw_only=True):
    """As much of a run as a list of schedules shows."""

    id: int
    state: RunState
    ended: Instant | None


_RUN_ENDS = Table("runs", RunEnd)


def run_ends(db: Database, ids: Iterable[int]) -> dict[int, RunEnd]:
    return {run.id: run for run in _RUN_ENDS.among(db, "WHERE id IN (…)", ids)}


class Listing:
    """The schedules that have `search` in their name or their job's; if `names` is given, only of those."""

    def __init__(self, db: Database, search: str, names: Sequence[str] | None = None) -> None:
        self._db = db
        self._matching, self._names = _matching(search), names
        if search:
            found = [name for (name,) in self._rows("name", "TRUE", [], f"LIMIT {_MOST_LOOKED_UP + 1}")]
            if len(found) <= _MOST_LOOKED_UP:
                self._matching, self._names = _ANY, sorted(found)

    def count_states(self) -> Counter[ScheduleState]:
        """Most are active, so only the others' rows are read."""
        counts = Counter[ScheduleState]()
        for state, count in self._rows("state, COUNT(*)", "state <> 'active'", [], "GROUP BY state"):
            counts[_STATES.get(state, ScheduleState.BROKEN)] += count
        counts[ScheduleState.ACTIVE] = self._size() - counts.total()
        return counts

    def first_in(self, states: Collection[ScheduleState], limit: int) -> list[str]:
        """By name."""
        rows = self._rows("name", f"state IN ({marks(states)})", list(states), f"ORDER BY name LIMIT {limit}")
        return [name for (name,) in rows[:limit]]

    def running(self) -> list[str]:
        """Those that have a running run, by name."""
        return [name for (name,) in self._rows("name", f"name IN ({_RUNNING})", [], "ORDER BY name")]

    def suspects(self, *, now: Instant, due_before: Instant | None) -> list[tuple[str, ScheduleState, bool]]:
        """Those that show any sign of trouble, by name, each with its state and whether the trouble is sure.

        It may give healthy ones too: `rules/health.py` judges.
        """
        slow = trouble.slow_signs(now)
        signs = (
            "fault IS NOT NULL OR halted_at IS NOT NULL OR failed_run IS NOT NULL OR stall IS NOT NULL"
            f" OR overdue OR check_at < ? OR due < ? OR {slow.sql} OR name IN ({_BY_THEIR_RUNS})"
        )
        values = [now, due_before, *slow.values]
        # The empty concatenation has the few matches sorted, and spares a look-up for every row.
        rows = self._rows(
            f"name, state, {_IS_SURE}", f"NOT removed AND ({signs})", values, "ORDER BY name || ''"
        )
        return [(name, _STATES.get(state, ScheduleState.BROKEN), bool(sure)) for name, state, sure in rows]

    def _size(self) -> int:
        if self._names is not None and self._matching == _ANY:
            return len(self._names)
        return sum(count for (count,) in self._rows("COUNT(*)", "TRUE", [], ""))

    def _rows(self, columns: str, condition: str, values: Sequence[Any], rest: str) -> list[Row]:
        parts = [_ANY] if self._names is None else one_of("name", self._names)
        matching = self._matching
        return [
            row
            for part in parts
            for row in self._db.rows(
                f"SELECT {columns} FROM schedules WHERE {part.sql} AND {condition} AND {matching.sql} {rest}",
                [*part.values, *values, *matching.values],
            )
        ]


def _matching(search: str) -> SqlCondition:
    if not search:
        return _ANY
    if not search.isprintable():
        return SqlCondition("FALSE")
    pattern = "%" + search.lower().replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
    return SqlCondition("LOWER(name || '\n' || job) LIKE ? ESCAPE '!'", [pattern])
