"""Where a schedule stands after an edit of its timing. Every route that edits one comes here.

A schedule keeps the identities of the slots that it has dealt with (`Cursor.handled`). Its next run is its
first slot that has any other, so nothing that was handled runs again and nothing else is passed over.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto

from msgspec import Struct

from recur.model.schedule import Schedule, Skip
from recur.model.timing import Instant, Shift, Slot, Span, Spans, Timing
from recur.rules import rebase
from recur.rules.merge import keys_that_move_dates
from recur.rules.slots import SlotRange, slot_range
from recur.structs import replace
from recur.timing import identity, search
from recur.timing.days import common, holding, merged, without
from recur.timing.timeline import Timeline, grid_of, timeline
from recur.units import HOUR

_LONGEST_ZONE_CHANGE_SECONDS = 3 * HOUR


class Mode(Enum):
    KEEP_OWED = auto()  # an edit of the calendar or the bounds
    FROM_NOW = auto()  # the caller has recorded whatever was owed
    REBASE = auto()
    ZONE_DATA = auto()  # the timing is the same, but its local times now fall at other instants


class Placement(Struct, frozen=True, kw_only=True):
    """The next run is the first slot after `after` that is not `closed` or skipped, unless it is `fixed`."""

    after: Slot
    fixed: Slot | None = None
    present: Instant  # now, or later if the clock is behind what has been handled
    handled: Spans
    closed: Spans  # with those that were moved to before the timing began; they run only if moved ahead
    skips: tuple[Skip, ...]
    spent: Spans  # those that are closed or skipped


def present_of(schedule: Schedule, now: Instant) -> Instant:
    """When the clock is behind the state, nobody knows which is right, so an edit goes by the later."""
    # Dates that ran early are handled too, and say nothing of the clock.
    seen = max(schedule.cursor.accounted_through or 0, schedule.series.started_at)
    return max(now, min(identity.handled_until(schedule.cursor.handled), seen))


def reposition(old: Schedule, timing: Timing, mode: Mode, *, now: Instant, served: Spans = ()) -> Placement:
    """`served` has the identities whose skip is over. Raises Refused for a bad rebase."""
    present, handled, fixed = present_of(old, now), old.cursor.handled, None
    if skips := old.cursor.skips:
        handled = merged([*handled, *common(_skipped_dates(skips), served)])
        skips = tuple(_unserved(skips, handled))

    if mode is Mode.REBASE:
        fixed = rebase.rebased(old.timing, timing, old.next_run, old.series.run_count)
    elif mode is Mode.ZONE_DATA and old.next_run:
        fixed = timeline(timing).after(
            max(old.next_run - _LONGEST_ZONE_CHANGE_SECONDS, old.cursor.accounted_through or 0)
        )

    unreached: Spans
    if fixed is not None:
        handled, unreached = _rebased(old, timing, fixed, handled, skips, present), ()
    elif mode is Mode.FROM_NOW or old.is_finished:
        handled = without(handled, _deferred_date(old, timing))
        handled, unreached = _begun(_base(old.timing, timing), handled, _start(timing, present))
    else:
        handled, unreached = _kept(old, handled, present)
    moved_past = unreached and common(unreached, identity.placed_through(timing, _start(timing, present)))
    closed = merged([*handled, *moved_past])
    after = max(identity.before_all_others(timing, handled), old.cursor.pruned_through or 0)
    spent = merged([*closed, *identity.skipped_by(skips)]) if skips else closed
    return Placement(
        after=after, fixed=fixed, present=present, handled=handled, closed=closed, skips=skips, spent=spent
    )


def _start(timing: Timing, present: Instant) -> Instant:
    """The present; or just before, so as to leave the slot of `first_run: now`."""
    return present // 1 - 1 if timing.first_slot == present // 1 else present


def _base(old: Timing, new: Timing) -> Timing:
    """The timing that starts from now. If its dates stay, an edit of their calendar is applied after that."""
    return new if keys_that_move_dates(old, new) else replace(new, exclude=old.exclude, shift=old.shift)


def _deferred_date(old: Schedule, timing: Timing) -> Spans:
    """The time gone by on a date whose slots all wait for a later day. A new `at` in it is still to come."""
    if old.timing.shift is not Shift.NEXT or old.timing.at == timing.at:
        return ()
    until = identity.handled_until(old.cursor.handled)
    midnight = identity.start_of_day(old.timing, until)
    first = grid_of(old.timing).first(midnight)
    is_untouched = (old.cursor.accounted_through or 0) < midnight and first is not None and first > until
    return (
        ((midnight, until),)
        if first and is_untouched and first <= identity.end_of_day(old.timing, until)
        else ()
    )


def _begun(timing: Timing, handled: Spans, start: Instant) -> tuple[Spans, Spans]:
    """What a timing that begins at `start` leaves behind: for good, and while it stays where it is."""
    handled = merged([*handled, *identity.gone_by(timing, start)])
    return handled, without(identity.placed_through(timing, start), handled)


def _kept(old: Schedule, handled: Spans, present: Instant) -> tuple[Spans, Spans]:
    """As `_begun`, for a timing that goes on."""
    if not old.timing.shift:
        # Excluded slots that have passed are not owed. Under `shift` none is dropped, and the calendar that
        # placed the next run may be gone, as after an upgrade of the holiday data.
        owed_from = old.next_run - 1 if old.next_run is not None else old.ask_after or present
        handled = merged([*handled, *identity.gone_by(old.timing, min(owed_from, -(-present // 1) - 1))])
    began = min(old.cursor.timing_since, present)
    return handled, without(identity.placed_through(old.timing, began), handled) if began else ()


def _rebased(
    old: Schedule, timing: Timing, slot: Slot, handled: Spans, skips: Sequence[Skip], present: Instant
) -> Spans:
    """The day's slots before the new next run have been dealt with, and those from it on have not."""
    skipped = identity.skipped_by(skips)
    if any(holding(skipped, each) for each in identity.identities_of(timing, slot)):
        raise rebase.refusal("the next run would fall in a time that is skipped")
    if slot != old.next_run:
        rest_of_day = identity.placed_between(timing, slot, identity.end_of_day(timing, slot))
        handled = without(handled, without(rest_of_day, old.timing.spent))
    dates = _skipped_dates(skips)  # these keep a record
    handled = merged([*handled, *without(identity.gone_by(timing, min(present, slot - 1)), dates)])
    unskipped = timeline(replace(timing, spent=merged([*handled, *skipped])))
    if passed := slot_range(
        unskipped, unskipped.after(identity.before_all_others(timing, handled)), slot - 1
    ):
        handled = merged(
            [*handled, *without(identity.placed_between(timing, passed.first, passed.last), skipped)]
        )
    return handled


