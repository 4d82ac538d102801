"""Other schedulers' expressions. Each is refused with our spelling of it, so that none is misread."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from recur.errors import Invalid
from recur.model.timing import Timing
from recur.timing import cron
from recur.timing.cadence import read_every
from recur.timing.wallclock import read_zone
from recur.units import HOUR, MINUTE, format_duration

Keys = Mapping[str, str | list[str]]
"""Timing keys as a file has them."""

_AWS_CALL = re.compile(r"(cron|rate) ?\((.*)\)", re.IGNORECASE)
_ZONE_PREFIX = re.compile(r"(?:CRON_)?TZ=(\S+) (.+)")
_YEARS = re.compile(r"([0-9]{4})(?:-([0-9]{4}))?")
_WEEKDAY_NUMBER = re.compile(r"(?<![#/0-9])[0-9]+")
_HASHED = re.compile(r"H(?:\(([0-9]{1,2})-([0-9]{1,2})\))?(?:/([0-9]{1,2}))?")
_RANDOM = re.compile(r"([0-9]{1,2})?~([0-9]{1,2})?(?:/([0-9]{1,2}))?")
_CALENDAR_EVENT = re.compile(r"[0-9*]:[0-9*]|\*-[0-9*]")
_SECONDS_IN = {cron.MINUTE: MINUTE, cron.HOUR: HOUR}
_SYSTEMD_PERIODS = {
    "weekly": ("on Mondays", "`days: mon`"),
    "monthly": ("on the 1st", "`days: 1`"),
    "quarterly": ("on the 1st of each quarter", '`cron: "0 0 1 1,4,7,10 *"` in its place'),
    "yearly": ("on 1 January", '`cron: "@yearly"` in its place'),
    "annually": ("on 1 January", '`cron: "@yearly"` in its place'),
}


class Translation(Struct, frozen=True):
    dialect: str
    keys: Keys


def read_own(read: Callable[[str], str], text: str) -> str:
    """`read(text)`, unless the text is in another dialect: one that `read` refuses, or would misread."""
    if "?" in text:
        _refuse_ambiguous(text)
    try:
        return read(text)
    except Invalid:
        if not (translation := _translate(text)):
            raise
    raise Invalid(f"{text!r} is {translation.dialect}", f"write {_spelled(translation.keys)}")


def day_left_open(cadence: str, timing: Timing) -> tuple[str, str] | None:
    """A warning's cause and fix, for a cadence whose spelling has a fixed day in systemd and none here."""
    if timing.days or timing.start or not (period := _SYSTEMD_PERIODS.get(cadence.lower())):
        return None
    cause = f"{cadence!r} runs on the day that it is first saved, but systemd's runs {period[0]}"
    return cause, f"for that, write {period[1]}; for the day of saving, `every: {read_every(cadence)}`"


def _spelled(keys: Keys) -> str:
    def value(name: str, text: str | list[str]) -> str:
        if isinstance(text, list):
            return f"[{', '.join(text)}]"
        return f'"{text}"' if name == "cron" or text.startswith(":") else text

    return " and ".join(f"`{name}: {value(name, text)}`" for name, text in keys.items())


def _refuse_ambiguous(text: str) -> None:
    """Six fields that we could read, where the place of the `?` shows that they are AWS's or Quartz's."""
    words = text.upper().split()
    marks = [position for position, word in enumerate(words) if word == "?"]
    if len(words) != 6 or marks not in ([2], [3], [4]) or not (ours := _attempt(_plain, words)):
        return
    if marks == [3]:
        theirs = _attempt(_quartz, words)
        if theirs and theirs != ours:
            quartz = _spelled(_quartz(words, names=True))
            named = _plain([*words[:5], _named_weekdays(words[5], sunday=0)], names=True)
            raise Invalid(
                f"{text!r} is ambiguous: weekday 1 is Sunday in Quartz, and Monday in cron and Spring",
                f"for Quartz's meaning write {quartz}; for cron's, {_spelled(named)}",
            )
    elif theirs := _attempt(_aws, words):
        raise Invalid(
            f"{text!r} is ambiguous: AWS puts a year last, and recur puts seconds first",
            f"for AWS's meaning write {_spelled(theirs)}; for seconds first, {_spelled(ours)}",
        )


def _attempt(translate: Callable[[Sequence[str]], Keys], words: Sequence[str]) -> Keys | None:
    try:
        return translate(words)
    except Invalid:
        return None


