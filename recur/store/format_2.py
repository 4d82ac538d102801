"""The migration from format 1 to format 2.

It copies rows and plain JSON, so that a damaged value is carried over as it is. It takes its tables from
schema.py, and its last step uses the store's queries; copy what it needs here before format 3 changes those.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from recur.errors import Invalid
from recur.model.run import Origin
from recur.model.schedule import Schedule
from recur.store import claims, missed_slots, runs, schedules, schema
from recur.store.database import Database
from recur.store.table import insert_sql
from recur.structs import replace
from recur.timing import identity, search
from recur.timing.days import merged
from recur.timing.timeline import timeline

Fields = dict[str, Any]

_BATCH_ROWS = 2000

_SCHEDULE_COLUMNS = {
    "touched": "updated_at",
    "began": "series_started_at",
    "cancelled": "cancellations",
    "cursor": "next_run",
    "pruned": "pruned_through",
    "revisit": "recheck_at",
    "awaiting": "awaited_run",
    "backlog": "reported_backlog",
    "approved": "approved_backlog",
    "halted": "halted_at",
    "succeeded": "last_success_at",
    "health_due": "check_at",
    "told": "last_alert_at",
    "told_missed": "last_missed_alert_at",
}

_COPY_RUNS = """
    INSERT INTO new_runs (id, schedule, series, job, slot, origin, created,
        number, since, missed, state, reason, blocker, lock, lock_state,
        queue, host, always_queue, ready_at, attempts, attempts_before_requeue, stop_reason, ended)
    SELECT id, known.name, series, job, slot, origin, created,
        number, since, missed, state, reason, blocker, lock,
        CASE line WHEN 'turn' THEN 'holding' WHEN 'held' THEN 'paused' ELSE line END,
        queue, host, patient, ready, attempts, renewed, stop, ended
    FROM runs LEFT JOIN (SELECT name FROM schedules) known ON known.name = schedule
