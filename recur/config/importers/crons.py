"""What differs between the crons, apart from the syntax of a line: time fields, PATH and folders."""

import re
import zlib
from enum import StrEnum

from recur.config.importers.oncalendar import TimingKeys
from recur.errors import Invalid
from recur.timing import cron
from recur.timing.days import MONTHS, WEEKDAYS


class Dialect(StrEnum):
    DEBIAN = "debian"
    CRONIE = "cronie"
    SUPERCRONIC = "supercronic"


DEBIAN_PATH = "/usr/bin:/bin"
CRONIE_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"  # since 1.7.0

_VALUE = r"(?:[0-9]{1,4}|[A-Z]{3})"
_VIXIE_TERM = re.compile(rf"{_VALUE}|(?:\*|{_VALUE}-{_VALUE})(?:/[0-9]+)?")
_RANGE = re.compile(rf"({_VALUE})-({_VALUE})")
_RANGE_TO_SUNDAY = re.compile(r"\b(?!SUN|0)(\w+)-(?:SUN|0)(?=,|$)", re.IGNORECASE)  # only cronie wraps it
_FULL_NAME = re.compile("|".join((*MONTHS, *WEEKDAYS)), re.IGNORECASE)
_RANDOM = re.compile(rf"({_VALUE})?~({_VALUE})?")


def is_read(file_name: str, dialect: Dialect | None) -> bool:
    """Whether that cron reads a file of this name in /etc/cron.d."""
    if dialect in (None, Dialect.DEBIAN):
        return bool(re.fullmatch("[A-Za-z0-9_-]+", file_name))
    return not file_name.startswith("#") and not file_name.endswith(("~", ".rpmsave", ".rpmorig", ".rpmnew"))


def timing_keys(timing: str, dialect: Dialect | None, *, seed: str) -> TimingKeys:
    """The keys with the slots that this cron gives these fields. `seed` decides cronie's random values."""
    words = timing.split(" ")
    if timing.startswith("@"):
        return {"cron": timing}
    if dialect is Dialect.SUPERCRONIC:
        return _supercronic(words)
    if dialect is Dialect.CRONIE:
        words[-1] = _RANGE_TO_SUNDAY.sub(r"\1-7", words[-1])
        words = [_draw(field, word, seed) for field, word in zip(cron.FIELDS[1:], words, strict=True)]
    if dialect:
        for field, word in zip(cron.FIELDS[1:], words, strict=True):
            _check_vixie(field, word.upper(), dialect)
    return {"cron": " ".join(_within_fields(words))}


def backward_range(timing: str) -> str | None:
    """The first range that recur would wrap around, and that no cron does."""
    for field, word in zip(cron.FIELDS[1:], timing.upper().split(" "), strict=False):
        if wrapped := _backward_range(field, word):
            return wrapped
    return None


def _backward_range(field: cron.CronField, word: str) -> str | None:
    ranges = _RANGE.finditer(word)
    return next((ends[0] for ends in ranges if _number(field, ends[1]) > _number(field, ends[2])), None)


def _number(field: cron.CronField, text: str) -> int:
    return int(text) if text.isdigit() else cron.expand(field, text)[0][0]


def _within_fields(words: list[str]) -> list[str]:
    """To cron, a step past the end of the minutes or hours leaves only 0. recur would refuse it."""
    steps = [re.fullmatch(r"\*/([0-9]{1,9})", word) for word in words[:2]]
    past_end = [step and int(step[1]) >= size for step, size in zip(steps, (60, 24), strict=True)]
    return [*("0" if is_past else word for word, is_past in zip(words, past_end, strict=False)), *words[2:]]


def _check_vixie(field: cron.CronField, word: str, dialect: Dialect) -> None:
    fix = "recur may have what was meant: write that schedule by hand"
    for term in word.split(","):
        if not _VIXIE_TERM.fullmatch(term):
            raise Invalid(f"the {dialect} cron has no {term!r} in its {field.name} field", fix)
    if wrapped := _backward_range(field, word):
        raise Invalid(f"to the {dialect} cron, the range {wrapped} is empty", fix)


def _draw(field: cron.CronField, word: str, seed: str) -> str:
    """cronie draws one value for 0~30 each time that it loads the crontab."""

    def draw(ends: re.Match[str]) -> str:
        first = _number(field, ends[1]) if ends[1] else field.lowest
        values = range(first, _number(field, ends[2]) + 1 if ends[2] else field.lowest + field.size)
        return str(values[zlib.crc32(f"{field.name} {seed}".encode()) % len(values)]) if values else ends[0]

    return _RANDOM.sub(draw, word.upper()) if "~" in word else word


def _supercronic(words: list[str]) -> TimingKeys:
    """Six fields end in a year, and seven also begin with seconds."""
    words = ["*" if word == "?" else _FULL_NAME.sub(lambda name: name[0][:3], word) for word in words]
    year = words.pop() if len(words) > 5 else "*"
    *clock, day, month, weekday = words
    weekday = re.sub(
        r"(?<![\w-])(\w+)/", r"\1-6/", weekday
    )  # its week ends on Saturday, not on a second Sunday
    if "*" not in (day, weekday):  # a day matches either field, even if one begins with a star
        day, weekday = day.replace("*/", "1-31/"), weekday.replace("*/", "0-6/")
    if wrapped := backward_range(" ".join([*clock[-2:], day, month, weekday])):
        raise Invalid(f"supercronic refuses the range {wrapped}", "write the schedule by hand")
    keys: TimingKeys = {"cron": " ".join([*clock, day, month, weekday])}
    if year == "*":
        return keys
    if not (years := re.fullmatch("([0-9]{4})(?:-([0-9]{4}))?", year)):
        raise Invalid(f"the years {year!r} are not one range", "use `start`, `until` and `exclude`")
    return keys | {"start": f"{years[1]}-01-01", "until": f"{years[2] or years[1]}-12-31"}
