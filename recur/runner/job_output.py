"""Copying jobs' output to the runner's log. Hooks' output may hold their secrets, so it is never copied."""

import time
from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from recur.alerts.notices import tail_of
from recur.model.event import Event, EventKind
from recur.model.job import Job
from recur.model.outcome import Outcome
from recur.model.run import ProcessRef, Run
from recur.process.spool import read_output
from recur.render.lines import LineReader
from recur.runner.log import Log
from recur.runner.options import JobOutput
from recur.store import runs
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot

Ended = Sequence[tuple[ProcessRef, Outcome]]

_POLL_SECONDS = 0.1
_FAILURES = (EventKind.RUN_FAILED, EventKind.RUN_RETRYING)


class OutputCopier:
    """Copies nothing. Only `before_step` and `follow` read the state, so only they can fail."""

    def __init__(self, db: Database, log: Log) -> None:
        self._db = db
        self._log = log

    def before_step(self, ended: Ended) -> None:
        """The step is to record these ends."""

    def after_step(self, ended: Ended, events: Sequence[Event]) -> None:
        """It has committed them, with these events, which are yet to be logged."""

    def follow(self, refs: Iterable[ProcessRef]) -> None:
        """These processes are going."""

    def poll(self) -> float | None:
        """Returns the seconds after which to call this again, if there is anything to watch."""
        return None


class FailureCopier(OutputCopier):
    """The end of each failed attempt's output, as an alert quotes it."""

    def __init__(self, db: Database, log: Log) -> None:
        super().__init__(db, log)
        self._unsuccessful: list[tuple[ProcessRef, Outcome, Run, Job]] = []

    def before_step(self, ended: Ended) -> None:
        self._unsuccessful = []
        wanted = [(ref, end) for ref, end in ended if not end.succeeded and end.output.size and not ref.hook]
        if not wanted:
            return
        their_runs = runs.by_id(self._db, (ref.run for ref, _ in wanted))
        snapshot = Snapshot(self._db, self._db.now())
        snapshot.load(run.schedule for run in their_runs.values())
        for ref, outcome in wanted:
            if run := their_runs.get(ref.run):
                job = snapshot.job_or_default(run.job, snapshot.loaded(run.schedule))
                self._unsuccessful.append((ref, outcome, run, job))

    def after_step(self, ended: Ended, events: Sequence[Event]) -> None:
        if self._unsuccessful:
            failed = {event.run for event in events if event.kind in _FAILURES}  # and not cancelled
            for ref, outcome, run, job in self._unsuccessful:
                if run.id in failed:
                    self._log.job_output(run, ref.attempt, tail_of(outcome.output, job).splitlines())
            self._unsuccessful = []


class _Followed(Struct, frozen=True):
    ref: ProcessRef
    run: Run
    reader: LineReader = field(default_factory=LineReader)


class LiveCopier(OutputCopier):
    """Every line, from the spool. A job never writes to the log itself, so it can't wait for the reader."""

    def __init__(self, db: Database, log: Log) -> None:
        super().__init__(db, log)
        self._followed: dict[str, _Followed] = {}
        self._poll_at = 0.0

    def before_step(self, ended: Ended) -> None:
        self.follow(ref for ref, _ in ended)

    def after_step(self, ended: Ended, events: Sequence[Event]) -> None:
        for ref, outcome in ended:
            if attempt := self._followed.pop(ref.key, None):
                self._log.job_output(
                    attempt.run, ref.attempt, attempt.reader.take(outcome.output, ended=True)
                )

    def follow(self, refs: Iterable[ProcessRef]) -> None:
        if new := [ref for ref in refs if ref.key not in self._followed and not ref.hook]:
            their_runs = runs.by_id(self._db, (ref.run for ref in new))
            self._followed |= {
                ref.key: _Followed(ref, their_runs[ref.run]) for ref in new if ref.run in their_runs
            }

    def poll(self) -> float | None:
        if not self._followed:
            return None
        if time.monotonic() >= self._poll_at:
            for attempt in list(self._followed.values()):
                if self._log.is_behind:
                    break  # the spool keeps it meanwhile
                ref, reader = attempt.ref, attempt.reader
                if output := read_output(self._db.spool, ref.owner, ref.key, at_least=reader.offset + 1):
                    self._log.job_output(attempt.run, ref.attempt, reader.take(output, ended=False))
                    self._followed[ref.key] = self._followed.pop(ref.key)  # the others go first next time
            self._poll_at = time.monotonic() + _POLL_SECONDS
        return max(self._poll_at - time.monotonic(), 0)


def choose_copier(wanted: JobOutput, db: Database, log: Log) -> OutputCopier:
    copiers = {JobOutput.ALL: LiveCopier, JobOutput.FAILED: FailureCopier, JobOutput.NONE: OutputCopier}
    return copiers[wanted](db, log)
