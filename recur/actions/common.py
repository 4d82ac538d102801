"""What every action shares: the shape of its result, and the checks on the schedule that it acts on."""

from collections.abc import Sequence

from msgspec import Struct

from recur.errors import ErrorCode, Invalid, Refused, Unreadable
from recur.model.run import Run
from recur.model.schedule import AnySchedule, BrokenSchedule, Schedule, Source
from recur.model.timing import Instant
from recur.queries import find
from recur.store.unit_of_work import UnitOfWork
from recur.timing.timeline import timeline
from recur.units import plural


class Result(Struct, frozen=True, kw_only=True):
    """The schedules and runs that an action changed, as it left them. Each action adds its own facts."""

    now: Instant
    schedules: Sequence[AnySchedule] = ()
    runs: Sequence[Run] = ()


def unscheduled_runs(results: Sequence[Result]) -> list[Run]:
    return [run for result in results for run in result.runs if run.schedule is None]


def load_schedule(work: UnitOfWork, name: str, if_version: int | None = None) -> AnySchedule:
    [schedule] = work.remember([work.loaded(name) or find.schedule(work.db, name)])
    if if_version is not None and schedule.version != if_version:
        raise Refused(
            f"{name} is at version {schedule.version}, not {if_version}: someone else has changed it",
            f"see what with `recur events {name}`, then decide again",
            code=ErrorCode.VERSION_CONFLICT,
        )
    return schedule


def load_live(work: UnitOfWork, name: str, if_version: int | None = None) -> AnySchedule:
    """It is neither cancelled nor removed."""
    schedule = load_schedule(work, name, if_version)
    if schedule.removed:
        raise wrong_state(f"{name} was removed", way_back(schedule))
    if schedule.is_cancelled:
        raise wrong_state(f"{name} is cancelled", f"begin a new series with `recur restart {name}`")
    return schedule


def load_runnable(work: UnitOfWork, name: str, if_version: int | None = None) -> Schedule:
    return require_sound(load_live(work, name, if_version))


def require_sound(schedule: AnySchedule) -> Schedule:
    if isinstance(schedule, BrokenSchedule):
        raise Unreadable(f"{schedule.name} is broken: {schedule.fault}", "`recur sync` repairs it")
    return schedule


def has_usable_timing(schedule: AnySchedule) -> bool:
    try:
        return schedule.timing is not None and timeline(schedule.timing) is not None
    except Invalid:
        return False


def wrong_state(cause: str, fix: str) -> Refused:
    return Refused(cause, fix, code=ErrorCode.WRONG_STATE)


def way_back(removed: AnySchedule) -> str:
    if removed.source is Source.FILE:
        return "put it back in the file, and run `recur sync`"
    return "`recur add` it again"


def why_no_slots(schedule: Schedule) -> str:
    timing = schedule.timing
    if schedule.runs_left == 0:
        why = f"it has had {plural(schedule.series.run_count, 'run')}, and `max_runs` is {timing.max_runs}"
    elif timing.until:
        why = f"none is left before `until` ({timing.until})"
    else:
        why = "its provider gave none" if timing.provider else "its timing never fires again"
    return f"{schedule.name} has no slot to come: {why}"
