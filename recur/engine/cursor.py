"""A schedule's slots from some instant on: moving its cursor along them, and recording those passed over."""

from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from recur.alerts import notices
from recur.errors import ProviderFailed
from recur.model.cause import ByCommand, Cause
from recur.model.provider import ProviderRequest, RequestKey
from recur.model.run import MissedSlots, MissReason
from recur.model.schedule import AskProvider, NoSlot, Position, Schedule, Stall, StallKind
from recur.model.timing import Instant, Slot, Timing
from recur.rules.slots import Count, SlotRange, Without, slot_range
from recur.store import missed_slots, runs
from recur.store.unit_of_work import Snapshot, UnitOfWork
from recur.structs import replace
from recur.timing import identity
from recur.timing.days import merged, without
from recur.timing.timeline import Timeline, timeline

_PROVIDER_LOOKAHEAD = 32  # slots; enough to see past most excluded days
_STALL_RETRY_SECONDS = (60, 120, 240, 480, 900)


class ProviderNotAsked(ProviderFailed):
    """The request is noted in the snapshot. The caller has it answered, and tries again."""


class RemainingSlots(Struct, frozen=True, kw_only=True):
    timeline: Timeline  # without the slots that already have a record
    timing: Timing  # with a provider's answers in it
    through: Instant  # it is complete up to here
    is_partial: bool = False  # a slow provider has more that are due
    more_after: Slot | None = None  # a provider may have slots after this one

    @property
    def whole(self) -> Timeline:
        """With the slots that have a record."""
        return self.timeline.whole if isinstance(self.timeline, Without) else self.timeline

    def owed(self, schedule: Schedule) -> SlotRange | None:
        return slot_range(self.timeline, schedule.next_run, self.through)


def slots_after(
    snapshot: Snapshot, schedule: Schedule, after: Instant, through: Instant, at_least: int = 1
) -> RemainingSlots:
    """Raises ProviderFailed if the slots are a provider's, and it has not given them."""
    if schedule.timing.provider:
        remaining = _provided(snapshot, schedule, after, through, at_least)
    else:
        remaining = RemainingSlots(
            timeline=timeline(schedule.timing), timing=schedule.timing, through=through
        )
    latest = schedule.cursor.accounted_through
    if latest is not None and latest > after and (recorded := recorded_after(snapshot, schedule, after)):
        return replace(remaining, timeline=Without(remaining.timeline, recorded))
    return remaining


def slots_ahead(
    snapshot: Snapshot, schedule: Schedule, through: Instant, at_least: int = 1
) -> RemainingSlots:
    """Those after its cursor."""
    after = schedule.next_run if schedule.next_run is not None else schedule.ask_after or through
    return slots_after(snapshot, schedule, after, through, at_least)


def has_record(snapshot: Snapshot, schedule: Schedule, slot: Slot) -> bool:
    return slot in recorded_after(snapshot, schedule, slot - 1)


