"""Durations, sizes and instants, from text and back."""

import re
from datetime import UTC, datetime

from recur.errors import Invalid
from recur.model.timing import Instant, Seconds

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 604800
LONGEST_DURATION = 36525 * DAY

_SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), WEEK),
}
_BYTES_IN = {
    "b": 1,
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "t": 10**12,
    "kb": 10**3,
    "mb": 10**6,
    "gb": 10**9,
    "tb": 10**12,
    "kib": 2**10,
    "mib": 2**20,
    "gib": 2**30,
    "tib": 2**40,
}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,6})?"
_AMOUNT = rf"({_NUMBER})\s*([a-z]+)\s*"


def in_lower_case(text: str) -> str:
    """For text that may be a duration. Refuses `6M`, since systemd and ISO 8601 read that as months."""
    if amount := re.match(rf"\D*({_NUMBER}) ?M\b", text):
        raise Invalid(
            f"{text!r} is ambiguous: M may mean minutes or months",
            f"for minutes, write {amount[1]}m; for months, count days, or in a cadence write {amount[1]}mo",
        )
    return text.lower()


def parse_duration(text: str) -> Seconds:
    words = in_lower_case(text.strip())
    if re.fullmatch(_NUMBER, words):
        raise Invalid(f"{text!r} has no unit", f"write {words}s, {words}m, {words}h or {words}d")
    amounts = re.findall(_AMOUNT, words) if re.fullmatch(f"(?:{_AMOUNT}){{1,5}}", words) else []
    if not amounts or any(unit not in _SECONDS_IN for _, unit in amounts):
        raise Invalid(f"{text!r} is not a duration", "write it like 90s, 15m, 1h30m, 2d or 15 minutes")
    seconds = round(sum(float(number) * _SECONDS_IN[unit] for number, unit in amounts), 6)
    if seconds % 1:
        raise Invalid(f"{text!r} is not a whole number of seconds", "round it to seconds")
    if seconds > LONGEST_DURATION:
        raise Invalid(f"{text!r} is longer than the limit of 100 years", "use a shorter duration")
    return int(seconds)


def parse_size(text: str) -> int:
    amount = re.fullmatch(_AMOUNT, text.strip().lower())
    if not amount or amount[2] not in _BYTES_IN:
        raise Invalid(f"{text!r} is not a size", "write it like 500B, 64KB, 1MB or 2GB")
    return round(float(amount[1]) * _BYTES_IN[amount[2]])


def format_duration(seconds: float, *, parts: int = 4) -> str:
    """`1h30m`, keeping the `parts` largest units from the first that is not zero."""
    left, text = round(seconds), ""
    for unit, length in (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1)):
        if left >= length:
            text += f"{left // length}{unit}"
            left %= length
        if text and not (parts := parts - 1):
            break
    return text or "0s"


def format_size(size: int) -> str:
    """`64KB`, in the largest unit that keeps it exact."""
    units = ("TB", "TiB", "GB", "GiB", "MB", "MiB", "KB", "KiB", "B") if size else ("B",)
    unit = next(unit for unit in units if size % _BYTES_IN[unit.lower()] == 0)
    return f"{size // _BYTES_IN[unit.lower()]}{unit}"


def format_memory(size: int) -> str:
    """A measured size, rounded: `14MB`, `2.5GB`."""
    return f"{size / 10**6:.0f}MB" if size < 999_500_000 else f"{size / 10**9:.1f}GB"


def format_elapsed(seconds: float) -> str:
    """How long something took: `40ms`, `2.5s`, `3m20s`."""
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 10 else format_duration(seconds, parts=2)


def format_utc(instant: Instant) -> str:
    """`2027-03-10T08:00:00Z`, with a fraction only where there is one."""
    return as_time(instant).isoformat().replace("+00:00", "Z")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def as_time(instant: Instant) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


def time_or_none(instant: Instant | None) -> datetime | None:
    return None if instant is None else as_time(instant)
