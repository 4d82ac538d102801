"""Schedules that commands and applications add and remove, outside the file."""

from collections.abc import Mapping
from typing import Any

from recur.config.flags import read_env, read_name
from recur.errors import Invalid, Refused
from recur.model.declared import MISFIRE_KEYS, TIMING_KEYS, Definition, Keys
from recur.model.recorded import Schedule
from recur.ops import revise
from recur.ops.clashes import clashes
from recur.ops.engine import lines
from recur.ops.reschedule import Flags, read_keys
from recur.ops.restart import begin_series
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import transaction
from recur.ops.shared.wording import what_next
from recur.rules.overlap import lock_of
from recur.store import jobs, runs, schedules
from recur.timing.keys import check_keys, warnings

_COMPARED_FOR_CLASHES = 20


@transaction
def add(
    change: Change,
    name: str,
    job: str,
    flags: Flags,
    *,
    args: list[Any] | dict[str, Any] | None = None,
    env: Mapping[str, str] | None = None,
    if_version: int | None = None,
) -> Reply:
    """Adding the same again changes nothing, so an application may do it at every start."""
    db, name = change.db, read_name(name)
    if not find.has_job(db, job):
        raise find.no_such(
            "job", job, jobs.names(db), "define it under `jobs` in the file, and run `recur sync`"
        )
    definition = _definition(change, name, job, read_keys(change, flags), args, env)
    known = find.schedule_if_any(db, name) or if_version is not None
    old = find.to_act_on(change, name, if_version) if known else None
    if old and old.source == "file" and not old.removed:
        raise _from_the_file(name, f"edit it there, or use `recur reschedule {name}`")

    notes = [f"{cause}; {fix}" for _, cause, fix in warnings(definition.timing)]
    if old and old.is_cancelled(old.series):
        anew = old._replace(
            job=job, source="dynamic", declared=definition.timing, job_keys=definition.job_keys, overrides={}
        )
        schedule, action = begin_series(change, anew, definition.timing), "restarted"
    else:
        entry = revise.revise(change, old, definition, "dynamic", change.jobs.get(old.job, {}) if old else {})
        schedule, action = entry.schedule, entry.action
        notes += [f"{entry.discarded.words('owed slot')} discarded"] if entry.discarded.size else []
        notes += entry.notes
        if old and action != "kept":
            lines.realign(change, runs.unfinished_of(db, [name]))
    notes += _clashes(change, schedule)
    said = "is unchanged" if action == "kept" else f"is {action}"
    message = f"{name} {said}. {what_next(schedule, change.now)}" + "".join(
        f"\nwarning: {note}" for note in notes
    )
    return Reply(message, (schedule,), data={"action": action, "warnings": notes})


@transaction
def remove(change: Change, name: str, *, if_version: int | None = None) -> Reply:
    schedule = find.to_act_on(change, name, if_version)
    if schedule.removed:
        raise Refused(f"{name} is already removed", f"its history stays: recur history {name}")
    if schedule.source == "file":
        raise _from_the_file(name, f"delete it there and run `recur sync`, or use `recur cancel {name}`")
    entry = revise.remove(change, schedule, runs.unfinished_of(change.db, [name]), "remove")
    effects = "".join(f"; {note}" for note in entry.notes)
    return Reply(f"{name} is removed{effects}. Its history stays.", (entry.schedule,))


def _from_the_file(name: str, fix: str) -> Refused:
    return Refused(f"{name} comes from the file", fix)


def _definition(
    change: Change,
    name: str,
    job: str,
    keys: Keys,
    args: list[Any] | dict[str, Any] | None,
    env: Mapping[str, str] | None,
) -> Definition:
    given = {key: value for key, value in keys.items() if value is not None}
    own = {key: value for key, value in given.items() if key in MISFIRE_KEYS}
    if args:
        if change.job(job).command:
            if isinstance(args, dict):
                raise Invalid(f"the job {job!r} is a command, which takes no named arguments", "give a list")
            args = [str(arg) for arg in args]
        own["args"] = args
    if env:
        own["env"] = read_env(env)
    change.load_jobs([job])
    return Definition(
        name, job, check_keys({key: value for key, value in given.items() if key in TIMING_KEYS}), own
    )


def _clashes(change: Change, schedule: Schedule) -> list[str]:
    job = change.job(schedule.job, schedule)
    lock = lock_of(schedule.job, job, schedule)
    if job.overlap_policy != "skip" or lock not in (job.lock, schedule.job):
        return []
    sharing = change.remember(schedules.perhaps_under_lock(change.db, lock, _COMPARED_FOR_CLASHES))
    return clashes(change, [schedule, *(other for other in sharing if other.name != schedule.name)])
