"""Whether a timing's keys make sense together, and warnings of those that are legal but rarely meant."""

from collections.abc import Iterator
from datetime import date, datetime
from functools import lru_cache

from msgspec import Struct

from recur.errors import ErrorCode, Invalid
from recur.model.keys import KeyValues
from recur.model.timing import REBOOT, Calendar, Shift, Timing
from recur.structs import replace
from recur.timing import cron
from recur.timing.cadence import check_cadence, has_workdays, parse_every
from recur.timing.days import Unit, date_of, datetime_of, day_of, wall_of
from recur.timing.grids import anchor_of, end_of, start_of
from recur.timing.moments import ordinal
from recur.timing.rrule import Rule, is_rule, parse_rule
from recur.timing.timeline import SlotTimeline, check_kind
from recur.timing.wallclock import END, WallClock, clock_of
from recur.units import DAY

# A timing may take its day from the anchor, so it never fires only if it doesn't from any of a week's.
_SAMPLE_ANCHORS = [day_of(date(2024, 1, day)) * DAY for day in range(1, 8)]


_FIXED_ZONES = {"EST": "America/New_York", "MST": "America/Denver", "GMT": "Europe/London"}


class Advice(Struct, frozen=True):
    """A warning about the value of one key."""

    key: str
    cause: str
    fix: str


@lru_cache(maxsize=2048)  # a large file repeats its timings
def check(timing: Timing) -> Timing:
    """The timing in its canonical form. Raises Invalid if its keys don't fit together, or give no slot."""
    check_kind(timing)
    if timing.cron and is_rule(timing.cron):
        timing = replace(timing, cron=None, rrule=timing.cron)
    if timing.every:
        check_cadence(timing.every, timing)
        timing = _without_implied_values(timing.every, timing)
    if timing.is_reboot and (timing.first_run or timing.shift):
        key = "first_run" if timing.first_run else "shift"
        raise Invalid(f"`{key}` doesn't apply to {REBOOT}", f"leave `{key}` out", key=key)
    if timing.shift and not timing.exclude:
        raise Invalid("`shift` has no excluded days to move slots off", "add `exclude`", key="shift")
    if timing.start or timing.until:
        timing = _with_local_bounds(timing)
    _check_fires(timing)
    return timing


def _without_implied_values(every: str, timing: Timing) -> Timing:
    if timing.at == ("00:00:00",) or (timing.at == (":00:00",) and not timing.start):
        timing = replace(timing, at=())
    if len(timing.months) == 12 and parse_every(every).unit is not Unit.YEAR:
        timing = replace(timing, months=())
    return timing


def _with_local_bounds(timing: Timing) -> Timing:
    clock = clock_of(timing.timezone)
    start = timing.start and _as_local(timing.start, clock).removesuffix("T00:00:00")
    until = timing.until and _as_local(timing.until, clock)
    if until and end_of(until, clock) <= start_of(start, clock):
        cause = f"`until` ({until}) is not after `start` ({start or 1900})"
        raise Invalid(cause, "move one of them", key="until")
    return replace(timing, start=start, until=until)


def _as_local(text: str, clock: WallClock) -> str:
    """A time in UTC as a local one, unless it is the second pass of a repeated hour."""
    if not text.endswith("Z"):
        return text
    instant = min(wall_of(datetime.fromisoformat(text)), END)
    wall = clock.wall(instant)
    return datetime_of(wall).isoformat() if clock.instant(wall) == instant else text


def _check_fires(timing: Timing) -> None:
    if timing.exclude and len(timing.exclude.weekdays) == 7:
        raise _no_slots("exclude", "the calendar excludes every day of the week", "leave a day open")
    if timing.provider or timing.is_reboot or timing.leader:
        return
    kind = timing.kind
    days = kind, _day_part(kind, getattr(timing, kind)), timing.days, timing.months
    if not _can_fire(*days, timing.exclude, timing.shift):
        if timing.exclude and _can_fire(*days, None, None):
            fix = "exclude less, or add `shift: next` or `shift: previous`"
            raise _no_slots("exclude", "it never fires: every slot is on an excluded day", fix)
        cause = f"{getattr(timing, kind)!r} never fires: no date matches all of it"
        raise _no_slots(kind, cause, "check that its days exist in its months")
    if timing.start and not timing.cron:
        slots = SlotTimeline(replace(timing.written, until=None))
        if slots.after(slots.begin - 1) is None:
            cause = f"{getattr(timing, kind)!r} never fires when counted from {timing.start}"
            raise _no_slots("start", cause, "move `start`, which gives it its phase and any day left unsaid")


