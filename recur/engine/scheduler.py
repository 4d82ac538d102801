"""Turning due schedules into runs, and into records of the slots that get none."""

import traceback
from collections.abc import Mapping, Sequence

from msgspec import Struct

from recur.alerts import notices
from recur.engine import complete, cursor, holds, locks, skips
from recur.engine.cursor import ProviderNotAsked, RemainingSlots
from recur.engine.upstream import window_start
from recur.errors import Invalid, ProviderFailed, RecurError, Unreadable
from recur.model.cause import (
    Backlog,
    BlackoutPeriod,
    Cause,
    InternalError,
    Interruption,
    PausePeriod,
    ProviderDown,
    RunnerBusy,
)
from recur.model.event import EventKind, Level
from recur.model.job import Job, Misfire, Overlap
from recur.model.run import LockState, MissedSlots, MissReason, Origin, Reason, Run, RunState
from recur.model.schedule import AnySchedule, BrokenSchedule, Schedule, StallKind
from recur.model.timing import Instant, Slot, Timing
from recur.rules import misfire
from recur.rules.misfire import Decision
from recur.rules.overlap import Ahead, Verdict, judge, lock_of, may_expire
from recur.rules.slots import SlotRange
from recur.store import claims, missed_slots, runs
from recur.store.runs import LockQueue, OwnRuns
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing import identity, search
from recur.units import HOUR

PROVIDER_LEASE_SECONDS = 30
"""For how long other runners leave a schedule to the one that is asking its provider."""


class PlanInput(Struct, frozen=True, kw_only=True):
    job: Job
    lock_queue: LockQueue | None
    own_runs: OwnRuns | None
    through: Instant  # no slot later than this is due
    absence: Interruption | None  # the last time in which no runner could act
    spreads_catch_ups: bool


class RunPlan(Struct, frozen=True, kw_only=True):
    """What one schedule owes, not yet written: at most one run, and records for the slots that get none."""

    schedule: AnySchedule  # with its cursor past them
    missed: Sequence[MissedSlots] = ()
    run: Run | None = None
    identities: Sequence[Slot] = ()  # of the slots that the run claims
    verdict: Verdict | None = None  # on the run's overlap with others


def schedule_due(
    work: UnitOfWork,
    due: Sequence[AnySchedule],
    through: Instant,
    absence: Interruption | None,
    *,
    spreads_catch_ups: bool,
) -> bool:
    """Returns whether another runner's locks left some for later."""
    due = work.remember(due)
    jobs = {schedule.name: work.job_or_default(schedule.job, schedule) for schedule in due}
    lock_names = {schedule.name: lock_of(schedule.job, jobs[schedule.name], schedule) for schedule in due}
    locked = work.db.try_advisory_lock(set(lock_names.values()))
    ours = holds.follow_clock(work, [schedule for schedule in due if lock_names[schedule.name] in locked])
    if with_max_age := [schedule.name for schedule in ours if jobs[schedule.name].max_age is not None]:
        skips.skip_expired(work, runs.unfinished_of(work.db, with_max_age))
        work.flush()
        ours = work.remember(ours)
    lock_queues = runs.lock_queues(work.db, locked)
    own_runs = runs.own_runs(work.db, (each.name for each in ours if lock_names[each.name] in lock_queues))
    blockers = {lock: queue.first for lock, queue in lock_queues.items()}
    answered = {key.schedule for key in work.provider_results}

    plans = []
    for schedule in ours:
        lock = lock_names[schedule.name]
        queue = lock_queues.get(lock)
        given = PlanInput(
            job=jobs[schedule.name],
            lock_queue=queue,
            own_runs=own_runs.get(schedule.name),
            through=through,
            absence=absence,
            spreads_catch_ups=spreads_catch_ups,
        )
        plans.append(plan := _plan_safely(work, schedule, given, was_answered=schedule.name in answered))
        if plan.run and plan.verdict is not Verdict.SKIP and not plan.run.awaits:
            queue = queue or LockQueue(first=0)
            waiting = queue.waiting + (plan.run.lock_state is LockState.WAITING)
            lock_queues[lock] = replace(queue, waiting=waiting, only_backfill=False)
    _write_plans(work, plans, jobs, blockers)
    return len(ours) < len(due)


