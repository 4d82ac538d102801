"""Runners of other hosts that have gone quiet, and the jobs that may still be alive there."""

from recur.errors import NotFound, Refused
from recur.model.declared import Instant
from recur.model.outcome import Ending, Outcome
from recur.model.recorded import Attempt, Runner
from recur.ops.alerts import health
from recur.ops.engine import results
from recur.ops.engine.claim import Ticket
from recur.ops.engine.presence import SILENT_AFTER, accountable, is_dead_here
from recur.ops.shared.change import Change
from recur.ops.shared.session import transaction
from recur.ops.shared.wording import local, name_of
from recur.store import attempts, hooks, runners, runs
from recur.store.database import Database
from recur.units import plural

FORGOTTEN_AFTER = 3600  # a silent runner that holds no work then counts as stopped
SURELY_OVER = 60
"""Seconds past a job's timeout after which its supervisor has killed it, on any host that still runs."""


def stranded(db: Database, now: Instant) -> list[tuple[Runner, list[Attempt]]]:
    """Runners of other hosts that have gone quiet, with the attempts that may still be alive there."""
    if not db.shared:
        return []
    followers = runners.by_id(db, accountable(db))
    quiet = [one for one in followers if now - one.seen > SILENT_AFTER and not is_dead_here(db, one.id)]
    still_open = attempts.still_open(db) if quiet else []
    return [(runner, [attempt for attempt in still_open if attempt.runner == runner.id]) for runner in quiet]


def needs_attention(runner: Runner, left: list[Attempt], now: Instant) -> bool:
    forgotten = not left and runner.stopped is None and now - runner.seen > FORGOTTEN_AFTER
    return not runner.told_silent or forgotten or any(_is_surely_over(attempt, now) for attempt in left)


def attend_to_silent(change: Change) -> None:
    """Their jobs keep their locks, and people are told, until a timeout has surely passed."""
    db = change.db
    for runner, left in stranded(db, change.now):
        if not runner.told_silent:
            runners.TABLE.update(db, [runner._replace(told_silent=True)], "told_silent")
            _tell_of_silence(change, runner, left)
        _release(change, [one for one in left if _is_surely_over(one, change.now)], "its timeout has passed")
        hooks.drop_overdue(db, runner.id, change.now - SURELY_OVER)
        if not left and runner.stopped is None and change.now - runner.seen > FORGOTTEN_AFTER:
            runners.TABLE.update(db, [runner._replace(stopped=runner.seen)], "stopped")


@transaction
def release(change: Change, which: str) -> list[int]:
    """Give up on a silent runner, named by its id or host. Returns the runs that it held."""
    db = change.db
    silent = [pair for pair in stranded(db, change.now) if which in (pair[0].id, pair[0].host)]
    if not silent:
        if any(which in (runner.id, runner.host) for runner in runners.unstopped(db)):
            raise Refused(f"{which} is not silent", "to stop one of its runs: recur cancel ID")
        raise NotFound(f"no silent runner has the id or host {which!r}", "`recur runners` lists them")
    for runner, left in silent:
        _release(change, left, f"{change.actor} released it")
        hooks.drop_overdue(db, runner.id, float("inf"))
        runners.TABLE.update(
            db, [runner._replace(stopped=runner.seen, told_silent=True)], "stopped", "told_silent"
        )
        message = f"released the silent runner on {runner.host}, and {plural(len(left), 'run')}"
        change.emit("runner.released", message, level="warning", runner=runner.id)
    return [attempt.run for _, left in silent for attempt in left]


def _is_surely_over(attempt: Attempt, now: Instant) -> bool:
    return attempt.deadline is not None and now > attempt.deadline + SURELY_OVER


def _tell_of_silence(change: Change, runner: Runner, left: list[Attempt]) -> None:
    since = f"{runner.host} has been silent since {local(runner.seen, 'UTC')}"
    message = f"the runner on {since}, with {plural(len(left), 'run')} going"
    change.emit("runner.silent", message, level="error" if left else "warning", runner=runner.id)
    for run in runs.by_id(change.db, (attempt.run for attempt in left)).values():
        body = (
            f"The host {since}. Run {run.id} may still be going there, so it keeps its lock.\n\n"
            f"If the host is gone for good: recur runners --release {runner.id}"
        )
        job = change.job_if_any(run.job, change.peek(run.schedule))
        health.tell(change, job, "silent", run.schedule, run.id, f"{name_of(run)} is on a silent host", body)


def _release(change: Change, left: list[Attempt], why: str) -> None:
    db = change.db
    endings = [
        (
            Ticket.of(attempt),
            Outcome(attempt.key, Ending.INTERRUPTED, detail=f"{attempt.host} went silent, and {why}"),
        )
        for attempt in left
    ]
    results.record(change, endings)
    attempts.TABLE.update(db, [attempt._replace(released=True) for attempt in left], "released")
