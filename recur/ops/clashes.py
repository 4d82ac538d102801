"""Warning of schedules that would skip each other's runs."""

from collections.abc import Iterable

from recur.errors import RecurError
from recur.model.recorded import Schedule
from recur.ops.shared.change import Change
from recur.ops.shared.wording import local
from recur.rules.overlap import lock_of
from recur.rules.surprises import first_clash


def clashes(change: Change, schedules: Iterable[Schedule]) -> list[str]:
    under: dict[str, list[Schedule]] = {}
    for schedule in schedules:
        if not (schedule.removed or schedule.damage):
            under.setdefault(_lock(change, schedule), []).append(schedule)
    warnings = []
    for lock, sharing in under.items():
        if len(sharing) > 1 and lock:
            skipping = [one for one in sharing if change.job(one.job, one).overlap_policy == "skip"]
            if clash := first_clash(skipping):
                one, other, slot = clash
                warnings.append(
                    f"{one} and {other} share the lock {lock!r} and both "
                    f"fire at {local(slot, skipping[0].zone)}, "
                    "so one will be skipped; set `overlap: queue`, or give each its own `lock`"
                )
    return warnings


def _lock(change: Change, schedule: Schedule) -> str:
    try:
        return lock_of(schedule.job, change.job(schedule.job, schedule), schedule)
    except RecurError:
        return ""
