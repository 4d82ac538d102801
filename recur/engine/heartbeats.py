"""Which runners are up, and what becomes of the work of those that are not."""

from collections.abc import Sequence

from msgspec import Struct

from recur.alerts import notices
from recur.engine import complete, restore
from recur.model.alert import AlertKind
from recur.model.cause import Downtime
from recur.model.event import EventKind, Level
from recur.model.outcome import Ending, Outcome
from recur.model.run import Attempt, ProcessRef
from recur.model.runner import Runner, RunnerState
from recur.model.timing import Instant
from recur.store import attempts, hooks, move, runners, runs, wakeup
from recur.store.database import Database
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.units import HOUR, plural
from recur.wording import local, program

SILENT_AFTER_SECONDS = 15
FORGOTTEN_AFTER_SECONDS = HOUR
"""A silent runner that holds no work then counts as stopped."""
SURELY_OVER_SECONDS = 60
"""This long after a job's timeout its supervisor has killed it, on any host that still runs."""


class OpenProcess(Struct, frozen=True, kw_only=True):
    """A process whose end is not yet recorded."""

    ref: ProcessRef
    runner: str  # the one that follows it
    deadline: Instant | None


class StaleRunner(Struct, frozen=True):
    """A runner of another host that has gone silent, with the attempts that may still be alive there."""

    runner: Runner
    attempts: Sequence[Attempt]

    def is_forgotten(self, now: Instant) -> bool:
        is_idle = not self.attempts and self.runner.stopped is None
        return is_idle and now - self.runner.seen > FORGOTTEN_AFTER_SECONDS

    def surely_over(self, now: Instant) -> list[Attempt]:
        return [each for each in self.attempts if each.deadline and now > each.deadline + SURELY_OVER_SECONDS]

    def needs_attention(self, now: Instant) -> bool:
        return not self.runner.told_silent or self.is_forgotten(now) or bool(self.surely_over(now))


def is_dead_here(db: Database, runner_id: str) -> bool:
    """It ran on this host and has ended, so the spool can tell what became of its jobs."""
    is_alive = wakeup.is_alive(db.folder, runner_id)
    return is_alive is False or (is_alive is None and not db.shared)


def state_of(db: Database, runner: Runner, now: Instant) -> RunnerState:
    if runner.stopped is not None or is_dead_here(db, runner.id):
        return RunnerState.STOPPED
    return RunnerState.SILENT if db.shared and now - runner.seen > SILENT_AFTER_SECONDS else RunnerState.UP


def live_runners(db: Database) -> list[Runner]:
    """Those that are keeping the schedules; not temporary ones."""
    now = db.now()
    keepers = (runner for runner in runners.unstopped(db) if runner.keeps_schedules)
    return [runner for runner in keepers if state_of(db, runner, now) is RunnerState.UP]


# A runner's own life


def register(work: UnitOfWork, me: Runner) -> Downtime | None:
    """Returns the downtime that this runner ends, if it ends one."""
    db, downtime = work.db, None
    move.require_unmoved(db)
    restore.reconcile(work, is_final=me.keeps_schedules)
    if not live_runners(db):
        earlier = [each for each in (*runners.unstopped(db), runners.last_stopped(db)) if each]
        last_seen = max((each.stopped or each.seen for each in earlier if each.keeps_schedules), default=None)
        downtime = Downtime(start=last_seen, end=work.now)
    runners.TABLE.put(db, [me])
    if me.keeps_schedules:
        work.emit(EventKind.RUNNER_STARTED, f"runner started on {me.host}, pid {me.pid}", runner=me.id)
    return downtime


def beat(db: Database, me: Runner) -> None:
    with db.writing(exclusive=False):
        mark_seen(db, me, db.now())


def mark_seen(db: Database, me: Runner, now: Instant) -> None:
    me = replace(me, seen=now)
    if runners.by_id(db, [me.id]):
        runners.TABLE.update(db, [me], "seen", "stopped", "told_silent")
    else:  # pruned during a long silence, or the state was restored from a backup
        runners.TABLE.insert(db, [me])


def deregister(work: UnitOfWork, me: Runner, left_running: int) -> None:
    runners.TABLE.update(work.db, [replace(me, seen=work.now, stopped=work.now)], "seen", "stopped")
    if me.keeps_schedules:
        left = f", leaving {plural(left_running, 'job')} for the next to adopt" if left_running else ""
        work.emit(EventKind.RUNNER_STOPPED, f"runner stopped on {me.host}{left}", runner=me.id)


# Dead runners of this host