def _plan_safely(work: UnitOfWork, schedule: AnySchedule, given: PlanInput, *, was_answered: bool) -> RunPlan:
    """One schedule's failure must stop no other."""
    if isinstance(schedule, BrokenSchedule):
        is_news = schedule.is_live and not schedule.health.fault_reported
        return RunPlan(schedule=notices.report_broken(work, schedule, given.job) if is_news else schedule)
    try:
        if not (given.job.command or given.job.call):
            work.job_of(schedule)  # it raises what is wrong with the job
        if schedule.health.check_at is not None and schedule.health.check_at <= work.now:
            schedule = notices.check_health(work, schedule, given.job)
        if schedule.slot_due is None or (schedule.slot_due > given.through and not was_answered):
            return RunPlan(schedule=schedule)
        return plan_run(work, schedule, given)
    except ProviderNotAsked:
        return RunPlan(schedule=schedule.rechecked_at(work.now + PROVIDER_LEASE_SECONDS))
    except ProviderFailed as failure:
        return _stall(work, schedule, given.job, StallKind.PROVIDER, failure.cause)
    except (Invalid, Unreadable) as damage:
        return RunPlan(
            schedule=notices.report_broken(work, BrokenSchedule.of(schedule, damage.cause), given.job)
        )
    except (RecurError, OSError, MemoryError, ImportError):
        raise  # the state or the machine is in trouble, not this schedule
    except Exception as bug:
        cause = f"a bug in recur: {type(bug).__name__}: {bug}"
        return _stall(work, schedule, given.job, StallKind.INTERNAL, cause, traceback=traceback.format_exc())


def _stall(
    work: UnitOfWork, schedule: Schedule, job: Job, kind: StallKind, cause: str, **data: object
) -> RunPlan:
    stalled = cursor.stalled(schedule, kind, cause, work.now)
    assert stalled.cursor.stall
    notices.report_stall(work, schedule, job, stalled.cursor.stall, **data)
    return RunPlan(schedule=stalled)


def plan_run(work: UnitOfWork, schedule: Schedule, given: PlanInput) -> RunPlan:
    job, now = given.job, work.now
    remaining = cursor.slots_ahead(work, schedule, _latest_due(schedule, given))
    if stall := schedule.cursor.stall:
        ended = ProviderDown(end=now) if stall.kind is StallKind.PROVIDER else InternalError(end=now)
        schedule = replace(
            schedule, cursor=replace(schedule.cursor, stall=None), hold=replace(schedule.hold, released=ended)
        )
    if schedule.next_run is None:
        schedule = cursor.advanced(schedule, remaining, schedule.ask_after or now)
    schedule = cursor.past_unknown(work, schedule, remaining) or schedule
    due = remaining.owed(schedule)
    if due is None:
        return RunPlan(schedule=schedule.rechecked_at(None))

    decision = misfire.decide(due, schedule, job, now=now, is_partial=remaining.is_partial)
    if decision.halt:
        notices.report_halt(work, schedule, job, due)
        return RunPlan(
            schedule=replace(schedule.rechecked_at(None), hold=replace(schedule.hold, halted_at=now))
        )
    if decision.run is None and not decision.passed:
        return RunPlan(schedule=schedule.rechecked_at(None))  # its provider must be asked for more
    if job.misfire is Misfire.ALL and _awaits_a_start(work, schedule):
        # Look again at each new slot, so that a backlog behind a stuck run halts in time.
        jitter = schedule.cursor.jitter_offset
        coming = remaining.timeline.after(max(due.last, now - jitter))
        return RunPlan(schedule=schedule.rechecked_at(now + HOUR if coming is None else coming + jitter))
    return _apply_decision(work, schedule, given, remaining, due, decision)


def _latest_due(schedule: Schedule, given: PlanInput) -> Instant:
    """The latest instant at which a slot is due."""
    slot, job, jitter = schedule.next_run, given.job, schedule.cursor.jitter_offset
    is_catching_up = job.misfire is Misfire.ALL and slot and slot <= (schedule.cursor.reported_backlog or 0)
    if slot and is_catching_up and job.max_age is None and schedule.timing.provider:
        return slot  # or the provider would list the whole backlog again for each of its runs
    # Rounding must not leave a due slot just short of due.
    return given.through - jitter + 1e-6 if jitter else given.through


def _awaits_a_start(work: UnitOfWork, schedule: Schedule) -> bool:
    awaited = schedule.cursor.awaited_run
    run = runs.get(work.db, awaited) if awaited else None
    return run is not None and run.state is RunState.PENDING


