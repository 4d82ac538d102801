"""The commands that get a slot run after all, spelt so that they can be pasted."""

from collections.abc import Sequence
from math import floor

from recur.errors import RecurError
from recur.model.declared import Instant, Slot
from recur.model.recorded import Run, Schedule
from recur.store import accounts
from recur.store.database import Database
from recur.timing.zones import to_local
from recur.units import format_utc

_MOST_IDS = 10


def typed(instant: Instant, zone: str) -> str:
    """With its offset, so that it means the same in a repeated hour, and after a change of zone."""
    try:
        return to_local(floor(instant), zone).isoformat().replace("+00:00", "Z")
    except RecurError:
        return format_utc(floor(instant))


def obstacle(schedule: Schedule, series: int) -> str | None:
    """Why nothing of this series can run again."""
    if schedule.removed:
        return f"{schedule.name} was removed"
    if schedule.state == "cancelled":
        return f"{schedule.name} is cancelled"
    return "its series was cancelled" if schedule.is_cancelled(series) else None


def reach(schedule: Schedule, series: int, now: Instant) -> Slot:
    """The latest instant that a backfill may touch. What comes later is the cursor's, or a later series'."""
    last = floor(now if series == schedule.series else min(now, schedule.began))
    return last if schedule.cursor is None else min(last, schedule.cursor - 1)


def backfill(schedule: Schedule, first: Slot, last: Slot) -> str:
    span = f"--from {typed(first, schedule.zone)} --to {typed(last + 1, schedule.zone)}"
    return _once_mended(schedule, f"recur backfill {schedule.name} {span}")


def requeue(db: Database, schedule: Schedule, ended: Sequence[Run]) -> str:
    """The runs are all in one state. Many are named by `--failed`, where that takes in no others."""
    which = " ".join(str(run.id) for run in ended)
    if len(ended) > _MOST_IDS and ended[0].state == "failed":
        since = floor(min(run.created for run in ended))
        if accounts.count_failed(db, schedule.name, since) == len(ended):
            which = f"--failed {schedule.name} --since {typed(since, schedule.zone)}"
    return _once_mended(schedule, f"recur requeue {which}")


def _once_mended(schedule: Schedule, command: str) -> str:
    return f"recur sync && {command}" if schedule.damage else command
