"""Timings in plain words."""

from math import floor

from recur.model.declared import REBOOT, Calendar, Instant, Timing
from recur.timing.calendars import open_days
from recur.timing.clock import Change, Policy, clock_of
from recur.timing.days import MONTHS, SHORT_WEEKDAYS, WEEKDAYS, Day, date_of
from recur.timing.grids import WallGrid
from recur.timing.layout import Layout, grid_of
from recur.timing.phrases import cadence_phrase, cron_phrase, listed, named, rule_phrase, short_time
from recur.timing.rrule_syntax import STEPS, parse_rule
from recur.timing.shifting import DIRECTIONS
from recur.timing.values import format_time
from recur.timing.workdays import has_workdays
from recur.units import DAY, format_duration, plural

_NOTICE = 370 * DAY


def describe(timing: Timing) -> str:
    """A sentence's worth, without the zone: `at 09:00 on Monday and Wednesday`."""
    if timing.cron:
        parts = ["once each time the machine starts" if timing.cron == REBOOT else cron_phrase(timing.cron)]
    elif timing.rrule:
        parts = [rule_phrase(timing.rrule, timing)]
    elif timing.every:
        parts = [cadence_phrase(timing.every, timing)]
    else:
        parts = [f"when {timing.provider} says"]
    if timing.shift:
        parts.append(f"or the open day {'after' if timing.shift == 'next' else 'before'}")
    elif timing.exclude and not (timing.days and all("workday" in day for day in timing.days)):
        parts.append(f"except on {_closed_days(timing.exclude)}")
    if timing.start:
        parts.append(f"from {_point(timing.start)}")
    if timing.until:
        parts.append(f"{'until' if 'T' in timing.until else 'through'} {_point(timing.until)}")
    if timing.max_runs:
        parts.append(f"for {plural(timing.max_runs, 'run')}")
    if timing.jitter:
        parts.append(f"up to {format_duration(timing.jitter)} later")
    return ", ".join(parts)


def _point(text: str) -> str:
    day, _, time = text.partition("T")
    return f"{day} {short_time(time.removesuffix('Z'))}{' UTC' if 'Z' in time else ''}" if time else day


def _closed_days(calendar: Calendar) -> str:
    parts = named(calendar.weekdays, WEEKDAYS)
    parts += [f"{code} holidays" for code in calendar.holidays]
    if len(calendar.dates) > 2:
        return listed([*parts, "listed dates"])
    return listed(
        parts + [first if first == last else f"{first} to {last}" for first, last in calendar.dates]
    )


def brief(timing: Timing) -> str:
    """Short enough for a table's cell: `0 3 * * *`, `every day at 09:00`."""
    if not timing.every:
        return timing.cron or timing.rrule or timing.provider or ""
    text = f"every {timing.every}"
    if timing.days:
        text += " on " + ("mon-fri" if timing.days == SHORT_WEEKDAYS[:5] else ",".join(timing.days))
    if timing.months:
        text += " in " + ",".join(MONTHS[month - 1][:3].lower() for month in timing.months)
    return f"{text} at {','.join(map(short_time, timing.at))}" if timing.at else text


def clock_change_note(timing: Timing, *, now: Instant) -> str | None:
    """What the first clock change of the coming year that touches a slot does to it."""
    grid = grid_of(timing)
    steps = timing.rrule and parse_rule(timing.rrule).freq in STEPS
    if steps or not (isinstance(grid, WallGrid) or has_workdays(timing)):
        return None
    # In UTC a timing's slots are the readings that it asks of the clock, existing or not.
    anchor_zone = timing.anchor_zone or timing.timezone
    walls = Layout(timing._replace(timezone="UTC", anchor_zone=anchor_zone, first_slot=None, spent=()))
    for change in grid.clock.changes(floor(now) + 1, floor(now) + _NOTICE):
        first, end = sorted((change.at + change.offset, change.at + change.offset - change.jump))
        wall = walls.after(first - 1)
        if wall is not None and wall < end:
            return _effect(change, wall, grid.policy)
    return None


def _effect(change: Change, wall: int, policy: Policy) -> str:
    def time(reading: int) -> str:
        return short_time(format_time(reading % DAY))

    after = change.at + change.offset
    before = after - change.jump
    if change.jump < 0:
        twice = policy is Policy.FOLLOW
        effect = "slots in between run on both passes" if twice else f"{time(wall)} runs only the first time"
    elif policy is Policy.FOLLOW:
        effect = "there are no slots in between"
    else:
        moved = after if policy is Policy.GAP_END else wall + change.jump
        effect = f"the {time(wall)} slot runs at {time(moved)}"
    way = "forward" if change.jump > 0 else "back"
    return f"on {date_of(wall // DAY)} clocks go {way} from {time(before)} to {time(after)}: {effect}"


def exclusion_reason(timing: Timing, instant: Instant) -> str | None:
    """Why the calendar took a slot from this instant, and where it went. None if it didn't."""
    if not timing.exclude:
        return None
    slot, days = floor(instant), open_days(timing.exclude)
    if Layout(timing._replace(exclude=None, shift=None, spent=())).after(slot - 1) != slot:
        return None
    day = clock_of(timing.timezone).day(slot)
    reason = days.why_closed(day)
    if not reason or slot == timing.first_slot:
        return None
    if timing.shift and grid_of(timing).first(slot) == slot:
        target = days.shifted(day, DIRECTIONS[timing.shift])
        return reason if target is None else f"{reason}; shifted to {_day_name(target)}"
    return reason


def _day_name(day: Day) -> str:
    return f"{WEEKDAYS[date_of(day).weekday()]} {date_of(day)}"
