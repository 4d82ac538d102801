"""What became of one slot, once `explain.py` has found it."""

from enum import StrEnum

from msgspec import Struct

from recur.alerts.notices import tail_of
from recur.engine.upstream import to_be_covered
from recur.model.cause import ByCommand, Cause, Downtime, Interruption
from recur.model.job import Job, Misfire
from recur.model.problem import Blocker, Broken, Hung, NoRunner, Paused, SilentRunner
from recur.model.run import MissedSlots, MissReason, Reason, Run, RunState
from recur.model.runner import RunnerState
from recur.model.schedule import AnySchedule, Schedule
from recur.model.timing import Instant, Seconds, Slot
from recur.queries import find, health
from recur.queries.records import RunRecord, run_records
from recur.queries.upstream import Holdups
from recur.rules import repairs
from recur.rules.health import LATE_SECONDS, blocker_of, missing_runner
from recur.rules.repairs import Backfill, Repair, Requeue, RunDoctor, Unrepairable
from recur.rules.waiting import BehindLock
from recur.store import attempts, dependents, events, meta, missed_slots, runners, runs
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot


class Fate(StrEnum):
    """The values are public. They are the states of runs, the reasons for missed slots, and four more."""

    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    BLOCKED = "blocked"
    MISSED = "missed"
    COALESCED = "coalesced"
    EXPIRED = "expired"
    OVERFLOW = "overflow"
    DISCARDED = "discarded"
    REMOVED = "removed"
    FINISHED = "finished"
    UNKNOWN = "unknown"
    OWED = "owed"
    UPCOMING = "upcoming"
    PRUNED = "pruned"
    BEFORE = "before"


class RunReport(Struct, frozen=True, kw_only=True):
    """How a run has gone, whichever slot it is reported for."""

    run: RunRecord
    requeued_at: Instant | None = None  # if it has had no attempt since
    absent: NoRunner | SilentRunner | None = None  # the runner that it needs
    is_released: bool = False  # its host went silent, so its true end is unknown
    blocker_owner: str | None = None  # the schedule or job of `run.blocker`, if it is another
    cancelled_by: str | None = None
    cancelled_with_series: bool = False
    cover: "RunReport | None" = None  # it was skipped, and this later run stands for it
    awaits_cover: bool = False  # the next run will
    output: str = ""  # the end of a failure's, masked


class HasRun(Struct, frozen=True, kw_only=True):
    is_missed_exact: bool  # otherwise `run.missed` is a lower bound


class NotRun(Struct, frozen=True, kw_only=True):
    recorded: MissedSlots
    delay: Cause | None  # what kept this slot from running when it came due, where that is known


class Upcoming(Struct, frozen=True, kw_only=True):
    blocker: Blocker | None
    runs_left: int | None  # set if `max_runs` may end the series first


class InJitter(Struct, frozen=True, kw_only=True):
    until: Instant
    blocker: Blocker | None


class Blocked(Struct, frozen=True, kw_only=True):
    blocker: Blocker
    misfire: Misfire | None  # the policy that will meet it; None while it is within its grace
    is_expired: bool  # older than `max_age`


class InBacklog(Struct, frozen=True):
    """It follows the reported run."""


class Due(Struct, frozen=True, kw_only=True):
    since: Instant
    is_late: bool


class Pruned(Struct, frozen=True, kw_only=True):
    keep: Seconds
    through: Slot


class BeforeAdded(Struct, frozen=True, kw_only=True):
    added: Instant
    may_be_pruned: bool  # a backfill of it may have left no record


class NotFollowed(Struct, frozen=True, kw_only=True):
    """A follower has no run for a slot of its root."""

    root: str
    left_out: AnySchedule | None = None  # if the root has one, the first follower in its line that has none


Detail = (
    HasRun | NotFollowed | NotRun | Upcoming | InJitter | Blocked | InBacklog | Due | Pruned | BeforeAdded
)


class SlotOutcome(Struct, frozen=True, kw_only=True):
    fate: Fate
    slot: Slot | None  # None where there is none, or it is no longer known
    detail: Detail
    report: RunReport | None = None  # of its run, the run that stands for it, or the one that it follows
    repair: Repair | Unrepairable | None = None
    earlier_series: int | None = None

    @property
    def run(self) -> RunRecord | None:
        """Its own, or the one that stands for it."""
        return self.report.run if self.report and not isinstance(self.detail, InBacklog) else None


def awaits_cover(db: Database, schedule: AnySchedule, run: Run) -> bool:
    """Whether it was skipped for overlap, and the schedule's next run will stand for it."""
    return run.is_overlap_skip and not run.covered_by and run in to_be_covered(db, schedule)


def is_behind_unfinished(db: Database, skipped: Run) -> bool:
    """A requeue would then only wait for the run that it was skipped behind."""
    blocker = runs.get(db, skipped.blocker or 0)
    return blocker is not None and blocker.is_unfinished


