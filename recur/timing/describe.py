"""Timings in plain words."""

from collections.abc import Iterable, Sequence
from math import floor

from recur.model.timing import REBOOT, Calendar, Instant, Seconds, Shift, Timing
from recur.structs import replace
from recur.timing import cron
from recur.timing.cadence import filled_days, filled_months, has_workdays, parse_every, parse_month_day
from recur.timing.calendar import DIRECTIONS, open_days
from recur.timing.days import MONTHS, SHORT_WEEKDAYS, WEEKDAYS, Day, Unit, date_of, merged
from recur.timing.grids import WallGrid, anchor_of
from recur.timing.moments import format_time, ordinal
from recur.timing.rrule import STEPS, UNITS, Rule, parse_rule, with_anchor_parts
from recur.timing.timeline import SlotTimeline, grid_of
from recur.timing.wallclock import Policy, Transition, clock_of
from recur.units import DAY, HOUR, MINUTE, format_duration, plural

_NOTICE_SECONDS = 370 * DAY
_MOST_TIMES_LISTED = 6
_NUMBERS = tuple(map(str, range(367)))
_ORDINALS = tuple(map(ordinal, range(32)))


def describe(timing: Timing) -> str:
    """One phrase, without the zone: `at 09:00 on Monday and Wednesday`."""
    if timing.leader:
        return f"after {_listed(list(timing.after))}"
    if timing.cron:
        parts = ["once each time the machine starts" if timing.cron == REBOOT else _cron_phrase(timing.cron)]
    elif timing.rrule:
        parts = [_rule_phrase(timing.rrule, timing)]
    elif timing.every:
        parts = [_cadence_phrase(timing.every, timing)]
    else:
        parts = [f"when {timing.provider} says"]
    closed = _closed_days(timing.exclude) if timing.exclude else []
    if timing.shift:
        parts.append(f"or the open day {'after' if timing.shift is Shift.NEXT else 'before'}")
    elif closed and not _is_only_workdays(timing):
        parts.append(f"except on {_listed(closed)}")
    if timing.start:
        parts.append(f"from {_point(timing.start)}")
    if timing.until:
        parts.append(f"{'until' if 'T' in timing.until else 'through'} {_point(timing.until)}")
    if timing.max_runs:
        parts.append(f"for {plural(timing.max_runs, 'run')}")
    if timing.jitter:
        parts.append(f"up to {format_duration(timing.jitter)} later")
    if timing.after:
        parts.append(f"after {_listed(list(timing.after))}")
    return ", ".join(parts)


def closed_days_note(timing: Timing) -> str | None:
    """The days that its calendar closes, where `describe` doesn't name them."""
    closed = _closed_days(timing.exclude) if timing.exclude else []
    return _listed(closed) if closed and (timing.shift or _is_only_workdays(timing)) else None


def _is_only_workdays(timing: Timing) -> bool:
    return bool(timing.days and all("workday" in day for day in timing.days))


def _point(text: str) -> str:
    day, _, time = text.partition("T")
    return f"{day} {short_time(time.removesuffix('Z'))}{' UTC' if 'Z' in time else ''}" if time else day


def _closed_days(calendar: Calendar) -> list[str]:
    parts = _named(calendar.weekdays, WEEKDAYS)
    parts += [f"{code} holidays" for code in calendar.holidays]
    if len(calendar.dates) > 2:
        return [*parts, "listed dates"]
    return parts + [first if first == last else f"{first} to {last}" for first, last in calendar.dates]


def brief(timing: Timing) -> str:
    """Short enough for a table's cell: `0 3 * * *`, `every day at 09:00`."""
    if timing.leader:
        others = len(timing.after) - 1
        return f"after {timing.leader}" + (f" +{others}" if others else "")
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
    walls = SlotTimeline(replace(timing, timezone="UTC", anchor_zone=anchor_zone, first_slot=None, spent=()))
    for change in grid.clock.transitions(floor(now) + 1, floor(now) + _NOTICE_SECONDS):
        first, end = sorted((change.at + change.offset, change.at + change.offset - change.jump))
        wall = walls.after(first - 1)
        if wall is not None and wall < end:
            return _effect(change, wall, grid.policy)
    return None


def _effect(change: Transition, wall: int, policy: Policy) -> str:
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
    if SlotTimeline(replace(timing, exclude=None, shift=None, spent=())).after(slot - 1) != slot:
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


