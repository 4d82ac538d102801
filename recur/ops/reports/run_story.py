"""How a run has fared, or what it waits for, in sentences."""

from typing import NamedTuple

from recur.model.declared import Instant, Job
from recur.model.recorded import Attempt, Run, Schedule
from recur.ops.alerts import health
from recur.ops.engine import presence
from recur.ops.reports import repairs, unrun
from recur.ops.reports.gaps import cancelled_how
from recur.ops.shared.view import View
from recur.ops.shared.wording import ending, local, name_of, printable, relative
from recur.store import accounts, attempts, meta, runners, runs
from recur.store.database import Database
from recur.units import format_duration, plural


class Fate(NamedTuple):
    kind: str  # a run's state, a range's reason, or: owed, upcoming, pruned, before
    sentences: list[str]
    command: str | None = None  # that repairs it
    run: Run | None = None  # its own, or the one that stands for it
    output: str = ""  # the end of a failure's


class RunTeller:
    def __init__(self, db: Database, schedule: Schedule, now: Instant) -> None:
        self._db = db
        self._schedule = schedule
        self._now = now

    def story(self, run: Run) -> Fate:
        """How a run has fared, whichever slot it is told for."""
        last = attempts.get(self._db, run.id, run.attempts)
        if run.state == "pending":
            return self._waiting(run, last)
        if last and run.state == "running":
            return self._running(run, last)
        if last and run.state == "succeeded":
            return Fate(run.state, [f"{self._attempted(last, 'succeeded')}."], None, run)
        if last and run.state == "failed":
            sentences = [f"{self._attempted(last, 'failed')} ({printable(ending(last))})."]
            if last.released:
                sentences.append(
                    f"Its true end is unknown: check on {printable(last.host)} before a requeue."
                )
            fate = Fate(run.state, sentences, None, run, self._tail(last))
        elif run.state == "skipped":
            fate = Fate(
                run.state, [f"Run {run.id} was skipped: {self._other(run.blocker)} had not ended."], None, run
            )
        else:
            fate = Fate(run.state, [self._cancelled(run, last)], None, run)
        return self._repaired(fate, run.series, repairs.requeue(self._db, self._schedule, [run]))

    def _waiting(self, run: Run, last: Attempt | None) -> Fate:
        db, command, sentences, output = self._db, None, [], ""
        if last and run.attempts > run.renewed:
            sentences.append(f"Attempt {last.number} of run {run.id} failed ({printable(ending(last))}).")
            output = self._tail(last)
        elif last:
            sentences.append(f"Run {run.id} was requeued at {self._local(run.ready)}.")
        live, limit = presence.live_runners(db), meta.settings(db).queues.get(run.queue)
        absent = unrun.no_runner([one for one in live if run.host in (None, one.host)], run.queue)
        if run.line == "held":
            pause = unrun.pause_of(self._schedule)
            wait, command = f"is held: {pause.words}", pause.command
        elif run.line == "waiting":
            ahead = self._other(runs.line_ups(db, [run.lock])[run.lock].first)
            wait = f"waits for the lock {run.lock!r}, behind {ahead}"
        elif run.ready > self._now:
            wait = f"will be tried again at {self._local(run.ready)}, {relative(run.ready, self._now)}"
        elif absent:
            wait = "is ready to start"
        elif limit is not None and runs.running_in(db, run.queue) >= limit:
            wait = f"waits for room in the queue {run.queue}, which allows {plural(limit, 'run')} at a time"
        else:
            wait = "starts as soon as its runner has room"
        if absent and not command:
            wait += f", but {absent.words}" + (f" on {printable(run.host)}" if run.host else "")
            command = absent.command
        sentences.append(f"{'It' if sentences else f'Run {run.id}'} {wait}.")
        return Fate(run.state, sentences, command, run, output)

    def _running(self, run: Run, last: Attempt) -> Fate:
        db, now, host, command = self._db, self._now, printable(last.host), None
        sentences = [f"{self._started(last)}, {relative(last.started, now)}."]
        sentences += ["It has been asked to stop."] if run.stop else []
        follower = next(iter(runners.by_id(db, [last.runner])), None)
        standing = presence.standing(db, follower, now) if follower else "stopped"
        if follower and standing == "silent":
            sentences.append(
                f"{host} has been silent since {self._local(follower.seen)}, so the run may have stopped. "
                "It keeps its lock; release it only if the host is gone for good."
            )
            command = f"recur runners --release {follower.id}"
        elif standing == "stopped":
            sentences.append(f"Its runner has stopped; the next one on {host} will record how it ends.")
            command = "recur run"
        return Fate(run.state, sentences, command, run)

    def _cancelled(self, run: Run, last: Attempt | None) -> str:
        event = accounts.cancellation_of(self._db, run) if run.reason == "cancelled" else None
        how = cancelled_how(run) + (f" by {printable(event.actor)}" if event else "")
        how += ", along with its series," if event and event.run is None else ""
        stage = ", before it started" if last is None else ""
        return f"Run {run.id} was {how} at {self._local(run.ended or 0)}{stage}."

    def _started(self, attempt: Attempt) -> str:
        which = f"Attempt {attempt.number} of run" if attempt.number > 1 else "Run"
        return f"{which} {attempt.run} started on {printable(attempt.host)} at {self._local(attempt.started)}"

    def _attempted(self, attempt: Attempt, result: str) -> str:
        seconds = (attempt.ended or self._now) - attempt.started
        took = f"after {format_duration(seconds, parts=2)}" if seconds >= 1 else "within a second"
        return f"{self._started(attempt)}, and {result} {took}"

    def _other(self, run_id: int | None) -> str:
        other = runs.get(self._db, run_id or 0)
        is_foreign = other and other.schedule != self._schedule.name
        return f"run {run_id}" + (f" (of {name_of(other)})" if other and is_foreign else "")

    def _repaired(self, fate: Fate, series: int, command: str) -> Fate:
        if obstacle := repairs.obstacle(self._schedule, series):
            return fate._replace(sentences=[*fate.sentences, f"That is beyond repair, since {obstacle}."])
        return fate._replace(command=command)

    def _tail(self, attempt: Attempt) -> str:
        return health.tail_of(attempts.output(self._db, attempt.run, attempt.number), self._job())

    def _job(self) -> Job:
        return View(self._db, self._now).job_if_any(self._schedule.job, self._schedule)

    def _local(self, instant: Instant) -> str:
        return local(instant, self._schedule.zone)
