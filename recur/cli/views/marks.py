"""How states and times are written wherever they appear."""

from itertools import groupby

from recur.cli.layout import Cell
from recur.cli.terminal import Screen, Style
from recur.errors import RecurError
from recur.model.declared import Instant
from recur.model.recorded import RESULT_LETTERS, RunState
from recur.ops.shared.wording import local, relative
from recur.timing.zones import to_local
from recur.units import DAY, format_duration

RUN_STYLES: dict[RunState, Style] = {
    "succeeded": "good",
    "failed": "bad",
    "running": "accent",
    "pending": "accent",
    "cancelled": "warning",
    "skipped": "warning",
}
_SYMBOLS = str.maketrans("sfk", "✓✗-")
_PLAIN_SYMBOLS = str.maketrans("sfk", ".F-")
_LETTER_STYLES = {letter: RUN_STYLES[state] for state, letter in RESULT_LETTERS.items()}


def results(screen: Screen, letters: str) -> Cell | list[Cell]:
    """Recent results, oldest first, a sign for each."""
    symbols = _SYMBOLS if screen.has_symbols else _PLAIN_SYMBOLS
    if not screen.has_colour:
        return letters.translate(symbols), ""
    return [
        ("".join(alike).translate(symbols), _LETTER_STYLES.get(letter, ""))
        for letter, alike in groupby(letters)
    ]


def moment(screen: Screen, instant: Instant, zone: str, now: Instant) -> str:
    """In full for a pipe. A terminal gets only as much of the date as it takes: `Tue 09:00 CET`."""
    if not screen.is_terminal:
        return local(instant, zone)
    try:
        then, today = to_local(instant, zone), to_local(now, zone).date()
    except (RecurError, KeyError, ValueError):
        return local(instant, zone)
    if abs(instant - now) > 300 * DAY:
        return f"{then:%Y-%m-%d %H:%M}"
    time = f"{then:%H:%M:%S %Z}" if then.second else f"{then:%H:%M %Z}"
    days = abs((then.date() - today).days)
    return time if not days else f"{then:%a} {time}" if days < 7 else f"{then.day} {then:%b} {time}"


def ago(instant: Instant, now: Instant) -> str:
    return f"{format_duration(max(now - instant, 0), parts=1)} ago"


def stamp(instant: Instant, zone: str, now: Instant) -> str:
    return f"{local(instant, zone)}, {relative(instant, now)}"