def _translate(text: str) -> Translation | None:
    words = text.upper().split()
    with suppress(Invalid):
        if call := _AWS_CALL.fullmatch(text):
            is_rate = call[1].lower() == "rate"
            keys = {"every": read_every(call[2].strip())} if is_rate else _aws(call[2].upper().split())
            return Translation("an AWS expression", keys)
        if words[0] == "@EVERY":
            return Translation("a Go cron interval", {"every": read_every(text[len("@every") :].strip())})
        if zoned := _ZONE_PREFIX.fullmatch(text):
            keys = {"cron": read_own(cron.read_cron, zoned[2]), "timezone": read_zone(zoned[1])}
            return Translation("a cron expression with a zone in front", keys)
        if len(words) == 7:
            keys = {**_quartz(words[:6], names=True), **_years(words[6])}
            return Translation("an expression with seconds and a year, as in Quartz", keys)
        if len(words) == 6 and ("?" in (words[2], words[4]) or _YEARS.fullmatch(words[5])):
            return Translation("an expression with a year, as in AWS", _aws(words))
        if len(words) == 6 and words[3] == "?":
            return Translation("a Quartz expression", _quartz(words, names=True))
        if len(words) == 5 and any(map(_HASHED.fullmatch, words)):
            return Translation("a Jenkins expression", _spread(words, _HASHED))
        if len(words) == 5 and any(map(_RANDOM.fullmatch, words)):
            return Translation("a random time, as in cronie and OpenBSD", _spread(words, _RANDOM))
        if _CALENDAR_EVENT.search(text):
            from recur.config.importers.oncalendar import timing_keys

            return Translation("a systemd calendar event", timing_keys(text))
    return None


def _plain(words: Sequence[str], *, names: bool = False) -> Keys:
    """Six fields of ours. With `names`, the weekdays stay as they are written."""
    plain = []
    for field, word in zip(cron.FIELDS, words, strict=True):
        first, slash, step = word.partition("/")
        starts_over = slash and first in ("*", str(field.lowest)) and "," not in step
        plain.append(("*" if step == "1" else f"*/{step}") if starts_over else word.replace("?", "*"))
    canonical = cron.read_cron(" ".join(plain))
    return {"cron": f"{canonical.rpartition(' ')[0]} {plain[5]}" if names else canonical}


def _quartz(words: Sequence[str], *, names: bool = False) -> Keys:
    """It numbers weekdays only beside a `?`. With none, they are those of a cron that has years."""
    weekday = "SAT" if words[5] == "L" else _named_weekdays(words[5], sunday=int(words[3] == "?"))
    return _plain([*words[:5], weekday], names=names)


def _aws(words: Sequence[str]) -> Keys:
    if len(words) != 6:
        raise Invalid("AWS has six fields")
    return {**_quartz(["0", *words[:5]], names=True), **_years(words[5])}


def _named_weekdays(word: str, *, sunday: int) -> str:
    def name(number: re.Match[str]) -> str:
        if not sunday <= int(number[0][:3]) <= 7:
            raise Invalid("there is no such weekday")
        return cron.WEEKDAY.names[(int(number[0]) - sunday) % 7]

    if sunday and (stepped := re.fullmatch(r"([0-9]+)(/[0-9]+)", word)):
        word = f"{stepped[1]}-7{stepped[2]}"  # their week ends on Saturday
    return _WEEKDAY_NUMBER.sub(name, word)


def _years(word: str) -> Keys:
    if word in ("*", "?"):
        return {}
    if not (years := _YEARS.fullmatch(word)):
        raise Invalid("only a year, or a range of them, has a spelling")
    return {"start": f"{years[1]}-01-01", "until": f"{years[2] or years[1]}-12-31"}


def _spread(words: Sequence[str], pattern: re.Pattern[str]) -> Keys:
    """A value that is picked from a range becomes the range's first, with `jitter` for the rest of it."""
    fixed, jitter = ["0"], 0
    for field, word in zip(cron.FIELDS[1:], words, strict=True):
        if not (picked := pattern.fullmatch(word)):
            fixed.append(word)
            continue
        first, last = int(picked[1] or field.lowest), int(picked[2] or field.lowest + field.size - 1)
        is_whole = last - first + 1 == field.size
        fixed.append(f"{'*' if is_whole else f'{first}-{last}'}/{picked[3]}" if picked[3] else str(first))
        choices = int(picked[3] or last - first + 1)
        jitter += max(choices - 1, 0) * _SECONDS_IN.get(field, 0)
    return {**_plain(fixed), **({"jitter": format_duration(jitter + MINUTE)} if jitter else {})}
