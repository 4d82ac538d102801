"""Which runners are there, and what becomes of the work of those that are not."""

from typing import Literal, NamedTuple

from recur.errors import NotFound, Refused
from recur.model.declared import Instant, Keys
from recur.model.outcome import Outcome
from recur.model.recorded import Attempt, Runner
from recur.ops import health, results
from recur.ops.change import Change
from recur.ops.claim import Ticket
from recur.ops.session import transaction
from recur.ops.wording import local, name_of
from recur.store import attempts, doorbell, hooks, runners, runs
from recur.store.database import Database
from recur.units import plural

Standing = Literal["up", "silent", "stopped"]

HEARTBEAT = 3
SILENT_AFTER = 15
FORGOTTEN_AFTER = 3600  # a silent runner that holds no work then counts as stopped
SURELY_OVER = 60
"""Seconds past a job's timeout after which its supervisor has killed it, on any host that still runs."""


class Orphan(NamedTuple):
    ticket: Ticket
    deadline: Instant | None


def is_dead_here(db: Database, runner_id: str) -> bool:
    """It ran on this host and has ended, so the spool can tell what became of its jobs."""
    home = doorbell.is_home(db.folder, runner_id)
    return home is False or (home is None and not db.shared)


def standing(db: Database, runner: Runner, now: Instant) -> Standing:
    if runner.stopped is not None or is_dead_here(db, runner.id):
        return "stopped"
    return "silent" if db.shared and now - runner.seen > SILENT_AFTER else "up"


def live_runners(db: Database) -> list[Runner]:
    """Those that are keeping the schedules; not those started for one triggered run."""
    now = db.now()
    return [
        one for one in runners.unstopped(db) if "only" not in one.serves and standing(db, one, now) == "up"
    ]


def arrive(change: Change, me: Runner) -> Keys:
    """Register a runner. Returns the downtime that it ends, if it ends one."""
    db = change.db
    absence: Keys = {}
    if not live_runners(db):
        earlier = [
            one
            for one in (*runners.unstopped(db), runners.last_stopped(db))
            if one and "only" not in one.serves
        ]
        absence = {
            "kind": "downtime",
            "from": max((one.stopped or one.seen for one in earlier), default=None),
        }
        absence["to"] = change.now
    runners.TABLE.put(db, [me])
    if "only" not in me.serves:
        change.emit("runner.started", f"runner started on {me.host}, pid {me.pid}", runner=me.id)
    return absence


def beat(db: Database, me: Runner) -> None:
    with db.writing(alone=False):
        now = me._replace(seen=db.now())
        if runners.by_id(db, [me.id]):
            runners.TABLE.update(db, [now], "seen", "stopped", "told_silent")
        else:  # pruned during a long silence, or the state was restored from a backup
            runners.TABLE.insert(db, [now])


def leave(change: Change, me: Runner, left_running: int) -> None:
    runners.TABLE.update(change.db, [me._replace(seen=change.now, stopped=change.now)], "seen", "stopped")
    if "only" not in me.serves:
        left = f", leaving {plural(left_running, 'job')} for the next to adopt" if left_running else ""
        change.emit("runner.stopped", f"runner stopped on {me.host}{left}", runner=me.id)


def in_flight(db: Database) -> list[tuple[str, Orphan]]:
    """Every process whose end is not yet known, with the runner that follows it."""
    found = [
        (attempt.runner, Orphan(Ticket(attempt.key, attempt.run, attempt.number), attempt.deadline))
        for attempt in (*attempts.still_open(db), *attempts.released(db))
    ]
    for call in hooks.running(db):
        assert call.key and call.runner
        found.append((call.runner, Orphan(Ticket(call.key, call.run, call.attempt, call), call.deadline)))
    return found


def accountable(db: Database) -> set[str]:
    """The ids of the runners that are not known to have ended, or that left work behind."""
    return {runner.id for runner in runners.unstopped(db)} | runners.with_work(db)


def adopt(change: Change, me: Runner, dead: set[str]) -> list[Orphan]:
    db = change.db
    for runner in runners.unstopped(db):
        if runner.id in dead:
            runners.TABLE.update(db, [runner._replace(stopped=runner.seen)], "stopped")
            message = f"the runner on {runner.host}, pid {runner.pid}, ended without stopping"
            change.emit("runner.lost", message, level="warning", runner=runner.id)
    orphans = [orphan for runner_id, orphan in in_flight(db) if runner_id in dead]
    for runner_id in dead:
        runners.hand_over(db, runner_id, me.id)
    for run in runs.by_id(db, (ticket.run for ticket, _ in orphans if not ticket.hook)).values():
        change.emit("run.adopted", f"run {run.id} adopted from an earlier runner", run.schedule, run.id)
    return orphans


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
            Ticket(attempt.key, attempt.run, attempt.number),
            Outcome(attempt.key, "interrupted", detail=f"{attempt.host} went silent, and {why}"),
        )
        for attempt in left
    ]
    results.record(change, endings)
    attempts.TABLE.update(db, [attempt._replace(released=True) for attempt in left], "released")
