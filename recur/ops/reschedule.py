"""Changing when a live schedule fires."""

from collections.abc import Mapping
from itertools import islice

from recur.config.flags import read_flags
from recur.errors import Invalid, Refused
from recur.model.declared import Keys
from recur.model.recorded import Schedule
from recur.ops.engine import course, lines, retime
from recur.ops.revise import nothing_to_run
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import transaction
from recur.ops.shared.wording import local, utc_or_none, what_next
from recur.rules import merge
from recur.rules.stretch import MOST_COUNTED, Stretch, Tally
from recur.rules.surprises import day_surprise
from recur.store import meta, runs
from recur.timing import search
from recur.timing.timeline import anchored
from recur.units import format_utc

Flags = Mapping[str, str | list[str]]


def read_keys(change: Change, flags: Flags) -> Keys:
    return read_flags(flags, (meta.get(change.db, "calendars") or {}) if "exclude" in flags else {})


@transaction
def reschedule(
    change: Change,
    name: str,
    flags: Flags,
    *,
    rebase: bool = False,
    reset: bool = False,
    dry_run: bool = False,
    if_version: int | None = None,
) -> Reply:
    """`flags` holds timing and misfire keys as users type them. Each becomes an override."""
    if not flags and not reset:
        raise Invalid(
            "nothing to change was given", f"give a key, such as --at 10:00; or use `recur reevaluate {name}`"
        )
    changes = read_keys(change, flags)
    old = find.live(change, name, if_version)
    if not changes and not old.overrides:
        raise Refused(
            f"{name} has no override to drop", f"to work out its next run afresh: recur reevaluate {name}"
        )
    if changes.get("first_run") and old.timing.get("first_slot", 0) <= change.now:
        raise Refused(
            f"{name}'s series has begun, so it has no first run to move",
            f"to run it now: recur trigger {name}",
        )
    declared = old.declared | merge.job_keys(change.jobs.get(old.job, {}), old.job_keys, {})
    overrides = merge.with_changes(declared, {} if reset else old.overrides, changes)
    change.dry_run = dry_run
    return _move(change, old, overrides, "reschedule", rebase=rebase)


@transaction
def reevaluate(change: Change, name: str, *, dry_run: bool = False, if_version: int | None = None) -> Reply:
    old = find.live(change, name, if_version)
    change.dry_run = dry_run
    return _move(change, old, old.overrides, "reevaluate", rebase=False)


def _move(change: Change, old: Schedule, overrides: Keys, action: str, *, rebase: bool) -> Reply:
    name = old.name
    timing = anchored(
        merge.timing_keys(old.declared, overrides), now=change.now, previous=old.timing, keep_phase=rebase
    )
    if rebase:
        new, discarded = retime.rebased(change, old.next_version(), timing), Tally()
    else:
        new, discarded = course.discard_owed(change, old, "discarded", action)
        new = retime.afresh(change, new.next_version(), timing)
    if new.finished:
        raise Refused(nothing_to_run(new).cause, f"to end the series, use `recur cancel {name}`")
    new = new._replace(overrides=overrides)
    new = change.save(retime.fitted(new, change.job(new.job, new)))
    lines.realign(change, runs.unfinished_of(change.db, [name]))

    data = {
        "mode": "rebase" if rebase else "recalculate",
        "from_version": old.version,
        "version": new.version,
        "from_next_run": utc_or_none(old.cursor),
        "next_run": utc_or_none(new.cursor),
        "halt_released": old.halted is not None,
        "discarded": discarded.size,
        "discarded_exact": discarded.exact,
    }
    done = "rebased" if rebase else f"{action}d"
    effects = "; its halt is released" if old.halted is not None else ""
    effects += f"; {discarded.words('owed slot')} discarded" if discarded.size else ""
    effects += f"; {surprise}" if not rebase and (surprise := day_surprise(old, new, now=change.now)) else ""
    moved = "" if new.cursor is None else f" to {local(new.cursor, new.zone)}"
    change.emit(
        "schedule.rescheduled",
        f"{done}{moved}{effects}",
        name,
        None,
        "warning" if discarded.size else "info",
        **data,
    )
    was = (
        "" if old.cursor in (None, new.cursor) else f" (its next run was {local(old.cursor or 0, old.zone)})"
    )
    verb = f"would be {done}" if change.dry_run else f"is {done}"
    return Reply(f"{name} {verb}{was}{effects}.\n{what_next(new, change.now)}", (new,), data=data)


@transaction
def skip(change: Change, name: str, count: int = 1, *, if_version: int | None = None) -> Reply:
    if not 1 <= count <= MOST_COUNTED:
        raise Invalid(
            f"can't skip {count:,} slots", f"give 1 to {MOST_COUNTED:,}; for longer, use `recur pause`"
        )
    schedule = find.live(change, name, if_version)
    if schedule.cursor is None:
        raise Refused(f"{name} has no next run to skip", f"`recur show {name}` says why")
    ahead = course.course_from_cursor(change, schedule, change.now, count)
    slots = [schedule.cursor, *islice(search.slots(ahead.line, schedule.cursor), count - 1)]
    cause = course.by_command(change, "skip")
    skipped = Stretch(ahead.line, slots[0], slots[-1])
    schedule, tally = course.pass_over(change, schedule, ahead.timing, skipped, "discarded", cause)
    schedule = course.advanced(schedule.next_version(), ahead, slots[-1])
    schedule = change.save(retime.fitted(schedule, change.job(schedule.job, schedule)))

    which = f"the slot of {local(slots[0], schedule.zone)}"
    if len(slots) > 1:
        which = f"{tally.words()}, from {local(slots[0], schedule.zone)} to {local(slots[-1], schedule.zone)}"
    data: Keys = {"count": tally.size, "first": format_utc(slots[0]), "last": format_utc(slots[-1])}
    change.emit("schedule.skipped", f"skips {which}", name, None, "warning", version=schedule.version, **data)
    return Reply(f"{name} skips {which}.\n{what_next(schedule, change.now)}", (schedule,), data=data)
