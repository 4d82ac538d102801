"""Keys given on the command line or through the Python API, read as the file's are."""

from collections.abc import Collection, Mapping

from recur.config.keys import Context, exclusion_words, read_key
from recur.config.nodes import Entries
from recur.config.values import read_env, read_name, unknown
from recur.errors import Invalid
from recur.model.definition import KEYS
from recur.model.job import JOB_KEYS, MISFIRE_KEYS
from recur.model.keys import KeyValues, Syntax
from recur.model.timing import CLOCK_KEYS, Calendar
from recur.structs import replace

__all__ = ["Flag", "Flags", "read_env", "read_flags", "read_name", "under_calendars"]

Flag = str | list[str] | dict[str, str]
Flags = Mapping[str, Flag]
"""Keys by name, as text. A flag that was given several times has a list, and one with parts a mapping."""

_FLAG_KEYS = (*CLOCK_KEYS, *MISFIRE_KEYS)


def read_flags(
    flags: Flags, calendars: Mapping[str, Calendar] = {}, allowed: Collection[str] = _FLAG_KEYS
) -> KeyValues:
    """Each key on its own: the caller checks that they fit together.

    The text `none` gives None, for a key that can be unset.
    """
    for name in flags:
        if name not in allowed:
            error = unknown("key", name, allowed, "give a timing key or a misfire key")
            if name in JOB_KEYS:
                error = Invalid(
                    f"`{name}` is a job's key, not a schedule's", "set it on the job, in the file"
                )
            raise Invalid(error.cause, error.fix, key=name)
    return KeyValues((name, _read_flag(name, value, calendars)) for name, value in flags.items())


def _read_flag(name: str, written: Flag, calendars: Mapping[str, Calendar]) -> object:
    if isinstance(written, dict):
        return read_key(name, Entries.of(written))
    if isinstance(written, list) and len(written) == 1:
        written = written[0]
    value = read_key(name, written, Context(calendars=calendars))
    if KEYS[name].syntax is Syntax.CALENDAR and calendars.keys() & (words := exclusion_words(written)):
        return _remembering(words, value)
    return value


def _remembering(words: tuple[str, ...], calendar: object) -> Calendar:
    return replace(calendar if isinstance(calendar, Calendar) else Calendar(), written=words)


def under_calendars(calendar: Calendar | None, calendars: Mapping[str, Calendar]) -> Calendar | None:
    """A calendar from `read_flags`, read again under these named ones. If one is gone, it stays as it was."""
    if not (calendar and calendar.written):
        return calendar
    try:
        return _remembering(
            calendar.written, Context(calendars=calendars).read_exclusions([*calendar.written])
        )
    except Invalid:
        return calendar
