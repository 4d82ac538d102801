"""Merging a file's `after` keys into the state, and judging dependents anew."""

from collections.abc import Collection, Iterable, Mapping

from recur.actions.common import load_schedule
from recur.engine import flows
from recur.model.definition import Config
from recur.model.flow import Change, FlowNote
from recur.store import dependencies
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing import graph


def link(work: UnitOfWork, config: Config, revised: Collection[str], old_names: Mapping[str, str]) -> None:
    """Once the schedules are saved. `revised` are those that changed; `old_names` is by the new name."""
    db = work.db
    timings = {name: definition.timing for name, definition in config.schedules.items()}
    roots = graph.roots(timings)
    for name in timings:
        schedule, root = work.loaded(name), roots.get(name)
        if schedule and schedule.root != root:
            is_other_root = root is not None and schedule.root != old_names.get(root, root)
            since = work.now if is_other_root else schedule.cursor.timing_since
            work.save(replace(schedule, root=root, cursor=replace(schedule.cursor, timing_since=since)))

    old, new = set(dependencies.every(db)), graph.dependencies_of(timings, roots)
    to_judge = {each.schedule for each in old ^ new} | {name for name in revised if timings[name].after}
    if not to_judge:
        return
    work.has_dependencies = True  # even if the last is going, its runs are to be let go
    work.flush()
    dependencies.TABLE.delete(db, old - new)
    dependencies.TABLE.insert(db, new - old)
    judge_again(work, to_judge & timings.keys())


def judge_again(work: UnitOfWork, names: Iterable[str]) -> None:
    """Their waiting and blocked runs, after a change that no upstream's run marks."""
    notes = [
        FlowNote(schedule=name, lock=load_schedule(work, name).lock, change=Change.OWN_RUN)
        for name in sorted(names)
    ]
    dependencies.NOTES.add(work.db, notes)
    flows.apply_all_notes(work)
