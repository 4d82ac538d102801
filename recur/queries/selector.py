"""The schedules and runs that a user's words stand for."""

import fnmatch
import shlex
from collections.abc import Sequence
from enum import Enum, auto
from functools import partial

from msgspec import Struct, field

from recur.errors import Invalid, NotFound
from recur.model.job import DEFAULT_QUEUE, Labels
from recur.model.run import Run, RunState
from recur.model.schedule import AnySchedule, PauseSource, ScheduleState, Source
from recur.model.timing import Instant
from recur.queries import find
from recur.store import jobs, labels, meta, runs, schedules
from recur.store.database import Database, SqlCondition
from recur.store.whose import Whose, newest, runs_of_job
from recur.timing.moments import read_moment


class Scope(Enum):
    """Which of its schedules a job, a glob or a label stands for."""

    ALL = auto()
    LISTED = auto()  # not removed
    LIVE = auto()
    PAUSABLE = auto()
    RESUMABLE = auto()
    RESTARTABLE = auto()
    REMOVABLE = auto()
    UNFINISHED = auto()  # live, with slots to come

    def includes(self, schedule: AnySchedule) -> bool:
        match self:
            case Scope.ALL:
                return True
            case Scope.LISTED:
                return not schedule.removed
            case Scope.LIVE:
                return schedule.is_live
            case Scope.UNFINISHED:
                return schedule.is_live and not schedule.is_finished
            case Scope.RESTARTABLE:
                return schedule.state in (ScheduleState.CANCELLED, ScheduleState.FINISHED)
            case Scope.REMOVABLE:
                return schedule.source is Source.DYNAMIC and not schedule.removed
            case Scope.PAUSABLE:
                pause = schedule.hold.pause
                return Scope.UNFINISHED.includes(schedule) and not (
                    pause and pause.source is PauseSource.COMMAND
                )
            case Scope.RESUMABLE:
                hold = schedule.hold
                return schedule.is_live and (bool(hold.operator_pauses) or hold.halted_at is not None)


_QUALIFIERS = {
    Scope.LIVE: " that is neither cancelled nor removed",
    Scope.UNFINISHED: " that has slots to come",
    Scope.PAUSABLE: " that is active",
    Scope.RESUMABLE: " that is paused or halted",
    Scope.RESTARTABLE: " that is cancelled or finished",
    Scope.REMOVABLE: " that `add` made",
}


class Selector(Struct, frozen=True):
    """What any of the patterns names and has all the labels. With neither, it selects every schedule."""

    patterns: tuple[str, ...] = ()  # names of schedules, names of jobs, and globs
    labels: Labels = field(default_factory=dict)

    @classmethod
    def of(cls, which: "Selection") -> "Selector":
        return which if isinstance(which, Selector) else cls(() if which is None else (which,))

    @property
    def is_empty(self) -> bool:
        return not (self.patterns or self.labels)

    @property
    def name(self) -> str | None:
        """If it is one plain word, and nothing else."""
        return self.patterns[0] if self.is_plain and len(self.patterns) == 1 else None

    @property
    def is_plain(self) -> bool:
        return not (self.labels or any(map(_is_glob, self.patterns)))

    def __str__(self) -> str:
        """As a command takes it."""
        flags = (word for key, value in self.labels.items() for word in ("-l", f"{key}={value}"))
        return shlex.join([*self.patterns, *flags])


Selection = Selector | str | None
"""Text is one pattern, and None is every schedule."""

EVERY_SCHEDULE = Selector()


class Owner(Struct, frozen=True, kw_only=True):
    """Whose runs are meant: one schedule's, one job's, or with neither, everyone's."""

    schedule: str | None = None
    job: str | None = None


def select(
    db: Database, selector: Selector, scope: Scope = Scope.LISTED, *, jobs_too: bool = True
) -> list[AnySchedule]:
    """As `matching`, but labels or a pattern that select nothing are refused."""
    is_whole = selector.labels or not selector.patterns
    parts = [selector] if is_whole else [Selector((pattern,)) for pattern in selector.patterns]
    selected: dict[str, AnySchedule] = {}
    for part in parts:
        matches = matching(db, part, scope, jobs_too=jobs_too)
        if not (matches or part.is_empty):
            raise nothing_selected(part, scope)
        selected |= {schedule.name: schedule for schedule in matches}
    return list(selected.values())


def nothing_selected(selector: Selector, scope: Scope) -> NotFound:
    return NotFound(
        f"{selector} stands for no schedule{_QUALIFIERS.get(scope, '')}", "`recur status` lists them"
    )


def matching(
    db: Database, selector: Selector, scope: Scope = Scope.LISTED, *, jobs_too: bool = True
) -> list[AnySchedule]:
    """By name. A schedule that is named exactly is selected even if it is out of the scope."""
    if selector.is_empty:
        return list(filter(scope.includes, schedules.every(db)))
    candidates = schedules.named(db, matching_names(db, selector, jobs_too=jobs_too))
    return [each for each in candidates if each.name in selector.patterns or scope.includes(each)]