def _no_slots(key: str, cause: str, fix: str) -> Invalid:
    return Invalid(cause, fix, key=key, code=ErrorCode.NO_SLOTS)


def _day_part(kind: str, text: str) -> str:
    """Has at least the same days and little else, so that many schedules share one check."""
    if kind == "cron":
        fields = cron.split(text)
        return f"0 0 {fields.day} {fields.month} {fields.weekday}"
    if kind == "every":
        return text if text == "weekday" else parse_every(text).unit or Unit.DAY
    rule = replace(parse_rule(text), interval=1)
    return str(rule if rule.bysetpos else replace(rule, byhour=(), byminute=(), bysecond=()))


@lru_cache(maxsize=4096)
def _can_fire(
    kind: str,
    text: str,
    days: tuple[str, ...],
    months: tuple[int, ...],
    exclude: Calendar | None,
    shift: Shift | None,
) -> bool:
    timing = KeyValues({kind: text}).laid_over(Timing(days=days, months=months, exclude=exclude, shift=shift))
    anchors = _SAMPLE_ANCHORS[:1] if timing.cron or timing.days else _SAMPLE_ANCHORS
    return any(SlotTimeline(replace(timing, anchor=anchor)).after(anchor) is not None for anchor in anchors)


def warnings(timing: Timing) -> list[Advice]:
    """For a checked timing. Once it is anchored, the anchor's day is judged too."""
    advice = list(_about_zone(timing.timezone))
    if timing.cron and not timing.is_reboot:
        advice += _about_cron(cron.split(timing.cron))
    if timing.rrule:
        advice += _about_rule(parse_rule(timing.rrule), timing)
    if timing.exclude and not timing.exclude.weekdays and has_workdays(timing):
        cause = "the calendar excludes no weekday, so Saturday and Sunday count as workdays"
        advice.append(Advice("exclude", cause, "add sat and sun to it"))
    return advice


def _about_zone(name: str) -> Iterator[Advice]:
    if name in _FIXED_ZONES:
        yield Advice("timezone", f"{name} has no summer time", f"for local time, use {_FIXED_ZONES[name]}")
    elif name.startswith(("Etc/GMT+", "Etc/GMT-")) and name[8:] != "0":
        side = "behind" if name[7] == "+" else "ahead of"
        yield Advice("timezone", f"{name} is {name[8:]}h {side} UTC", "name a city, such as Europe/Rome")


def _about_cron(fields: cron.Fields) -> Iterator[Advice]:
    if fields.either_day:
        cause = f"'{fields}' sets both day fields, so it runs whenever either one matches"
        yield Advice("cron", cause, _for_both_days(fields))
    if fields.minute == "*" and fields.second == "0" and fields.hour != "*" and "-" not in fields.hour:
        cause = f"'{fields}' runs every minute of those hours"
        yield Advice("cron", cause, f"to run once in each, write '{replace(fields, minute='0')}'")
    for field, text, unit in zip(cron.FIELDS, fields, ("s", "m", "h", " days", " months"), strict=False):
        if text.startswith("*/") and text[2:].isdigit():
            step = int(text[2:])
            if step < field.size and field.size % step:
                cause = f"{text} starts over with each turn of the {field.name} field, so its gaps are uneven"
                yield Advice("cron", cause, f"for even gaps, use `every: {step}{unit}`")


def _for_both_days(fields: cron.Fields) -> str:
    days, _ = cron.expand(cron.DAY, fields.day)
    weekdays, _ = cron.expand(cron.WEEKDAY, fields.weekday)
    for week in range(5):
        if weekdays and days == tuple(range(7 * week + 1, min(7 * week + 8, 32))):
            nth = ",".join(f"{cron.WEEKDAY.names[day]}#{week + 1}" for day in weekdays)
            meant = replace(fields, day="*", weekday=nth)
            return f"for the {ordinal(week + 1)} of them in a month, write '{meant}'"
    return "set one of them to *; to require both, use `rrule` with BYMONTHDAY and BYDAY"


def _about_rule(rule: Rule, timing: Timing) -> Iterator[Advice]:
    if rule.freq != "MONTHLY" or rule.bysetpos or rule.bymonth:
        return
    days = rule.bymonthday
    if not rule.names_days and (timing.start or timing.anchor):
        days = (date_of(anchor_of(timing).day).day,)
    if days and max(days) > 28 and -1 not in days and not rule.byday:
        cause = f"a monthly rule on the {ordinal(max(days))} skips the months that have none"
        yield Advice("rrule", cause, "for the last day of each month, use BYMONTHDAY=-1")
