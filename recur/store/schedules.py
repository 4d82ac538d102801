"""Schedules. A row that can't be read comes back as a BrokenSchedule, and affects no other."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

from msgspec import Struct

from recur.model.cause import Interruption
from recur.model.codec import cause_from_json, key_values_from_json
from recur.model.definition import Definition
from recur.model.job import Job
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.run import RunState
from recur.model.schedule import (
    AnySchedule,
    AskProvider,
    BaseSchedule,
    BrokenSchedule,
    Cursor,
    Health,
    Hold,
    NoSlot,
    Pause,
    Position,
    Schedule,
    Series,
    Skip,
    Source,
    Stall,
)
from recur.model.timing import Instant, Slot, Spans, Timing
from recur.store import jobs
from recur.store.calendars import DateLists
from recur.store.database import Database, Row, marks
from recur.store.table import Codec, Columns, json_codec, upsert_sql
from recur.structs import replace

UNREADABLE = "its stored definition can't be read"

_LETTERS = {
    RunState.SUCCEEDED: "s",
    RunState.FAILED: "f",
    RunState.CANCELLED: "c",
    RunState.SKIPPED: "k",
    RunState.BLOCKED: "b",
}
_STATES = {letter: state for state, letter in _LETTERS.items()}


class _StoredPosition(Struct, frozen=True, kw_only=True):
    """Exactly one is set."""

    next_run: Slot | None = None
    ask_after: Instant | None = None
    no_slot: NoSlot | None = None


class _StoredDefinition(Struct, frozen=True, kw_only=True):
    fault: str | None = None
    job: str
    declared: Timing
    job_keys: KeyValues
    overrides: KeyValues
    timing: Timing


@lru_cache(256)
def _read_letters(letters: str) -> tuple[RunState, ...]:
    return tuple(_STATES[letter] for letter in letters if letter in _STATES)


_TIMING = json_codec(Timing)
_KEY_VALUES = json_codec(KeyValues, key_values_from_json)
RECENT = Codec(lambda states: "".join(map(_LETTERS.__getitem__, states)), _read_letters)

_SPANS: Codec[Spans] = json_codec(Spans)
# A row is these, in order.
_BASE = Columns(
    BaseSchedule, {"labels": json_codec(dict[str, str])}, omit=("series", "cursor", "hold", "health")
)
_SERIES = Columns(Series, {"cancellations": json_codec(dict[int, Instant])})
_POSITION = Columns(_StoredPosition)
_CURSOR = Columns(
    Cursor,
    {"handled": _SPANS, "skips": json_codec(tuple[Skip, ...]), "stall": json_codec(Stall)},
    omit=("position",),
)
_HOLD = Columns(
    Hold,
    {
        "pause": json_codec(Pause),
        "other_pauses": json_codec(tuple[Pause, ...]),
        "blackout": json_codec(tuple[str, ...]),
        "released": json_codec(Interruption, cause_from_json),
    },
)
_HEALTH = Columns(Health, {"recent": RECENT})
_DEFINITION = Columns(
    _StoredDefinition,
    {"declared": _TIMING, "job_keys": _KEY_VALUES, "overrides": _KEY_VALUES, "timing": _TIMING},
)
_PARTS: list[Columns[Any]] = [_BASE, _SERIES, _POSITION, _CURSOR, _HOLD, _HEALTH, _DEFINITION]

_SLICES = [slice(*ends) for ends in pairwise(accumulate((len(part.names) for part in _PARTS), initial=0))]
_OFTEN_ALIKE = (_SERIES, _CURSOR, _HOLD, _HEALTH)  # from row to row; `_decode` must not change their values
_DECODERS = [
    (lru_cache(256)(part.decode) if part in _OFTEN_ALIKE else part.decode, columns)
    for part, columns in zip(_PARTS, _SLICES, strict=True)
]
_RENAMED = {"number": "series", "started_at": "series_started_at"}
_COLUMNS = [_RENAMED.get(name, name) for part in _PARTS for name in part.names]
_PROGRESS_COLUMNS = [*_COLUMNS[: _SLICES[-1].start], "state", "due"]
_SERIES_AND_CURSOR_COLUMNS = _COLUMNS[_SLICES[1].start : _SLICES[3].stop]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM schedules"
COUNT_SAVE = "saves = schedules.saves + 1"  # every UPDATE of a schedule must; see `stamps`
COLUMNS = [*_PROGRESS_COLUMNS, *_DEFINITION.names, "has_variables"]
_PUT = f"{upsert_sql('schedules', COLUMNS, ['name'])}, {COUNT_SAVE}"
_UPDATE_BROKEN = "UPDATE schedules SET {} = ?, {}, fault = ? WHERE name = ?".format(
    " = ?, ".join(_PROGRESS_COLUMNS[1:]), COUNT_SAVE
)

_BLANKS = {"name": "", "source": Source.FILE, "created": 0, "started_at": 0, "job": ""} | dict.fromkeys(
    ("declared", "job_keys", "overrides", "timing")
)


def _decode_all(db: Database, rows: Iterable[Row]) -> list[AnySchedule]:
    date_lists = DateLists(db)
    return [_decode(row, date_lists) for row in rows]


def _decode(row: Row, date_lists: DateLists) -> AnySchedule:
    try:
        parts = [decode(row[columns]) for decode, columns in _DECODERS]
    except ValueError:
        parts = [part.salvage(row[columns], _BLANKS) for part, columns in zip(_PARTS, _SLICES, strict=True)]
        parts[-1]["fault"] = parts[-1]["fault"] or UNREADABLE
    values, series, position, cursor, hold, health, stored = parts
    for column in ("declared", "timing"):
        try:
            stored[column] = stored[column] and date_lists.expand(stored[column])
        except ValueError:
            stored[column], stored["fault"] = None, stored["fault"] or UNREADABLE
    values["series"] = Series(**series)
    values["cursor"] = Cursor(position=_position(**position), **cursor)
    values["hold"], values["health"] = Hold(**hold), Health(**health)
    values["overrides"], values["timing"] = stored["overrides"] or NO_KEYS, stored["timing"]
    values["definition"] = None
    if stored["declared"] is not None and stored["job_keys"] is not None:
        values["definition"] = Definition(
            job=stored["job"], timing=stored["declared"], job_keys=stored["job_keys"]
        )
    if stored["fault"]:
        return BrokenSchedule(fault=stored["fault"], job=stored["job"], **values)
    return Schedule(**values)


def _position(next_run: Slot | None, ask_after: Instant | None, no_slot: NoSlot | None) -> Position:
    if next_run is not None:
        return next_run
    return no_slot or NoSlot.STOPPED if ask_after is None else AskProvider(ask_after)


def _encode_cursor(schedule: AnySchedule) -> list[object]:
    position = schedule.cursor.position
    return [
        *(schedule.next_run, schedule.ask_after, position if isinstance(position, NoSlot) else None),
        *_CURSOR.encode(schedule.cursor),
    ]


def _encode_progress(schedule: AnySchedule) -> list[object]:
    return [
        *_BASE.encode(schedule),
        *_SERIES.encode(schedule.series),
        *_encode_cursor(schedule),
        *_HOLD.encode(schedule.hold),
        *_HEALTH.encode(schedule.health),
        *(schedule.state, schedule.due),
    ]


def _encode_definition(schedule: Schedule, date_lists: DateLists) -> list[object]:
    declared, timing = date_lists.shorten(schedule.definition.timing), date_lists.shorten(schedule.timing)
    own = schedule.definition.job_keys
    return [
        *(None, schedule.job, _TIMING.encode(declared), _KEY_VALUES.encode(own)),
        *(_KEY_VALUES.encode(schedule.overrides), _TIMING.encode(timing)),
        bool(own) and jobs.has_variables(own.laid_over(Job())),
    ]


def encode(schedule: Schedule, date_lists: DateLists) -> list[object]:
    """Its values for COLUMNS."""
    return _encode_progress(schedule) + _encode_definition(schedule, date_lists)


def save(db: Database, schedules: Iterable[AnySchedule]) -> None:
    """A broken schedule keeps the definition that is stored, whatever is wrong with it."""
    sound, broken, date_lists = [], [], DateLists(db)
    for schedule in schedules:
        if isinstance(schedule, Schedule):
            sound.append(encode(schedule, date_lists))
        else:
            broken.append([*_encode_progress(schedule)[1:], schedule.fault, schedule.name])
    date_lists.write()
    for sql, rows in ((_PUT, sound), (_UPDATE_BROKEN, broken)):
        if rows:
            db.execute_many(sql, rows)


def update(db: Database, changes: Iterable[tuple[AnySchedule | None, AnySchedule]]) -> None:
    """Each with what is stored of it, if that is known. Where only runs have moved it on, less is written."""
    edited, rows = [], dict[tuple[str, ...], list[list[object]]]()
    for old, new in changes:
        if old is None or _is_edited(old, new):
            edited.append(new)
            continue
        columns, values = ["updated_at", "state", "due"], [new.updated_at, new.state, new.due]
        if new.series is not old.series or new.cursor is not old.cursor:
            columns += _SERIES_AND_CURSOR_COLUMNS
            values += [*_SERIES.encode(new.series), *_encode_cursor(new)]
        if new.health is not old.health:
            columns += _HEALTH.names
            values += _HEALTH.encode(new.health)
        rows.setdefault(tuple(columns), []).append([*values, new.name])
    if edited:
        save(db, edited)
    for written, same_shape in rows.items():
        assignments = " = ?, ".join(written)
        db.execute_many(f"UPDATE schedules SET {assignments} = ?, {COUNT_SAVE} WHERE name = ?", same_shape)


def _is_edited(old: AnySchedule, new: AnySchedule) -> bool:
    """Whether more has changed than a run changes. A row that is damaged is always written anew."""
    if (
        not isinstance(old, Schedule)
        or new.definition is not old.definition
        or new.overrides is not old.overrides
    ):
        return True
    return new != replace(
        old, updated_at=new.updated_at, series=new.series, cursor=new.cursor, health=new.health
    )


def select(db: Database, clauses: str, values: Sequence[object] = ()) -> list[AnySchedule]:
    return _decode_all(db, db.rows(f"{_SELECT} {clauses}", values))


def every(db: Database) -> list[AnySchedule]:
    return select(db, "ORDER BY name")


def stamps(db: Database) -> set[Row]:
    """A row for each schedule, which begins with its name and is different after every save."""
    return set(db.rows("SELECT name, saves, updated_at FROM schedules"))


def names(db: Database, *, removed: bool = True) -> list[str]:
    rows = db.rows("SELECT name FROM schedules WHERE ? OR NOT removed ORDER BY name", [removed])
    return [name for (name,) in rows]


def named(db: Database, wanted: Iterable[str], locking: str = "") -> list[AnySchedule]:
    return _decode_all(db, db.among(f"{_SELECT} WHERE name IN (…) ORDER BY name{locking}", wanted))


def of_job(db: Database, job: str) -> list[AnySchedule]:
    return select(db, "WHERE job = ? AND NOT removed ORDER BY name", [job])


def under_lock(db: Database, lock: str, limit: int) -> list[AnySchedule]:
    return select(db, "WHERE lock = ? AND NOT removed LIMIT ?", [lock, limit])


def with_variables(db: Database) -> list[AnySchedule]:
    """Those whose job, or whose own keys, have a `notify` or `ping` URL that names a variable."""
    of_such_a_job = "job IN (SELECT name FROM jobs WHERE has_variables)"
    return select(db, f"WHERE NOT removed AND (has_variables OR {of_such_a_job})")


def any_broken(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM schedules WHERE fault IS NOT NULL AND NOT removed LIMIT 1"))


def due_by(
    db: Database, instant: Instant, queues: Sequence[str] | None, limit: int, locking: str = ""
) -> list[AnySchedule]:
    """Of those that a runner which serves `queues` can plan."""
    clauses = f"WHERE due <= ? {served_by(queues)} ORDER BY due LIMIT ?{locking}"
    return select(db, clauses, [instant, *(queues or ()), limit])


def due_times(db: Database) -> Mapping[str, Instant | None]:
    """As they are indexed, for checking against the schedules themselves."""
    return dict(db.rows("SELECT name, due FROM schedules"))


def served_by(queues: Sequence[str] | None) -> str:
    """A further condition, whose values are the queues."""
    return f"AND (provider_queue IS NULL OR provider_queue IN ({marks(queues)}))" if queues else ""


class Tombstone(Struct, frozen=True):
    """What is left of a dynamic schedule that was removed, once its history is pruned."""

    created: Instant
    last_slot: Slot
    handled: Spans


def take_tombstone(db: Database, name: str) -> Tombstone | None:
    sql = "SELECT created, last_slot, handled FROM tombstones WHERE name = ?"
    for created, last_slot, handled in db.rows(sql, [name]):
        db.execute("DELETE FROM tombstones WHERE name = ?", [name])
        return Tombstone(created, last_slot, _SPANS.decode(handled))
    return None


def of_boots(db: Database) -> list[AnySchedule]:
    """The @reboot schedules."""
    return select(db, "WHERE no_slot = 'boot' ORDER BY name")


def boot_marks(db: Database, host: str) -> dict[str, str]:
    """By schedule, the last boot of the host that it has dealt with."""
    return dict(db.rows("SELECT schedule, boot FROM boots WHERE host = ?", [host]))


def mark_booted(db: Database, name: str, host: str, boot: str) -> None:
    db.execute(upsert_sql("boots", ["schedule", "host", "boot"], ["schedule", "host"]), [name, host, boot])
