"""Merging a file's `after` keys into the state, and judging dependents anew."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping

from recur.actions.common import load_schedule
from recur.engine import flows
from recur.model.definition import Config
from recur.model.flow import Change, FlowNote
from recur.model.schedule import AnySchedule
from recur.model.timing import Timing
from recur.store import dependencies
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing import graph

Timings = Mapping[str, Timing]


def linked_timings(
    config: Config, stored: Mapping[str, AnySchedule], old_names: Mapping[str, str]
) -> Timings:
    """Of the file's schedules that have `after`, or were followers. `old_names` is by the new name."""
    followers = {name for name, schedule in stored.items() if schedule.root}
    return {
        name: definition.timing
        for name, definition in config.schedules.items()
        if definition.timing.after or old_names.get(name, name) in followers
    }


def link(
    work: UnitOfWork, timings: Timings, revised: Container[str], old_names: Mapping[str, str]
) -> Counter[str]:
    """Once the schedules are saved. `revised` are those that changed. Returns what `judge_again` does."""
    db, roots = work.db, graph.roots(timings)
    for name in timings:
        schedule, root = work.loaded(name), roots.get(name)
        if schedule and schedule.root != root:
            is_other_root = root is not None and schedule.root != old_names.get(root, root)
            since = work.now if is_other_root else schedule.cursor.timing_since
            work.save(replace(schedule, root=root, cursor=replace(schedule.cursor, timing_since=since)))

    old, new = set(dependencies.every(db)), graph.dependencies_of(timings, roots)
    to_judge = {each.schedule for each in old ^ new} | {name for name in timings if name in revised}
    if not to_judge:
        return Counter()
    work.has_dependencies = True  # even if the last is going, its runs are to be let go
    work.flush()
    dependencies.TABLE.delete(db, old - new)
    dependencies.TABLE.insert(db, new - old)
    return judge_again(work, (name for name in to_judge if not load_schedule(work, name).removed))


def judge_again(work: UnitOfWork, names: Iterable[str]) -> Counter[str]:
    """Their waiting and blocked runs, after a change that no upstream's run marks.

    Returns how many runs of each schedule are no longer blocked, downstream too.
    """
    notes = [
        FlowNote(schedule=name, lock=load_schedule(work, name).lock, change=Change.OWN_RUN)
        for name in sorted(names)
    ]
    dependencies.NOTES.add(work.db, notes)
    return flows.apply_all_notes(work).unblocked
