"""A schedule's slots from some instant on: moving its cursor along them, and recording those passed over."""

from typing import NamedTuple

from recur.errors import ProviderFailed
from recur.model.declared import REBOOT, Instant, Keys, Slot
from recur.model.recorded import Range, RangeReason, Schedule
from recur.ops.engine import provided
from recur.ops.shared.change import Change
from recur.ops.shared.view import View
from recur.rules.stretch import Remaining, Stretch, Tally, stretch, stretch_of, unbroken
from recur.store import ranges, runs
from recur.timing.timeline import Timeline, timeline_of


class Course(NamedTuple):
    line: Timeline  # without the slots that are already accounted for
    timing: Keys
    through: Instant  # it is complete up to here
    more_after: Slot | None = None  # a provider may have slots after this one

    @property
    def whole(self) -> Timeline:
        """With the slots that are accounted for."""
        return self.line.whole if isinstance(self.line, Remaining) else self.line

    def owed(self, schedule: Schedule) -> Stretch | None:
        return stretch(self.line, schedule.cursor, self.through)


def course_of(view: View, schedule: Schedule, after: Instant, through: Instant, at_least: int = 1) -> Course:
    """The slots later than `after`. Raises ProviderFailed if they are a provider's, and it has not told."""
    keys, more_after = schedule.timing, None
    if "provider" in keys:
        keys, through, more_after = provided.answered(view, schedule, after, through, at_least)
    line = timeline_of(keys)
    if (
        schedule.accounted_through is not None
        and schedule.accounted_through > after
        and (taken := _taken(view, schedule, after))
    ):
        line = Remaining(line, taken)
    return Course(line, keys, through, more_after)


def course_from_cursor(view: View, schedule: Schedule, through: Instant, at_least: int = 1) -> Course:
    after = schedule.cursor if schedule.cursor is not None else schedule.ask_after or through
    return course_of(view, schedule, after, through, at_least)


def advanced(schedule: Schedule, course: Course, past: Instant) -> Schedule:
    """With its cursor on the first slot later than `past`; finished, if there is none."""
    spent = schedule.runs_left == 0
    cursor = None if spent else course.line.after(past)
    asking = (
        None if spent or cursor is not None or course.more_after is None else max(past, course.more_after)
    )
    return schedule._replace(
        cursor=cursor,
        ask_after=asking,
        finished=cursor is None and asking is None and (spent or schedule.timing.get("cron") != REBOOT),
        revisit=None,
        provider_error=None,
        provider_failures=0,
    )


def as_ranges(
    change: Change, schedule: Schedule, timing: Keys, slots: Stretch, reason: RangeReason, cause: Keys
) -> list[Range]:
    return [
        Range(
            0,
            schedule.name,
            schedule.series,
            piece.first,
            piece.last,
            *piece.tally(),
            reason,
            cause,
            provided.share_of(timing, piece),
            change.now,
        )
        for piece in unbroken(slots)
    ]


def pass_over(
    change: Change, schedule: Schedule, timing: Keys, slots: Stretch, reason: RangeReason, cause: Keys
) -> tuple[Schedule, Tally]:
    """Record that these slots get no run."""
    total = Tally()
    for recorded in as_ranges(change, schedule, timing, slots, reason, cause):
        change.ranges.append(recorded)
        total = total.plus(Tally(recorded.size, recorded.exact))
    return with_accounted(schedule, slots.last), total


def discard_owed(
    change: Change, schedule: Schedule, reason: RangeReason, action: str
) -> tuple[Schedule, Tally]:
    """Record every slot from the cursor to now as not run. The caller moves the cursor."""
    now = change.now
    try:
        schedule = with_cursor_known(change, schedule)
        if schedule.cursor is None or schedule.cursor > now:
            return schedule, Tally()
        ahead, exact = course_from_cursor(change, schedule, now), True
    except ProviderFailed:  # then the cursor is all that is known
        if schedule.cursor is None:
            return schedule, Tally(exact=False)
        ahead, exact = Course(timeline_of(schedule.timing), schedule.timing, now), False
    cause = by_command(change, action)
    during = pause_or_halt(schedule, now) or schedule.held_back
    if during and schedule.cursor <= during["to"]:
        cause["during"] = during
    owed = ahead.owed(schedule) or Stretch(ahead.line, schedule.cursor, schedule.cursor)
    schedule, tally = pass_over(change, schedule, ahead.timing, owed, reason, cause)
    return schedule, Tally(tally.size, tally.exact and exact)


def with_cursor_known(view: View, schedule: Schedule) -> Schedule:
    """If its provider has yet to name a cursor that may be past, it is asked."""
    if schedule.cursor is not None or schedule.ask_after is None or schedule.ask_after >= view.now:
        return schedule
    return advanced(schedule, course_from_cursor(view, schedule, view.now), schedule.ask_after)


def by_command(change: Change, action: str) -> Keys:
    """An operator's command, as the cause of a range."""
    return {"kind": "command", "action": action, "by": change.actor}


def pause_or_halt(schedule: Schedule, now: Instant) -> Keys | None:
    """The halt or pause that has kept its slots from running, as the cause of a range."""
    if schedule.halted is not None:
        return {"kind": "halt", "from": schedule.halted, "to": now}
    if pause := schedule.pause:
        return {"kind": "pause", "to": now} | {key: pause.get(key) for key in ("by", "from", "reason")}
    return None


def with_accounted(schedule: Schedule, slot: Slot) -> Schedule:
    return (
        schedule
        if schedule.accounted_through is not None and schedule.accounted_through >= slot
        else schedule._replace(accounted_through=slot)
    )


def is_taken(view: View, schedule: Schedule, slot: Slot) -> bool:
    return slot in _taken(view, schedule, slot - 1)


def _taken(view: View, schedule: Schedule, after: Instant) -> list[Slot]:
    """The later slots that have a run or a range, as after a skip or a step back of the clock."""
    taken = runs.slots_between(view.db, schedule.name, schedule.series, after // 1 + 1)
    for recorded in ranges.touching(view.db, schedule.name, schedule.series, first=after):
        if ahead := stretch_of(recorded).after(after):
            taken += ahead.slots()
    return taken
