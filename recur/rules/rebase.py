"""Moving a schedule to another time of day while keeping its place in its period."""

from datetime import datetime, time

from recur.errors import ErrorCode, Refused
from recur.model.timing import Slot, Timing
from recur.rules.merge import CALENDAR_KEYS, differing
from recur.timing.cadence import parse_every
from recur.timing.timeline import timeline
from recur.timing.wallclock import from_local, to_local
from recur.units import plural


def refusal(why: str) -> Refused:
    fix = "leave `rebase` out, to recalculate the next run from now"
    return Refused(f"can't rebase: {why}", fix, code=ErrorCode.CANNOT_REBASE)


def rebased(old: Timing, new: Timing, next_run: Slot | None, run_count: int) -> Slot:
    """The next run's local date on the old clock, and its position in that day on the new one."""
    if not (old.every and new.every):
        kind = new.kind if old.every else old.kind
        raise refusal(f"{kind} timing has no period to keep a place in; only a timing with `every` has")
    if old.every != new.every:
        raise refusal(f"the cadence changes from every {old.every} to every {new.every}")
    for key in differing(old, new, ("days", "months", *CALENDAR_KEYS)):
        raise refusal(f"`{key}` changes; only the times, the zone, the bounds and the misfire keys may")
    if new.max_runs is not None and run_count >= new.max_runs:
        raise refusal(f"max_runs is {new.max_runs}, and the series has had {plural(run_count, 'run')}")
    if next_run is None:
        raise refusal("the schedule has no next run to move")

    stays = parse_every(new.every).unit is None or next_run == old.first_slot
    moved = next_run if stays else _same_place(old, new, next_run)
    first = timeline(new).after(moved - 1)
    if first is None and new.until:
        raise refusal(f"the next run would be after `until` ({new.until})")
    is_before_start = new.start and moved < from_local(datetime.fromisoformat(new.start), new.timezone)
    if is_before_start or (first != moved and not stays):
        raise refusal(f"the new timing has no slot on {to_local(next_run, old.timezone).date()}")
    return moved


def _same_place(old: Timing, new: Timing, next_run: Slot) -> Slot:
    day = to_local(next_run, old.timezone).date()

    def slots(timing: Timing) -> list[Slot]:
        times = map(time.fromisoformat, timing.at or ["00:00"])
        return [from_local(datetime.combine(day, at), timing.timezone) for at in times]

    position = sum(slot < next_run for slot in slots(old))
    candidates = slots(new)
    if position >= len(candidates):
        raise refusal(
            f"the next run is number {position + 1} of its day, "
            f"and the new timing has only {plural(len(candidates), 'time')} a day"
        )
    return candidates[position]
