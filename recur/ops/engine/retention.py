"""Pruning history past `keep`, a small batch at a time."""

from collections.abc import Iterator, Sequence

from recur.model.declared import Instant, Seconds, Slot
from recur.ops.shared.change import Change, changing
from recur.store import meta, pruning
from recur.store.database import Database
from recur.units import DAY, HOUR

RUNS_SPARED = 20
_BATCH = 500
_GROUP = 50  # schedules whose runs were made side by side share pages, so they are pruned side by side
_PAGE = 2000
_SUSPICIOUS_LEAP = 30 * DAY
_BENEFIT_OF_DOUBT = 7 * DAY


def next_pass(db: Database, keep: Seconds, now: Instant) -> Instant:
    last = (meta.get(db, "pruning") or {}).get("last", 0)
    return min(last, now) + min(max(keep / 30, 5), 6 * HOUR)


def prune(db: Database, actor: str) -> Iterator[None]:
    """One pass over the whole state. It yields after each batch, so that a runner can do it between slots."""
    before = _cutoff(db, actor)
    if before is None:
        return
    last_id, after = pruning.last_run_made(db, before), ""
    while last := pruning.end_of_page(db, after, _PAGE):
        names = pruning.worth_a_look(db, after, last, before, RUNS_SPARED)
        for start in range(0, len(names), _GROUP):
            group = names[start : start + _GROUP]
            yield from _prune_group(db, actor, group, before, last_id)
            for name in group:
                if pruning.forget_if_long_removed(db, name, before):
                    yield
        after = last
        yield
    yield from _prune_group(db, actor, [None], before, last_id)
    deleted = _BATCH
    while deleted == _BATCH:
        with db.writing(alone=False):
            deleted = pruning.delete_events(db, before, _BATCH)
            pruning.delete_runners(db, before)
        yield


def _cutoff(db: Database, actor: str) -> Instant | None:
    """A clock that leaps years ahead must not cost the history, so pruning waits a week after a leap."""
    with changing(db, actor) as change:
        now, previous = change.now, meta.get(db, "pruning") or {}
        elapsed = now - previous.get("last", now)
        resume = now + _BENEFIT_OF_DOUBT if elapsed > _SUSPICIOUS_LEAP else previous.get("resume", 0)
        resume = 0 if elapsed < -_SUSPICIOUS_LEAP else resume
        meta.put(db, "pruning", {"last": now, "resume": resume})
        return now - meta.settings(db).keep if now >= resume else None


def _prune_group(
    db: Database, actor: str, names: Sequence[str | None], before: Instant, last_id: int
) -> Iterator[None]:
    """None names the runs of jobs that were triggered without a schedule."""
    while names:
        share = _BATCH // len(names)
        runs = {name: pruning.old_runs(db, name, before, last_id, RUNS_SPARED, share) for name in names}
        ranges = {name: pruning.old_ranges(db, name, before, share) if name else [] for name in names}
        if names := [name for name in names if runs[name] or ranges[name]]:
            with changing(db, actor, alone=False) as change:
                change.load(names, db.for_update)
                pruning.delete_runs(db, [run_id for name in names for run_id, _, _ in runs[name]], before)
                pruning.delete_ranges(db, [range_id for name in names for range_id, _ in ranges[name]])
                for name in names:
                    slots = [slot for _, slot, origin in runs[name] if origin != "trigger"]
                    _note_pruned(change, name, slots + [last for _, last in ranges[name]])
        yield


def _note_pruned(change: Change, name: str | None, slots: list[Slot]) -> None:
    if slots and (schedule := change.loaded(name)):
        change.note(schedule._replace(pruned=max(*slots, schedule.pruned or slots[0])))