def rewound(schedule: Schedule, now: Instant) -> Schedule:
    """As if the clock were right, and all that lies ahead of it had not been dealt with."""
    cursor, health = schedule.cursor, schedule.health

    def by_now(instant: Instant | None) -> Instant | None:
        return instant and min(instant, now)

    return replace(
        schedule,
        created=min(schedule.created, now),
        updated_at=now,
        series=replace(schedule.series, started_at=min(schedule.series.started_at, now)),
        cursor=replace(
            cursor,
            handled=common(cursor.handled, identity.placed_through(schedule.timing, now)),
            grace_from=min(cursor.grace_from, now),
            timing_since=min(cursor.timing_since, now),
            pruned_through=cursor.pruned_through and min(cursor.pruned_through, int(now)),
        ),
        health=replace(
            health, last_success_at=by_now(health.last_success_at), last_alert_at=by_now(health.last_alert_at)
        ),
    )


def ruled_out(old: Schedule, new: Schedule, *, now: Instant) -> Instant | None:
    """The instant up to which the edit has done away with the owed slots. One that can move has moved."""
    can_move = identity.can_move(new.timing) or old.timing.shift
    through = now if new.next_run is None else min(now, new.next_run - 1)
    is_any = old.next_run is not None and old.next_run <= through and new.ask_after is None
    return through if is_any and (new.is_finished or not can_move) else None


# Skips


def _skipped_dates(skips: Sequence[Skip]) -> Spans:
    return identity.skipped_by(skip for skip in skips if skip.is_of_dates)


def _unserved(skips: Sequence[Skip], handled: Spans) -> Iterator[Skip]:
    """What is left of each. An identity that several cover is the first one's."""
    for skip in skips:
        if left := without(skip.slots, handled):
            yield replace(skip, slots=left)
            handled = merged([*handled, *left])


def served_by(timing: Timing, skipped: Sequence[SlotRange], present: Instant) -> Spans:
    """A skipped slot that has passed serves its date, up to the next one that is skipped."""
    before_those_to_come = [part.first - 1 for slots in skipped if (part := slots.after(present))]
    served: list[Span] = []
    for past in filter(None, (slots.through(present) for slots in skipped)):
        end = min([identity.end_of_day(timing, past.last), *before_those_to_come])
        served += identity.placed_between(timing, past.first, end)
    return merged(served)


def skipped_slots(timing: Timing, placement: Placement, skip: Skip) -> Iterator[SlotRange]:
    """The slots of the new timing that a skip covers."""

    def less(identities: Spans) -> Timeline:
        return timeline(replace(timing, spent=merged([*placement.closed, *identities])))

    every, others, own = less(()), less(skip.slots), less(without(identity.EVERYTHING, skip.slots))
    # A slot that also has an identity which is not skipped still runs. One in two skips is the later one's.
    so_far = placement.skips[: placement.skips.index(skip) + 1]
    remaining = less(identity.skipped_by(so_far))
    after: Slot = placement.after
    while (first := own.after(after)) is not None:
        end = others.after(first - 1)
        last = (
            first if end == first else search.latest(own, first, end - 1 if end else _last_of(timing, skip))
        )
        if remaining.after(first - 1) != first:
            yield SlotRange(every, first, last or first)
        after = last or first


def _last_of(timing: Timing, skip: Skip) -> Slot:
    """An instant after all of its slots, wherever they land."""
    return max(abs(end) for span in skip.slots for end in span) + identity.LONGEST_MOVE_SECONDS
