"""RFC 5545 recurrence rules from text to one canonical spelling."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from recur.errors import Invalid, nearest
from recur.timing.days import SHORT_WEEKDAYS, Unit

STEPS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}
UNITS: dict[str, Unit] = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
DAY_CODES = tuple(name[:2].upper() for name in SHORT_WEEKDAYS)
LARGEST_INTERVAL = 1_000_000

# A part that reaches below zero counts from the end, and has no zero.
_LIMITS = {
    "BYMONTH": (1, 12),
    "BYWEEKNO": (-53, 53),
    "BYYEARDAY": (-366, 366),
    "BYMONTHDAY": (-31, 31),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
    "BYSECOND": (0, 59),
    "BYSETPOS": (-366, 366),
}
_KEY_FOR_PART = {"COUNT": "max_runs", "UNTIL": "until", "DTSTART": "start", "EXDATE": "exclude"}
_NUMBER = re.compile(r"[+-]?[0-9]{1,9}")
_DAY = re.compile(rf"([+-]?[0-9]{{1,2}})?({'|'.join(DAY_CODES)})")


class Rule(NamedTuple):
    """The parts of a rule, in the order in which they are spelled."""

    freq: str
    interval: int = 1
    bymonth: tuple[int, ...] = ()
    byweekno: tuple[int, ...] = ()
    byyearday: tuple[int, ...] = ()
    bymonthday: tuple[int, ...] = ()
    byday: tuple[tuple[int, int], ...] = ()  # which one (0 for each) of which weekday
    byhour: tuple[int, ...] = ()
    byminute: tuple[int, ...] = ()
    bysecond: tuple[int, ...] = ()
    bysetpos: tuple[int, ...] = ()
    wkst: int = 0

    @property
    def names_days(self) -> bool:
        return bool(self.byyearday or self.bymonthday or self.byday)

    def __str__(self) -> str:
        parts = [f"FREQ={self.freq}"]
        if self.interval > 1:
            parts.append(f"INTERVAL={self.interval}")
        for name, values in zip(_LIST_PARTS, self[2:-1], strict=True):
            if values and name == "BYDAY":
                parts.append("BYDAY=" + ",".join(f"{nth or ''}{DAY_CODES[day]}" for nth, day in self.byday))
            elif values:
                parts.append(f"{name}={','.join(map(str, values))}")
        if self.wkst:
            parts.append(f"WKST={DAY_CODES[self.wkst]}")
        return ";".join(parts)


_PARTS = tuple(name.upper() for name in Rule._fields)
_LIST_PARTS = _PARTS[2:-1]


def is_rule(text: str) -> bool:
    return "FREQ" in text.upper()


def read_rule(text: str) -> str:
    return str(parse_rule(text))


@lru_cache(maxsize=256)
def parse_rule(text: str) -> Rule:
    parts: dict[str, Any] = {}
    for part in filter(None, text.upper().strip().removeprefix("RRULE:").split(";")):
        name, value = _read_part(part)
        if name in parts:
            raise Invalid(f"the rule has {name.upper()} twice", "give it once, with commas between values")
        parts[name] = value
    if "freq" not in parts:
        raise Invalid(f"the rule {text!r} has no FREQ", "write it like FREQ=WEEKLY;BYDAY=MO;BYHOUR=9")
    rule = Rule(**parts)
    _check_combination(rule)
    return rule


@lru_cache(maxsize=1024)
def _read_part(part: str) -> tuple[str, Any]:
    name, _, value = map(str.strip, part.partition("="))
    if key := _KEY_FOR_PART.get(word := name.partition(":")[0]):
        raise Invalid(f"{word} is not allowed in a rule", f"use the schedule's `{key}` key")
    if name not in _PARTS:
        guess = nearest(name, _PARTS)
        fix = f"did you mean {guess}?" if guess else "write it like FREQ=WEEKLY;BYDAY=MO;BYHOUR=9"
        raise Invalid(f"{name!r} is not a part of a rule", fix)
    if name == "FREQ":
        return "freq", _choice(name, value, (*STEPS, *UNITS))
    if name == "WKST":
        return "wkst", DAY_CODES.index(_choice(name, value, DAY_CODES))
    if name == "INTERVAL":
        return "interval", _number(name, value, 1, LARGEST_INTERVAL)
    items = [item.strip() for item in value.split(",")]
    if name == "BYDAY":
        return "byday", tuple(sorted(set(map(_day, items))))
    numbers = {_number(name, item, *_LIMITS[name]) for item in items}
    return name.lower(), tuple(sorted(numbers, key=lambda number: (number < 0, number)))


def _choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise Invalid(f"{name} can't be {value!r}", f"use one of {', '.join(choices)}")
    return value


def _number(name: str, text: str, lowest: int, highest: int) -> int:
    if not _NUMBER.fullmatch(text) or not lowest <= int(text) <= highest or (lowest and not int(text)):
        fix = f"use 1 to {highest}, or -1 to {lowest} from the end" if lowest < 0 else ""
        raise Invalid(f"{name} can't be {text!r}", fix or f"use {lowest} to {highest:,}")
    return int(text)


def _day(text: str) -> tuple[int, int]:
    if not (match := _DAY.fullmatch(text)):
        raise Invalid(f"BYDAY can't be {text!r}", "write it like MO, 2TU or -1FR")
    return _number("the number in BYDAY", match[1], -53, 53) if match[1] else 0, DAY_CODES.index(match[2])


def _check_combination(rule: Rule) -> None:
    freq = rule.freq
    if rule.byweekno and freq != "YEARLY":
        raise Invalid(f"BYWEEKNO can't go with FREQ={freq}", "use FREQ=YEARLY")
    if rule.byyearday and freq in ("DAILY", "WEEKLY", "MONTHLY"):
        raise Invalid(f"BYYEARDAY can't go with FREQ={freq}", "use FREQ=YEARLY")
    if rule.bymonthday and freq == "WEEKLY":
        raise Invalid("BYMONTHDAY can't go with FREQ=WEEKLY", "use FREQ=MONTHLY")
    if any(nth for nth, _ in rule.byday):
        if freq not in ("MONTHLY", "YEARLY"):
            raise Invalid(f"a numbered BYDAY can't go with FREQ={freq}", "use FREQ=MONTHLY or FREQ=YEARLY")
        if rule.byweekno:
            raise Invalid("a numbered BYDAY can't go with BYWEEKNO", "leave the number out")
        if (freq == "MONTHLY" or rule.bymonth) and any(abs(nth) > 5 for nth, _ in rule.byday):
            raise Invalid("BYDAY counts past 5, but no month has a weekday six times", "use 1 to 5, or -1")
    if rule.bysetpos and not any(rule[2:-2]):
        raise Invalid("BYSETPOS has nothing to choose from", "add another BY part, such as BYDAY")
    if rule.byweekno and not rule.names_days:
        raise Invalid("BYWEEKNO alone is ambiguous: one day of that week, or all seven", "add BYDAY")
    if freq == "YEARLY" and rule.bymonthday and not rule.bymonth:
        raise Invalid(
            "FREQ=YEARLY with BYMONTHDAY but no BYMONTH is ambiguous: one month, or all twelve",
            "add BYMONTH, or use FREQ=MONTHLY",
        )