def _apply_decision(
    work: UnitOfWork,
    schedule: Schedule,
    given: PlanInput,
    remaining: RemainingSlots,
    due: SlotRange,
    decision: Decision,
) -> RunPlan:
    job = given.job
    cause = _cause(schedule, given, decision.missed) if decision.missed else None
    missed = [
        record
        for reason, slots in decision.passed
        for record in cursor.as_missed(work, schedule, remaining.timing, slots, reason, cause)
    ]
    run, verdict, identities = None, None, list[Slot]()
    if decision.run is not None:
        identities, claimed_by = _unclaimed(work, schedule, remaining.timing, decision.run)
        if not identities:  # it has run already, at another time
            slots = SlotRange(remaining.timeline, decision.run, decision.run)
            missed += cursor.as_missed(work, schedule, remaining.timing, slots, MissReason.COALESCED, cause)
            missed = [
                replace(each, run=claimed_by) if each.reason is MissReason.COALESCED else each
                for each in missed
            ]
    if decision.run is not None and identities:
        missed += _take_earlier_coalesced(work, schedule)
        run = _new_run(work, schedule, remaining, decision.run, missed)
        if decision.is_catch_up:
            # After a pause, the catch-up waits for the runs that the pause held, and is not skipped for them.
            always_queue = job.misfire is Misfire.ALL or isinstance(cause, PausePeriod | BlackoutPeriod)
            run = replace(
                run, origin=Origin.CATCH_UP, always_queue=always_queue, in_backlog=job.misfire is Misfire.ALL
            )
            if given.spreads_catch_ups and cause and not isinstance(cause, Backlog):
                delay = misfire.catch_up_delay(schedule, remaining.timeline.after(due.last), now=work.now)
                run = replace(run, ready_at=work.now + delay)
        run, verdict = _admit(work, schedule, given, run)
        if verdict is not Verdict.SKIP:
            schedule = replace(schedule, series=replace(schedule.series, run_count=run.number))
    handled = decision.passed[-1][1].last if decision.run is None else decision.run
    schedule = cursor.advanced(cursor.with_handled(schedule, remaining.timing, handled), remaining, handled)
    if cause:
        reported = due.last if job.misfire is Misfire.ALL else None
        schedule = replace(schedule, cursor=replace(schedule.cursor, reported_backlog=reported))
        schedule = notices.report_missed(
            work, schedule, job, decision, cause, is_skipped=verdict is Verdict.SKIP
        )
    return RunPlan(schedule=schedule, missed=missed, run=run, identities=identities, verdict=verdict)


def _unclaimed(
    work: UnitOfWork, schedule: Schedule, timing: Timing, slot: Slot
) -> tuple[list[Slot], int | None]:
    """The identities that land on a slot and are free to claim, and a run that has claimed any other."""
    identities = identity.identities_of(timing, slot)
    if not identity.can_move(timing):
        return identities, None
    holders = claims.holders(work.db, schedule.name, schedule.series.number, identities)
    return [each for each in identities if each not in holders], max(holders.values(), default=None)


def _take_earlier_coalesced(work: UnitOfWork, schedule: Schedule) -> list[MissedSlots]:
    """A slow provider gives a backlog in parts, and the run at its end stands for them all."""
    if not schedule.timing.provider:
        return []
    without_run = missed_slots.without_a_run(work.db, schedule.name, int(schedule.cursor.timing_since))
    earlier = [record for record in without_run if record.reason is MissReason.COALESCED]
    missed_slots.TABLE.delete(work.db, earlier)
    return earlier


def _cause(schedule: Schedule, given: PlanInput, missed: SlotRange) -> Cause:
    first, last = schedule.due_time(missed.first), schedule.due_time(missed.last)
    if (hold := schedule.hold.released) and hold.lasted_until(first):
        return hold if hold.covers(first, last) else hold.joined(given.absence, first)
    if given.absence and given.absence.lasted_until(first):
        return given.absence
    return Backlog() if given.job.misfire is Misfire.ALL and schedule.health.last_run else RunnerBusy()


