"""Gathers the facts by which `rules/health.py` judges runs and hooks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import takewhile

from recur.engine.holds import holds_one_offs
from recur.errors import Invalid
from recur.model.job import DEFAULT_QUEUE
from recur.model.run import LockState, Reason, Run, RunState
from recur.model.schedule import AnySchedule, Schedule
from recur.model.timing import Instant
from recur.model.trouble import Failure
from recur.rules.health import (
    HUNG_AFTER_SLOTS,
    STARVED_SECONDS,
    Failed,
    Retried,
    RunFacts,
    Running,
    Skips,
    Waiting,
    outlasts_its_slots,
)
from recur.store import meta, one_offs, runs, trouble
from recur.store.unit_of_work import Snapshot
from recur.timing.timeline import timeline
from recur.units import HOUR

_RECENT_RUNS = 20


class RunSurvey:
    """One look at the runs that are going, or have waited long. Its cost does not grow with the history."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._db = db = snapshot.db
        self._started = trouble.running_without_timeout(db)
        self.queues = [DEFAULT_QUEUE, *meta.SETTINGS.get(db).queues]
        waiting = trouble.first_in_line(db, self.queues, snapshot.now - STARVED_SECONDS)
        booked = [run for queue in self.queues if (run := one_offs.first_due(db, queue, snapshot.now))]
        if booked and holds_one_offs(snapshot):
            booked = []
        self._waiting_runs = {run.id: run for run in (*waiting, *booked)}
        self._retried = trouble.retried_since(db, snapshot.now - HOUR)
        self._runs: dict[str | None, list[Run]] = defaultdict(list)  # by schedule
        for run in (runs.by_id(db, {*self._started, *self._retried}) | self._waiting_runs).values():
            self._runs[run.schedule].append(run)

    @property
    def schedules(self) -> set[str]:
        """Those that have such a run."""
        return {name for name in self._runs if name}

    def of_schedules(self, selected: Mapping[str, AnySchedule]) -> dict[str, RunFacts]:
        """By name, for those that have any."""
        failures: dict[str | None, list[tuple[Failure, int]]] = defaultdict(list)
        for failure in trouble.failures_of(self._db, selected.keys() & self._with_failures):
            failures[failure.schedule].append((failure, 1))
        skipping = {name for name, schedule in selected.items() if _was_last_skipped(schedule)}
        return {
            name: self._facts(self._runs.get(name, []), failures[name], selected[name])
            for name in selected.keys() & {*self._runs, *failures, *skipping}
        }

    def of_jobs(self, having: Mapping[str, str] = {}, *, with_failures: bool = True) -> dict[str, RunFacts]:
        """By job, of the runs that have no schedule, and have these labels."""
        unfinished: dict[str, list[Run]] = defaultdict(list)
        for run in self._runs.get(None, []):
            if having.items() <= (run.labels or {}).items():
                unfinished[run.job].append(run)
        failures: dict[str, list[tuple[Failure, int]]] = defaultdict(list)
        for failure, count in trouble.failures_of_jobs(self._db, having) if with_failures else ():
            failures[failure.job].append((failure, count))
        return {
            job: self._facts(unfinished[job], failures[job], None) for job in sorted({*unfinished, *failures})
        }

    @cached_property
    def _with_failures(self) -> set[str]:
        return set(trouble.with_failures(self._db))

    def _facts(
        self, unfinished: list[Run], failures: list[tuple[Failure, int]], schedule: AnySchedule | None
    ) -> RunFacts:
        return RunFacts(
            running=[self._running(run, schedule) for run in unfinished if run.id in self._started],
            waiting=[self._waiting(run) for run in unfinished if run.id in self._waiting_runs],
            retried=[self._retrying(run, schedule) for run in unfinished if run.id in self._retried],
            skips=self._skips(schedule) if schedule and _was_last_skipped(schedule) else None,
            failed=list(self._failed(failures, schedule)),
        )

    def _running(self, run: Run, schedule: AnySchedule | None) -> Running:
        since, replaced = self._started[run.id], self._replaced_before(run, schedule)
        if len(replaced) < HUNG_AFTER_SLOTS:
            replaced = []
        since = replaced[-1].created if replaced else since
        later_slots = self._slots_since(schedule, since)
        running = partial(Running, run=run, since=since, later_slots=later_slots, replaced=len(replaced))
        if not outlasts_its_slots(running(), self._snapshot.now):
            return running()  # so its history need not be read
        return running(longest_success=trouble.longest_success(self._db, run, _RECENT_RUNS))

    def _replaced_before(self, run: Run, schedule: AnySchedule | None) -> list[Run]:
        """The runs just before it that `overlap: replace` stopped, newest first."""
        if not schedule or schedule.health.recent[-1:] != (RunState.CANCELLED,):
            return []
        earlier = runs.history(self._db, schedule=schedule.name, before_id=run.id, limit=_RECENT_RUNS)
        return list(takewhile(lambda other: other.reason is Reason.REPLACED, earlier))

    def _retrying(self, run: Run, schedule: AnySchedule | None) -> Retried:
        since = self._retried[run.id]
        return Retried(run=run, since=since, later_slots=self._slots_since(schedule, since))

    def _skips(self, schedule: AnySchedule) -> Skips | None:
        last = trouble.last_with_its_turn(self._db, schedule.name)
        if last and last.is_unfinished:
            return None  # later ones were skipped behind it, and it is judged for itself
        health, series = schedule.health, schedule.series
        ended_after = max((last and last.ended) or 0, health.last_success_at or 0, series.started_at)
        count, newest_id, since = trouble.overlap_skips(
            self._db, schedule.name, last.id if last else 0, ended_after
        )
        newest = runs.get(self._db, newest_id) if count else None
        return Skips(newest=newest, count=count, since=since) if newest else None

    def _slots_since(self, owner: AnySchedule | None, since: Instant) -> int:
        """It counts no further than it takes to tell a hang."""
        schedule = self._snapshot.peek(owner.root) if owner and owner.root else owner
        if not isinstance(schedule, Schedule):
            return 0
        now, count = self._snapshot.now, 0
        try:
            slots = (
                None if schedule.timing.provider or schedule.timing.is_reboot else timeline(schedule.timing)
            )
        except Invalid:
            return 0  # it is broken, though no runner has found that out yet
        while count < HUNG_AFTER_SLOTS:
            slot = slots.after(since) if slots else self._provided_after(schedule, since)
            if slot is None or slot > now:
                break
            since, count = slot, count + 1
        return count

    def _provided_after(self, schedule: Schedule, instant: Instant) -> Instant | None:
        """A provider's slots are known only by their runs, and by the cursor."""
        if run := runs.after(self._db, schedule.name, schedule.series.number, instant):
            return run.slot
        return schedule.next_run if (schedule.next_run or 0) > instant else None

    def _waiting(self, run: Run) -> Waiting:
        queues = runs.lock_queues(self._db, [run.lock]) if run.lock_state is LockState.WAITING else {}
        holder = runs.get(self._db, queues[run.lock].first) if queues else None
        if holder is None:
            return Waiting(run=run)
        condition = self._snapshot.job_or_default(holder.job, self._snapshot.peek(holder.schedule)).only_if
        return Waiting(run=run, behind=holder, is_behind_condition=bool(condition and condition.wait))

    def _failed(self, failures: list[tuple[Failure, int]], schedule: AnySchedule | None) -> Iterator[Failed]:
        """Less those of a job, or a hook, that the file no longer has."""
        for failure, count in failures:
            job = self._snapshot.job_or_default(schedule.job if schedule else failure.job, schedule)
            if job.hook(failure.hook) if failure.hook else job.command or job.call:
                run = None if failure.hook else runs.get(self._db, failure.run)
                yield Failed(failure=failure, count=count, is_requeued=bool(run and run.is_unfinished))


def _was_last_skipped(schedule: AnySchedule) -> bool:
    """A sign that costs nothing to read. A run that its condition skipped gives it too."""
    return schedule.health.recent[-1:] == (RunState.SKIPPED,)
