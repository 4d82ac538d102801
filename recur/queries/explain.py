"""Finds the slot at or before a time, and what became of it."""

from math import floor

from msgspec import Struct

from recur.model.problem import InternalFault, ProviderFailing
from recur.model.run import MissedSlots, Origin, Run
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant, Slot
from recur.queries import find
from recur.queries.outcomes import Fate, Outcomes, SlotOutcome
from recur.queries.upcoming import known_timeline, owed_slots
from recur.queries.upstream import Holdups
from recur.rules.dependencies import Progress, Standing
from recur.rules.health import stall_of
from recur.rules.repairs import repair_of
from recur.rules.slots import SlotRange
from recur.store import missed_slots, runs
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.structs import replace
from recur.timing import search
from recur.timing.describe import exclusion_reason
from recur.timing.moments import read_moment
from recur.timing.timeline import timeline

_NEVER = -(2**62)


class Exclusion(Struct, frozen=True):
    """A time that would be a slot but for the calendar."""

    time: Slot
    reason: str  # the holiday, date or weekday


class WasRemoved(Struct, frozen=True):
    at: Instant | None


class Cancelled(Struct, frozen=True):
    at: Instant


Stoppage = WasRemoved | Cancelled | ProviderFailing | InternalFault
"""Why no slot has come since the last one."""


class NotASlot(Struct, frozen=True, kw_only=True):
    """Facts about a time that is not itself a slot."""

    is_unknown: bool  # it may yet be one: only a provider, or a readable timing, could tell
    exclusion: Exclusion | None  # the latest since the slot before it
    fits_new_timing: bool  # today's timing would give it, but did not hold then
    is_handled: bool  # today's timing would give it, but it was dealt with at another time
    stopped: Stoppage | None


class Explanation(Struct, frozen=True, kw_only=True):
    now: Instant
    schedule: AnySchedule
    time: Slot
    is_time_given: bool  # otherwise it is now
    outcome: SlotOutcome  # of the slot at or before that time
    next_slot: Slot | None
    not_a_slot: NotASlot | None
    cause: "Explanation | None" = None  # of the upstream slot at which its holdup begins, or of its root's
    cancelled_upstream: str | None = None  # that blocks its run


def explain(db: Database, name: str, when: str | Instant | None = None) -> Explanation:
    """As text, `when` is read in the schedule's zone. Without it, the latest slot is explained."""
    with db.reading():
        schedule, now = find.schedule(db, name), db.now()
        instant = read_moment(when, schedule.zone, now=now) if isinstance(when, str) else when
        explanation = _explain(db, schedule, floor(now if instant is None else instant), now)
        return replace(_with_holdup(db, explanation), is_time_given=when is not None)


def _explain(db: Database, schedule: AnySchedule, time: Slot, now: Instant) -> Explanation:
    slots, outcomes = _SlotSearch(db, schedule, time), Outcomes(db, schedule, now)
    outcome, next_slot, cause = slots.outcome(outcomes), slots.following(), None
    if schedule.root and schedule.is_live:
        of_root = _explain(db, find.schedule(db, schedule.root), time, now)
        next_slot, slot = of_root.next_slot or next_slot, of_root.outcome.slot
        is_later = slot is not None and slot > max(schedule.cursor.timing_since, outcome.slot or 0)
        if slot is not None and is_later and slot <= (schedule.cursor.pruned_through or 0):
            outcome = outcomes.of_pruned(slot, schedule.cursor.pruned_through or 0)
        elif is_later:
            outcome, cause = outcomes.of_unfollowed(of_root.schedule, of_root.outcome), of_root
        elif outcome.fate is Fate.BEFORE and of_root.outcome.run and of_root.outcome.slot:
            outcome = outcomes.of_before_added(of_root.outcome.slot)
    may_be_a_slot = outcome.slot == time or (outcome.slot is None and outcome.fate is Fate.PRUNED)
    return Explanation(
        now=now,
        schedule=schedule,
        time=time,
        is_time_given=True,
        outcome=outcome,
        next_slot=next_slot,
        not_a_slot=None if may_be_a_slot else slots.not_a_slot(outcome.slot),
        cause=cause,
    )


def _with_holdup(db: Database, explanation: Explanation) -> Explanation:
    """If an upstream holds its run up, it is followed to the slot at which that begins."""
    outcome, now = explanation.outcome, explanation.now
    if outcome.report is None:
        return explanation
    run, holdups = find.run(db, (outcome.report.cover or outcome.report).run.id), Holdups(Snapshot(db, now))
    if (onset := holdups.onset(run)) is None or onset.standing.progress is Progress.MET:
        return explanation
    cause, holdup = _of_upstream(db, onset.standing, now), holdups.of(run)
    repair = repair_of(holdup) if holdup else cause.outcome.repair if cause else None
    return replace(
        explanation,
        outcome=replace(outcome, repair=repair),
        cause=cause,
        cancelled_upstream=onset.standing.cancelled,
    )


def _of_upstream(db: Database, standing: Standing, now: Instant) -> Explanation | None:
    if standing.slot is None:
        return None
    upstream, run = find.schedule(db, standing.upstream), standing.run
    cause = _explain(db, upstream, run.slot if run else standing.slot, now)
    if run and run.origin is Origin.TRIGGER:
        return replace(cause, outcome=Outcomes(db, upstream, now).of_run(run), not_a_slot=None, cause=None)
    return cause