def open_processes(db: Database) -> list[OpenProcess]:
    processes = [
        OpenProcess(ref=ProcessRef.of(attempt), runner=attempt.runner, deadline=attempt.deadline)
        for attempt in (*attempts.still_open(db), *attempts.released(db))
    ]
    for call in hooks.running(db):
        assert call.key and call.runner
        ref = ProcessRef(call.key, call.run, call.attempt, call)
        processes.append(OpenProcess(ref=ref, runner=call.runner, deadline=call.deadline))
    return processes


def accountable(db: Database) -> set[str]:
    """The ids of the runners that are not known to have ended, or that left work behind."""
    return {runner.id for runner in runners.unstopped(db)} | runners.with_work(db)


def adopt(work: UnitOfWork, me: Runner, dead: set[str]) -> list[OpenProcess]:
    db = work.db
    for runner in runners.unstopped(db):
        if runner.id in dead:
            runners.mark_ended(db, [runner])
            message = f"the runner on {runner.host}, pid {runner.pid}, ended without stopping"
            work.emit(EventKind.RUNNER_LOST, message, level=Level.WARNING, runner=runner.id)
    orphans = [process for process in open_processes(db) if process.runner in dead]
    for runner_id in dead:
        runners.hand_over(db, runner_id, me.id)
    for run in runs.by_id(db, (orphan.ref.run for orphan in orphans if not orphan.ref.hook)).values():
        work.emit_for(run, EventKind.RUN_ADOPTED, "adopted from an earlier runner")
    return orphans


# Silent runners of other hosts


def stale_runners(
    db: Database, now: Instant, silent_after: float = SILENT_AFTER_SECONDS
) -> list[StaleRunner]:
    if not db.shared:
        return []
    silent = [
        runner
        for runner in runners.by_id(db, accountable(db))
        if now - runner.seen > silent_after and not is_dead_here(db, runner.id)
    ]
    still_open = attempts.still_open(db) if silent else []
    return [
        StaleRunner(runner, [each for each in still_open if each.runner == runner.id]) for runner in silent
    ]


def handle_stale_runners(work: UnitOfWork, silent_after: float = SILENT_AFTER_SECONDS) -> None:
    """Their jobs keep their locks, and people are told, until a timeout has surely passed."""
    db, now = work.db, work.now
    for stale in stale_runners(db, now, silent_after):
        runner = stale.runner
        if not runner.told_silent:
            runners.TABLE.update(db, [replace(runner, told_silent=True)], "told_silent")
            _report_silence(work, stale)
        _release_attempts(work, stale.surely_over(now), "its timeout has passed")
        hooks.drop_overdue(db, runner.id, now - SURELY_OVER_SECONDS)
        if stale.is_forgotten(now):
            runners.mark_ended(db, [runner])


def release(work: UnitOfWork, stale: StaleRunner) -> None:
    """Give up on it, and on its work."""
    runner = replace(stale.runner, stopped=stale.runner.seen, told_silent=True)
    _release_attempts(work, stale.attempts, f"{work.actor.name} released it")
    hooks.drop_overdue(work.db, runner.id, float("inf"))
    runners.TABLE.update(work.db, [runner], "stopped", "told_silent")
    message = f"released the silent runner on {runner.host}, and {plural(len(stale.attempts), 'run')}"
    work.emit(EventKind.RUNNER_RELEASED, message, level=Level.WARNING, runner=runner.id)


def _report_silence(work: UnitOfWork, stale: StaleRunner) -> None:
    runner = stale.runner
    since = f"{runner.host} has been silent since {local(runner.seen, 'UTC')}"
    message = f"the runner on {since}, with {plural(len(stale.attempts), 'run')} going"
    level = Level.ERROR if stale.attempts else Level.WARNING
    work.emit(EventKind.RUNNER_SILENT, message, level=level, runner=runner.id)
    advice = f"If the host is gone for good: {program()} runners --release {runner.id}"
    if not stale.attempts:
        body = f"The host {since}. It had no run going.\n\n{advice}"
        notices.send_to_everyone(work, AlertKind.SILENT, f"the runner on {runner.host} is silent", body)
    for run in runs.by_id(work.db, (attempt.run for attempt in stale.attempts)).values():
        body = f"The host {since}. Run {run.id} may still be going there, so it keeps its lock.\n\n{advice}"
        job = work.job_or_default(run.job, work.peek(run.schedule))
        notices.send_alert(
            work, job, AlertKind.SILENT, run.schedule, run.id, f"{run.name} is on a silent host", body
        )


def _release_attempts(work: UnitOfWork, given_up: Sequence[Attempt], why: str) -> None:
    outcomes = [
        (
            ProcessRef.of(attempt),
            Outcome(
                key=attempt.key, ending=Ending.INTERRUPTED, detail=f"{attempt.host} went silent, and {why}"
            ),
        )
        for attempt in given_up
    ]
    complete.record_outcomes(work, outcomes)
    attempts.TABLE.update(work.db, [replace(attempt, released=True) for attempt in given_up], "released")
