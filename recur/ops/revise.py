"""Merging one definition into the state, for both `sync` and `add`."""

from typing import Literal, NamedTuple

from recur.config.flags import under_calendars
from recur.errors import Invalid, Refused
from recur.model.declared import MISFIRE_KEYS, Definition, Keys, Slot
from recur.model.recorded import UNREADABLE, Run, Schedule, Source
from recur.ops.engine import course, lines, retime
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.wording import utc_or_none
from recur.rules import merge
from recur.rules.merge import Edit
from recur.rules.stretch import Tally
from recur.rules.surprises import day_surprise
from recur.timing.keys import warnings
from recur.timing.timeline import anchored, timeline_of
from recur.units import plural

Action = Literal["added", "kept", "updated", "recalculated", "rebased", "adopted", "removed"]


class Entry(NamedTuple):
    """One line of a plan."""

    action: Action
    schedule: Schedule  # as it is afterwards
    before: Slot | None = None  # its next run until now
    changed: tuple[str, ...] = ()  # the keys that differ
    discarded: Tally = Tally()
    notes: tuple[str, ...] = ()


def revise(
    change: Change,
    old: Schedule | None,
    definition: Definition,
    source: Source,
    old_job: Keys,
    *,
    rebase: bool = False,
) -> Entry:
    """`old_job` holds the keys of `old`'s job before this change; `change.jobs`, those after it."""
    entry = (
        _revised(change, old, definition, source, old_job, rebase)
        if old
        else _added(change, definition, source)
    )
    if entry.action == "kept":
        return entry
    schedule = change.save(retime.fitted(entry.schedule, change.job(definition.job, entry.schedule)))
    notes = (*entry.notes, schedule.provider_error) if schedule.provider_error else entry.notes
    if entry.action != "updated" and "rrule" in schedule.timing:
        # The file's reader could not know the parts that come from the moment of saving.
        advice = [one for one in warnings(schedule.timing) if one not in warnings(definition.timing)]
        notes += tuple(f"{cause}; {fix}" for _, cause, fix in advice)
    return _announced(change, entry._replace(schedule=schedule, notes=notes))


def remove(change: Change, schedule: Schedule, unfinished: list[Run], action: str) -> Entry:
    before, discarded = schedule.cursor, Tally()
    if _is_sound(schedule):
        schedule, discarded = course.discard_owed(change, schedule, "removed", action)
    timed = schedule.timing_since if schedule.finished else max(schedule.timing_since, change.now)
    change.save(
        schedule.next_version()._replace(
            removed=True, cursor=None, ask_after=None, halted=None, timing_since=timed
        )
    )
    cancelled = lines.withdraw(change, unfinished, "removed")
    notes = (f"{plural(len(cancelled), 'pending run')} cancelled",) if cancelled else ()
    return _announced(
        change, Entry("removed", find.to_act_on(change, schedule.name), before, (), discarded, notes)
    )


def _announced(change: Change, entry: Entry) -> Entry:
    schedule, discarded = entry.schedule, entry.discarded
    message = entry.action + (f": {', '.join(entry.changed)}" if entry.changed else "")
    message += f"; {discarded.words('owed slot')} discarded" if discarded.size else ""
    change.emit(
        f"schedule.{entry.action}",
        message,
        schedule.name,
        level="warning" if discarded.size else "info",
        version=schedule.version,
        from_next_run=utc_or_none(entry.before),
        next_run=utc_or_none(schedule.cursor),
        discarded=discarded.size,
        discarded_exact=discarded.exact,
    )
    return entry


def _added(change: Change, definition: Definition, source: Source) -> Entry:
    now = change.now
    new = Schedule(
        definition.name, definition.job, source, definition.timing, definition.job_keys, {}, {}, now, now, {}
    )
    new = retime.afresh(change, new, anchored(definition.timing, now=now), lenient=True)
    if new.finished:
        raise nothing_to_run(new)
    return Entry("added", new)


def nothing_to_run(schedule: Schedule) -> Invalid:
    timing = schedule.timing
    if schedule.runs_left == 0:
        why = f"it has had {plural(schedule.run_count, 'run')}, and `max_runs` is {timing['max_runs']}"
    elif "until" in timing:
        why = f"none is left before `until` ({timing['until']})"
    else:
        why = "its provider gave none" if "provider" in timing else "its timing never fires again"
    return Invalid(f"{schedule.name} has no slot to come: {why}", "change its bounds, or leave it out")


