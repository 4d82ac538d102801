"""Phrases that events, alerts and replies share."""

from datetime import UTC, datetime

from recur.errors import RecurError
from recur.model.declared import REBOOT, Instant, Keys
from recur.model.recorded import Attempt, Run, Schedule
from recur.timing.zones import to_local
from recur.units import format_duration, format_utc


def in_zone(instant: Instant, zone: str) -> datetime:
    try:
        return to_local(instant, zone)
    except RecurError:
        return datetime.fromtimestamp(instant, UTC)  # a broken schedule must still be shown, and its runs end


def local(instant: Instant, zone: str) -> str:
    """`2027-03-10 09:00 CET`, with seconds only where there are some."""
    moment = in_zone(instant, zone)
    return f"{moment.isoformat(' ')[: 19 if moment.second else 16]} {moment.tzname()}"


def with_offset(slot: int, zone: str) -> str:
    """For a command to paste: it means the same in a repeated hour, and after a change of zone."""
    return in_zone(slot, zone).isoformat().replace("+00:00", "Z")


def relative(instant: Instant, now: Instant, *, parts: int = 2) -> str:
    if abs(instant - now) < 1:
        return "now"
    span = format_duration(abs(instant - now), parts=parts)
    return f"in {span}" if instant > now else f"{span} ago"


def printable(text: str) -> str:
    """With control characters spelt out, so that users' text can't steer a terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def utc_or_none(instant: Instant | None) -> str | None:
    return None if instant is None else format_utc(instant)


def name_of(run: Run) -> str:
    return run.schedule or run.job


def ending(attempt: Attempt) -> str:
    """How an attempt that did not succeed ended."""
    return ending_of(attempt.reason or "", attempt.exit_code, attempt.detail)


def ending_of(reason: str, exit_code: int | None, detail: str | None) -> str:
    if reason == "signal":
        return detail or "killed by a signal"
    headline = {"exit": f"exit {exit_code}", "timeout": "timed out", "start": "could not start"}.get(
        reason, reason
    )
    return f"{headline}: {detail}" if detail else headline


def what_next(schedule: Schedule, now: Instant) -> str:
    """One sentence on what the schedule does from here."""
    name, state = schedule.name, schedule.state
    if state == "paused" and schedule.pause:
        until = schedule.pause.get("until")
        return f"It is paused until {local(until, schedule.zone) if until else f'`recur resume {name}`'}."
    if state == "halted":
        return f"It is halted until `recur resume {name}`."
    if state == "finished":
        return "It has no more runs."
    if state != "active":
        return f"It is {state}."
    if schedule.cursor is None:
        if schedule.timing.get("cron") == REBOOT:
            return "It runs once in each boot."
        return "Its provider has yet to name the next run."
    when = local(schedule.cursor, schedule.zone)
    if schedule.cursor <= now:
        return f"The run of {when} is due now."
    return f"Next run: {when}, {relative(schedule.cursor, now)}."


def circumstances(cause: Keys, zone: str) -> str:
    """Why slots were not run on time, from a range's cause, to follow "missed" or "discarded"."""
    span = f" from {local(cause['from'], zone)}" if cause.get("from") else ""
    span += f" {'to' if span else 'before'} {local(cause['to'], zone)}" if cause.get("to") else ""
    match cause.get("kind"):
        case "downtime":
            return f"while no runner was up{span}"
        case "clock":
            return f"while the machine was suspended, or its clock was set forward,{span}"
        case "outage":
            return f"while the state could not be written{span}"
        case "pause":
            reason = f" ({cause['reason']})" if cause.get("reason") else ""
            return f"while it was paused by {cause['by']}{reason}{span}"
        case "halt":
            return f"while it was halted{span}"
        case "provider":
            return "while its provider was failing"
        case "backlog":
            return "while earlier runs were still going"
        case "command":
            return f"by {cause['by']}, with `recur {cause['action']}`"
        case _:
            return "while the runner was busy, or stopped by a signal"
