"""Moving what the state holds of a schedule to the new name that a sync gives it."""

from collections.abc import Collection, Mapping
from itertools import count

from msgspec import Struct

from recur.config.values import LONGEST_NAME
from recur.model.definition import Config
from recur.model.run import RunState
from recur.model.schedule import AnySchedule
from recur.store import names, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace


class SetAside(Struct, frozen=True):
    """A removed schedule had its new name, and goes by this one now."""

    name: str


def move_records(
    work: UnitOfWork, config: Config, stored: Mapping[str, AnySchedule], old_names: Mapping[str, str]
) -> dict[str, SetAside]:
    """Before any schedule is loaded. `old_names` and the result are by the new name."""
    db, taken, set_aside = work.db, {*stored, *config.schedules}, {}
    for name in old_names.keys() & stored.keys():
        if stored[name].removed:
            set_aside[name] = SetAside(_spare_name(name, taken))
            taken.add(set_aside[name].name)
        else:
            names.delete_unused(db, name)
    names.rename_schedules(db, {aside.name: name for name, aside in set_aside.items()})
    names.rename_schedules(db, old_names)
    own_jobs = renamed_jobs(config, stored, old_names)
    names.rename_own_jobs(db, own_jobs)
    names.rename_unscheduled(db, {name: old for name, old in own_jobs.items() if old not in config.jobs})
    return set_aside


def renamed_jobs(
    config: Config, stored: Mapping[str, AnySchedule], old_names: Mapping[str, str]
) -> dict[str, str]:
    """Those of the old names that were, and whose new ones are, the names of the schedules' jobs too."""
    return {
        name: old_name
        for name, old_name in old_names.items()
        if stored[old_name].job == old_name and config.schedules[name].job == name
    }


def _spare_name(name: str, taken: Collection[str]) -> str:
    suffixes = (":removed" + (f"-{number}" if number > 1 else "") for number in count(1))
    candidates = (name[: LONGEST_NAME - len(suffix)] + suffix for suffix in suffixes)
    return next(candidate for candidate in candidates if candidate not in taken)


def carry_runs(work: UnitOfWork, renamed: Collection[str]) -> None:
    """Unfinished runs become the new job's, so that `locks.realign` leaves each its place in line."""
    carried = []
    for run in runs.unfinished_of(work.db, renamed):
        schedule = work.loaded(run.schedule)
        assert schedule
        work.locks_to_pass.add(run.lock)
        lock = schedule.lock if run.state is RunState.PENDING else run.lock
        carried.append(replace(run, job=schedule.job, lock=lock))
    runs.save(work.db, carried)
