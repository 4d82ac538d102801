"""The schedules and runs that a user's words stand for."""

from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase

from recur.errors import NotFound
from recur.model.declared import Instant
from recur.model.recorded import Schedule
from recur.ops.engine.claim import served
from recur.ops.shared import find
from recur.store import jobs, meta, schedules
from recur.store.database import Database
from recur.timing.moments import read_moment


class Scope(Enum):
    """Which of its schedules a job or a glob stands for."""

    ALL = auto()
    LISTED = auto()  # not removed
    PAUSABLE = auto()
    RESUMABLE = auto()

    def includes(self, schedule: Schedule) -> bool:
        match self:
            case Scope.ALL:
                return True
            case Scope.LISTED:
                return not schedule.removed
            case Scope.PAUSABLE:
                return schedule.state in ("active", "halted", "broken") and not schedule.pause
            case Scope.RESUMABLE:
                is_held = bool(schedule.pause) or schedule.halted is not None
                return is_held and schedule.state not in ("removed", "cancelled")


_QUALIFIERS = {Scope.PAUSABLE: " that is active", Scope.RESUMABLE: " that is paused or halted"}


@dataclass(frozen=True)
class Selector:
    """Names of schedules, names of jobs, and globs. With none, it selects every schedule."""

    patterns: tuple[str, ...] = ()


EVERY_SCHEDULE = Selector()


@dataclass(frozen=True, kw_only=True)
class Owner:
    """Whose runs are meant: one schedule's, one job's, or with neither, everyone's."""

    schedule: str | None = None
    job: str | None = None


def select(db: Database, selector: Selector, scope: Scope = Scope.LISTED) -> list[Schedule]:
    """Each once. A schedule that is named exactly is selected even if it is out of the scope."""
    if not selector.patterns:
        return list(filter(scope.includes, schedules.every(db)))
    matches = (schedule for pattern in selector.patterns for schedule in _matches(db, pattern, scope))
    return list({schedule.name: schedule for schedule in matches}.values())


def _matches(db: Database, pattern: str, scope: Scope) -> list[Schedule]:
    if any(sign in pattern for sign in "*?["):
        candidates = schedules.named(db, [name for name in schedules.names(db) if fnmatchcase(name, pattern)])
    elif _is_only_a_job(db, pattern):
        candidates = schedules.of_job(db, pattern)
    else:
        return [find.schedule(db, pattern)]
    if in_scope := sorted(filter(scope.includes, candidates), key=lambda schedule: schedule.name):
        return in_scope
    raise NotFound(
        f"{pattern!r} stands for no schedule{_QUALIFIERS.get(scope, '')}", "`recur status` lists them"
    )


def owner_named(db: Database, name: str | None) -> Owner:
    if name is None:
        return Owner()
    return Owner(job=name) if _is_only_a_job(db, name) else Owner(schedule=find.schedule(db, name).name)


def _is_only_a_job(db: Database, name: str) -> bool:
    """A schedule comes before a job of the same name."""
    return not find.schedule_if_any(db, name) and find.has_job(db, name)


def schedule_names(db: Database, prefix: str) -> list[str]:
    """Less removed ones."""
    return [name for name in schedules.names(db, removed=False) if name.startswith(prefix)]


def job_names(db: Database) -> list[str]:
    return jobs.names(db)


def queue_names(db: Database) -> list[str]:
    return list(served(meta.settings(db), None))


def is_function(db: Database, job: str) -> bool:
    """Whether there is such a job, and it has a `call`."""
    return find.has_job(db, job) and "call" in jobs.named(db, [job])[job]


def zone_of(db: Database, name: str | None, default: str | None = None) -> str:
    """That schedule's zone. For any other name it is `default`, or else this machine's."""
    if name and (schedule := find.schedule_if_any(db, name)):
        return schedule.zone
    from recur.config.starter import host_zone

    return default or host_zone()


def read_time(db: Database, text: str | None, name: str | None) -> Instant | None:
    """A time as a user typed it, in `zone_of` the name."""
    return None if text is None else read_moment(text, zone_of(db, name), now=db.now())
