"""Which runners are there, and what becomes of the work of those that are not."""

from typing import Literal, NamedTuple

from recur.model.declared import Instant, Keys
from recur.model.recorded import Runner
from recur.ops.engine.claim import Ticket
from recur.ops.shared.change import Change
from recur.store import attempts, doorbell, hooks, runners, runs
from recur.store.database import Database
from recur.units import plural

Standing = Literal["up", "silent", "stopped"]

HEARTBEAT = 3
SILENT_AFTER = 15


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
    return [one for one in runners.unstopped(db) if one.keeps_schedules and standing(db, one, now) == "up"]


def arrive(change: Change, me: Runner) -> Keys:
    """Register a runner. Returns the downtime that it ends, if it ends one."""
    db = change.db
    absence: Keys = {}
    if not live_runners(db):
        earlier = [
            one for one in (*runners.unstopped(db), runners.last_stopped(db)) if one and one.keeps_schedules
        ]
        absence = {
            "kind": "downtime",
            "from": max((one.stopped or one.seen for one in earlier), default=None),
        }
        absence["to"] = change.now
    runners.TABLE.put(db, [me])
    if me.keeps_schedules:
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
    if me.keeps_schedules:
        left = f", leaving {plural(left_running, 'job')} for the next to adopt" if left_running else ""
        change.emit("runner.stopped", f"runner stopped on {me.host}{left}", runner=me.id)


def in_flight(db: Database) -> list[tuple[str, Orphan]]:
    """Every process whose end is not yet known, with the runner that follows it."""
    found = [
        (attempt.runner, Orphan(Ticket.of(attempt), attempt.deadline))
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
        change.emit_for(run, "adopted", "adopted from an earlier runner")
    return orphans
