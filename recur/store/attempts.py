"""Attempts, with their output."""

from collections.abc import Iterable

from recur.model.outcome import Output
from recur.model.run import Attempt, Invocation
from recur.store.database import Database
from recur.store.table import Table, json_codec

TABLE = Table("attempts", Attempt, {"ran": json_codec(Invocation)}, key_width=2)


def of_runs(db: Database, run_ids: Iterable[int]) -> dict[int, list[Attempt]]:
    by_run: dict[int, list[Attempt]] = {}
    for attempt in TABLE.among(db, "WHERE run IN (…) ORDER BY run, number", run_ids):
        by_run.setdefault(attempt.run, []).append(attempt)
    return by_run


def get(db: Database, run: int, number: int) -> Attempt | None:
    return TABLE.first(db, "WHERE run = ? AND number = ?", [run, number])


def still_open(db: Database) -> list[Attempt]:
    return TABLE.select(db, "WHERE ended IS NULL")


def released(db: Database) -> list[Attempt]:
    return TABLE.select(db, "WHERE released")


def to_stop(db: Database, runner: str) -> list[str]:
    """The keys of this runner's processes that it has been asked to stop."""
    sql = (
        "SELECT key FROM attempts WHERE ended IS NULL AND runner = ?"
        " AND EXISTS (SELECT 1 FROM runs WHERE id = run AND stop_reason IS NOT NULL)"
    )
    return [key for (key,) in db.rows(sql, [runner])]


def forget_lock(db: Database, run: int) -> None:
    """The run changed locks in mid-attempt, so it held neither throughout."""
    db.execute("UPDATE attempts SET lock = NULL WHERE run = ? AND ended IS NULL", [run])


def last_durations(db: Database) -> dict[str, float]:
    """By schedule, the seconds that the last attempt of its newest succeeded or failed run took."""
    newest = (
        "SELECT id FROM runs WHERE schedule = name AND runs.state || '' IN ('succeeded', 'failed')"
        " ORDER BY id DESC LIMIT 1"
    )
    took = f"SELECT ended - started FROM attempts WHERE run = ({newest}) ORDER BY number DESC LIMIT 1"
    rows = db.rows(f"SELECT name, ({took}) FROM schedules WHERE NOT removed")
    return {name: seconds for name, seconds in rows if seconds is not None}


def output(db: Database, run: int, number: int) -> Output:
    sql = "SELECT output_head, output_tail, output_size FROM attempts WHERE run = ? AND number = ?"
    for head, tail, size in db.rows(sql, [run, number]):
        return Output(head or b"", tail or b"", size)
    return Output()


def put_outputs(db: Database, outputs: Iterable[tuple[int, str, Output]]) -> None:
    """Each with its run's id and its process's key. Less output never replaces more."""
    if rows := [(out.head, out.tail, out.size, run, key, out.size) for run, key, out in outputs if out.size]:
        db.execute_many(
            "UPDATE attempts SET output_head = ?, output_tail = ?, output_size = ?"
            " WHERE run = ? AND key = ? AND output_size <= ?",
            rows,
        )
