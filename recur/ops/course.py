"""A schedule's slots from some instant on: moving its cursor along them, and recording those passed over."""

from typing import NamedTuple

from recur.errors import ProviderFailed
from recur.model.declared import REBOOT, Instant, Keys, Slot, Timing
from recur.model.recorded import Range, RangeReason, Schedule
from recur.ops.change import Change, Question
from recur.rules.stretch import Remaining, Stretch, Tally, stretch, stretch_of, unbroken
from recur.store import ranges, runs
from recur.timing.timeline import Timeline, timeline

_PROVIDER_LOOKAHEAD = 32  # enough to see past most excluded days
_PROVIDER_BACKOFF = (60, 120, 240, 480, 900)


class Unasked(ProviderFailed):
    """The question is noted in the change, to be asked outside the transaction."""


class Course(NamedTuple):
    line: Timeline  # without the slots that are already accounted for
    timing: Keys
    through: Instant  # it is complete up to here
    more_after: Slot | None = None  # a provider may have slots after this one

    def owed(self, schedule: Schedule) -> Stretch | None:
        return stretch(self.line, schedule.cursor, self.through)


def course_of(
    change: Change, schedule: Schedule, after: Instant, through: Instant, at_least: int = 1
) -> Course:
    """The slots later than `after`. Raises ProviderFailed if they are a provider's, and it has not told."""
    keys, more_after = schedule.timing, None
    if "provider" in keys:
        keys, through, more_after = _provided(change, schedule, after, through, at_least)
    line = timeline(Timing.from_keys(keys))
    if (
        schedule.horizon is not None
        and schedule.horizon > after
        and (taken := _taken(change, schedule, after))
    ):
        line = Remaining(line, taken)
    return Course(line, keys, through, more_after)


def course_from_cursor(change: Change, schedule: Schedule, through: Instant, at_least: int = 1) -> Course:
    after = schedule.cursor if schedule.cursor is not None else schedule.asking or through
    return course_of(change, schedule, after, through, at_least)


def advanced(schedule: Schedule, course: Course, past: Instant) -> Schedule:
    """With its cursor on the first slot later than `past`; finished, if there is none."""
    max_runs = schedule.timing.get("max_runs")
    spent = max_runs is not None and schedule.run_count >= max_runs
    cursor = None if spent else course.line.after(past)
    asking = (
        None if spent or cursor is not None or course.more_after is None else max(past, course.more_after)
    )
    return schedule._replace(
        cursor=cursor,
        asking=asking,
        finished=cursor is None and asking is None and (spent or schedule.timing.get("cron") != REBOOT),
        revisit=None,
        provider_error=None,
        provider_failures=0,
    )


def after_provider_failure(schedule: Schedule, failure: ProviderFailed, now: Instant) -> Schedule:
    delay = _PROVIDER_BACKOFF[min(schedule.provider_failures, len(_PROVIDER_BACKOFF) - 1)]
    return schedule._replace(
        provider_error=failure.cause, provider_failures=schedule.provider_failures + 1, revisit=now + delay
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
            _within(timing, piece),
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
    return accounted_through(schedule, slots.last), total


def discard_owed(
    change: Change, schedule: Schedule, reason: RangeReason, action: str
) -> tuple[Schedule, Tally]:
    """Record every slot from the cursor to now as not run. The caller moves the cursor."""
    if schedule.cursor is None or schedule.cursor > change.now:
        return schedule, Tally()
    cause: Keys = {"kind": "command", "action": action, "by": change.actor}
    during = hindrance(schedule, change.now) or schedule.held_back
    if during and schedule.cursor <= during["to"]:
        cause["during"] = during
    try:
        course, exact = course_from_cursor(change, schedule, change.now), True
    except ProviderFailed:
        course, exact = (
            Course(timeline(Timing.from_keys(schedule.timing)), schedule.timing, change.now),
            False,
        )
    owed = course.owed(schedule) or Stretch(course.line, schedule.cursor, schedule.cursor)
    schedule, tally = pass_over(change, schedule, course.timing, owed, reason, cause)
    return schedule, Tally(tally.size, tally.exact and exact)


def hindrance(schedule: Schedule, now: Instant) -> Keys | None:
    """The halt or pause that has kept its slots from running, as the cause of a range."""
    if schedule.halted is not None:
        return {"kind": "halt", "from": schedule.halted, "to": now}
    if pause := schedule.pause:
        return {"kind": "pause", "to": now} | {key: pause.get(key) for key in ("by", "from", "reason")}
    return None


def accounted_through(schedule: Schedule, slot: Slot) -> Schedule:
    return (
        schedule
        if schedule.horizon is not None and schedule.horizon >= slot
        else schedule._replace(horizon=slot)
    )


def is_taken(change: Change, schedule: Schedule, slot: Slot) -> bool:
    return slot in _taken(change, schedule, slot - 1)


def _taken(change: Change, schedule: Schedule, after: Instant) -> list[Slot]:
    """The later slots that have a run or a range, as after a skip or a step back of the clock."""
    taken = runs.slots_between(change.db, schedule.name, schedule.series, after // 1 + 1)
    for recorded in ranges.touching(change.db, schedule.name, schedule.series, first=after):
        if ahead := stretch_of(recorded).after(after):
            taken += ahead.slots()
    return taken


def _provided(
    change: Change, schedule: Schedule, after: Instant, through: Instant, at_least: int
) -> tuple[Keys, Instant, Slot | None]:
    keys = schedule.timing
    topic = (schedule.name, schedule.version, after)
    answer = change.answers.get(topic)
    if answer is None:
        at_least += _PROVIDER_LOOKAHEAD if keys.keys() & {"exclude", "start", "first_slot"} else 0
        job = change.job(schedule.job, schedule)
        reach = max(through, schedule.horizon or through)  # past the slots that were skipped ahead of time
        change.questions[topic] = Question(job, Timing.from_keys(keys), after, reach, at_least)
        raise Unasked("the provider has not been asked yet")
    if answer.failure:
        raise answer.failure
    more_after = answer.slots[-1] if answer.slots else None
    if more_after is not None and "until" in keys:
        bounded = Timing(
            provider=keys["provider"], timezone=schedule.zone, until=keys["until"], provided=(more_after,)
        )
        more_after = timeline(bounded).after(after)
    return keys | {"provided": answer.slots}, min(through, answer.through), more_after


def _within(timing: Keys, slots: Stretch) -> Keys:
    """A range keeps only its own share of a provider's answers."""
    if "provided" not in timing:
        return timing
    return {
        "provider": timing["provider"],
        "timezone": timing.get("timezone", "UTC"),
        "provided": list(slots.slots()),
    }
