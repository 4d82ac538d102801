"""Moving a schedule to another time of day while keeping its place in its period."""

from datetime import datetime, time

from recur.errors import Refused
from recur.model.declared import Keys, Slot, Timing
from recur.rules.merge import CALENDAR_KEYS, differ
from recur.timing.cadence_syntax import parse_every
from recur.timing.timeline import timeline
from recur.timing.zones import from_local, to_local
from recur.units import plural


def refusal(why: str) -> Refused:
    return Refused(f"can't rebase: {why}", "leave --rebase out, to recalculate the next run from now")


def rebased(old_keys: Keys, new_keys: Keys, cursor: Slot | None, run_count: int) -> Slot:
    """The cursor's local date on the old clock, and its position in that day on the new one."""
    old, new = Timing.from_keys(old_keys), Timing.from_keys(new_keys)
    for timing in (old, new):
        if timing.kind != "every":
            raise refusal(f"{timing.kind} timing has no period to keep a place in; only `every` has")
    if differ(old_keys, new_keys, ("every",)):
        raise refusal(f"the cadence changes from every {old.every} to every {new.every}")
    for key in ("days", "months", *CALENDAR_KEYS):
        if differ(old_keys, new_keys, (key,)):
            raise refusal(f"`{key}` changes; only the times, the zone, the bounds and the misfire keys may")
    if new.max_runs is not None and run_count >= new.max_runs:
        raise refusal(f"max_runs is {new.max_runs}, and the series has had {plural(run_count, 'run')}")
    if cursor is None:
        raise refusal("the schedule has no next run to move")

    stays = parse_every(new_keys["every"]).unit is None or cursor == old.first_slot
    moved = cursor if stays else _same_place(old, new, cursor)
    first = timeline(new).after(moved - 1)
    if first is None and new.until:
        raise refusal(f"the next run would be after `until` ({new.until})")
    before_start = new.start is not None and moved < from_local(
        datetime.fromisoformat(new.start), new.timezone
    )
    if before_start or (first != moved and not stays):
        raise refusal(f"the new timing has no slot on {to_local(cursor, old.timezone).date()}")
    return moved


def _same_place(old: Timing, new: Timing, cursor: Slot) -> Slot:
    day = to_local(cursor, old.timezone).date()

    def slots(timing: Timing) -> list[Slot]:
        times = map(time.fromisoformat, timing.at or ["00:00"])
        return [from_local(datetime.combine(day, at), timing.timezone) for at in times]

    position = sum(slot < cursor for slot in slots(old))
    candidates = slots(new)
    if position >= len(candidates):
        raise refusal(
            f"the next run is number {position + 1} of its day, "
            f"and the new timing has only {plural(len(candidates), 'time')} a day"
        )
    return candidates[position]