def recorded_after(snapshot: Snapshot, schedule: Schedule, after: Instant) -> list[Slot]:
    """There are some when an edit has moved slots into the past, or a wrong clock has been undone."""
    db, name, series = snapshot.db, schedule.name, schedule.series.number
    recorded = runs.slots_between(db, name, series, after // 1 + 1)
    through = max(snapshot.now, schedule.cursor.accounted_through or 0)  # the clock may be behind
    for missed in missed_slots.touching(db, name, series, after, through):
        if (later := SlotRange.of(missed).after(after)) and (past := later.through(through)):
            recorded += past.slots()
    return recorded


def _provided(
    snapshot: Snapshot, schedule: Schedule, after: Instant, through: Instant, at_least: int
) -> RemainingSlots:
    timing, key = schedule.timing, RequestKey(schedule.name, schedule.version, after)
    result = snapshot.provider_results.get(key)
    if result is None:
        at_least += _PROVIDER_LOOKAHEAD if timing.exclude or timing.start or timing.first_slot else 0
        # Slots that are spent must be seen past, and shifted ones seen where they began.
        last_spent = timing.spent[-1][1] if timing.spent else 0
        first, last = identity.reach_of_shift(timing, after, max(through, last_spent))
        snapshot.provider_requests[key] = ProviderRequest(
            job=snapshot.job_of(schedule), timing=timing, after=first, through=last, at_least=at_least
        )
        raise ProviderNotAsked("the provider has not been asked yet")
    if result.failure:
        raise result.failure
    more_after = result.slots[-1] if result.slots and result.slots[-1] > after else None
    if more_after is not None and timing.until:
        bounded = replace(_bare(timing), until=timing.until, provided=(more_after,))
        more_after = timeline(bounded).after(after)
    timing = replace(timing, provided=result.slots)
    return RemainingSlots(
        timeline=timeline(timing),
        timing=timing,
        through=min(through, result.through),
        more_after=more_after,
        is_partial=result.is_partial and result.through < through,
    )


def _bare(timing: Timing) -> Timing:
    return Timing(provider=timing.provider, timezone=timing.timezone)


# Moving the cursor


def advanced(schedule: Schedule, remaining: RemainingSlots, past: Instant) -> Schedule:
    """With its cursor on the first slot later than `past`; finished, if there is none."""
    position: Position
    if schedule.runs_left == 0:
        position = NoSlot.FINISHED
    elif (slot := remaining.timeline.after(past)) is not None:
        position = slot
    elif remaining.more_after is not None:
        position = AskProvider(max(past, remaining.more_after))
    elif schedule.timing.leader:
        position = NoSlot.FOLLOWER
    else:
        position = NoSlot.BOOT if schedule.timing.is_reboot else NoSlot.FINISHED
    return replace(schedule, cursor=replace(schedule.cursor, position=position, recheck_at=None, stall=None))


def with_handled(schedule: Schedule, timing: Timing, slot: Slot) -> Schedule:
    """Every slot up to this one has just been given a run or a record. `timing` is the one that gave it."""
    progress = schedule.cursor
    handled = merged([*progress.handled, *identity.handled_by(timing, slot)])
    skips = tuple(skip for skip in progress.skips if without(skip.slots, handled))
    latest = max(slot, progress.accounted_through or slot)
    return replace(schedule, cursor=replace(progress, handled=handled, skips=skips, accounted_through=latest))


def with_next_run_known(snapshot: Snapshot, schedule: Schedule) -> Schedule:
    """If its provider has yet to name a next run that may be past, it is asked."""
    if schedule.ask_after is None or schedule.ask_after >= snapshot.now:
        return schedule
    return advanced(schedule, slots_ahead(snapshot, schedule, snapshot.now), schedule.ask_after)


def stalled(schedule: Schedule, kind: StallKind, cause: str, now: Instant) -> Schedule:
    """To be tried again later; the more often it has failed, the later."""
    failures = schedule.cursor.stall.failures if schedule.cursor.stall else 0
    recheck_at = now + _STALL_RETRY_SECONDS[min(failures, len(_STALL_RETRY_SECONDS) - 1)]
    stall = Stall(kind, cause, failures + 1)
    return replace(schedule, cursor=replace(schedule.cursor, stall=stall, recheck_at=recheck_at))


# Recording slots that get no run


def as_missed(
    work: UnitOfWork,
    schedule: Schedule,
    timing: Timing,
    slots: SlotRange,
    reason: MissReason,
    cause: Cause | None,
) -> list[MissedSlots]:
    records = []
    for piece in slots.unbroken():
        count = piece.count()
        records.append(
            MissedSlots(
                schedule=schedule.name,
                series=schedule.series.number,
                first=piece.first,
                last=piece.last,
                size=count.size,
                exact=count.exact,
                reason=reason,
                cause=cause,
                # Of a provider's answers, a record keeps only its own.
                timing=replace(_bare(timing), provided=tuple(piece.slots())) if timing.provider else timing,
                recorded=work.now,
            )
        )
    return records


def total(records: Iterable[MissedSlots]) -> Count:
    return sum((Count(record.size, record.exact) for record in records), Count())


class Owed(Struct, frozen=True):
    slots: SlotRange
    timing: Timing  # that gives them
    through: Instant
    is_complete: bool  # otherwise a provider may have more, up to `through`


def owed_or_known(snapshot: Snapshot, schedule: Schedule, through: Instant) -> Owed | None:
    """The slots from the next run to an instant; of a slow or failing provider's, those that are known."""
    first = schedule.next_run
    if first is None or first > through:
        return None
    try:
        remaining = slots_ahead(snapshot, schedule, through)
    except ProviderFailed:
        timing = replace(schedule.timing, provided=(first,))
        return Owed(SlotRange(timeline(timing), first, first), timing, through, is_complete=False)
    slots = remaining.owed(schedule) or SlotRange(remaining.timeline, first, first)
    return Owed(slots, remaining.timing, through, is_complete=not remaining.is_partial)


def record_owed(
    work: UnitOfWork, schedule: Schedule, owed: Owed, reason: MissReason, cause: Cause | None
) -> tuple[Schedule, Count]:
    unknown = _unknown_part(work, schedule, owed.slots)
    records = _as_unknown(work, schedule, owed.timing, unknown) if unknown else []
    if known := owed.slots.after(unknown.last) if unknown else owed.slots:
        records += as_missed(work, schedule, owed.timing, known, reason, cause)
    if not owed.is_complete:
        records[-1] = replace(records[-1], last=max(int(owed.through), records[-1].last), exact=False)
    work.missed_slots += records
    return with_handled(schedule, owed.timing, owed.slots.last), total(records)


def discard_owed(
    work: UnitOfWork, schedule: Schedule, action: str, reason: MissReason = MissReason.DISCARDED
) -> tuple[Schedule, Count]:
    """Record every slot from the cursor to now as not run. The caller moves the cursor."""
    try:
        schedule = with_next_run_known(work, schedule)
    except ProviderFailed:
        return schedule, Count(exact=False)
    if not (owed := owed_or_known(work, schedule, work.now)):
        return schedule, Count()
    hold = schedule.hold_as_cause(work.now) or schedule.hold.released
    during = hold if hold and hold.lasted_until(owed.slots.first) else None
    return record_owed(
        work, schedule, owed, reason, ByCommand(action=action, by=work.actor.name, during=during)
    )


# Slots that may have run between a backup and its restore


def past_unknown(work: UnitOfWork, schedule: Schedule, remaining: RemainingSlots) -> Schedule | None:
    """With those that it owes recorded as unknown, and counted towards `max_runs`. None if it owes none."""
    owed = remaining.owed(schedule) if work.restoration else None
    if not (unknown := owed and _unknown_part(work, schedule, owed)):
        return None
    if left := schedule.runs_left:
        counted = list(islice(unknown.slots(), left))
        unknown = replace(unknown, last=counted[-1])
        series = replace(schedule.series, run_count=schedule.series.run_count + len(counted))
        schedule = replace(schedule, series=series)
    work.missed_slots += _as_unknown(work, schedule, remaining.timing, unknown)
    notices.report_unknown(work, schedule, unknown)
    schedule = replace(schedule, hold=replace(schedule.hold, halted_at=None))
    return advanced(with_handled(schedule, remaining.timing, unknown.last), remaining, unknown.last)


def _unknown_part(snapshot: Snapshot, schedule: Schedule, slots: SlotRange) -> SlotRange | None:
    through = snapshot.restoration.through if snapshot.restoration else None
    if through is None or not schedule.created <= through <= snapshot.now:
        return None
    return slots.through(through - schedule.cursor.jitter_offset)


def _as_unknown(work: UnitOfWork, schedule: Schedule, timing: Timing, slots: SlotRange) -> list[MissedSlots]:
    assert work.restoration
    return as_missed(work, schedule, timing, slots, MissReason.UNKNOWN, work.restoration.as_cause())
