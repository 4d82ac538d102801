"""Attempts, with their output."""

from collections.abc import Iterable

from msgspec import Struct

from recur.model.outcome import Output
from recur.model.run import Attempt, Invocation
from recur.store.database import Database
from recur.store.table import Table, json_codec

TABLE = Table("attempts", Attempt, {"ran": json_codec(Invocation)}, key_width=2)


class Cost(Struct, frozen=True):
    seconds: float | None = None
    cpu_seconds: float | None = None
    peak_memory: int | None = None


def of_runs(db: Database, run_ids: Iterable[int]) -> dict[int, list[Attempt]]:
    by_run: dict[int, list[Attempt]] = {}
    for attempt in TABLE.among(db, "WHERE run IN (…) ORDER BY run, number", run_ids):
        by_run.setdefault(attempt.run, []).append(attempt)
    return by_run


def get(db: Database, run: int, number: int) -> Attempt | None:
    return TABLE.first(db, "WHERE run = ? AND number = ?", [run, number])


def results(db: Database, run_ids: Iterable[int]) -> dict[int, str | None]:
    """By run, the JSON that its last attempt returned."""
    return dict(db.among("SELECT run, result FROM attempts WHERE run IN (…) ORDER BY run, number", run_ids))


def still_open(db: Database) -> list[Attempt]:
    return TABLE.select(db, "WHERE ended IS NULL")


def released(db: Database) -> list[Attempt]:
    return TABLE.select(db, "WHERE released")


def to_stop(db: Database, runner: str) -> list[str]:
    """The keys of this runner's processes that it has been asked to stop."""
    stopping = "SELECT id FROM runs WHERE stop_reason IS NOT NULL"
    sql = f"SELECT key FROM attempts WHERE run IN ({stopping}) AND ended IS NULL AND runner = ?"
    return [key for (key,) in db.rows(sql, [runner])]


def forget_lock(db: Database, run: int) -> None:
    """The run changed locks in mid-attempt, so it held neither throughout."""
    db.execute("UPDATE attempts SET lock = NULL WHERE run = ? AND ended IS NULL", [run])


def put_pids(db: Database, pids: Iterable[tuple[int, str, int]]) -> None:
    """Each with its run's id and its process's key."""
    if rows := [(pid, run, key) for run, key, pid in pids]:
        db.execute_many("UPDATE attempts SET pid = ? WHERE run = ? AND key = ?", rows)


def put_survivor(db: Database, run: int, key: str, group: int) -> None:
    db.execute("UPDATE attempts SET survivor = ? WHERE run = ? AND key = ?", [group, run, key])


def with_survivor(db: Database) -> list[Attempt]:
    return TABLE.select(db, "WHERE ended IS NULL AND survivor IS NOT NULL")


def last_costs(db: Database) -> dict[str, Cost]:
    """By schedule, of the last attempt of its newest succeeded or failed run."""
    newest = (
        "SELECT id FROM runs WHERE schedule = name AND runs.state || '' IN ('succeeded', 'failed')"
        " ORDER BY id DESC LIMIT 1"
    )
    rows = db.rows(
        "SELECT name, ended - started, cpu_seconds, peak_memory FROM schedules"
        f" JOIN attempts ON run = ({newest}) WHERE NOT removed ORDER BY number"
    )
    return {name: Cost(*cost) for name, *cost in rows}  # a later attempt replaces an earlier one


def output(db: Database, run: int, number: int) -> Output:
    sql = "SELECT output_head, output_tail, output_size FROM attempts WHERE run = ? AND number = ?"
    for head, tail, size in db.rows(sql, [run, number]):
        return Output(head or b"", tail or b"", size)
    return Output()


def output_ends(db: Database, run_ids: Iterable[int], size: int) -> dict[int, Output]:
    """By run, the last `size` bytes of its last attempt's output."""
    head, tail = (
        f"CASE WHEN LENGTH({part}) > {size} THEN SUBSTR({part}, LENGTH({part}) - {size} + 1) ELSE {part} END"
        for part in ("output_head", "output_tail")
    )
    rows = db.among(
        f"SELECT run, {head}, {tail} FROM attempts WHERE run IN (…) ORDER BY run, number", run_ids
    )
    ends = {run: ((head or b"") + (tail or b""))[-size:] for run, head, tail in rows}
    return {run: Output(end, b"", len(end)) for run, end in ends.items()}


def put_outputs(db: Database, outputs: Iterable[tuple[int, str, Output]]) -> None:
    """Each with its run's id and its process's key. Less output never replaces more."""
    if rows := [(out.head, out.tail, out.size, run, key, out.size) for run, key, out in outputs if out.size]:
        db.execute_many(
            "UPDATE attempts SET output_head = ?, output_tail = ?, output_size = ?"
            " WHERE run = ? AND key = ? AND output_size <= ?",
            rows,
        )