def first_matching(
    db: Database, selector: Selector, scope: Scope, *, after: str, limit: int
) -> list[AnySchedule]:
    """A page of `matching`: those whose names come after one. It loads little more than it returns."""
    every_name = schedules.names(db) if selector.is_empty else matching_names(db, selector)
    names = sorted(name for name in every_name if name > after)  # a database's collation may differ
    found: list[AnySchedule] = []
    for start in range(0, len(names), limit):
        batch = schedules.named(db, names[start : start + limit])
        found += [each for each in batch if each.name in selector.patterns or scope.includes(each)]
        if len(found) >= limit:
            break
    return sorted(found, key=lambda each: each.name)[:limit]


def matching_names(db: Database, selector: Selector, *, jobs_too: bool = True) -> list[str]:
    """Only a glob without labels has every name read."""
    globs = [pattern for pattern in selector.patterns if _is_glob(pattern)]
    named: set[str] = set()
    for word in (pattern for pattern in selector.patterns if pattern not in globs):
        is_job = jobs_too and _is_only_a_job(db, word)
        named.update(
            each.name for each in (schedules.of_job(db, word) if is_job else [find.schedule(db, word)])
        )
    if selector.labels:
        candidates = labels.schedule_names(db, selector.labels)
    else:
        candidates = schedules.names(db) if globs else sorted(named)
    named.update(_fitting(candidates, globs))
    return [name for name in candidates if not selector.patterns or name in named]


def _is_glob(pattern: str) -> bool:
    return any(sign in pattern for sign in "*?[")


def _fitting(names: Sequence[str], patterns: Sequence[str]) -> set[str]:
    return {name for pattern in patterns for name in fnmatch.filter(names, pattern)}


def whose(db: Database, selector: Selector) -> Whose:
    """The schedules that it selects, even removed ones; and the one-offs, by their jobs and labels."""
    patterns = selector.patterns
    known = (
        jobs.names(db)
        if any(map(_is_glob, patterns))
        else [word for word in patterns if find.has_job(db, word)]
    )
    of_jobs = sorted(_fitting(known, patterns)) if patterns else None
    return Whose(
        schedules=matching_names(db, selector), jobs=of_jobs, labels=labels.rarest_first(db, selector.labels)
    )


def names_of(db: Database, selector: Selector, scope: Scope = Scope.LISTED) -> list[str]:
    """Of its schedules, for a query that takes one at a time."""
    if selector.is_empty:
        raise Invalid("no schedule was named", "give names, globs, or labels")
    return [schedule.name for schedule in select(db, selector, scope)]


def schedules_and_jobs(db: Database, selector: Selector) -> list[str]:
    """Names of either kind. Here a job stands for itself, and not for its schedules."""
    every_job = jobs.named(db, jobs.names(db))
    for word in selector.patterns:
        if not (_is_glob(word) or word in every_job or find.schedule_if_any(db, word)):
            known = [*schedules.names(db), *every_job]
            raise find.no_such("schedule or job", word, known, "`recur status` lists them")
    if selector.is_plain:
        return list(dict.fromkeys(selector.patterns))
    of_jobs = [
        name
        for name, job in every_job.items()
        if (not selector.patterns or _fitting([name], selector.patterns))
        and selector.labels.items() <= (job.labels if job else {}).items()
        and not find.schedule_if_any(db, name)
    ]
    return [*(schedule.name for schedule in matching(db, selector)), *of_jobs]


def split_names(db: Database, words: Sequence[str], *, at_least: int) -> tuple[list[str], list[str]]:
    """The leading names and globs, and the words that follow. A word that begins a time is not a name."""
    for place, word in enumerate(words[at_least:], at_least):
        is_name = _is_glob(word) or find.schedule_if_any(db, word) or find.has_job(db, word)
        if not is_name or _is_time(" ".join(words[place:]), db.now()):
            return list(words[:place]), list(words[place:])
    return list(words), []


def _is_time(text: str, now: Instant) -> bool:
    try:
        read_moment(text, "UTC", now=now)
    except Invalid:
        return False
    return True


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


def is_dedicated(db: Database, queue: str) -> bool:
    return queue in meta.SETTINGS.get(db).dedicated


def selected_runs(
    db: Database,
    selector: Selector,
    *,
    state: RunState | None = None,
    since: Instant | None = None,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[Run]:
    """Newest first."""
    search = partial(runs.history, db, state=state, since=since, before_id=before_id, limit=limit)
    if selector.is_empty:
        return search()
    return newest(run_conditions(db, selector), lambda each: search(among=each), limit)


def run_conditions(db: Database, selector: Selector) -> list[SqlCondition]:
    job = owner_named(db, selector.name).job
    return runs_of_job(job) if job else whose(db, selector).run_conditions()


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


def read_time(
    db: Database, text: str | None, name: str | None, default_zone: str | None = None
) -> Instant | None:
    """A time as a user typed it, in `zone_of` the name."""
    return None if text is None else read_moment(text, zone_of(db, name, default_zone), now=db.now())
