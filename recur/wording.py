"""Phrases that events, alerts and errors share with the interfaces."""

import os
import re
import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import assert_never

from recur.errors import Invalid
from recur.model.cause import (
    Backlog,
    BlackoutPeriod,
    ByCommand,
    Cause,
    ClockJump,
    DisabledPeriod,
    Downtime,
    HaltPeriod,
    InternalError,
    Interruption,
    LostHistory,
    Outage,
    PausePeriod,
    ProviderDown,
    RunnerBusy,
)
from recur.model.outcome import PATH_NOTE
from recur.model.run import Attempt, Reason
from recur.model.timing import Instant
from recur.timing.wallclock import to_local
from recur.units import format_duration, format_utc

DB_FLAG_VARIABLE = "RECUR_DB_FLAG"
"""What `--db` was given, less any password. A runner inherits it, and its jobs don't."""

_QUOTED_COMMAND = re.compile(r"`recur (?=[a-z])(?![^`]*--db)")
_LONGEST_LAST_LINE = 200
# The escape sequences of ECMA-48, each of which may be cut off by the end of the line.
_CONTROL = re.compile(
    r"(\x1b\[[0-?]*[ -/]*(?:[@-~]|$)"
    r"|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?"  # a title, a link's address, or another string
    r"|\x1b[ -/]*[0-~]?"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069])"
)


def program() -> str:
    """How a command that is printed begins, so that it acts on this state when it is pasted."""
    location = os.environ.get(DB_FLAG_VARIABLE)
    return f"recur --db {shlex.quote(location)}" if location else "recur"


def addressed(message: str) -> str:
    """With `program()` at the start of each command that it gives in backticks."""
    return _QUOTED_COMMAND.sub(lambda _: f"`{program()} ", message)


def as_displayed(output: str) -> str:
    """As a terminal leaves each line. Returns, backspaces and erasures act; other controls are dropped."""
    return "\n".join(_displayed_line(line) if _CONTROL.search(line) else line for line in output.split("\n"))


def _displayed_line(line: str) -> str:
    cells: list[str] = []
    column = 0
    for index, piece in enumerate(_CONTROL.split(line)):
        if index % 2 == 0:
            cells[column : column + len(piece)] = piece
            column += len(piece)
        elif piece in ("\r", "\x1b[G", "\x1b[0G", "\x1b[1G"):
            column = 0
        elif piece == "\b":
            column = max(column - 1, 0)
        elif piece in ("\x1b[K", "\x1b[0K"):
            del cells[column:]
        elif piece == "\x1b[2K":
            cells = [" "] * column
    return "".join(cells)


def last_line(output: str) -> str:
    line = as_displayed(output).rstrip().rpartition("\n")[2].strip()
    return line if len(line) <= _LONGEST_LAST_LINE else f"{line[:_LONGEST_LAST_LINE]}..."


def in_zone(instant: Instant, zone: str) -> datetime:
    try:
        return to_local(instant, zone)
    except Invalid:
        return datetime.fromtimestamp(instant, UTC)  # a broken schedule must still be shown, and its runs end


def local(instant: Instant, zone: str) -> str:
    """`2027-03-10 09:00 CET`, with seconds only where there are some."""
    moment = in_zone(instant, zone)
    return f"{moment.isoformat(' ')[: 19 if moment.second else 16]} {moment.tzname()}"


def relative(instant: Instant, now: Instant, *, parts: int = 2) -> str:
    if abs(instant - now) < 1:
        return "now"
    span = format_duration(abs(instant - now), parts=parts)
    return f"in {span}" if instant > now else f"{span} ago"


def exact_time(instant: Instant, zone: str) -> str:
    """To paste into a command. Its offset makes it mean the same in a repeated hour, and in any zone."""
    return in_zone(instant // 1, zone).isoformat().replace("+00:00", "Z")


def slot_span(first: Instant, last: Instant, count: int, zone: str) -> str:
    if count == 1:
        return f"the slot of {local(first, zone)}"
    return f"{count:,} slots, from {local(first, zone)} to {local(last, zone)}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    """The first few of a list that may run to thousands."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def run_ids(ids: Sequence[int]) -> str:
    if len(ids) == 1:
        return f"run {ids[0]}"
    is_unbroken = max(ids) - min(ids) == len(ids) - 1
    return f"runs {min(ids)} to {max(ids)}" if is_unbroken else f"runs between {min(ids)} and {max(ids)}"


def utc_or_none(instant: Instant | None) -> str | None:
    return None if instant is None else format_utc(instant)


def printable(text: str) -> str:
    """With control characters spelt out, so that users' text can't steer a terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def clauses(*parts: object) -> str:
    """Each part that is text, after a semicolon: `clauses(count and f"{count} cancelled")`."""
    return "".join(f"; {part}" for part in parts if part and isinstance(part, str))


def ending(attempt: Attempt) -> str:
    """How an attempt that did not succeed ended."""
    return ending_of(attempt.reason, attempt.exit_code, attempt.detail, attempt.exception)


def ending_of(reason: Reason | None, exit_code: int | None, detail: str | None, exception: str | None) -> str:
    detail = detail and detail.partition(PATH_NOTE)[0]
    match reason:
        case Reason.SIGNAL:
            return detail or "killed by a signal"
        case Reason.EXIT:
            headline = printable(exception) if exception else f"exit {exit_code}"
        case Reason.TIMEOUT:
            headline = "timed out"
        case Reason.MEMORY:
            headline = "out of memory"
        case Reason.SHUTDOWN:
            headline = "stopped by a shutdown"
        case Reason.CONDITION:
            headline = "its condition was not met"
        case Reason.START:
            headline = "could not start"
        case _:
            headline = reason or ""
    return f"{headline}: {detail}" if detail else headline


def circumstances(cause: Cause | None, zone: str) -> str:
    """Why slots were not run on time, to follow "missed" or "discarded"."""
    match cause:
        case Interruption():
            parts = sorted(cause.parts, key=lambda part: (part.start or 0, part.end or 0))
            return ", and ".join(dict.fromkeys(f"while {_interruption(part, zone)}" for part in parts))
        case Backlog():
            return "while earlier runs were still going"
        case ByCommand():
            return f"by {cause.by}, with `recur {cause.action}`"
        case RunnerBusy() | None:
            return "while the runner was busy, or stopped by a signal"
        case _:
            assert_never(cause)


def _interruption(cause: Interruption, zone: str) -> str:
    span = f" from {local(cause.start, zone)}" if cause.start else ""
    span += f" {'to' if span else 'before'} {local(cause.end, zone)}" if cause.end else ""
    match cause:
        case Downtime():
            return f"no runner was up{span}"
        case ClockJump():
            return f"the machine was suspended, or its clock was set forward,{span}"
        case Outage():
            return f"the state could not be written{span}"
        case PausePeriod():
            return f"it was paused by {cause.by}{f' ({cause.reason})' if cause.reason else ''}{span}"
        case BlackoutPeriod():
            return f"it was in a blackout{span}"
        case DisabledPeriod():
            return f"it was disabled{span}"
        case HaltPeriod():
            return f"it was halted{span}"
        case LostHistory():
            return f"the restored backup has no history{span}"
        case ProviderDown():
            return "its provider was failing"
        case InternalError():
            return "a bug in recur kept it from running"
    raise TypeError(cause)
