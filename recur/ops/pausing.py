"""Pausing schedules, and releasing pauses and halts."""

from collections.abc import Sequence

from recur.errors import Invalid, ProviderFailed, Refused
from recur.model.declared import Instant
from recur.model.recorded import Run, Schedule
from recur.ops.engine import course, lines
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import transaction
from recur.ops.shared.wording import local, utc_or_none, what_next
from recur.rules import misfire
from recur.store import runs, schedules
from recur.timing.moments import read_moment
from recur.units import plural

_MOST_LISTED = 10


@transaction
def pause(
    change: Change,
    names: Sequence[str] | None,
    *,
    until: str | Instant | None = None,
    reason: str | None = None,
    if_version: int | None = None,
) -> Reply:
    """None names every running schedule. As text, `until` is a duration, or a time in each one's zone."""
    if names is None:
        chosen = [
            one
            for one in change.remember(schedules.every(change.db))
            if one.state in ("active", "halted", "broken") and not one.pause
        ]
    else:
        chosen = [find.live(change, name, if_version, broken_too=True) for name in dict.fromkeys(names)]
    reason = reason and " ".join(reason.encode(errors="replace").decode().replace("\0", "").split())
    paused = [
        change.save(_paused(change, schedule, until, reason, everyone=names is None)) for schedule in chosen
    ]
    unfinished = runs.unfinished_of(change.db, [schedule.name for schedule in paused])
    lines.realign(change, unfinished)
    running = sum(run.state == "running" for run in unfinished)
    replies = [f"{one.name} {what_next(one, change.now).removeprefix('It ')}" for one in paused]
    summary = f"{plural(len(paused), 'schedule')} paused" + (
        ", until `recur resume --all`." if names is None and not until else "."
    )
    message = "\n".join(replies) if names is not None and len(paused) <= _MOST_LISTED else summary
    return Reply(
        message + (f"\n{plural(running, 'run')} still going will finish." if running else ""), tuple(paused)
    )


def _paused(
    change: Change, schedule: Schedule, until: str | Instant | None, reason: str | None, *, everyone: bool
) -> Schedule:
    name, now = schedule.name, change.now
    if schedule.finished and not runs.unfinished_of(change.db, [name]):
        raise Refused(
            f"{name} is finished, so there is nothing to pause", f"`recur restart {name}` begins it again"
        )
    end = read_moment(until, schedule.zone, now=now, ahead=True) if isinstance(until, str) else until
    if end is not None and end <= now:
        raise Invalid(
            f"the pause would end at {local(end, schedule.zone)}, which is past", "give a later time"
        )
    began = (schedule.pause or {}).get("from", now)
    record = {"by": change.actor, "from": began, "until": end, "reason": reason, "all": everyone}
    schedule = schedule.next_version()._replace(pause=record)
    message = (
        "paused" + (f" until {local(end, schedule.zone)}" if end else "") + (f": {reason}" if reason else "")
    )
    change.emit(
        "schedule.paused", message, name, version=schedule.version, until=utc_or_none(end), reason=reason
    )
    return schedule


@transaction
def resume(
    change: Change, names: Sequence[str] | None, *, skip: bool = False, if_version: int | None = None
) -> Reply:
    """None lifts what was paused under None, and no halt. `skip` discards what came due meanwhile."""
    if names is None:
        everyone = change.remember(schedules.every(change.db))
        chosen = [
            one
            for one in everyone
            if one.pause and one.pause.get("all") and one.state not in ("removed", "cancelled")
        ]
    else:
        chosen = [find.live(change, name, if_version, broken_too=True) for name in dict.fromkeys(names)]
    held: dict[str | None, list[Run]] = {}
    for run in runs.unfinished_of(change.db, [schedule.name for schedule in chosen]):
        if run.line == "held":
            held.setdefault(run.schedule, []).append(run)
    replies = [
        _resume(change, one, held.get(one.name, []), skip=skip, halt_too=names is not None) for one in chosen
    ]
    message = (
        "\n".join(replies)
        if 0 < len(replies) <= _MOST_LISTED
        else f"{plural(len(replies), 'schedule')} resumed."
    )
    return Reply(message, tuple(change.remember(chosen)))


def _resume(change: Change, schedule: Schedule, held: list[Run], *, skip: bool, halt_too: bool) -> str:
    name, now = schedule.name, change.now
    releases_halt = halt_too and schedule.halted is not None
    if not schedule.pause and not releases_halt:
        raise Refused(f"{name} is neither paused nor halted", f"`recur show {name}` gives its state")
    outlook = []
    if skip and held:
        outlook.append(f"{plural(len(lines.withdraw(change, held, 'discarded')), 'held run')} cancelled")
        schedule, held = find.to_act_on(change, name), []
    if schedule.pause:
        schedule = lines.lift_pause(change, schedule, held)
    if releases_halt:
        schedule = schedule._replace(
            halted=None, approved=int(now), held_back=course.pause_or_halt(schedule, now)
        )
    outlook += [f"{plural(len(held), 'held run')} will start"] if held else []

    discarded = 0
    if skip and schedule.state == "active":
        schedule = course.with_cursor_known(change, schedule)
    if schedule.state == "active" and schedule.cursor is not None and schedule.cursor <= now:
        if skip:
            ahead = course.course_from_cursor(change, schedule, now)
            schedule, tally = course.discard_owed(change, schedule, "discarded", "resume --skip")
            schedule, discarded = course.advanced(schedule, ahead, now), tally.size
            outlook.append(f"{tally.words('owed slot')} discarded")
        else:
            outlook.append(_backlog_outlook(change, schedule))
    schedule = change.save(schedule.next_version())
    effects = "".join(f"; {part}" for part in outlook)
    facts = {"version": schedule.version, "halt_released": releases_halt, "discarded": discarded}
    change.emit(
        "schedule.resumed", f"resumed{effects}", name, None, "warning" if discarded else "info", **facts
    )
    is_owed = schedule.state == "active" and schedule.cursor is not None and schedule.cursor <= now
    return f"{name} is resumed{effects}." + ("" if is_owed else f" {what_next(schedule, now)}")


def _backlog_outlook(change: Change, schedule: Schedule) -> str:
    try:
        due = course.course_from_cursor(change, schedule, change.now).owed(schedule)
    except ProviderFailed:
        due = None
    if due is None:
        return "its provider must answer before what came due can run"
    job = change.job(schedule.job, schedule)
    decision = misfire.decide(due, schedule, job, now=change.now)
    came_due = f"{due.tally().words()} came due"
    if decision.halt:
        return (
            f"{came_due}, more than max_backlog, so it will halt: resume it again to run them, or with --skip"
        )
    if decision.run is None:
        return f"{came_due}, and none will run (misfire: {job.misfire})"
    if job.misfire == "all":
        return (
            f"{came_due}, and {due._replace(first=decision.run).tally().words('run')} "
            "will follow, oldest first"
        )
    return f"{came_due}, and one run follows, for {local(decision.run, schedule.zone)}"
