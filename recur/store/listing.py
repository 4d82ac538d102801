"""Searching, counting and paging schedules without loading them."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from recur.model.declared import Instant
from recur.store.database import Database, marks

Group = Literal["all", "trouble", "running", "paused", "ended", "removed"]
Sql = tuple[str, list[Any]]

_CANCELLED = """(cancelled <> '{}' AND cancelled LIKE '%"' || series || '":%')"""
_LIVE = f"NOT removed AND NOT {_CANCELLED}"
_UNFINISHED = "SELECT schedule FROM runs WHERE line IS NOT NULL"
# SQLite sorts text after every number, so this also finds a cursor that a hand edit made text.
_DAMAGED = f"cursor > {2**62} OR " + " OR ".join(
    f"{column} NOT LIKE '{{%}}'" for column in ("timing", "declared", "overrides", "job_keys")
)
_SOUND = f"fault IS NULL AND NOT COALESCE({_DAMAGED}, FALSE)"


class Limits(NamedTuple):
    """What the signs of trouble are measured against."""

    now: Instant
    future: Instant  # a write later than this came from a wrong clock
    late: Instant | None  # what was due before this should have been taken; None if no runner could have
    queues: Sequence[str] | None  # the only ones served; None if that is no concern


def counts(db: Database, search: str, limits: Limits) -> dict[Group, int]:
    groups = _groups(limits)
    matching, searched = _matching(search)
    columns = ", ".join(f"COUNT(CASE WHEN {sql} THEN 1 END)" for sql, _ in groups.values())
    values = [value for _, values in groups.values() for value in values]
    [row] = db.rows(f"SELECT {columns} FROM schedules WHERE {matching}", [*values, *searched])
    return dict(zip(groups, row, strict=True))


def names(db: Database, search: str, group: Group, limits: Limits, size: int, offset: int) -> list[str]:
    """Those in trouble first, then by name."""
    groups = _groups(limits)
    (matching, searched), (member, values), (trouble, signs) = (
        _matching(search),
        groups[group],
        groups["trouble"],
    )
    rows = db.rows(
        f"SELECT name FROM schedules WHERE {matching} AND {member}"
        f" ORDER BY CASE WHEN {trouble} THEN 0 ELSE 1 END, name LIMIT ? OFFSET ?",
        [*searched, *values, *signs, size, offset],
    )
    return [name for (name,) in rows]


def _matching(search: str) -> Sql:
    if not search:
        return "TRUE", []
    if not search.isprintable():
        return "FALSE", []
    pattern = "%" + search.lower().replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
    return "(LOWER(name) LIKE ? ESCAPE '!' OR LOWER(job) LIKE ? ESCAPE '!')", [pattern, pattern]


def _groups(limits: Limits) -> dict[Group, Sql]:
    return {
        "all": ("NOT removed", []),
        "trouble": _in_trouble(limits),
        "running": (f"name IN ({_UNFINISHED} AND state = 'running')", []),
        "paused": (f"pause IS NOT NULL AND NOT finished AND {_SOUND} AND {_LIVE}", []),
        "ended": (f"NOT removed AND ((finished AND {_SOUND}) OR {_CANCELLED})", []),
        "removed": ("removed", []),
    }


def _in_trouble(limits: Limits) -> Sql:
    """The signs that `ops.overview` judges by. A test holds the two together."""
    signs = [
        "fault IS NOT NULL OR halted IS NOT NULL OR failed_run IS NOT NULL OR provider_error IS NOT NULL",
        "overdue OR (health_due < ? AND failures = 0) OR touched > ?",
        _DAMAGED,
    ]
    values: list[Any] = [limits.now, limits.future]
    if limits.late is not None:
        signs.append(
            "(cursor + jitter_offset < ? AND COALESCE(revisit, 0) < ? AND touched < ?"
            " AND pause IS NULL AND NOT finished)"
        )
        values += [limits.late] * 3
    if limits.queues:
        signs.append(
            f"name IN ({_UNFINISHED} AND state = 'pending' AND queue NOT IN ({marks(limits.queues)}))"
        )
        values += limits.queues
    return f"({' OR '.join(signs)}) AND {_LIVE}", values
