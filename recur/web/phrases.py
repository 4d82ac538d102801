"""Values as a page words them."""

import json
import shlex
from collections import Counter
from typing import Any

from markupsafe import Markup

from recur.errors import RecurError
from recur.model.declared import Instant, Timing
from recur.model.recorded import RESULT_LETTERS, Schedule
from recur.ops.shared.wording import in_zone
from recur.timing.words import describe
from recur.units import format_duration

_DURATION_KEYS = {"timeout", "grace", "max_age", "expect_success_every", "jitter", "delay", "max_delay"}
_STATE_OF_LETTER = {letter: state for state, letter in RESULT_LETTERS.items()}


def moment(instant: Instant, zone: str, now: Instant) -> str:
    """`Wed 10 Mar, 09:00 CET`, with the year where it is another, and seconds where there are some."""
    then = in_zone(instant, zone)
    year = "" if then.year == in_zone(now, zone).year else " %Y"
    return then.strftime(f"%a {then.day} %b{year}, %H:%M{':%S' if then.second else ''} %Z")


def timing(schedule: Schedule) -> str:
    try:
        words = describe(Timing.from_keys(schedule.timing))
    except (RecurError, TypeError, ValueError):
        return "Its timing can't be read"
    return words[:1].upper() + words[1:]


def value(given: Any, key: str = "") -> str:
    """A key's value, much as the file would have it."""
    match given:
        case None:
            return "none"
        case int() if key in _DURATION_KEYS:
            return format_duration(given)
        case _ if key == "args":
            return json.dumps(given, ensure_ascii=False)
        case list() if key in ("command", "shell"):
            return shlex.join(given)
        case list():
            return ", ".join(map(value, given))
        case dict():
            return "\n".join(f"{name}: {value(item, name)}" for name, item in given.items())
        case _:
            return str(given)


def prose(text: str) -> Markup:
    """Escaped, with what stands between backticks set as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def results(recent: str) -> str:
    """A strip, for those who hear the page."""
    states = [_STATE_OF_LETTER[letter] for letter in recent]
    if not states:
        return "no results yet"
    tally = ", ".join(f"{count} {state}" for state, count in Counter(states).items())
    return f"{tally}; the newest {states[-1]}"
