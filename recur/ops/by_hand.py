"""What the commands that act on runs have in common."""

from recur.model.recorded import Run, Schedule
from recur.ops.engine.presence import live_runners
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.wording import local, name_of
from recur.store import runs
from recur.store.database import Database


def outlook(db: Database, run: Run) -> str:
    """When a pending run will start."""
    if run.line == "held":
        return f"It is held until `recur resume {run.schedule}`."
    if run.line == "waiting":
        return f"It waits its turn, behind run {runs.line_ups(db, [run.lock])[run.lock].first}."
    if any(runner.takes(run.queue) for runner in live_runners(db)):
        return "It starts as soon as its runner has room."
    serving = "" if run.queue == "default" else f" for the queue {run.queue}"
    return f"No runner is up{serving}; it starts with the next `recur run`."


def as_they_stand(change: Change, pending: list[Run]) -> list[Run]:
    change.flush()
    found = runs.by_id(change.db, (run.id for run in pending))
    return [found[run.id] for run in pending]


def raise_versions(change: Change, acted_on: list[Run]) -> tuple[Schedule, ...]:
    names = dict.fromkeys(run.schedule for run in acted_on if run.schedule)
    return tuple(change.save(find.to_act_on(change, name).next_version()) for name in names)


def with_slot(change: Change, run: Run) -> str:
    schedule = change.loaded(run.schedule)
    return f"{name_of(run)}, for {local(run.slot, schedule.zone if schedule else 'UTC')},"


def past_tense(run: Run) -> str:
    return run.state if run.state in ("succeeded", "failed") else f"been {run.state}"
