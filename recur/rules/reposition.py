"""Where to look for a schedule's next run after an edit. It is the first free slot after that."""

from dataclasses import replace
from math import ceil

from recur.model.schedule import Schedule
from recur.model.timing import Instant, Slot, Timing
from recur.rules.merge import CALENDAR_KEYS, differing
from recur.rules.slots import SlotRange, slot_range
from recur.timing.cadence import has_workdays
from recur.timing.shift import carry_over
from recur.timing.timeline import Timeline, timeline


def fresh_start(timing: Timing, accounted_through: Slot | None, *, now: Instant) -> Instant:
    """Now; or just before, so as to find the slot of `first_run: now`."""
    is_now = timing.first_slot == now // 1 and (accounted_through is None or accounted_through < now // 1)
    return now // 1 - 1 if is_now else now


def after_edit_of_bounds(old: Schedule, timing: Timing, *, now: Instant) -> tuple[Schedule, Instant]:
    """The schedule under its new calendar or bounds, and an instant before all that it still owes."""
    next_run, cursor = old.next_run, old.cursor
    after: Instant = ceil(now if next_run is None else min(now, next_run)) - 1
    after = after if old.ask_after is None else min(after, old.ask_after)
    # Less jitter must not make a slot late that was not.
    cursor = replace(
        cursor, grace_from=max(cursor.grace_from, min(now, (next_run or 0) + cursor.jitter_offset))
    )
    if differing(old.timing, timing, CALENDAR_KEYS) and not timing.provider:
        spent, carried = carry_over(old.timing, timing, next_run, now=now)
        timing = replace(timing, spent=tuple(spent))
        after = after if carried is None else carried - 1
        is_newly_past = after < now and (next_run is None or after + 1 < next_run)
        cursor = replace(
            cursor, timing_since=min(after, now), grace_from=now if is_newly_past else cursor.grace_from
        )
    if next_run is None and old.cursor.timing_since > now:  # it was rebased past some slots, and then ended
        after = max(after, old.cursor.timing_since)
        cursor = replace(cursor, timing_since=after)
    return replace(old, timing=timing, cursor=cursor), after


def next_run_still_fits(old: Schedule, timing: Timing) -> bool:
    """For a provider's: whether the edit neither rules it out nor may bring an earlier slot back."""
    if old.next_run is None or differing(old.timing, timing, CALENDAR_KEYS):
        return False
    return timeline(replace(timing, provided=(old.next_run,))).after(old.next_run - 1) == old.next_run


def past_what_was_passed(old: Schedule, slots: Timeline, after: Instant) -> Instant:
    """What the old cursor had passed stays passed, even where a rebase left no record of it."""
    before, next_run = timeline(old.timing), old.next_run
    while next_run and (slot := slots.after(after)) and slot < next_run and before.after(slot - 1) == slot:
        after = slot
    return after


def ruled_out(old: Schedule, new: Schedule, *, now: Instant) -> SlotRange | None:
    """The owed slots that lie before the new cursor. A shifted slot or a workday has only moved."""
    timing = new.timing
    if timing.provider or (
        not new.is_finished and (timing.shift or old.timing.shift or has_workdays(timing))
    ):
        return None
    through = now if new.next_run is None else min(now, new.next_run - 1)
    return slot_range(timeline(old.timing), old.next_run, through)
