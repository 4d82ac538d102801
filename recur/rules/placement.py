"""Where to look for a schedule's cursor after an edit. The cursor is the first free slot after that."""

from math import ceil

from recur.model.declared import Instant, Keys, Slot, Timing
from recur.model.recorded import Schedule
from recur.rules.merge import CALENDAR_KEYS, differ
from recur.rules.stretch import Stretch, stretch
from recur.timing.recalendar import carry_over
from recur.timing.timeline import Timeline, timeline_of
from recur.timing.workdays import has_workdays


def fresh_start(timing: Keys, horizon: Slot | None, *, now: Instant) -> Instant:
    """Now; or just before, so as to find the slot of `first_run: now`."""
    first_slot: Slot | None = timing.get("first_slot")
    is_now = first_slot == now // 1 and (horizon is None or horizon < now // 1)
    return now // 1 - 1 if is_now else now


def after_edit_of_bounds(old: Schedule, timing: Keys, *, now: Instant) -> tuple[Schedule, Instant]:
    """The schedule under its new calendar or bounds, and an instant before all that it still owes."""
    cursor = old.cursor
    after: Instant = ceil(now if cursor is None else min(now, cursor)) - 1
    after = after if old.ask_after is None else min(after, old.ask_after)
    # Less jitter must not make a slot late that was not.
    new = old._replace(
        timing=timing, grace_from=max(old.grace_from, min(now, (cursor or 0) + old.jitter_offset))
    )
    if differ(old.timing, timing, CALENDAR_KEYS) and "provider" not in timing:
        spent, carried = carry_over(Timing.from_keys(old.timing), Timing.from_keys(timing), cursor, now=now)
        timing = {key: value for key, value in timing.items() if key != "spent"}
        timing |= {"spent": [list(ends) for ends in spent]} if spent else {}
        after = after if carried is None else carried - 1
        is_newly_past = after < now and (cursor is None or after + 1 < cursor)
        new = new._replace(
            timing=timing, timing_since=min(after, now), grace_from=now if is_newly_past else new.grace_from
        )
    if cursor is None and old.timing_since > now:  # it was rebased past some slots, and then ended
        after = max(after, old.timing_since)
        new = new._replace(timing_since=after)
    return new, after


def cursor_still_fits(old: Schedule, timing: Keys) -> bool:
    """For a provider's cursor: whether the edit neither rules it out nor may bring an earlier slot back."""
    if old.cursor is None or differ(old.timing, timing, CALENDAR_KEYS):
        return False
    return timeline_of(timing | {"provided": [old.cursor]}).after(old.cursor - 1) == old.cursor


def past_what_was_passed(old: Schedule, slots: Timeline, after: Instant) -> Instant:
    """What the old cursor had passed stays passed, even where a rebase left no record of it."""
    before = timeline_of(old.timing)
    while (
        old.cursor and (slot := slots.after(after)) and slot < old.cursor and before.after(slot - 1) == slot
    ):
        after = slot
    return after


def ruled_out(old: Schedule, new: Schedule, *, now: Instant) -> Stretch | None:
    """The owed slots that lie before the new cursor. A shifted slot or a workday has only moved."""
    timing = Timing.from_keys(new.timing)
    if timing.provider or (
        not new.finished and (timing.shift or "shift" in old.timing or has_workdays(timing))
    ):
        return None
    return stretch(
        timeline_of(old.timing), old.cursor, now if new.cursor is None else min(now, new.cursor - 1)
    )
