"""One step of a runner: a single transaction that records ends, plans due slots and claims work.

It reads the state's clock once and starts no process, so a test can drive it by hand.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from recur.engine import admission, claim, complete, flows, heartbeats, restore, retention, scheduler
from recur.engine.claim import StartRequest
from recur.engine.room import Room
from recur.errors import Invalid
from recur.model.cause import Interruption
from recur.model.event import Actor, Event
from recur.model.job import Job
from recur.model.outcome import Outcome
from recur.model.provider import ProviderRequest, RequestKey
from recur.model.run import ProcessRef
from recur.model.runner import Runner
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant
from recur.store import attempts, meta, migrations, move, runners, schedules
from recur.store.agenda import Agenda, agenda
from recur.store.database import Database
from recur.store.unit_of_work import ProviderResults, Snapshot, UnitOfWork, unit_of_work
from recur.structs import replace
from recur.timing.timeline import timeline

BATCH = 100
"""Schedules planned, and runs started, in one transaction."""


class StepScope(Struct, frozen=True, kw_only=True):
    """What a runner is taking on. The default is everything."""

    schedules: bool = True  # it plans those that are due
    starts: bool = True
    hooks: bool = True
    through: Instant | None = None  # no slot later than this
    lock: str | None = None  # only runs under this lock


EVERYTHING = StepScope()


class NextWake(Struct, frozen=True, kw_only=True):
    """When there is next something to do, of each kind."""

    slot: Instant | None
    retry: Instant | None  # or a one-off
    alert: Instant | None
    pruning: Instant


class StepResult(Struct, frozen=True, kw_only=True):
    now: Instant
    starts: Sequence[StartRequest]
    stops: Sequence[str]  # the keys of processes to stop
    provider_requests: Mapping[RequestKey, ProviderRequest]
    events: Sequence[Event]
    next_wake: NextWake
    has_peers: bool
    has_more: bool  # to do at once
    has_flow_notes: bool  # a dependent has yet to hear of a change upstream
    is_contended: bool  # something was left because another runner had it locked


def step(
    db: Database,
    me: Runner,
    new_key: Callable[[], str],
    *,
    ended: Sequence[tuple[ProcessRef, Outcome]] = (),
    running: int = 0,
    provider_results: ProviderResults | None = None,
    absence: Interruption | None = None,
    scope: StepScope = EVERYTHING,
) -> StepResult:
    """`running` counts this runner's attempts that have not ended."""
    with unit_of_work(db, Actor.runner(me.host), provider_results, exclusive=False) as work:
        facts = meta.Facts(
            db, meta.FORMAT, move.MARK, meta.RESTORATION, meta.SETTINGS, meta.PAUSES_OF_ALL, meta.PRUNING
        )
        migrations.require_known(db, facts[meta.FORMAT])
        move.refuse(facts[move.MARK])
        work.restoration = facts[meta.RESTORATION]
        if work.is_backup:  # it was put back under this runner, of which it may have no row
            restore.reconcile(work, is_final=me.keeps_schedules)
            heartbeats.mark_seen(db, me, work.now)
        settings = facts[meta.SETTINGS]
        queues = claim.served_queues(me, settings)
        checked = complete.record_outcomes(work, ended)
        # A run keeps the place of its check. A yes is not stored: if it can't start now, it is asked again.
        starts = (
            claim.start_runs(work, me, checked, new_key, is_checked=True) if checked and scope.starts else []
        )
        applied = flows.apply_some_notes(work)  # before planning, so that a follower is ahead of a new slot

        through = min(work.now, scope.through or work.now)
        due, is_contended = _take_due(work, queues, through) if scope.schedules else ([], False)
        has_more = len(due) >= BATCH
        if due:
            stays_up = scope.through is None  # `run --once` does not wait
            is_contended |= scheduler.schedule_due(work, due, through, absence, spreads_catch_ups=stays_up)
            work.flush()
            applied = applied if applied.has_more else flows.apply_some_notes(work)

        free = settings.concurrency - running - len(starts)
        if scope.starts and free > 0:
            room = Room(places=min(free, BATCH), includes_last=free <= BATCH)
            more_due, left_due = admission.admit(work, me, queues, settings, room.places, scope.lock)
            claimed, left_some = claim.claim_runs(work, me, settings, room, new_key, scope.lock)
            starts += claimed
            has_more |= more_due or len(claimed) == BATCH
            is_contended |= left_due or left_some
            work.flush()
        to_do = agenda(db, me, queues, work.now)
        has_flow_notes = to_do.has_flow_notes and work.has_dependencies
        has_more |= has_flow_notes
        is_contended |= applied.is_contended
        hooks = (
            claim.claim_hooks(work, me, settings, BATCH, new_key) if scope.hooks and to_do.has_hooks else []
        )
        stops = attempts.to_stop(db, me.id) if running else []
        if work.events:
            runners.TABLE.update(db, [replace(me, seen=work.now)], "seen")
    return StepResult(
        now=work.now,
        starts=starts + hooks,
        stops=stops,
        provider_requests=work.provider_requests,
        events=work.events,
        next_wake=_next_wake(to_do, facts, work.now),
        has_peers=to_do.has_peers,
        has_more=(has_more and not is_contended) or len(hooks) == BATCH,
        has_flow_notes=has_flow_notes,
        is_contended=is_contended,
    )


def _take_due(work: UnitOfWork, queues: Sequence[str], through: Instant) -> tuple[list[AnySchedule], bool]:
    """With those whose provider has answered. Also returns whether another runner had one of them locked."""
    db = work.db
    due = schedules.due_by(db, through, queues, BATCH, db.skip_locked)
    names = {key.schedule for key in work.provider_results} - {schedule.name for schedule in due}
    answered = schedules.named(db, names, db.skip_locked) if names else []
    return due + answered, len(answered) < len(names)


def _next_wake(to_do: Agenda, facts: meta.Facts, now: Instant) -> NextWake:
    resumed = [each.pause.until for each in facts[meta.PAUSES_OF_ALL] if not each.pause.is_over(now)]
    return NextWake(
        slot=to_do.slot,
        retry=min((time for time in (to_do.ready, *resumed) if time is not None), default=None),
        alert=to_do.alert,
        pruning=retention.next_pass(facts[meta.PRUNING], facts[meta.SETTINGS].keep, now),
    )


def coming_jobs(db: Database, me: Runner, by: Instant) -> list[Job]:
    """Some of the jobs that are due by then, so that their processes can be made ready."""
    snapshot = Snapshot(db, by)
    with db.reading():
        queues = claim.served_queues(me, meta.SETTINGS.get(db))
        coming = snapshot.remember(schedules.due_by(db, by, queues, BATCH))
        for schedule in coming:
            with suppress(Invalid):  # that is reported when it is due
                if schedule.timing:
                    timeline(schedule.timing).after(schedule.next_run or by)  # loads its library in time
        jobs = (snapshot.job_or_default(schedule.job, schedule) for schedule in coming)
        return [job for job in jobs if job.queue in queues]
