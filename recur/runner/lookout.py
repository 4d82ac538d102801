"""Alerts for problems that no event marks, such as a hung run. A runner looks for them as `status` does."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from recur.alerts import notices
from recur.model.alert import AlertKind
from recur.model.event import Actor, Event, EventKind, Level
from recur.model.problem import Problem, ProblemKind
from recur.model.timing import Instant
from recur.model.trouble import Episode
from recur.queries import health
from recur.render.problems import problem_cause, problem_fix
from recur.store import alerts, dependents, trouble
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot, UnitOfWork, unit_of_work
from recur.structs import replace
from recur.units import DAY, HOUR, MINUTE, format_duration
from recur.wording import program

_SHORTEST_PAUSE_SECONDS = 5  # between looks
_QUIET_PAUSE_SECONDS = MINUTE
_LONGEST_PAUSE_SECONDS = 5 * MINUTE
_LONGEST_THOROUGH_PAUSE_SECONDS = HOUR
_MOST_CPU_SHARE = 0.002  # a large state is looked at less often


class _Notice(Struct, frozen=True):
    """For one kind of problem. The phrases follow the name of its schedule or job, or "the state"."""

    begun: str
    ended: str
    after_seconds: float = 0  # for what often passes by itself, as in a deploy or a restart


# The other kinds are reported where they arise, in `alerts/` and `engine/heartbeats.py`.
_NOTICES: Mapping[str, _Notice] = {
    ProblemKind.HUNG: _Notice("is hung", "is no longer hung"),
    ProblemKind.STARVED: _Notice("is starved", "is no longer starved"),
    ProblemKind.BLOCKED: _Notice("is blocked", "is no longer blocked"),
    ProblemKind.RETRYING: _Notice("keeps retrying", "is no longer retrying"),
    ProblemKind.UNKILLABLE: _Notice("has a process that can't be killed", "has no unkillable process left"),
    ProblemKind.HOLIDAYS: _Notice("is running out of holidays", "has its holidays again"),
    ProblemKind.CLOCK: _Notice("was left in the future", "is no longer in the future"),
    ProblemKind.LATE: _Notice("is late", "is no longer late", MINUTE),
    ProblemKind.UNSERVED: _Notice("has no runner for its queue", "no longer lacks a runner", MINUTE),
    ProblemKind.SYNC_REFUSED: _Notice("could not be synced", "is synced again"),
    ProblemKind.FILE_DIFFERS: _Notice("has a runner with another file", "has one file again", 5 * MINUTE),
    ProblemKind.ALERTS: _Notice("has undelivered alerts", "has no undelivered alerts left", 15 * MINUTE),
}


class _Change(Struct, frozen=True):
    episode: Episode  # with no id if it has just begun
    problem: Problem | None  # None if it is over


class LookResult(Struct, frozen=True, kw_only=True):
    events: list[Event]
    has_problems: bool


class Lookout:
    """Decides when to look: often while something may be wrong, and otherwise a minute after a step.

    An idle runner is never woken for it. Its timers are on the monotonic clock.
    """

    def __init__(self, db: Database, actor: Actor) -> None:
        self._db = db
        self._actor = actor
        self._looked_at = self._thorough_at = -math.inf
        self._shortest_pause: float = _SHORTEST_PAUSE_SECONDS
        self._thorough_pause: float = 0
        self._going: set[str] = set()  # the keys of the processes at the last step
        self._has_problems = self._is_suspicious = self._is_look_owed = False

    def note_sync(self) -> None:
        self._is_suspicious, self._thorough_at = True, -math.inf

    def after_step(self, events: Iterable[Event], going: set[str]) -> list[Event]:
        """Look, if it is time. Returns the events of that."""
        has_lasting_job, self._going = not going.isdisjoint(self._going), going
        has_warning = any(event.level is not Level.INFO for event in events)
        self._is_suspicious |= has_lasting_job or has_warning or self._has_problems
        self._is_look_owed = True
        return self._look() if self.seconds_to_next_look() <= 0 else []

    def seconds_to_next_look(self) -> float:
        pause = max(self._shortest_pause, 0 if self._is_suspicious else _QUIET_PAUSE_SECONDS)
        return self._looked_at + pause - time.monotonic() if self._is_look_owed else math.inf

    def _look(self) -> list[Event]:
        now, cpu_before = time.monotonic(), time.thread_time()
        is_first, is_thorough = self._looked_at == -math.inf, now >= self._thorough_at + self._thorough_pause
        self._looked_at, self._is_suspicious = now, False
        result = look(self._db, self._actor, is_thorough=is_thorough)
        self._has_problems = result.has_problems
        self._is_look_owed = bool(self._going) or result.has_problems  # time alone may change those
        self._thorough_at = now if is_thorough else self._thorough_at
        if not (is_first or result.events):  # those also pay for imports, or for writing
            self._pace(time.thread_time() - cpu_before, was_thorough=is_thorough)
        return result.events

    def _pace(self, cpu_seconds: float, *, was_thorough: bool) -> None:
        affordable = cpu_seconds / _MOST_CPU_SHARE
        if was_thorough:
            self._thorough_pause = min(affordable, _LONGEST_THOROUGH_PAUSE_SECONDS)
        if not was_thorough or affordable < self._shortest_pause:
            self._shortest_pause = min(max(affordable, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)


def look(db: Database, actor: Actor, *, is_thorough: bool = True) -> LookResult:
    """Tell of each problem that has begun, lasted a day or ended. It writes only if one has.

    Only a thorough look reads every schedule, which it takes to find `holidays`, `clock` and skipped slots.
    """
    with db.reading():
        episodes = trouble.EPISODES.select(db, "")
        if not any(_changes(Snapshot(db, db.now()), episodes, is_thorough=is_thorough)):
            return LookResult(events=[], has_problems=bool(episodes))
    with unit_of_work(db, actor) as work:  # another runner may have seen the same
        for change in list(_changes(work, trouble.EPISODES.select(db, ""), is_thorough=is_thorough)):
            _apply(work, change)
    return LookResult(events=work.events, has_problems=True)


def _changes(snapshot: Snapshot, episodes: list[Episode], *, is_thorough: bool) -> Iterator[_Change]:
    now = snapshot.now
    stored = {(episode.kind, episode.schedule, episode.job): episode for episode in episodes}
    watched = {episode.schedule for episode in episodes if episode.schedule}
    current: dict[tuple[str, str | None, str | None], Problem] = {}
    for schedule, job, problem in health.unmarked_problems(snapshot, watched, is_thorough=is_thorough):
        if problem.kind in _NOTICES:
            current.setdefault((problem.kind, schedule, job), problem)
    for (kind, schedule, job), problem in current.items():
        episode = stored.pop((kind, schedule, job), Episode(kind=kind, schedule=schedule, job=job, since=now))
        if not episode.id or _is_alert_due(episode, now):
            yield _Change(episode, problem)
    yield from (_Change(episode, None) for episode in stored.values())


def _is_alert_due(episode: Episode, now: Instant) -> bool:
    if episode.alerted_at is None:
        return abs(now - episode.since) >= _NOTICES[episode.kind].after_seconds
    return abs(now - episode.alerted_at) >= DAY


def _apply(work: UnitOfWork, change: _Change) -> None:
    episode, problem = change.episode, change.problem
    if problem is None:
        trouble.EPISODES.delete(work.db, [episode])
        if episode.alerted_at is not None:
            _report_end(work, episode)
        return
    if _is_alert_due(episode, work.now):
        _report(work, episode, problem)
        episode = replace(episode, alerted_at=work.now)
    if episode.id:
        trouble.EPISODES.update(work.db, [episode], "alerted_at")
    else:
        trouble.EPISODES.add(work.db, [episode])


def _report(work: UnitOfWork, episode: Episode, problem: Problem) -> None:
    schedule, run = work.peek(episode.schedule), getattr(problem, "run", None)
    cause = problem_cause(problem, work.now, schedule.zone if schedule else "UTC")
    title = f"{_subject(episode)} {_NOTICES[episode.kind].begun}"
    body = f"{f'{schedule.name}: ' if schedule else ''}{cause}\n\nTo fix it: {problem_fix(problem)}"
    if episode.alerted_at is None:
        message = cause if episode.schedule or episode.job else title  # the state's causes are logged already
        work.emit(
            EventKind.TROUBLE_BEGAN,
            message,
            episode.schedule,
            run,
            Level.ERROR,
            episode.job,
            trouble=episode.kind,
        )
        _send(work, episode, AlertKind(episode.kind), run, title, body)
    else:
        _send(work, episode, AlertKind.REMINDER, run, f"{title}, after {_age(work, episode)}", body)


def _report_end(work: UnitOfWork, episode: Episode) -> None:
    phrase = _NOTICES[episode.kind].ended
    title = f"{_subject(episode)} {phrase}"
    work.emit(
        EventKind.TROUBLE_ENDED,
        phrase if episode.schedule else title,
        episode.schedule,
        of_job=episode.job,
        trouble=episode.kind,
    )
    body = f"It was noticed {_age(work, episode)} ago."
    if episode.kind == ProblemKind.BLOCKED and dependents.has_blocked_slots(work.db, episode.schedule or ""):
        body += f"\n\nEarlier slots are still blocked. To repair those: {program()} gaps {episode.schedule}"
    _send(work, episode, AlertKind.RECOVERED, None, title, body)


def _send(
    work: UnitOfWork, episode: Episode, kind: AlertKind, run: int | None, title: str, body: str
) -> None:
    schedule = work.peek(episode.schedule)
    if name := schedule.job if schedule else episode.job:
        notices.send_alert(
            work, work.job_or_default(name, schedule), kind, episode.schedule, run, title, body
        )
    else:
        failing = alerts.failing_channels(work.db) if episode.kind == ProblemKind.ALERTS else ()
        notices.send_to_everyone(work, kind, title, body, except_channels=failing)


def _subject(episode: Episode) -> str:
    return episode.schedule or episode.job or "the state"


def _age(work: UnitOfWork, episode: Episode) -> str:
    return format_duration(abs(work.now - episode.since), parts=2)
