"""The schedules and runs that a user's words stand for."""

from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase

from recur.errors import NotFound
from recur.model.job import DEFAULT_QUEUE
from recur.model.schedule import AnySchedule, ScheduleState
from recur.model.timing import Instant
from recur.queries import find
from recur.store import jobs, meta, schedules
from recur.store.database import Database
from recur.timing.moments import read_moment


class Scope(Enum):
    """Which of its schedules a job or a glob stands for."""

    ALL = auto()
    LISTED = auto()  # not removed
    PAUSABLE = auto()
    RESUMABLE = auto()

    def includes(self, schedule: AnySchedule) -> bool:
        match self:
            case Scope.ALL:
                return True
            case Scope.LISTED:
                return not schedule.removed
            case Scope.PAUSABLE:
                return (
                    schedule.is_live
                    and schedule.state is not ScheduleState.FINISHED
                    and not schedule.hold.pause
                )
            case Scope.RESUMABLE:
                return schedule.is_live and (
                    schedule.hold.pause is not None or schedule.hold.halted_at is not None
                )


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


def select(db: Database, selector: Selector, scope: Scope = Scope.LISTED) -> list[AnySchedule]:
    """Each once. A schedule that is named exactly is selected even if it is out of the scope."""
    if not selector.patterns:
        return list(filter(scope.includes, schedules.every(db)))
    matches = (schedule for pattern in selector.patterns for schedule in _matches(db, pattern, scope))
    return list({schedule.name: schedule for schedule in matches}.values())


def _matches(db: Database, pattern: str, scope: Scope) -> list[AnySchedule]:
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
    return list(dict.fromkeys([DEFAULT_QUEUE, *meta.SETTINGS.get(db).queues]))


def is_function(db: Database, job: str) -> bool:
    """Whether there is such a job, and it has a `call`."""
    stored = jobs.named(db, [job])[job] if find.has_job(db, job) else None
    return stored is not None and stored.call is not None


def zone_of(db: Database, name: str | None, default: str | None = None) -> str:
    """That schedule's zone. For any other name it is `default`, or else this machine's."""
    if name and (schedule := find.schedule_if_any(db, name)):
        return schedule.zone
    from recur.config.starter import host_zone

    return default or host_zone()


def read_time(db: Database, text: str | None, name: str | None) -> Instant | None:
    """A time as a user typed it, in `zone_of` the name."""
    return None if text is None else read_moment(text, zone_of(db, name), now=db.now())