class Outcomes:
    """Of one schedule's slots, at one instant."""

    def __init__(self, db: Database, schedule: AnySchedule, now: Instant) -> None:
        self._db = db
        self._schedule = schedule
        self._now = now

    def of_run(self, run: Run) -> SlotOutcome:
        stood_for = missed_slots.of_runs(self._db, [run.id]).get(run.id, []) if run.missed else []
        report = self._report(run)
        return SlotOutcome(
            fate=Fate(run.state),
            slot=run.slot,
            detail=HasRun(is_missed_exact=all(recorded.exact for recorded in stood_for)),
            report=report,
            repair=self._repair_of(report),
            earlier_series=self._if_earlier(run.series),
        )

    def of_missed(self, recorded: MissedSlots, slot: Slot) -> SlotOutcome:
        report = self._report(find.run(self._db, recorded.run)) if recorded.run else None
        repair = None
        if report:
            repair = self._repair_of(report)
        elif slot <= repairs.reach(self._schedule, recorded.series, self._now):
            repair = self._backfill(recorded.series, slot, force=recorded.reason is MissReason.UNKNOWN)
        cause = recorded.cause
        delay = cause.during if isinstance(cause, ByCommand) else cause
        return SlotOutcome(
            fate=Fate(recorded.reason),
            slot=slot,
            detail=NotRun(recorded=recorded, delay=None if delay is None else self._delay_of(slot, delay)),
            report=report,
            repair=repair,
            earlier_series=self._if_earlier(recorded.series),
        )

    def of_unplanned(self, slot: Slot) -> SlotOutcome:
        """A slot at or after the cursor."""
        schedule, now = self._schedule, self._now
        due = schedule.due_time(slot)
        blocker = blocker_of(schedule, runners=health.live_runners(self._db), now=now, due=due)
        if slot > now:
            runs_left = (
                schedule.runs_left if isinstance(schedule, Schedule) and slot != schedule.next_run else None
            )
            return SlotOutcome(
                fate=Fate.UPCOMING, slot=slot, detail=Upcoming(blocker=blocker, runs_left=runs_left)
            )
        if due > now:
            return SlotOutcome(fate=Fate.OWED, slot=slot, detail=InJitter(until=due, blocker=blocker))
        job = self._job()
        if blocker:
            is_missed = not isinstance(blocker, Broken) and now - due > job.grace
            blocked = Blocked(
                blocker=blocker,
                misfire=job.misfire if is_missed else None,
                is_expired=is_missed and job.max_age is not None and now - slot > job.max_age,
            )
            return SlotOutcome(fate=Fate.OWED, slot=slot, detail=blocked, repair=repairs.repair_for(blocker))
        if schedule.cursor.awaited_run is not None and job.misfire is Misfire.ALL:
            report = self._report(find.run(self._db, schedule.cursor.awaited_run))
            return SlotOutcome(
                fate=Fate.OWED, slot=slot, detail=InBacklog(), report=report, repair=self._repair_of(report)
            )
        is_late = now - due > LATE_SECONDS
        return SlotOutcome(
            fate=Fate.OWED,
            slot=slot,
            detail=Due(since=due, is_late=is_late),
            repair=RunDoctor() if is_late else None,
        )

    def of_unfollowed(self, root: AnySchedule, its: SlotOutcome) -> SlotOutcome:
        """`its` is what became of the slot in the root."""
        assert its.slot is not None
        standing = (its.report.cover or its.report).run if its.report and its.run else None
        schedule, detail = self._schedule, NotFollowed(root=root.name)
        slot = int(standing.slot.timestamp()) if standing else its.slot
        for own in dependents.in_window(self._db, schedule, slot - 1, slot):
            report = self._report(own)
            return SlotOutcome(
                fate=Fate.COALESCED,
                slot=its.slot,
                detail=detail,
                report=report,
                repair=self._repair_of(report),
            )
        if its.fate in (Fate.UPCOMING, Fate.OWED, Fate.PRUNED):
            return SlotOutcome(fate=its.fate, slot=its.slot, detail=detail, repair=its.repair)
        has_cover_coming = its.report is not None and its.report.awaits_cover
        if has_cover_coming or (
            standing and standing.is_unfinished and standing.blocker and not standing.awaits
        ):
            return SlotOutcome(fate=Fate.OWED, slot=its.slot, detail=detail)
        if standing is None or standing.reason is Reason.OVERLAP:
            return SlotOutcome(fate=Fate.BLOCKED, slot=its.slot, detail=detail, repair=its.repair)
        first = Holdups(Snapshot(self._db, self._now)).first_without_run(schedule, slot)
        can_run = first.is_live and not first.hold.is_disabled
        return SlotOutcome(
            fate=Fate.DISCARDED,
            slot=its.slot,
            detail=NotFollowed(root=root.name, left_out=first),
            repair=Backfill(schedule=first.name, first=slot, last=slot) if can_run else None,
        )

    def of_pruned(self, slot: Slot | None, through: Slot) -> SlotOutcome:
        detail = Pruned(keep=meta.SETTINGS.get(self._db).keep, through=through)
        return SlotOutcome(fate=Fate.PRUNED, slot=slot, detail=detail)

    def of_before_added(self, slot: Slot | None) -> SlotOutcome:
        """`slot` is one that its timing would have given, had the schedule existed."""
        schedule = self._schedule
        may_be_pruned = schedule.cursor.pruned_through is not None
        return SlotOutcome(
            fate=Fate.BEFORE,
            slot=slot,
            detail=BeforeAdded(added=schedule.created, may_be_pruned=may_be_pruned),
            repair=None if slot is None or may_be_pruned else self._backfill(schedule.series.number, slot),
        )

    def _report(self, run: Run) -> RunReport:
        db = self._db
        [record] = run_records(db, [run], {self._schedule.name: self._schedule})
        last = attempts.get(db, run.id, run.attempts)
        is_retrying = run.state is RunState.PENDING and run.attempts > run.attempts_before_requeue
        has_failed = run.state is RunState.FAILED or is_retrying
        blocker = runs.get(db, run.blocker or 0)
        cancellation = events.cancellation_of(db, run) if run.reason is Reason.CANCELLED else None
        cover = runs.get(db, run.covered_by or 0)
        return RunReport(
            run=record,
            requeued_at=run.ready_at if last and run.state is RunState.PENDING and not is_retrying else None,
            absent=self._absent_runner(run, last.runner if last else None),
            is_released=bool(last and last.released),
            blocker_owner=blocker.name if blocker and blocker.schedule != run.schedule else None,
            cancelled_by=cancellation.actor if cancellation else None,
            cancelled_with_series=cancellation is not None and cancellation.run is None,
            cover=self._report(cover) if cover else None,
            awaits_cover=awaits_cover(db, self._schedule, run),
            output=tail_of(attempts.output(db, run.id, run.attempts), self._job()) if has_failed else "",
        )

    def _absent_runner(self, run: Run, follower: str | None) -> NoRunner | SilentRunner | None:
        if run.state is RunState.PENDING:
            return missing_runner(health.live_runners(self._db), run.queue, run.host)
        if run.state is not RunState.RUNNING:
            return None
        for status in health.runner_statuses(self._db, self._now):
            if status.runner.id == follower and status.state is not RunnerState.STOPPED:
                runner = status.runner
                silent = SilentRunner(
                    runner=runner.id, host=runner.host, seen=runner.seen, running=status.running
                )
                return silent if status.state is RunnerState.SILENT else None
        return NoRunner()

    def _repair_of(self, report: RunReport) -> Repair | Unrepairable | None:
        run = report.run
        if report.cover:
            return self._repair_of(report.cover)
        ahead = run.waiting.run if isinstance(run.waiting, BehindLock) else run.blocker
        if hung := self._hung_among(run.id, ahead):
            return repairs.repair_for(hung)
        if report.awaits_cover and is_behind_unfinished(self._db, find.run(self._db, run.id)):
            return None
        if isinstance(run.waiting, Paused):
            return repairs.repair_for(run.waiting)
        if report.absent:
            return repairs.repair_for(report.absent)
        if run.state is RunState.BLOCKED:
            return repairs.rerun(self._schedule, run.series, Requeue((run.id,), force=bool(run.awaits)))
        if run.is_unfinished or run.state is RunState.SUCCEEDED or run.is_condition_skip:
            return None
        return repairs.rerun(self._schedule, run.series, Requeue((run.id,)))

    def _hung_among(self, *run_ids: int | None) -> Hung | None:
        [judged] = health.health_of(self._db, [self._schedule], health.live_runners(self._db), self._now)
        hung = (problem for problem in judged.problems if isinstance(problem, Hung))
        return next((problem for problem in hung if problem.run in run_ids), None)

    def _backfill(self, series: int, slot: Slot, *, force: bool = False) -> Repair | Unrepairable:
        schedule = self._schedule
        return repairs.rerun(
            schedule, series, Backfill(schedule=schedule.name, first=slot, last=slot, force=force)
        )

    def _delay_of(self, slot: Slot, cause: Cause) -> Cause | None:
        """The part of a record's cause that held this slot. An outage may have gone unrecorded."""
        if not isinstance(cause, Interruption):
            return cause
        due = self._schedule.due_time(slot)
        if part := next((each for each in cause.parts if each.covers(due)), None):
            return part
        if any(
            runner.started <= due and runner.keeps_schedules for runner in runners.up_since(self._db, due)
        ):
            return None
        return Downtime()

    def _if_earlier(self, series: int) -> int | None:
        return None if series == self._schedule.series.number else series

    def _job(self) -> Job:
        return Snapshot(self._db, self._now).job_or_default(self._schedule.job, self._schedule)
