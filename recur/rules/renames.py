"""Which schedules of a file are stored ones under new names."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from msgspec import Struct

from recur.model.codec import to_json
from recur.model.definition import Config, Definition
from recur.model.job import Job
from recur.model.schedule import PAUSED_STATES, AnySchedule, PauseSource, ScheduleState, Source

_MOST_SUGGESTED = 3  # among more that are alike, a likeness says nothing


class MaybeRenamed(Struct, frozen=True):
    """It is added, and is like these, which are removed."""

    candidates: Sequence[str]


class RenameIgnored(Struct, frozen=True):
    """It is added, though it has `renamed_from`: that schedule is still in the file."""

    old_name: str


class Renames(Struct, frozen=True):
    """Both are by the name in the file."""

    old_names: Mapping[str, str]
    doubts: Mapping[str, MaybeRenamed | RenameIgnored]


class _Entry(Struct, frozen=True):
    name: str
    definition: Definition
    job: Job  # as this schedule runs it


def find_renames(
    config: Config, stored: Mapping[str, AnySchedule], old_jobs: Mapping[str, Job | None]
) -> Renames:
    old_names: dict[str, str] = {}
    doubts: dict[str, MaybeRenamed | RenameIgnored] = {}
    for name, old_name in config.renamed_from.items():
        if old_name in stored and _may_take_over(stored.get(name), stored[old_name]):
            if old_name in config.schedules:
                doubts[name] = RenameIgnored(old_name)
            else:
                old_names[name] = old_name

    # A key that was left in the file may name one that is long gone, so a likeness to a live one comes first.
    settled = {name for name, old_name in old_names.items() if not stored[old_name].removed}
    staying = {*config.schedules, *old_names.values()}
    removed = [
        _Entry(old.name, old.definition, old.definition.job_from(job))
        for old in stored.values()
        if old.name not in staying and old.source is Source.FILE and not old.removed
        if old.definition and (job := old_jobs.get(old.job))
    ]
    if not removed:
        return Renames(old_names, doubts)
    added = [
        _Entry(name, definition, definition.job_from(config.jobs[definition.job]))
        for name, definition in config.schedules.items()
        if name not in settled and (name not in stored or stored[name].removed)
    ]
    for before, after in _alike(removed, added, _all_but_name):
        is_going = stored[before[0]].state in (ScheduleState.ACTIVE, *PAUSED_STATES)
        # One that is put back has a history of its own to go on from.
        if len(before) == len(after) == 1 and is_going and after[0] not in stored:
            old_names[after[0]] = before[0]
            doubts.pop(after[0], None)

    taken = set(old_names.values())
    removed = [entry for entry in removed if entry.name not in taken]
    added = [entry for entry in added if entry.name not in old_names]
    return Renames(old_names, _suggestions(removed, added) | doubts)


def _may_take_over(present: AnySchedule | None, old: AnySchedule) -> bool:
    """`present` has the new name already. It is the renamed one itself, if the key was left in the file."""
    if present is None:
        return True
    if present.removed:
        return not old.removed
    # The key came one sync late, and nothing has happened under the new name.
    was_replaced = old.removed and old.created < old.cursor.timing_since == present.created
    return was_replaced and _is_unused(present)


def _is_unused(schedule: AnySchedule) -> bool:
    has_history = schedule.cursor.accounted_through or schedule.health.last_run or schedule.cursor.skips
    is_paused = any(pause.source is PauseSource.COMMAND for pause in schedule.hold.pauses)
    is_steered = schedule.overrides or is_paused or schedule.hold.halted_at or schedule.series.cancellations
    return not (has_history or is_steered)


def _suggestions(removed: Sequence[_Entry], added: Sequence[_Entry]) -> dict[str, MaybeRenamed]:
    groups = list(_alike(removed, added, _work))
    if len(removed) == len(added) == 1:
        groups += _alike(removed, added, lambda entry: entry.definition.timing)
    return {
        name: MaybeRenamed(before)
        for before, after in groups
        if max(len(before), len(after)) <= _MOST_SUGGESTED
        for name in after
    }


def _alike(
    removed: Sequence[_Entry], added: Sequence[_Entry], likeness: Callable[[_Entry], Hashable]
) -> Iterator[tuple[list[str], list[str]]]:
    """The names of the removed, and of the added, that have each likeness in common."""
    groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((removed, added)):
        for entry in entries:
            groups[likeness(entry)][side].append(entry.name)
    return (group for group in groups.values() if all(group))


def _all_but_name(entry: _Entry) -> Hashable:
    shared_job = None if entry.definition.job == entry.name else entry.definition.job
    return entry.definition.timing, shared_job, json.dumps(to_json(entry.job), sort_keys=True)


def _work(entry: _Entry) -> Hashable:
    return entry.job.command, entry.job.call, repr(entry.job.args)
