"""Merging a whole file into the state."""

import os
from typing import NamedTuple

from recur.config.flags import under_calendars
from recur.errors import Invalid, InvalidFile, Problem, Refused
from recur.model.declared import Config, Definition, Keys
from recur.model.recorded import UNREADABLE, Run, Schedule
from recur.ops.clashes import clashes
from recur.ops.engine import lines, retime
from recur.ops.revise import Entry, remove, revise
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.session import transaction
from recur.store import jobs, meta, runs, schedules
from recur.timing.zones import zone_data_version
from recur.units import plural


class Plan(NamedTuple):
    now: float
    entries: list[Entry]  # by name
    warnings: list[str]


@transaction
def merge_config(
    change: Change,
    config: Config,
    stamp: Keys | None = None,
    *,
    dry_run: bool = False,
    rebase: bool = False,
    force: bool = False,
) -> Plan:
    """`stamp` tells this copy of the file from others; it is stored with the file's path."""
    db = change.db
    change.dry_run = dry_run
    old_jobs = jobs.every(db)
    change.jobs, change.calendars = old_jobs | config.jobs, config.calendars
    stored = {schedule.name: schedule for schedule in change.remember(schedules.every(db))}
    others = [one for one in stored.values() if not one.removed and one.name not in config.schedules]
    gone = [schedule for schedule in others if schedule.source == "file"]
    dynamic = [schedule for schedule in others if schedule.source == "dynamic"]
    last = meta.get(db, "file") or {}
    if gone and not force:
        _guard_removal(config, gone, last.get("path"))

    entries, problems = [], []
    for name, definition in config.schedules.items():
        old = stored.get(name)
        try:
            entries.append(
                revise(
                    change, old, definition, "file", old_jobs.get(old.job, {}) if old else {}, rebase=rebase
                )
            )
        except Invalid as error:
            problems.append(Problem(definition.path, definition.line, error.cause, error.fix))
    if problems:
        raise InvalidFile(problems)
    unfinished: dict[str | None, list[Run]] = {}
    for run in runs.unfinished(db):
        unfinished.setdefault(run.schedule, []).append(run)
    entries += [remove(change, schedule, unfinished.get(schedule.name, []), "sync") for schedule in gone]
    followed = (_follow_file(change, schedule, old_jobs.get(schedule.job, {})) for schedule in dynamic)
    entries += [
        entry
        for entry in followed
        if entry and (entry.discarded.size or entry.before != entry.schedule.cursor)
    ]

    kept_jobs = ({schedule.job for schedule in dynamic} & old_jobs.keys()) - config.jobs.keys()
    unused_jobs = old_jobs.keys() - config.jobs.keys() - kept_jobs
    jobs.put(db, {name: keys for name, keys in config.jobs.items() if keys != old_jobs.get(name)})
    jobs.delete(db, unused_jobs)
    for run in lines.withdraw(
        change, [run for run in unfinished.get(None, []) if run.job in unused_jobs], "removed"
    ):
        change.emit_for(run, "cancelled", f"cancelled: the job {run.job} is removed", "warning")
    lines.realign(change, runs.unfinished(db))
    if meta.get(db, "zone_data") not in (None, zone_data_version()):
        _follow_zone_data(change, [*config.schedules, *(schedule.name for schedule in dynamic)])
    _store_settings(change, config, [old_jobs[name] for name in kept_jobs])
    meta.put(
        db,
        "file",
        {"path": config.path, "includes": config.includes, "time": change.now} | _stamped(stamp, last),
    )
    db.announce()

    warnings = [
        f"the job {name!r} is gone from the file, but stays: dynamic schedules use it"
        for name in sorted(kept_jobs)
    ]
    current = {one.name: one for one in change.remember([entry.schedule for entry in entries] + dynamic)}
    entries = [entry._replace(schedule=current[entry.schedule.name]) for entry in entries]
    return Plan(
        change.now,
        sorted(entries, key=lambda entry: entry.schedule.name),
        warnings + clashes(change, current.values()),
    )


def _guard_removal(config: Config, gone: list[Schedule], last_path: str | None) -> None:
    names = ", ".join(schedule.name for schedule in gone[:3]) + (", …" if len(gone) > 3 else "")
    if last_path and os.path.realpath(last_path) != os.path.realpath(config.path):
        raise Refused(
            f"this state follows {last_path}; "
            f"syncing {config.path} would remove {plural(len(gone), 'schedule')} ({names})",
            "give this file a state of its own with --db, "
            "or `include` it from the other; `recur sync --force` switches",
        )
    if not config.schedules:
        raise Refused(
            f"{config.path} has no schedules, so syncing it would remove all of them ({names})",
            "if that is meant, run `recur sync --force`",
        )


def _follow_file(change: Change, schedule: Schedule, old_job: Keys) -> Entry | None:
    """A dynamic schedule follows edits of its job and its calendars, and is mended if it can be."""
    if schedule.job not in change.jobs or UNREADABLE in schedule.declared | schedule.job_keys:
        return None
    has_calendar = "exclude" in schedule.declared or "exclude" in schedule.overrides
    if not (schedule.damage or has_calendar) and old_job == change.jobs[schedule.job]:
        return None
    try:
        timing = under_calendars(schedule.declared, change.calendars)
        return revise(
            change,
            schedule,
            Definition(schedule.name, schedule.job, timing, schedule.job_keys),
            "dynamic",
            old_job,
        )
    except (Invalid, Refused, TypeError, ValueError):
        return None  # it stays broken until it is added again, and the file's schedules go on


def _follow_zone_data(change: Change, names: list[str]) -> None:
    for name in names:
        schedule = find.to_act_on(change, name)
        if schedule.zone != "UTC" and not schedule.damage:
            moved = change.save(retime.under_new_zone_data(change, schedule))
            if moved.cursor != schedule.cursor:
                change.save(moved.next_version())
                change.emit(
                    "schedule.updated", f"its next run follows the zone data of {zone_data_version()}", name
                )


def _store_settings(change: Change, config: Config, kept_jobs: list[Keys]) -> None:
    db = change.db
    old_queues = meta.settings(db).queues
    used = {job.get("queue") for job in kept_jobs}
    still_used = {name: limit for name, limit in old_queues.items() if name in used}
    settings = config.settings._replace(queues={**still_used, **config.settings.queues})
    meta.put(db, "settings", settings._asdict())
    meta.put(db, "calendars", config.calendars)
    meta.put(db, "zone_data", zone_data_version())
    meta.put(db, "refusal", None)


def _stamped(stamp: Keys | None, last: Keys) -> Keys:
    """With the fingerprints of the copies that this one supersedes."""
    stamp = stamp or {}
    earlier = [*last.get("superseded", ()), last.get("fingerprint")]
    return stamp | {
        "superseded": [one for one in dict.fromkeys(earlier) if one and one != stamp.get("fingerprint")][-50:]
    }