"""
_HAS_SCHEDULE = "schedule IN (SELECT name FROM schedules)"


def migrate(db: Database) -> None:
    db.execute("ALTER TABLE jobs ADD COLUMN has_variables BOOLEAN NOT NULL DEFAULT FALSE")
    db.execute("UPDATE jobs SET has_variables = TRUE WHERE keys LIKE ?", ["%${%"])

    locks = {name: _object(keys).get("lock") for name, keys in db.rows("SELECT name, keys FROM jobs")}
    with _rebuilding(db, "schedules"):
        _copy(db, "schedules", "schedules", lambda old: _schedule(old, locks.get(old["job"])), key="name")

    with _rebuilding(db, "runs", has_ids=True):
        db.execute(_COPY_RUNS)
    if db.shared:  # dropping the old table dropped these
        for table in ("attempts", "hooks"):
            db.execute(f"ALTER TABLE {table} ADD FOREIGN KEY (run) REFERENCES runs ON DELETE CASCADE")

    for table in ("calendars", "claims", "tombstones", "tokens"):
        schema.create_table(db, table)
    for table in ("schedule_labels", "run_labels"):
        schema.create_table(db, table)
        schema.create_indexes(db, table)
    for table in ("dependencies", "flow_notes"):
        schema.create_table(db, table)
        schema.create_indexes(db, table)
    slotted = "FROM runs WHERE origin <> 'trigger' AND schedule IS NOT NULL"
    with db.filling("claims"):
        db.execute(
            f"INSERT INTO claims SELECT schedule, series, slot, id {slotted} ORDER BY schedule, series, slot"
        )
    schema.create_indexes(db, "claims")

    for table in ("failures", "episodes"):
        schema.create_table(db, table)
        schema.create_indexes(db, table)

    with _rebuilding(db, "missed_slots", has_ids=True, old="ranges"):
        _copy(db, "ranges", "missed_slots", _missed_slots, only=_HAS_SCHEDULE)

    with _rebuilding(db, "alerts", has_ids=True):
        _copy(db, "alerts", "alerts", _alert)

    with _rebuilding(db, "boots"):
        db.execute(f"INSERT INTO new_boots SELECT schedule, host, boot FROM boots WHERE {_HAS_SCHEDULE}")

    # Runners wrote nearly every event, so this rewrites few.
    db.execute("ALTER TABLE events ADD COLUMN actor_kind TEXT NOT NULL DEFAULT 'runner'")
    by_user = "actor NOT LIKE ? AND actor NOT LIKE ?"
    db.execute(f"UPDATE events SET actor_kind = 'user' WHERE {by_user}", ["runner@%", "courier@%"])
    db.execute("ALTER TABLE events ADD COLUMN job TEXT")
    its_job = "SELECT job FROM runs WHERE runs.id = events.run"
    db.execute(f"UPDATE events SET job = ({its_job}) WHERE schedule IS NULL AND run IS NOT NULL")
    schema.create_indexes(db, "events")

    db.execute("ALTER TABLE runners ADD COLUMN keeps_schedules BOOLEAN NOT NULL DEFAULT TRUE")
    db.execute("UPDATE runners SET keeps_schedules = FALSE WHERE serves LIKE ?", ['%"only"%'])
    db.execute("ALTER TABLE runners ADD COLUMN version TEXT")

    for column in ("pid BIGINT", "survivor BIGINT", "cpu_seconds DOUBLE PRECISION", "peak_memory BIGINT"):
        db.execute(f"ALTER TABLE attempts ADD COLUMN {column}")
    for column in ("result", "exception"):
        db.execute(f"ALTER TABLE attempts ADD COLUMN {column} TEXT")
    db.execute("ALTER TABLE attempts ADD COLUMN is_check BOOLEAN NOT NULL DEFAULT FALSE")
    db.execute("ALTER TABLE hooks ADD COLUMN survivor BIGINT")

    first_of_each_lock = "SELECT MIN(run) FROM attempts WHERE ended IS NULL GROUP BY lock"
    db.execute(f"UPDATE attempts SET lock = NULL WHERE ended IS NULL AND run NOT IN ({first_of_each_lock})")
    schema.create_indexes(db, "attempts")

    for names in _batched(schedules.names(db)):
        schedules.save(
            db,
            [_with_identities(db, each) for each in schedules.named(db, names) if isinstance(each, Schedule)],
        )


@contextmanager
def _rebuilding(db: Database, table: str, *, has_ids: bool = False, old: str | None = None) -> Iterator[None]:
    """The body fills new_TABLE, which then takes the old table's place."""
    last_id = db.last_id_issued(old or table) if has_ids else None
    schema.create_table(db, table, f"new_{table}")
    with db.filling(f"new_{table}"):
        yield
    db.execute(f"DROP TABLE {old or table}{' CASCADE' if db.shared else ''}")
    db.execute(f"ALTER TABLE new_{table} RENAME TO {table}")
    schema.create_indexes(db, table)
    if last_id:
        db.issue_ids_after(table, last_id)


def _copy(
    db: Database, old: str, new: str, convert: Callable[[Fields], Fields], key: str = "id", only: str = "TRUE"
) -> None:
    columns, after = db.columns(old), "" if key == "name" else 0
    page = f"SELECT {', '.join(columns)} FROM {old} WHERE {key} > ? AND {only} ORDER BY {key} LIMIT ?"
    while rows := db.rows(page, [after, _BATCH_ROWS]):
        records = [convert(dict(zip(columns, row, strict=True))) for row in rows]
        db.execute_many(insert_sql(f"new_{new}", list(records[0])), [list(each.values()) for each in records])
        after = records[-1][key]


def _schedule(old: Fields, shared_lock: str | None) -> Fields:
    new = {_SCHEDULE_COLUMNS.get(column, column): value for column, value in old.items()}
    is_finished, is_cancelled = new.pop("finished"), str(old["series"]) in _object(old["cancelled"])

    new["no_slot"] = None
    if old["cursor"] is None and old["ask_after"] is None:
        is_boot = _object(old["timing"]).get("cron") == "@reboot" and not (old["removed"] or is_cancelled)
        new["no_slot"] = "finished" if is_finished else "boot" if is_boot else "stopped"

    states = {
        "removed": old["removed"],
        "cancelled": is_cancelled,
        "broken": old["fault"],
        "finished": is_finished,
        "paused": old["pause"],
        "halted": old["halted"] is not None,
    }
    new["state"] = next((state for state, holds in states.items() if holds), "active")
    new["fault_reported"] = old["fault"] is not None

    error, failures = new.pop("provider_error"), new.pop("provider_failures")
    new["stall"] = error and json.dumps({"kind": "provider", "cause": error, "failures": failures})
    new["released"] = _cause_text(new.pop("held_back"))
    if pause := _object(old["pause"]):
        source = "all" if pause.pop("all", False) else "command"
        new["pause"] = json.dumps(_renamed(pause, {"from": "since"}) | {"source": source})
    new["other_pauses"], new["blackout"] = "[]", "[]"

    own = _object(old["job_keys"])
    default_lock = f"{old['job']} for {old['name']}" if own.keys() & {"args", "env"} else str(old["job"])
    new["lock"] = own.get("lock", shared_lock) or default_lock
    new["handled"], new["skips"] = "[]", "[]"
    new["has_variables"] = "${" in str(old["job_keys"])
    return new


