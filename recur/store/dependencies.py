"""Which schedules depend on which, and the notes that wait for them."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct, field
from msgspec.structs import astuple

from recur.model.flow import Change, Dependency, FlowNote
from recur.model.run import Run, RunState
from recur.model.timing import Slot
from recur.store.database import Database, marks
from recur.store.table import Table

TABLE = Table("dependencies", Dependency, key_width=2)
NOTES = Table("flow_notes", FlowNote)

_DEPENDENTS = "FROM dependencies JOIN schedules ON name = schedule"


class FlowChanges(Struct, kw_only=True):
    """What a transaction has done that dependents may have to act on."""

    leading: list[Run] = field(default_factory=list)  # each is owed its followers
    new: list[Run] = field(default_factory=list)
    changed: list[Run] = field(default_factory=list)  # they ended, or are to run again
    to_judge: list[Run] = field(default_factory=list)  # they have begun to await their upstreams
    moved: set[str] = field(default_factory=set)  # schedules whose cursor or series changed

    def add_new(self, made: Sequence[Run], *, with_followers: bool = True) -> None:
        self.new += made
        self.leading += made if with_followers else ()
        self.to_judge += [run for run in made if run.awaits and run.blocker is None]

    def __bool__(self) -> bool:
        return any(astuple(self))


def exist(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM dependencies LIMIT 1"))


def every(db: Database) -> list[Dependency]:
    return TABLE.select(db, "")


def on(db: Database, upstream: str) -> list[Dependency]:
    return TABLE.select(db, "WHERE upstream = ? ORDER BY schedule", [upstream])


def neighbours(db: Database, names: Collection[str], limit: int) -> list[str]:
    """So many upstreams of a few schedules, and then so many dependents. Failing ones come first."""
    return [
        *_joined(db, names, "schedule", "upstream", limit),
        *_joined(db, names, "upstream", "schedule", limit),
    ]


def _joined(db: Database, names: Collection[str], own: str, other: str, limit: int) -> list[str]:
    links = f"FROM dependencies WHERE {own} IN ({marks(names)})"
    found = db.rows(f"SELECT DISTINCT {other} {links} ORDER BY 1 LIMIT {limit}", list(names))
    if len(found) == limit:  # there may be thousands more, too many to look up
        failing = f"failed_run IS NOT NULL AND EXISTS (SELECT 1 {links} AND {other} = name)"
        found += db.rows(
            f"SELECT name FROM schedules WHERE {failing} ORDER BY name || '' LIMIT {limit}", list(names)
        )
    sql = f"SELECT name FROM schedules WHERE name IN (…) ORDER BY failed_run IS NULL, name LIMIT {limit}"
    return [name for (name,) in db.among(sql, (name for (name,) in found))]


def readers_of(db: Database, names: Iterable[str]) -> dict[str, set[str]]:
    """For those that have any, the schedules whose runs are judged by their history."""
    wanted, readers = list(names), dict[str, set[str]]()
    for column in ("upstream", "root"):
        for name, reader in db.among(
            f"SELECT {column}, schedule FROM dependencies WHERE {column} IN (…)", wanted
        ):
            readers.setdefault(name, set()).add(reader)
    return readers


def followers_of(db: Database, name: str) -> list[str]:
    """Its followers, theirs and so on. Each comes after its leader."""
    return _below(db, name, "AND is_leader")


def downstream_of(db: Database, name: str) -> list[str]:
    """Its dependents, theirs and so on, nearest first."""
    return _below(db, name, "")


def _below(db: Database, name: str, only: str) -> list[str]:
    found: dict[str, None] = {}
    newest = [name]
    while newest:
        rows = db.among(f"SELECT schedule FROM dependencies WHERE upstream IN (…) {only}", newest)
        newest = sorted({each for (each,) in rows if each not in found})
        found |= dict.fromkeys(newest)
    return list(found)


def write_notes(db: Database, changes: FlowChanges) -> None:
    notes = [
        FlowNote(schedule=run.name, lock=run.lock, change=Change.OWN_RUN, run=run.id)
        for run in changes.to_judge
    ]
    for run, schedule, lock in _with_dependents(db, changes.leading, "AND is_leader"):
        notes.append(FlowNote(schedule=schedule, lock=lock, change=Change.LEADER_RUN, run=run.id))
    for run, schedule, lock in _with_dependents(db, changes.changed):
        slot = None if run.is_unfinished or run.state is RunState.SUCCEEDED else run.slot
        notes.append(
            FlowNote(schedule=schedule, lock=lock, change=Change.UPSTREAM_RUN, run=run.id, slot=slot)
        )
    NOTES.add(db, notes + _notes_of_slots(db, changes))


def _with_dependents(db: Database, runs: Sequence[Run], only: str = "") -> list[tuple[Run, str, str]]:
    """Each run with the name and the lock of each schedule that depends on its own."""
    sql = f"SELECT upstream, schedule, lock {_DEPENDENTS} WHERE upstream IN (…) {only} ORDER BY schedule"
    dependents: dict[str | None, list[tuple[str, str]]] = {}
    for upstream, schedule, lock in db.among(sql, (run.schedule for run in runs if run.schedule)):
        dependents.setdefault(upstream, []).append((schedule, lock))
    return [(run, *dependent) for run in runs for dependent in dependents.get(run.schedule, ())]


def _notes_of_slots(db: Database, changes: FlowChanges) -> list[FlowNote]:
    """A follower needs none of its leader, since it awaits a run of that and never a slot."""
    earliest: dict[str, Slot] = {}
    for run in changes.new:
        first = run.slot if run.since is None else run.since + 1
        earliest[run.name] = min(first, earliest.get(run.name, first))
    rows = {
        row
        for column in ("upstream", "dependencies.root")
        for row in db.among(
            f"SELECT schedule, lock, {column} {_DEPENDENTS} WHERE {column} IN (…) AND is_leader = FALSE",
            changes.moved | earliest.keys(),
        )
    }
    notes = (
        FlowNote(schedule=schedule, lock=lock, change=Change.UPSTREAM_SLOTS, slot=earliest.get(name))
        for schedule, lock, name in sorted(rows)
    )
    return list(dict.fromkeys(notes))


def next_notes(db: Database, limit: int) -> list[FlowNote]:
    """Those that make followers come first and by themselves, so no run is judged by a flow half made."""
    oldest = NOTES.select(db, "ORDER BY id LIMIT ?", [limit])
    leading = [note for note in oldest if note.change is Change.LEADER_RUN]
    if len(oldest) == limit and not leading:
        leading = NOTES.select(db, "WHERE change = 'leader-run' ORDER BY id LIMIT ?", [limit])
    return leading or oldest


def locks_with_notes(db: Database, locks: Iterable[str]) -> set[str]:
    return {lock for (lock,) in db.among("SELECT DISTINCT lock FROM flow_notes WHERE lock IN (…)", locks)}