def _listed(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def _named(numbers: Iterable[int], names: Sequence[str]) -> list[str]:
    """Each number's name, with three or more in a row as `Monday to Friday`."""
    items: list[str] = []
    for first, last in merged((number, number) for number in numbers):
        items += [f"{names[first]} to {names[last]}"] if last - first > 1 else names[first : last + 1]
    return items


def short_time(time: str) -> str:
    return time.removesuffix(":00")


def _sentence(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _every(count: int, unit: str) -> str:
    return f"every {unit}" if count == 1 else f"every {plural(count, unit)}"


def _nth(number: int) -> str:
    """Counted from the end when negative."""
    return ordinal(number) if number > 0 else "last" if number == -1 else f"{ordinal(-number)} to last"


def _months(months: Iterable[int]) -> str:
    return _listed(_named(months, ("", *MONTHS)))


def _step(values: Sequence[int], size: int) -> int | None:
    """The gap between values that go evenly round the clock from zero."""
    step = size // len(values)
    return (
        step if len(values) > 1 and size % step == 0 and list(values) == list(range(0, size, step)) else None
    )


def _numbered(unit: str, values: Sequence[int]) -> str:
    return f"{unit}{'s' if len(values) > 1 else ''} {_listed(_named(values, _NUMBERS))}"


def _during(hours: Sequence[int]) -> str:
    spans = merged((hour, hour) for hour in hours)
    if len(spans) > 3:
        return f"in {_numbered('hour', hours)}"
    return "" if len(hours) in (0, 24) else _listed(f"from {a:02}:00 to {b:02}:59" for a, b in spans)


def _times(hours: Sequence[int], minutes: Sequence[int], seconds: Sequence[int]) -> str:
    if len(hours) * len(minutes) * len(seconds) <= _MOST_TIMES_LISTED:
        times = (
            hour * HOUR + minute * MINUTE + second
            for hour in hours
            for minute in minutes
            for second in seconds
        )
        return "at " + _listed(short_time(format_time(time)) for time in times)
    if step := _step(seconds, 60):
        within = "" if len(minutes) == 60 else f"of {_numbered('minute', minutes)}"
        return _sentence(_every(step, "second"), within, _during(hours))
    at_seconds = "" if list(seconds) == [0] else f"at {_numbered('second', seconds)}"
    if step := _step(minutes, 60):
        return _sentence(_every(step, "minute"), at_seconds, _during(hours))
    step = _step(hours, 24)
    at_minutes = "" if list(minutes) == [0] else f"at {_numbered('minute', minutes)}"
    return _sentence(_every(step or 1, "hour"), at_minutes, at_seconds, "" if step else _during(hours))


def _cron_phrase(expression: str) -> str:
    fields = cron.split(expression)
    seconds, minutes, hours, _, months, _ = (numbers for numbers, _ in map(cron.expand, cron.FIELDS, fields))
    times = _times(hours, minutes, seconds)
    in_months = "" if len(months) == 12 else f"in {_months(months)}"
    of_months = "of each month" if len(months) == 12 else f"of {_months(months)}"
    weekdays = _cron_weekdays(fields.weekday)
    if fields.day != "*":
        dates = f"{times} on {_cron_dates(fields.day)} {of_months}"
        if fields.either_day:
            return _sentence(dates, f"and on {weekdays}", in_months)
        return dates if fields.weekday == "*" else f"{dates} if it falls on {weekdays}"
    if fields.weekday == "*":
        return _sentence(times, "every day" if times.startswith("at") else "", in_months)
    counts_in_month = cron.expand(cron.WEEKDAY, fields.weekday)[1]
    return _sentence(times, f"on {weekdays}", of_months if counts_in_month else in_months)


def _cron_weekdays(text: str) -> str:
    numbers, specials = cron.expand(cron.WEEKDAY, text)
    items = _named(((number - 1) % 7 for number in numbers), WEEKDAYS)
    for term in specials:
        items.append(f"the {_nth(-1 if 'L' in term else int(term[2]))} {WEEKDAYS[int(term[0]) - 1]}")
    return _listed(items)


def _cron_dates(text: str) -> str:
    numbers, specials = cron.expand(cron.DAY, text)
    if text.startswith("*/") and text[2:].isdigit() and len(numbers) > 4:
        return f"every {ordinal(int(text[2:]))} day from the 1st"
    return "the " + _listed([*_named(numbers, _ORDINALS), *map(_cron_date, specials)])


def _cron_date(term: str) -> str:
    if term == "LW":
        return "last weekday"
    date = term.removesuffix("W")
    day = f"{_nth(int(date[1:] or 0) - 1)} day" if date.startswith("L") else ordinal(int(date))
    return f"weekday nearest the {day}" if term.endswith("W") else day


def _counted_from(timing: Timing, interval: int, anchor: Day) -> str:
    return f", counted from {date_of(anchor)}" if interval > 1 and not timing.start else ""


def _on_month_days(days: str, unit: str, interval: int, months: Sequence[int]) -> str:
    if not months:
        return f"on {days} of {'each ' + unit if interval == 1 else f'every {ordinal(interval)} {unit}'}"
    return _sentence(f"on {days} of {_months(months)}", _every(interval, unit) if interval > 1 else "")


def _on_weekdays(weekdays: Sequence[int], unit: str, interval: int, months: Sequence[int]) -> str:
    on = "" if len(weekdays) in (0, 7) else f"on {_listed(_named(weekdays, WEEKDAYS))}"
    often = _every(interval, unit) if interval > 1 else "" if on else "every day"
    return _sentence(on, often, f"in {_months(months)}" if months else "")


def _elapsed(seconds: Seconds) -> str:
    amounts = [(seconds // HOUR, "hour"), (seconds // MINUTE % 60, "minute"), (seconds % MINUTE, "second")]
    amounts = [amount for amount in amounts if amount[0]]
    return (
        _every(*amounts[0])
        if len(amounts) == 1
        else "every " + " ".join(plural(*amount) for amount in amounts)
    )


def _cadence_phrase(every: str, timing: Timing) -> str:
    cadence = parse_every(every)
    interval, unit = cadence.interval, cadence.unit
    at = "at " + _listed(map(short_time, timing.at or ["00:00:00"]))
    if unit is None:
        return _sentence(_elapsed(interval), at if timing.at else "")
    anchor = anchor_of(timing).day
    days, months = filled_days(every, timing.days, anchor), filled_months(every, timing.months, anchor)
    if unit in (Unit.DAY, Unit.WEEK):
        on = _on_weekdays([SHORT_WEEKDAYS.index(day) for day in days], unit, interval, months)
    else:
        dates = _named((int(day) for day in days if day.isdigit()), _ORDINALS)
        others = [parse_month_day(day) for day in days if not day.isdigit()]
        names = dict(zip(SHORT_WEEKDAYS, WEEKDAYS, strict=True))
        counted = [f"{_nth(day.nth)} {names.get(day.of, day.of)}" for day in others]
        on = _on_month_days(f"the {_listed(dates + counted)}", unit, interval, months)
    return f"{at} {on}{_counted_from(timing, interval, anchor)}"


def _rule_phrase(text: str, timing: Timing) -> str:
    written, anchor = parse_rule(text), anchor_of(timing)
    rule = with_anchor_parts(written, anchor)
    if rule.freq in STEPS:
        phrase = _stepping_phrase(rule)
    else:
        phrase = f"{_times(rule.byhour, rule.byminute, rule.bysecond)} {_rule_days(rule, UNITS[rule.freq])}"
        phrase += _counted_from(timing, rule.interval, anchor.day)
    if rule.bysetpos:
        period = UNITS.get(rule.freq) or rule.freq.removesuffix("LY").lower()
        phrase += f", only the {_listed(map(_nth, rule.bysetpos))} of those in each {period}"
    if filled := [part for part in str(rule).split(";") if part not in text.split(";")]:
        phrase += f" ({';'.join(filled)} taken from {'the start' if timing.start else 'when it was saved'})"
    return phrase


def _stepping_phrase(rule: Rule) -> str:
    on_the_minute = rule.bysecond == (0,) and rule.freq != "SECONDLY"
    return _sentence(
        _elapsed(STEPS[rule.freq] * rule.interval),
        f"at {_numbered('minute', rule.byminute)}" if rule.byminute else "",
        f"at {_numbered('second', rule.bysecond)}" if rule.bysecond and not on_the_minute else "",
        _during(rule.byhour),
        _rule_days(replace(rule, interval=1), "day") if rule.names_days or rule.bymonth else "",
    )


def _rule_days(rule: Rule, unit: str) -> str:
    plain = [day for nth, day in rule.byday if not nth]
    numbered = [f"the {_nth(nth)} {WEEKDAYS[day]}" for nth, day in rule.byday if nth]
    if not (rule.bymonthday or rule.byyearday or rule.byweekno or numbered):
        return _on_weekdays(plain, unit, rule.interval, rule.bymonth)
    conditions = []
    if rule.bymonthday:
        from_end = [f"{_nth(day)} day" for day in rule.bymonthday if day < 0]
        conditions.append(
            "the " + _listed(_named((day for day in rule.bymonthday if day > 0), _ORDINALS) + from_end)
        )
    if rule.byyearday:
        conditions.append(f"the {_listed(map(_nth, rule.byyearday))} day")
    if rule.byday:
        conditions.append(_listed(_named(plain, WEEKDAYS) + numbered))
    days = conditions[0]
    if rule.byweekno:
        days += f" in the {_listed(map(_nth, rule.byweekno))} week"
    yearly = not rule.bymonthday and (
        rule.byyearday or rule.byweekno or (unit == "year" and not rule.bymonth)
    )
    within = "year" if yearly else "month"
    if yearly and rule.bymonth:
        phrase = f"{_on_month_days(days, within, 1, ())} in {_months(rule.bymonth)}"
    else:
        phrase = _on_month_days(days, within, 1, rule.bymonth)
    phrase += "".join(f" if it falls on {condition}" for condition in conditions[1:])
    return f"{phrase}, {_every(rule.interval, unit)}" if rule.interval > 1 else phrase