def _batched(names: list[str]) -> Iterator[list[str]]:
    return (names[start : start + _BATCH_ROWS] for start in range(0, len(names), _BATCH_ROWS))


def _with_identities(db: Database, schedule: Schedule) -> Schedule:
    """Format 1 told what was handled, and what was skipped, only by the next run and the records."""
    cursor, timing, series = schedule.cursor, schedule.timing, schedule.series.number
    ahead = missed_slots.touching(db, schedule.name, series, first=schedule.updated_at)
    skip_records = [record for record in ahead if record.is_skip]
    latest = cursor.accounted_through
    if skip_records and latest:
        run = runs.at_or_before(db, schedule.name, series, latest)
        missed = missed_slots.ended_before(db, schedule.name, skip_records[0].first)
        latest = max(run.slot if run else 0, missed.last if missed else 0) or None
    try:
        skips = tuple(map(identity.skip_behind, skip_records))
        handled = [*timing.spent, *identity.gone_by(timing, min(cursor.timing_since, schedule.updated_at))]
        if latest and latest > min(cursor.timing_since, schedule.updated_at):
            handled += identity.handled_by(timing, latest)
        slots = timeline(timing)
        rebased_past = slots.after(schedule.updated_at)
        if rebased_past and rebased_past <= cursor.timing_since and not skips:
            last = search.latest(slots, rebased_past, cursor.timing_since) or rebased_past
            handled += identity.placed_between(timing, rebased_past, last)
        if identity.can_move(timing) and not timing.provider:
            _claim_moved_slots(db, schedule)
    except Invalid:  # the timing can't be built here, and the schedule is broken until it can
        skips, handled = (), [*timing.spent, (0, latest or int(cursor.timing_since))]
    spent = merged([*timing.spent, *identity.skipped_by(skips)])
    cursor = replace(cursor, handled=merged(handled), skips=skips, accounted_through=latest)
    return replace(schedule, cursor=cursor, timing=replace(timing, spent=spent))


def _claim_moved_slots(db: Database, schedule: Schedule) -> None:
    """Each run has claimed its own instant. Its timing is known only since the last edit."""
    series, since = schedule.series.number, schedule.cursor.timing_since
    recent = max(since, schedule.updated_at - identity.LONGEST_MOVE_SECONDS)
    for run in runs.history(db, schedule=schedule.name, since=recent):
        identities = identity.identities_of(schedule.timing, run.slot)
        if (
            run.origin is not Origin.TRIGGER
            and run.series == series
            and run.slot > since
            and identities != [run.slot]
        ):
            db.execute("DELETE FROM claims WHERE run = ?", [run.id])
            taken = claims.holders(db, schedule.name, series, identities)
            claims.add(db, [(run, [each for each in identities if each not in taken])])


def _missed_slots(old: Fields) -> Fields:
    return old | {"cause": _cause_text(old["cause"])}


def _cause_text(text: object) -> str | None:
    return json.dumps(_cause(cause)) if (cause := _object(text)) else None


def _cause(old: Fields) -> Fields:
    new = _renamed(old, {"from": "start", "to": "end"})
    return new | {"during": _cause(old["during"])} if old.get("during") else new


def _alert(old: Fields) -> Fields:
    new = _renamed(old, {"courier": "notifier"})
    target, context = _object(new.pop("target")), _object(new.pop("context"))
    return new | {"address": json.dumps({"target": target.get("url") or target} | context)}


def _renamed(fields: Fields, names: dict[str, str]) -> Fields:
    return {names.get(name, name): value for name, value in fields.items()}


def _object(text: Any) -> Fields:
    """Empty if the text is NULL or damaged."""
    try:
        value = json.loads(text)
    except (TypeError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
