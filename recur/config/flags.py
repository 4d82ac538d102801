"""Keys given on the command line or through the Python API, read as the file's are."""

from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any

from recur.config.report import unknown
from recur.config.values import MISFIRE_READERS, is_none, listed, read_arg, read_env, read_name
from recur.errors import Invalid
from recur.model.declared import MISFIRE_KEYS, TIMING_KEYS, TIMING_KINDS, Keys

__all__ = ["read_arg", "read_env", "read_flags", "read_name", "under_calendars"]

_CAN_BE_UNSET = (TIMING_KEYS - {*TIMING_KINDS, "timezone"}) | {"max_age"}


def read_flags(
    flags: Mapping[str, str | list[str]], calendars: Mapping[str, Keys] = MappingProxyType({})
) -> Keys:
    """Timing and misfire keys, each on its own: whether they fit together is the caller's question.

    The text `none` gives None, for a key that can be unset.
    """
    keys = {}
    for key, value in flags.items():
        try:
            keys[key] = _read_flag(key, value, calendars)
        except Invalid as error:
            raise Invalid(error.cause, error.fix, key=key) from None
    return keys


def _read_flag(key: str, value: str | list[str], calendars: Mapping[str, Keys]) -> Any:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if key in _CAN_BE_UNSET and is_none(value):
        return None
    if key in MISFIRE_KEYS:
        return MISFIRE_READERS[key](value)
    if key not in TIMING_KEYS:
        raise unknown("key", key, TIMING_KEYS | MISFIRE_KEYS, "give a timing key or a misfire key")

    from recur.config import when  # commands that only read a name never load the timings

    if key == "exclude":
        words = [word for item in listed(value) for word in when.split_commas(item)]
        folded = when.fold_exclusions(words, calendars)
        return (folded or {}) | {"written": words} if calendars.keys() & words else folded
    return when.read_timing_key(key, value)


def under_calendars(keys: Keys, calendars: Mapping[str, Keys]) -> Keys:
    """Keys from `read_flags`, read again under these calendars. If one is gone, they stay as they were."""
    if words := (keys.get("exclude") or {}).get("written"):
        with suppress(Invalid):
            return keys | read_flags({"exclude": words}, calendars)
    return keys
