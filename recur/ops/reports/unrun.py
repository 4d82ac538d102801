"""Slots that have no run: those that a range records, and those still owed at the cursor."""

from collections.abc import Sequence
from typing import NamedTuple

from recur.model.declared import Instant, Timing
from recur.model.recorded import Range, Runner, Schedule
from recur.ops.engine import course
from recur.ops.shared.view import View
from recur.ops.shared.wording import local, printable
from recur.rules.stretch import Stretch
from recur.store.database import Database
from recur.timing.timeline import Timeline, timeline, timeline_of


class Hindrance(NamedTuple):
    """What keeps a cursor from moving."""

    kind: str
    words: str
    command: str | None


def passed_over(recorded: Range, how: str) -> str:
    """What became of a range's slots, to follow "was" or "were". `how` gives the circumstances."""
    return {
        "missed": f"missed {how}, and not made up for (misfire: skip)",
        "coalesced": f"missed {how}",
        "expired": f"missed {how}, and by then older than max_age",
        "overflow": f"missed {how}, and dropped from a backlog longer than max_backlog",
        "discarded": f"discarded {how}",
        "removed": f"discarded {how}" if recorded.cause else "passed over while the schedule was removed",
        "finished": "past the end of the schedule, until that end was moved",
    }[recorded.reason]


def known_line(schedule: Schedule) -> Timeline | None:
    """Today's timeline, unless it is unreadable or only a provider could tell it."""
    if "provider" in schedule.timing or schedule.damage:
        return None
    try:
        return timeline_of(schedule.timing)
    except Exception:  # whatever a damaged row leads to
        return None


def owed(db: Database, schedule: Schedule, through: Instant) -> Stretch | None:
    """From the cursor on. Where the timeline is not known, that is the cursor alone."""
    cursor = schedule.cursor
    if cursor is None or cursor > through:
        return None
    if known_line(schedule) is None:
        return Stretch(timeline(Timing(provider="", provided=(cursor,))), cursor, cursor)
    return course.course_from_cursor(View(db, through), schedule, through).owed(schedule)


def serving(live: Sequence[Runner], queue: str | None) -> list[Runner]:
    return [one for one in live if queue is None or one.takes(queue)]


def no_runner(live: Sequence[Runner], queue: str | None) -> Hindrance | None:
    if serving(live, queue):
        return None
    if live:
        return Hindrance("no-runner", f"no runner serves the queue {queue}", f"recur run --queue {queue}")
    return Hindrance("no-runner", "no runner is up", "recur run")


def pause_of(schedule: Schedule) -> Hindrance:
    name, zone, pause = schedule.name, schedule.zone, schedule.pause or {}
    words = f"{name} was paused by {pause.get('by')} at {local(pause.get('from', 0), zone)}"
    words += f" ({pause['reason']})" if pause.get("reason") else ""
    words += f", until {local(pause['until'], zone)}" if pause.get("until") else ""
    return Hindrance("paused", printable(words), f"recur resume {name}")


def hindrance(schedule: Schedule, live: Sequence[Runner], now: Instant) -> Hindrance | None:
    name = schedule.name
    if fault := schedule.damage:
        return Hindrance("broken", f"{name} is broken: {printable(fault)}", "recur sync")
    # A pause that has run out is lifted by the first runner to see it.
    if schedule.pause and now < (schedule.pause.get("until") or now + 1):
        return pause_of(schedule)
    if schedule.halted is not None:
        words = f"{name} halted at {local(schedule.halted, schedule.zone)}, owing more than max_backlog runs"
        return Hindrance("halted", words, f"recur resume {name}")
    if absent := no_runner(live, schedule.provider_queue):
        return absent
    if schedule.provider_error:
        again = local(max(schedule.revisit or now, now), schedule.zone)
        words = f"{printable(schedule.provider_error)}; it is asked again at {again}"
        return Hindrance("provider", words, None)
    return None
