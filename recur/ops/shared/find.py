"""Finding what a command names, and refusing when it is in no state to be acted on."""

from recur.errors import NotFound, Refused, nearest
from recur.model.recorded import Run, Schedule
from recur.ops.shared.change import Change
from recur.store import jobs, runs, schedules
from recur.store.database import Database


def is_run_id(name_or_id: str) -> bool:
    return name_or_id.isascii() and name_or_id.isdigit() and len(name_or_id) < 30


def schedule_if_any(db: Database, name: str) -> Schedule | None:
    return next(iter(schedules.named(db, [name])), None) if _may_be_a_name(name) else None


def has_job(db: Database, name: str) -> bool:
    return _may_be_a_name(name) and bool(jobs.named(db, [name]))


def _may_be_a_name(name: str) -> bool:
    return name.isprintable()  # the databases choke on a NUL, or on half a character


def schedule(db: Database, name: str) -> Schedule:
    if found := schedule_if_any(db, name):
        return found
    if is_run_id(name):
        raise NotFound(
            f"{name} is a run's id, not a schedule's name", f"`recur show {name}` gives its schedule"
        )
    if has_job(db, name):
        using = ", ".join(one.name for one in schedules.of_job(db, name)[:5])
        raise NotFound(
            f"{name!r} is a job, not a schedule", f"name one of its schedules: {using}" if using else ""
        )
    raise no_such(
        "schedule", name, schedules.names(db), "`recur status` lists them; `recur sync` adds the file's"
    )


def no_such(what: str, name: str, known: list[str], otherwise: str) -> NotFound:
    close = nearest(name, known)
    return NotFound(f"there is no {what} named {name!r}", f"did you mean {close}?" if close else otherwise)


def run(db: Database, run_id: int) -> Run:
    if found := runs.get(db, run_id):
        return found
    raise NotFound(f"there is no run {run_id}", "`recur history` lists the runs that are kept")


def to_act_on(change: Change, name: str, if_version: int | None = None) -> Schedule:
    [found] = change.remember([change.loaded(name) or schedule(change.db, name)])
    if if_version is not None and found.version != if_version:
        raise Refused(
            f"{name} is at version {found.version}, not {if_version}: someone else has changed it",
            f"see what with `recur events {name}`, then decide again",
        )
    return found


def live(change: Change, name: str, if_version: int | None = None, *, broken_too: bool = False) -> Schedule:
    """A schedule that is neither cancelled nor removed."""
    found = to_act_on(change, name, if_version)
    if found.state == "removed":
        raise removed(found)
    if found.state == "cancelled":
        raise Refused(f"{name} is cancelled", f"begin a new series with `recur restart {name}`")
    if not broken_too and found.damage:
        raise broken(found)
    return found


def broken(found: Schedule) -> Refused:
    return Refused(f"{found.name} is broken: {found.damage}", "`recur sync` mends it")


def removed(found: Schedule) -> Refused:
    way_back = (
        "put it back in the file, and run `recur sync`" if found.source == "file" else "`recur add` it again"
    )
    return Refused(f"{found.name} was removed", way_back)
