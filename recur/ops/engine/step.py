"""One step of a runner: a single transaction that records ends, settles due slots and claims work.

It reads the state's clock once and starts no process, so a test can drive it by hand.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from recur.model.declared import Instant, Job, Keys
from recur.model.outcome import Outcome
from recur.model.recorded import Event, Runner
from recur.ops.engine import claim, results, retention
from recur.ops.engine.boot import owe_boot_runs
from recur.ops.engine.claim import Order, Ticket
from recur.ops.engine.settle import settle
from recur.ops.shared.change import Answer, Change, Question, Topic, changing
from recur.store import alerts, attempts, meta, runners, runs, schedules, schema
from recur.store.database import Database
from recur.timing.timeline import timeline_of

BATCH = 100
"""Slots and starts in one transaction."""


class Scope(NamedTuple):
    """What a runner is taking on. The default is everything."""

    settles: bool = True
    starts: bool = True
    hooks: bool = True
    through: Instant | None = None  # no slot later than this
    lock: str | None = None  # only runs under this lock


class Step(NamedTuple):
    now: Instant
    orders: list[Order]
    stops: list[str]  # the keys of processes to stop
    questions: dict[Topic, Question]
    events: list[Event]
    more: bool  # there is more to do at once
    is_full: bool  # nothing more can start here until a run ends
    contended: bool  # another runner held something that we wanted


class Agenda(NamedTuple):
    """When there is next something to do, of each kind."""

    slot: Instant | None
    retry: Instant | None
    alert: Instant | None
    pruning: Instant
    has_peers: bool


def actor_of(runner: Runner) -> str:
    return f"runner@{runner.host}"


def step(
    db: Database,
    me: Runner,
    new_key: Callable[[], str],
    *,
    ended: Sequence[tuple[Ticket, Outcome]] = (),
    running: int = 0,
    answers: dict[Topic, Answer] | None = None,
    absence: Keys | None = None,
    scope: Scope = Scope(),  # noqa: B008
    batch: int = BATCH,
    as_of: Instant = 0,
) -> Step:
    """`running` counts this runner's attempts that have not ended.

    With `as_of` a moment ahead, the step is taken as if it were then, and its orders must wait until it is.
    """
    with changing(db, actor_of(me), answers, alone=False, not_before=as_of) as change:
        schema.require_known(db, meta.get(db, "format"))
        settings = meta.settings(db)
        results.record(change, ended)
        change.flush()

        more, settled, claimed = False, True, True
        if scope.settles:
            through = min(change.now, scope.through or change.now)
            due = schedules.due_by(db, through, me.queues, batch, db.skip_locked)
            more = len(due) == batch
            answered = {name for name, _, _ in change.answers} - {schedule.name for schedule in due}
            heard = schedules.named(db, answered, db.skip_locked)
            settled = len(heard) == len(answered)
            if due or heard:
                settled &= settle(change, due + heard, through, absence or {})
                change.flush()

        orders: list[Order] = []
        room = min(settings.concurrency - running, batch)
        if scope.starts and room > 0:
            orders, claimed = claim.claim_runs(change, me, settings, room, new_key, scope.lock)
            more |= len(orders) == batch
            change.flush()
        hooks = claim.claim_hooks(change, me, settings, batch, new_key) if scope.hooks else []
        stops = attempts.to_stop(db, me.id) if running else []
        if change.events:
            runners.TABLE.update(db, [me._replace(seen=change.now)], "seen")
    contended = not (settled and claimed)
    more = (more and not contended) or len(hooks) == batch
    is_full = running + len(orders) >= settings.concurrency
    return Step(change.now, orders + hooks, stops, change.questions, change.events, more, is_full, contended)


def boot(db: Database, me: Runner, boot_id: str) -> None:
    with changing(db, actor_of(me)) as change:
        owe_boot_runs(change, me, boot_id)


def agenda(db: Database, me: Runner, now: Instant) -> Agenda:
    """Runs that were ready by `now` wait for room, and the end of another run will wake us."""
    with db.reading():
        settings, queues = meta.settings(db), me.queues
        retries = (runs.next_ready(db, queue, me.host, now) for queue in claim.served(settings, queues))
        return Agenda(
            schedules.earliest_due(db, queues),
            min((ready for ready in retries if ready is not None), default=None),
            alerts.earliest_due(db),
            retention.next_pass(db, settings.keep, now),
            any(runner.id != me.id for runner in runners.unstopped(db)),
        )


def coming_jobs(db: Database, me: Runner, by: Instant) -> list[Job]:
    """Some of the jobs that are due by then, so that their processes can be made ready."""
    change = Change(db, actor_of(me), by, {})
    with db.reading():
        coming = change.remember(schedules.due_by(db, by, me.queues, BATCH))
        for schedule in coming:
            with suppress(Exception):  # a damaged one is dealt with when it is due
                timeline_of(schedule.timing)  # loads its library
        jobs = (change.job_if_any(schedule.job, schedule) for schedule in coming)
        return [job for job in jobs if me.takes(job.queue)]