def _revised(
    change: Change, old: Schedule, definition: Definition, source: Source, old_job: Keys, rebase: bool
) -> Entry:
    was = _all_keys(old, old.declared, old_job, old.job_keys)
    now_is = _all_keys(definition, definition.timing, change.jobs[definition.job], definition.job_keys)
    changed = (
        () if was == now_is else tuple(sorted(key for key in was | now_is if was.get(key) != now_is.get(key)))
    )
    overrides = (
        merge.surviving(under_calendars(old.overrides, change.calendars), was, now_is)
        if old.overrides
        else {}
    )
    written = merge.timing_keys(definition.timing, overrides)
    is_as_stored = (written, overrides, definition.job_keys) == (
        merge.written_keys(old.timing),
        old.overrides,
        old.job_keys,
    )
    if is_as_stored and not (changed or old.removed or old.fault) and old.source == source:
        return Entry("kept", old, old.cursor)

    new = old._replace(
        job=definition.job,
        source=source,
        declared=definition.timing,
        job_keys=definition.job_keys,
        overrides=overrides,
        fault=None,
        removed=False,
    )
    dropped = sorted(
        key for key, value in old.overrides.items() if key not in overrides and value is not None
    )
    notes = (
        (f"the override of {', '.join(dropped)} is dropped, since its definition changed",) if dropped else ()
    )
    if not _is_sound(old):
        entry = _mended(change, new, written)
        changed = notes = ()
    elif old.removed:
        entry, changed = _returned(change, new, written), ()
    else:
        entry = _retimed(change, new, written, rebase)
        if MISFIRE_KEYS.intersection(changed):  # judge the backlog again, under the new policy
            entry = entry._replace(schedule=entry.schedule._replace(halted=None, revisit=None))
    action = "adopted" if old.source != source and not old.removed else entry.action
    schedule = entry.schedule._replace(version=old.version + 1)
    return Entry(action, schedule, old.cursor, changed, entry.discarded, notes + entry.notes)


def _all_keys(owner: Schedule | Definition, timing: Keys, job: Keys, own: Keys) -> Keys:
    return timing | merge.job_keys(job, own, {}) | {"job": owner.job}


def _is_sound(schedule: Schedule) -> bool:
    try:
        timeline_of(schedule.timing).after(schedule.cursor or 0)
    except Exception:  # whatever a damaged row leads to
        return False
    return True


def _mended(change: Change, schedule: Schedule, written: Keys) -> Entry:
    """What it owes stays owed, if its cursor can still be read."""
    anchor = schedule.timing.get("anchor")
    kept = written | {"anchor": anchor if isinstance(anchor, int) else int(schedule.began)}
    timing = anchored(written, now=change.now, previous=kept)
    schedule = schedule._replace(
        timing=timing, cancelled={} if UNREADABLE in schedule.cancelled else schedule.cancelled
    )
    if schedule.state != "cancelled":
        if schedule.cursor is None and not schedule.finished:
            schedule = schedule._replace(
                cursor=timeline_of(timing).after(max(schedule.accounted_through or 0, schedule.timing_since))
            )
        schedule, _ = retime.keeping_owed(change, schedule, timing)
    return Entry("updated", schedule, notes=("its stored definition could not be read, and is mended",))


def _returned(change: Change, schedule: Schedule, written: Keys) -> Entry:
    timing = anchored(written, now=change.now, previous=schedule.timing)
    if schedule.state == "cancelled":
        return Entry("added", _in_waiting(change, schedule, timing))
    if not schedule.finished:
        schedule = retime.record_interlude(change, schedule, "removed", change.now)
    return Entry("added", retime.afresh(change, schedule.next_version(), timing, lenient=True))


def _in_waiting(change: Change, cancelled: Schedule, timing: Keys) -> Schedule:
    """The timing is kept for a restart. It gave none of the series' slots."""
    return cancelled._replace(timing=timing, timing_since=max(change.now, cancelled.accounted_through or 0))


def _retimed(change: Change, schedule: Schedule, written: Keys, rebase: bool) -> Entry:
    timing = anchored(written, now=change.now, previous=schedule.timing)
    edit = merge.classify(schedule.timing, timing)
    if edit is Edit.NONE:
        return Entry("updated", schedule._replace(timing=timing))
    if schedule.state == "cancelled":
        return Entry("updated", _in_waiting(change, schedule, timing))
    if edit is Edit.BOUNDS:
        schedule, dropped = retime.keeping_owed(change, schedule, timing)
        return Entry("updated", schedule, discarded=dropped)

    notes: tuple[str, ...] = ()
    if rebase:
        try:
            in_phase = anchored(written, now=change.now, previous=schedule.timing, keep_phase=True)
            return Entry("rebased", retime.rebased(change, schedule, in_phase))
        except Refused as refusal:
            notes = (refusal.cause,)
    old = schedule
    schedule, discarded = course.discard_owed(
        change, schedule, "discarded", "sync" if old.source == "file" else "add"
    )
    schedule = retime.afresh(change, schedule.next_version(), timing, lenient=True)
    had_more = "provider" in old.timing or timeline_of(old.timing).after(change.now) is not None
    if schedule.finished and had_more and not old.finished:
        raise nothing_to_run(schedule)
    surprise = day_surprise(old, schedule, now=change.now)
    return Entry(
        "recalculated", schedule, discarded=discarded, notes=(*notes, surprise) if surprise else notes
    )
