"""Timings and keys in words."""

from collections.abc import Iterator

from msgspec.structs import asdict

from recur.config.display import key_facts, value_text
from recur.errors import Invalid
from recur.model.keys import KeyValues
from recur.model.run import Invocation
from recur.model.timing import Instant, Timing
from recur.timing import describe
from recur.timing.timeline import timeline


def timing_text(timing: Timing | None, *, with_zone: bool = True) -> str:
    if not (timing and _is_usable(timing)):
        return "can't be read"
    return describe.describe(timing) + (f" ({timing.timezone})" if with_zone and not timing.is_reboot else "")


def brief_timing(timing: Timing | None) -> str:
    """As it is stored, usable or not, so that a table builds no timelines. Only months must be looked up."""
    return describe.brief(timing) if timing and (not timing.months or _is_usable(timing)) else "?"


def clock_note(timing: Timing | None, now: Instant) -> str | None:
    return describe.clock_change_note(timing, now=now) if timing and _is_usable(timing) else None


def _is_usable(timing: Timing) -> bool:
    """A schedule whose timing is damaged must still be shown."""
    try:
        timeline(timing)
    except Invalid:
        return False
    return True


def overrides_text(overrides: KeyValues) -> str:
    return "; ".join(f"{name} {value_text(name, value)}" for name, value in overrides.items())


def invocation_facts(ran: Invocation) -> Iterator[tuple[str, str]]:
    return key_facts({name: value for name, value in asdict(ran).items() if value})
