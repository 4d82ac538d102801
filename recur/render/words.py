"""Times, counts, names, flags and what a schedule does next, as they are written everywhere."""

import re
from collections.abc import Collection
from datetime import datetime

from recur import wording
from recur.model.schedule import AnySchedule, NoSlot, Pause, PauseSource, ScheduleState
from recur.model.timing import Instant
from recur.render.blocks import Screen
from recur.rules.starts import ExpectedStart, start_of
from recur.units import DAY, format_duration, plural
from recur.wording import in_zone, program

When = Instant | datetime

_NAMED_OPTION = re.compile(r"`(\w+)(?::( [^`]+))?`")


def instant_of(when: When) -> Instant:
    return when.timestamp() if isinstance(when, datetime) else when


def local(when: When, zone: str) -> str:
    """`2027-03-10 09:00 CET`"""
    return wording.local(instant_of(when), zone)


def relative(when: When, now: Instant, *, parts: int = 2) -> str:
    """`in 1h30m`, or `2d ago`"""
    return wording.relative(instant_of(when), now, parts=parts)


def local_and_relative(when: When, zone: str, now: Instant) -> str:
    return f"{local(when, zone)}, {relative(when, now)}"


def ago(when: When, now: Instant) -> str:
    return f"{format_duration(max(now - instant_of(when), 0), parts=1)} ago"


def short_time(screen: Screen, when: When, zone: str, now: Instant) -> str:
    """In full for a pipe. A terminal gets only as much of the date as it takes: `Tue 09:00 CET`."""
    if not screen.is_terminal:
        return local(when, zone)
    then = in_zone(instant_of(when), zone)
    if abs(instant_of(when) - now) > 300 * DAY:
        return f"{then:%Y-%m-%d %H:%M}"
    time = f"{then:%H:%M:%S %Z}" if then.second else f"{then:%H:%M %Z}"
    days = abs((then.date() - in_zone(now, zone).date()).days)
    return time if not days else f"{then:%a} {time}" if days < 7 else f"{then.day} {then:%b} {time}"


def long_time(when: When, zone: str, now: Instant) -> str:
    """`Wed 10 Mar, 09:00 CET`, with the year where it is another, and seconds where there are some."""
    then = in_zone(instant_of(when), zone)
    year = "" if then.year == in_zone(now, zone).year else " %Y"
    return then.strftime(f"%a {then.day} %b{year}, %H:%M{':%S' if then.second else ''} %Z")


def counted(count: int, noun: str, *, exact: bool) -> str:
    return ("" if exact else "at least ") + plural(count, noun)


def what_next(schedule: AnySchedule, now: Instant) -> str:
    """One sentence on what the schedule does from here."""
    match schedule.state:
        case ScheduleState.PAUSED:
            return f"It is paused until {end_of_pause(schedule)}."
        case ScheduleState.BLACKOUT:
            return f"It is in a blackout until {end_of_pause(schedule)}."
        case ScheduleState.DISABLED:
            return "It is disabled in the file."
        case ScheduleState.HALTED:
            return f"It is halted until `{program()} resume {schedule.name}`."
        case ScheduleState.FINISHED:
            return "It has no more runs."
        case ScheduleState.ACTIVE:
            return _next_run(schedule, now)
    return f"It is {schedule.state}."


def _next_run(schedule: AnySchedule, now: Instant) -> str:
    if schedule.timing and schedule.timing.leader:
        return f"It runs after each run of {schedule.timing.leader}."
    if (slot := schedule.next_run) is None:
        is_boot = schedule.cursor.position is NoSlot.BOOT
        return "It runs once in each boot." if is_boot else "Its provider has yet to name the next run."
    start, zone = start_of(schedule, slot, now=now), schedule.zone
    if start.at is None or start.pause:
        return f"Next slot: {local(slot, zone)}, {start_note(start, zone)}."
    if start.at <= now:
        return f"The run of {local(slot, zone)} is due now."
    return f"Next run: {local(start.at, zone)}, {relative(start.at, now)}."


def start_note(start: ExpectedStart, zone: str) -> str:
    """What keeps a slot's run from starting at the slot, if anything."""
    if not start.pause:
        return "" if start.at in (None, start.slot) else f"starts at {local(start.at or 0, zone)}"
    held = {PauseSource.BLACKOUT: "in a blackout", PauseSource.DISABLED: "disabled"}.get(start.pause.source)
    return (held or "paused") + (f" until {local(start.at, zone)}" if start.at else "")


def end_of_pause(schedule: AnySchedule, pause: Pause | None = None) -> str:
    pause = pause or schedule.hold.pause
    return (
        local(pause.until, schedule.zone)
        if pause and pause.until
        else f"`{program()} resume {schedule.name}`"
    )


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def with_flags(text: str, options: Collection[str]) -> str:
    """A message with each of these options, which it names in backticks, spelt as a flag."""
    return _NAMED_OPTION.sub(
        lambda named: flag_of(named[1]) + (named[2] or "") if named[1] in options else named[0], text
    )
