"""The state at one instant: the schedules and jobs that have been looked up, and what providers have told."""

from collections.abc import Iterable
from typing import NamedTuple

from recur.errors import ProviderFailed, Refused
from recur.model.declared import Instant, Job, Keys, Slot, Timing
from recur.model.recorded import Run, Schedule
from recur.rules import merge
from recur.store import jobs, schedules
from recur.store.database import Database


class Question(NamedTuple):
    """What a provider must be asked before a transaction can go on."""

    job: Job
    timing: Timing
    after: Instant
    through: Instant
    at_least: int


class Answer(NamedTuple):
    through: Instant
    slots: list[Slot]
    failure: ProviderFailed | None = None


Topic = tuple[str, int, Instant]
"""A schedule's name and version, and the instant asked after. An answer holds while these stand."""


class View:
    def __init__(self, db: Database, now: Instant, answers: dict[Topic, Answer] | None = None) -> None:
        self.db = db
        self.now = now
        self.answers = answers or {}
        self.questions: dict[Topic, Question] = {}
        self.jobs: dict[str, Keys] = {}
        self._schedules: dict[str, Schedule] = {}

    def remember(self, found: Iterable[Schedule]) -> list[Schedule]:
        """Take in schedules that a query returned, with their jobs."""
        known = [self._schedules.setdefault(schedule.name, schedule) for schedule in found]
        self.load_jobs(schedule.job for schedule in known)
        return known

    def load(self, names: Iterable[str | None], locking: str = "") -> None:
        if wanted := {name for name in names if name and name not in self._schedules}:
            self.remember(schedules.named(self.db, wanted, locking))

    def load_jobs(self, names: Iterable[str]) -> None:
        if wanted := {name for name in names if name not in self.jobs}:
            self.jobs |= jobs.named(self.db, wanted)

    def loaded(self, name: str | None) -> Schedule | None:
        return self._schedules.get(name) if name else None

    def peek(self, name: str | None) -> Schedule | None:
        """To read only: its row is not locked."""
        return self.loaded(name) or next(iter(schedules.named(self.db, [name] if name else [])), None)

    def job(self, name: str, schedule: Schedule | None = None) -> Job:
        """The job as this schedule runs it."""
        if name not in self.jobs:
            self.load_jobs([name])
        return job_of(name, self.jobs.get(name), schedule)

    def job_if_any(self, name: str, schedule: Schedule | None) -> Job:
        """For the end of a run, which must be recorded even if its job is gone or unreadable."""
        try:
            return self.job(name, schedule)
        except Refused:
            return Job()

    def job_for(self, run: Run) -> Job:
        """What its next attempt would be. Its schedule is loaded."""
        schedule = self.loaded(run.schedule)
        return self.job_if_any(schedule.job if schedule else run.job, schedule)


def job_of(name: str, keys: Keys | None, schedule: Schedule | None = None) -> Job:
    if keys is None:
        raise Refused(
            f"the job {name!r} is not in the state", "put it back in the file, and run `recur sync`"
        )
    try:
        if schedule and schedule.job == name:
            keys = merge.job_keys(keys, schedule.job_keys, schedule.overrides)
        return Job.from_keys(keys)
    except (TypeError, ValueError):
        raise Refused(f"the stored job {name!r} can't be read", "run `recur sync` to mend it") from None