class _SlotSearch:
    """Records say what the slots were. Today's timing is asked only where it holds and there are none."""

    def __init__(self, db: Database, schedule: AnySchedule, time: Slot) -> None:
        self._db = db
        self._schedule = schedule
        self._time = time
        self._timeline = known_timeline(schedule)
        self._spanning = missed_slots.touching(db, schedule.name, None, time, time)
        self._all_series = range(schedule.series.number, 0, -1)

    def outcome(self, outcomes: Outcomes) -> SlotOutcome:
        schedule, time = self._schedule, self._time
        known, record = self._latest_record()
        if (unplanned := owed_slots(self._db, schedule, time)) and unplanned.last > known:
            return outcomes.of_unplanned(unplanned.last)
        # An @reboot run may have its slot in the very second in which its schedule was added.
        is_scheduled_run = isinstance(record, Run) and record.origin is Origin.SCHEDULE
        if known != time and not self._spanning:
            had_no_slot_yet = max(known, schedule.cursor.pruned_through or known) <= schedule.created
            if time <= schedule.created or (had_no_slot_yet and not is_scheduled_run):
                slot = self._latest_before_added()
                if slot is None or slot > known:
                    return outcomes.of_before_added(slot if time <= schedule.created else None)
            elif schedule.cursor.pruned_through is not None and known < schedule.cursor.pruned_through:
                slot = self._latest_pruned(schedule.cursor.pruned_through)
                if slot is None or slot > known:
                    return outcomes.of_pruned(slot, schedule.cursor.pruned_through)
        assert record
        return outcomes.of_run(record) if isinstance(record, Run) else outcomes.of_missed(record, known)

    def _latest_record(self) -> tuple[Slot, Run | MissedSlots | None]:
        """Where two series have a record of one instant, a run comes first, and then the later series."""
        db, name, time = self._db, self._schedule.name, self._time
        latest_runs = (runs.at_or_before(db, name, series, time) for series in self._all_series)
        records: list[tuple[Slot, Run | MissedSlots | None]] = [(run.slot, run) for run in latest_runs if run]
        for recorded in sorted(self._spanning, key=lambda recorded: -recorded.series):
            if part := SlotRange.of(recorded).through(min(time, recorded.last_known)):
                records.append((part.last, recorded))
        if ended := missed_slots.ended_before(db, name, time):
            records.append((ended.last_known, ended))
        return max(records, key=lambda record: record[0], default=(_NEVER, None))

    def _latest_pruned(self, pruned: Slot) -> Slot | None:
        if self._time >= pruned:
            return pruned
        slot = self._timeline and search.previous(self._timeline, self._time + 1)
        return slot if slot and slot > self._schedule.cursor.timing_since else None

    def _latest_before_added(self) -> Slot | None:
        if self._timeline is None or self._schedule.timing is None:
            return None
        regular = timeline(replace(self._schedule.timing, first_slot=None))
        return search.previous(regular, min(self._time, floor(self._schedule.created)) + 1)

    def following(self) -> Slot | None:
        db, schedule, time = self._db, self._schedule, self._time
        next_runs = (runs.after(db, schedule.name, series, time) for series in self._all_series)
        candidates: list[Slot | None] = [run.slot for run in next_runs if run]
        candidates += [
            rest.first for recorded in self._spanning if (rest := SlotRange.of(recorded).after(time))
        ]
        if begun := missed_slots.begun_after(db, schedule.name, time):
            candidates.append(begun.first)
        by_timing = self._timeline.after(time) if self._timeline else None
        if schedule.next_run is not None:
            candidates.append(schedule.next_run if time < schedule.next_run else by_timing)
        if by_timing is not None and schedule.cursor.timing_since < by_timing <= (
            schedule.cursor.pruned_through or 0
        ):
            candidates.append(by_timing)
        return min((slot for slot in candidates if slot is not None), default=None)

    def not_a_slot(self, previous: Slot | None) -> NotASlot:
        schedule, time, line = self._schedule, self._time, self._timeline
        known_through = schedule.ask_after if schedule.next_run is None else schedule.next_run
        is_unknown = line is None and known_through is not None and known_through < time
        under_old_timing = (
            schedule.series.started_at < time <= schedule.cursor.timing_since and not schedule.removed
        )
        return NotASlot(
            is_unknown=is_unknown
            or any(each.last_known < time for each in self._spanning if each.is_open_ended),
            is_handled=self._is_handled(),
            exclusion=self._exclusion(previous),
            fits_new_timing=under_old_timing and line is not None and line.after(time - 1) == time,
            stopped=self._stopped(previous, is_unknown),
        )

    def _exclusion(self, previous: Slot | None) -> Exclusion | None:
        schedule, timing = self._schedule, self._schedule.timing
        if self._timeline is None or not (timing and timing.exclude):
            return None
        latest = search.previous(
            timeline(replace(timing, exclude=None, shift=None, spent=())), self._time + 1
        )
        if latest is None or (
            latest != self._time and latest <= max(previous or 0, schedule.cursor.timing_since)
        ):
            return None
        reason = exclusion_reason(timing, latest)
        return Exclusion(latest, reason) if reason else None

    def _is_handled(self) -> bool:
        timing, time = self._schedule.timing, self._time
        if not (self._timeline and timing and timing.spent) or self._timeline.after(time - 1) == time:
            return False
        return timeline(replace(timing, spent=())).after(time - 1) == time

    def _stopped(self, previous: Slot | None, is_unknown: bool) -> Stoppage | None:
        schedule, time = self._schedule, self._time
        if schedule.removed and (schedule.is_finished or schedule.cursor.timing_since <= time):
            return WasRemoved(None if schedule.is_finished else schedule.cursor.timing_since)
        for cancelled in schedule.series.cancellations.values():
            if (previous or 0) <= cancelled < time + 1:
                return Cancelled(cancelled)
        return stall_of(schedule) if schedule.next_run is None and is_unknown else None
