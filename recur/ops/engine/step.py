"""One step of a runner: a single transaction that records ends, settles due slots and claims work.

It reads the state's clock once and starts no process, so a test can drive it by hand.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from recur.model.declared import Instant, Job, Keys, Settings
from recur.model.outcome import Outcome
from recur.model.recorded import Event, Runner
from recur.ops.engine import claim, results, retention
from recur.ops.engine.boot import owe_boot_runs
from recur.ops.engine.claim import Order, Ticket
from recur.ops.engine.settle import settle
from recur.ops.shared.change import changing
from recur.ops.shared.view import Answer, Question, Topic, View
from recur.store import alerts, attempts, meta, runners, runs, schedules, schema
from recur.store.database import Database
from recur.timing.timeline import timeline_of

BATCH = 100
"""Slots and starts in one transaction."""
LARGEST_CROWD = 1000
"""Of the schedules that share a slot, those that a step ahead of it makes room for."""


class Scope(NamedTuple):
    """What a runner is taking on. The default is everything."""

    settles: bool = True
    starts: bool = True
    hooks: bool = True
    through: Instant | None = None  # no slot later than this
    lock: str | None = None  # only runs under this lock


class Agenda(NamedTuple):
    """When there is next something to do, of each kind."""

    slot: Instant | None
    crowd: int  # the schedules that are due then, up to LARGEST_CROWD
    retry: Instant | None
    alert: Instant | None
    pruning: Instant
    has_peers: bool


class Ahead(NamedTuple):
    """For a step that is taken as if it were `slot` already. Its orders must wait until it is."""

    slot: Instant
    crowd: int
    before_commit: Callable[[], None]  # if it raises, the step is undone


class Step(NamedTuple):
    now: Instant
    orders: list[Order]
    stops: list[str]  # the keys of processes to stop
    questions: dict[Topic, Question]
    events: list[Event]
    agenda: Agenda
    more: bool  # there is more to do at once
    needs_room: bool  # a run is ready, and can't start here until another ends
    contended: bool  # something was left: another runner held it, or it is too early to judge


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
    ahead: Ahead | None = None,
) -> Step:
    """`running` counts this runner's attempts that have not ended."""
    batch, slot, before_commit = BATCH, 0.0, None
    if ahead:  # with one place to spare, since a full batch reads as "there is more"
        batch, slot, before_commit = max(BATCH, ahead.crowd + 1), ahead.slot, ahead.before_commit
    with changing(
        db, actor_of(me), answers, alone=False, not_before=slot, before_commit=before_commit
    ) as change:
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
                settled &= settle(change, due + heard, through, absence or {}, is_early=bool(ahead))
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
        change.flush()
        coming = _agenda(change, me, settings)
        is_limited = running + len(orders) >= settings.concurrency or bool(settings.queues)
        needs_room = is_limited and (more or _any_ready(change, me, settings))
    contended = not (settled and claimed)
    more = (more and not contended) or len(hooks) == batch
    return Step(
        change.now,
        orders + hooks,
        stops,
        change.questions,
        change.events,
        coming,
        more,
        needs_room,
        contended,
    )


def boot(db: Database, me: Runner, boot_id: str) -> None:
    with changing(db, actor_of(me)) as change:
        owe_boot_runs(change, me, boot_id)


def _agenda(view: View, me: Runner, settings: Settings) -> Agenda:
    """Runs that are ready by now wait for room, and the end of another run will wake us."""
    db, now = view.db, view.now
    return Agenda(
        *schedules.earliest_due(db, me.queues, LARGEST_CROWD),
        _next_ready(db, me, settings, now),
        alerts.earliest_due(db),
        retention.next_pass(db, settings.keep, now),
        runners.any_besides(db, me.id),
    )


def _any_ready(view: View, me: Runner, settings: Settings) -> bool:
    first = _next_ready(view.db, me, settings, -1)
    return first is not None and first <= view.now


def _next_ready(db: Database, me: Runner, settings: Settings, after: Instant) -> Instant | None:
    found = (runs.next_ready(db, queue, me.host, after) for queue in claim.served(settings, me.queues))
    return min((ready for ready in found if ready is not None), default=None)


def coming_jobs(db: Database, me: Runner, by: Instant) -> list[Job]:
    """Some of the jobs that are due by then, so that their processes can be made ready."""
    view = View(db, by)
    with db.reading():
        coming = view.remember(schedules.due_by(db, by, me.queues, BATCH))
        for schedule in coming:
            with suppress(Exception):  # a damaged one is dealt with when it is due
                timeline_of(schedule.timing).after(schedule.cursor or by)  # loads its library
        jobs = (view.job_if_any(schedule.job, schedule) for schedule in coming)
        return [job for job in jobs if me.takes(job.queue)]
