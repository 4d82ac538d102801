"""Timings that are legal but rarely meant."""

from collections.abc import Iterator

from recur.model.declared import REBOOT, Keys, Timing
from recur.timing import cron_syntax as cron
from recur.timing.anchors import anchor_of
from recur.timing.days import date_of
from recur.timing.rrule_syntax import parse_rule
from recur.timing.values import ordinal

Advice = tuple[str, str, str]
"""The key, the cause and the fix."""

_FIXED_ZONES = {"EST": "America/New_York", "MST": "America/Denver", "GMT": "Europe/London"}


def warnings(keys: Keys) -> list[Advice]:
    """What to tell the author of checked keys. Given settled keys, it also judges the anchor's day."""
    found = list(_about_zone(keys.get("timezone", "UTC")))
    if keys.get("cron", REBOOT) != REBOOT:
        found += _about_cron(cron.split(keys["cron"]))
    if "rrule" in keys:
        found += _about_rule(keys)
    calendar = keys.get("exclude")
    if calendar and not calendar.get("weekdays") and any("workday" in day for day in keys.get("days", ())):
        cause = "the calendar excludes no weekday, so Saturday and Sunday count as workdays"
        found.append(("exclude", cause, "add sat and sun to it"))
    return found


def _about_zone(name: str) -> Iterator[Advice]:
    if name in _FIXED_ZONES:
        yield "timezone", f"{name} has no summer time", f"for local time, use {_FIXED_ZONES[name]}"
    elif name.startswith(("Etc/GMT+", "Etc/GMT-")) and name[8:] != "0":
        side = "behind" if name[7] == "+" else "ahead of"
        yield "timezone", f"{name} is {name[8:]}h {side} UTC", "name a city, such as Europe/Rome"


def _about_cron(fields: cron.Fields) -> Iterator[Advice]:
    if fields.either_day:
        cause = f"'{fields}' sets both day fields, so it runs whenever either one matches"
        yield "cron", cause, _for_both_days(fields)
    if fields.minute == "*" and fields.second == "0" and fields.hour != "*" and "-" not in fields.hour:
        cause = f"'{fields}' runs every minute of those hours"
        yield "cron", cause, f"to run once in each, write '{fields._replace(minute='0')}'"
    for field, text, unit in zip(cron.FIELDS, fields, ("s", "m", "h", " days", " months"), strict=False):
        if text.startswith("*/") and text[2:].isdigit():
            step = int(text[2:])
            if step < field.size and field.size % step:
                cause = f"{text} starts over with each turn of the {field.name} field, so its gaps are uneven"
                yield "cron", cause, f"for even gaps, use `every: {step}{unit}`"


def _for_both_days(fields: cron.Fields) -> str:
    days, _ = cron.expand(cron.DAY, fields.day)
    weekdays, _ = cron.expand(cron.WEEKDAY, fields.weekday)
    for week in range(5):
        if weekdays and days == tuple(range(7 * week + 1, min(7 * week + 8, 32))):
            nth = ",".join(f"{cron.WEEKDAY.names[day]}#{week + 1}" for day in weekdays)
            meant = fields._replace(day="*", weekday=nth)
            return f"for the {ordinal(week + 1)} of them in a month, write '{meant}'"
    return "set one of them to *; to require both, use `rrule` with BYMONTHDAY and BYDAY"


def _about_rule(keys: Keys) -> Iterator[Advice]:
    rule = parse_rule(keys["rrule"])
    if rule.freq != "MONTHLY" or rule.bysetpos or rule.bymonth:
        return
    days = rule.bymonthday
    if not rule.names_days and keys.keys() & {"start", "anchor"}:
        days = (date_of(anchor_of(Timing.from_keys(keys)).day).day,)
    if days and max(days) > 28 and -1 not in days and not rule.byday:
        cause = f"a monthly rule on the {ordinal(max(days))} skips the months that have none"
        yield "rrule", cause, "for the last day of each month, use BYMONTHDAY=-1"
