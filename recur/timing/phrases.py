"""English for each kind of timing."""

from collections.abc import Iterable, Sequence

from recur.model.declared import Seconds, Timing
from recur.timing import cron_syntax as cron
from recur.timing.anchors import anchor_of
from recur.timing.cadence import filled_days, filled_months
from recur.timing.cadence_syntax import parse_every, parse_month_day
from recur.timing.days import MONTHS, SHORT_WEEKDAYS, WEEKDAYS, Day, date_of
from recur.timing.ranges import merged
from recur.timing.rrule import filled_in
from recur.timing.rrule_syntax import STEPS, UNITS, Rule, parse_rule
from recur.timing.values import format_time, ordinal
from recur.units import HOUR, MINUTE, plural

_MOST_TIMES_LISTED = 6
_NUMBERS = tuple(map(str, range(367)))
_ORDINALS = tuple(map(ordinal, range(32)))


def listed(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def named(numbers: Iterable[int], names: Sequence[str]) -> list[str]:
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
    return listed(named(months, ("", *MONTHS)))


def _step(values: Sequence[int], size: int) -> int | None:
    """The gap between values that go evenly round the clock from zero."""
    step = size // len(values)
    return (
        step if len(values) > 1 and size % step == 0 and list(values) == list(range(0, size, step)) else None
    )


def _numbered(unit: str, values: Sequence[int]) -> str:
    return f"{unit}{'s' if len(values) > 1 else ''} {listed(named(values, _NUMBERS))}"


def _during(hours: Sequence[int]) -> str:
    spans = merged((hour, hour) for hour in hours)
    if len(spans) > 3:
        return f"in {_numbered('hour', hours)}"
    return "" if len(hours) in (0, 24) else listed(f"from {a:02}:00 to {b:02}:59" for a, b in spans)


def _times(hours: Sequence[int], minutes: Sequence[int], seconds: Sequence[int]) -> str:
    if len(hours) * len(minutes) * len(seconds) <= _MOST_TIMES_LISTED:
        times = (
            hour * HOUR + minute * MINUTE + second
            for hour in hours
            for minute in minutes
            for second in seconds
        )
        return "at " + listed(short_time(format_time(time)) for time in times)
    if step := _step(seconds, 60):
        within = "" if len(minutes) == 60 else f"of {_numbered('minute', minutes)}"
        return _sentence(_every(step, "second"), within, _during(hours))
    at_seconds = "" if list(seconds) == [0] else f"at {_numbered('second', seconds)}"
    if step := _step(minutes, 60):
        return _sentence(_every(step, "minute"), at_seconds, _during(hours))
    step = _step(hours, 24)
    at_minutes = "" if list(minutes) == [0] else f"at {_numbered('minute', minutes)}"
    return _sentence(_every(step or 1, "hour"), at_minutes, at_seconds, "" if step else _during(hours))


def cron_phrase(expression: str) -> str:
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
    items = named(((number - 1) % 7 for number in numbers), WEEKDAYS)
    for term in specials:
        items.append(f"the {_nth(-1 if 'L' in term else int(term[2]))} {WEEKDAYS[int(term[0]) - 1]}")
    return listed(items)


def _cron_dates(text: str) -> str:
    numbers, specials = cron.expand(cron.DAY, text)
    if text.startswith("*/") and text[2:].isdigit() and len(numbers) > 4:
        return f"every {ordinal(int(text[2:]))} day from the 1st"
    return "the " + listed([*named(numbers, _ORDINALS), *map(_cron_date, specials)])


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
    on = "" if len(weekdays) in (0, 7) else f"on {listed(named(weekdays, WEEKDAYS))}"
    often = _every(interval, unit) if interval > 1 else "" if on else "every day"
    return _sentence(on, often, f"in {_months(months)}" if months else "")


def _elapsed(seconds: Seconds) -> str:
    amounts = [(seconds // HOUR, "hour"), (seconds // MINUTE % 60, "minute"), (seconds % MINUTE, "second")]
    amounts = [amount for amount in amounts if amount[0]]
    return _every(*amounts[0]) if len(amounts) == 1 else "every " + " ".join(plural(*one) for one in amounts)


def cadence_phrase(every: str, timing: Timing) -> str:
    interval, unit = parse_every(every)
    at = "at " + listed(map(short_time, timing.at or ["00:00:00"]))
    if unit is None:
        return _sentence(_elapsed(interval), at if timing.at else "")
    anchor = anchor_of(timing).day
    days, months = filled_days(every, timing.days, anchor), filled_months(every, timing.months, anchor)
    if unit in ("day", "week"):
        on = _on_weekdays([SHORT_WEEKDAYS.index(day) for day in days], unit, interval, months)
    else:
        dates = named((int(day) for day in days if day.isdigit()), _ORDINALS)
        others = [parse_month_day(day) for day in days if not day.isdigit()]
        names = dict(zip(SHORT_WEEKDAYS, WEEKDAYS, strict=True))
        counted = [f"{_nth(nth)} {names.get(of, of)}" for nth, of in others]
        on = _on_month_days(f"the {listed(dates + counted)}", unit, interval, months)
    return f"{at} {on}{_counted_from(timing, interval, anchor)}"


def rule_phrase(text: str, timing: Timing) -> str:
    written, anchor = parse_rule(text), anchor_of(timing)
    rule = filled_in(written, anchor)
    if rule.freq in STEPS:
        phrase = _stepping_phrase(rule)
    else:
        phrase = f"{_times(rule.byhour, rule.byminute, rule.bysecond)} {_rule_days(rule, UNITS[rule.freq])}"
        phrase += _counted_from(timing, rule.interval, anchor.day)
    if rule.bysetpos:
        period = UNITS.get(rule.freq) or rule.freq.removesuffix("LY").lower()
        phrase += f", only the {listed(map(_nth, rule.bysetpos))} of those in each {period}"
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
        _rule_days(rule._replace(interval=1), "day") if rule.names_days or rule.bymonth else "",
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
            "the " + listed(named((day for day in rule.bymonthday if day > 0), _ORDINALS) + from_end)
        )
    if rule.byyearday:
        conditions.append(f"the {listed(map(_nth, rule.byyearday))} day")
    if rule.byday:
        conditions.append(listed(named(plain, WEEKDAYS) + numbered))
    days = conditions[0]
    if rule.byweekno:
        days += f" in the {listed(map(_nth, rule.byweekno))} week"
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
