"""Hands timing keys to their readers, and folds named calendars into `exclude`."""

from collections.abc import Iterable, Mapping
from typing import Any

from recur.config.report import unknown
from recur.config.values import listed, read_words
from recur.errors import Invalid
from recur.model.declared import Keys
from recur.timing.keys import merge_calendars, read_exclusion, read_key


def read_timing_key(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return read_key(key, [read_words(item) for item in listed(value)])
    return read_key(key, read_words(value))


def split_commas(value: Any) -> list[str]:
    """`sat, sun` means what `[sat, sun]` does."""
    return [word for part in read_words(value).split(",") if (word := part.strip())]


def is_days(word: str) -> bool:
    try:
        read_exclusion(word)
    except Invalid:
        return False
    return True


def read_days_of_kind(kind: str, word: str) -> Keys:
    """One item of a calendar's `weekdays` or `dates`."""
    days = read_exclusion(word)
    if not days.get(kind):
        raise Invalid(f"{word!r} does not belong here", "list weekdays and dates under their own keys")
    return days


def fold_exclusions(words: Iterable[str], calendars: Mapping[str, Keys]) -> Keys | None:
    parts = [calendars[word] if word in calendars else _read_days(word, calendars) for word in words]
    return merge_calendars(parts) or None


def _read_days(word: str, calendars: Mapping[str, Keys]) -> Keys:
    try:
        return read_exclusion(word)
    except Invalid:
        if not word[0].isalpha() or " " in word:
            raise
    known = [*calendars, "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
    raise unknown("calendar or weekday", word, known, "define it under `calendars`, where holidays go too")