def _new_run(
    work: UnitOfWork, schedule: Schedule, remaining: RemainingSlots, slot: Slot, missed: Sequence[MissedSlots]
) -> Run:
    stood_for = [record for record in missed if record.reason is MissReason.COALESCED]
    first = min((record.first for record in stood_for), default=slot)
    # Its window begins at the last slot that was handled, so that none is left out across a change of timing.
    since = max(
        (record.last for record in missed if record.last < first), default=schedule.cursor.accounted_through
    )
    if schedule.cursor.skips and (skipped := missed_slots.ended_before(work.db, schedule.name, first)):
        since = max(since or 0, skipped.last)
    if since is None or not schedule.series.started_at - 1 < since < first:
        since = search.previous(remaining.whole, first)
    return Run(
        schedule=schedule.name,
        series=schedule.series.number,
        job=schedule.job,
        slot=slot,
        origin=Origin.SCHEDULE,
        created=work.now,
        number=schedule.series.run_count + 1,
        since=window_start(work, schedule, since, first),
        missed=sum(record.size for record in stood_for),
        ready_at=work.now,
    )


def _admit(work: UnitOfWork, schedule: Schedule, given: PlanInput, run: Run) -> tuple[Run, Verdict]:
    queue, own, ahead, own_blocker = given.lock_queue, given.own_runs, None, None
    if queue:
        own_blocker = own.first if own else queue.triggered.get(schedule.job)
        ahead = Ahead(
            waiting=queue.waiting,
            has_own=own_blocker is not None,
            has_backfill=queue.has_backfill,
            only_backfill=queue.only_backfill,
        )
    verdict = judge(given.job, ahead, always_queue=run.always_queue)
    if verdict is Verdict.GO_NEXT:
        run = replace(run, ready_at=0)
    elif verdict is Verdict.SKIP:
        is_own = given.job.overlap_policy is Overlap.SKIP_OWN
        run = replace(run, number=0, blocker=own_blocker if is_own else None)
    elif own and (own.any_pending or verdict is Verdict.WAIT):
        run = replace(run, in_backlog=True)
    if verdict is not Verdict.SKIP:
        run = locks.behind_upstreams(run, schedule)
    return locks.enqueue(work, run, given.job, schedule, holding=verdict is Verdict.START), verdict


def _write_plans(
    work: UnitOfWork, plans: Sequence[RunPlan], jobs: Mapping[str, Job], blockers: dict[str, int]
) -> None:
    """`blockers` has the first unfinished run under each lock."""
    new_runs = {
        run.schedule: run for run in runs.TABLE.add(work.db, [plan.run for plan in plans if plan.run])
    }
    claims.add(work.db, ((new_runs[plan.schedule.name], plan.identities) for plan in plans if plan.run))
    for plan in plans:
        schedule, run = plan.schedule, new_runs.get(plan.schedule.name)
        work.missed_slots += [
            replace(record, run=run.id) if run and record.reason is MissReason.COALESCED else record
            for record in plan.missed
        ]
        if run and plan.verdict is not Verdict.SKIP:
            first = run.id if run.awaits else blockers.setdefault(run.lock, run.id)
            if first != run.id and may_expire(run, jobs[schedule.name]):
                runs.TABLE.update(work.db, [run := replace(run, blocker=first)], "blocker")
            if schedule.cursor.has_skipped:
                run = skips.cover(work, run)
                schedule = replace(schedule, cursor=replace(schedule.cursor, has_skipped=False))
            work.flow.add_new([run], with_followers=run.blocker is None)
            awaited = run.id if jobs[schedule.name].misfire is Misfire.ALL else None
            if awaited != schedule.cursor.awaited_run:
                schedule = replace(schedule, cursor=replace(schedule.cursor, awaited_run=awaited))
            schedule = schedule.with_last_run(run.id)
        work.save(schedule)
        if run and plan.verdict is Verdict.SKIP:
            blocker = run.blocker or blockers[run.lock]
            skips.skip(work, run, blocker, f"run {blocker} is unfinished")
        elif run and plan.verdict is Verdict.REPLACE:
            _replace_earlier(work, run)
    if new_runs:
        work.db.announce()  # another runner may have the room, or serve the queue


def _replace_earlier(work: UnitOfWork, run: Run) -> None:
    earlier = [
        other
        for other in runs.under_lock(work.db, run.lock)
        if other.id < run.id
        and not (
            other.always_queue or other.awaits or other.stop_reason or other.lock_state is LockState.PAUSED
        )
    ]
    locks.ask_to_stop(work, earlier, Reason.REPLACED, run.id)
    for other in complete.cancel_pending(work, earlier, Reason.REPLACED, run.id):
        work.emit_for(other, EventKind.RUN_CANCELLED, f"replaced by run {run.id}", Level.WARNING)
