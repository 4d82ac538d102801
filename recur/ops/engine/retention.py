"""Pruning history past `keep`, a small batch at a time."""

from collections.abc import Iterator

from recur.model.declared import Instant, Seconds
from recur.ops.shared.change import changing
from recur.store import meta, pruning
from recur.store.database import Database
from recur.units import DAY, HOUR

RUNS_SPARED = 20
_BATCH = 200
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
    after = ""
    while last := pruning.end_of_page(db, after, _PAGE):
        for number, name in enumerate(pruning.worth_a_look(db, after, last, before, RUNS_SPARED), 1):
            while _prune_schedule(db, actor, name, before):
                yield
            pruning.forget_if_long_removed(db, name, before)
            if number % 10 == 0:
                yield
        after = last
        yield
    while _prune_schedule(db, actor, None, before):
        yield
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


def _prune_schedule(db: Database, actor: str, name: str | None, before: Instant) -> bool:
    """None names the runs of jobs that were triggered without a schedule. Returns whether any went."""
    runs = pruning.old_runs(db, name, before, RUNS_SPARED, _BATCH)
    ranges = pruning.old_ranges(db, name, before, _BATCH) if name else []
    if not runs and not ranges:
        return False
    with changing(db, actor, alone=False) as change:
        change.load([name], db.for_update)
        pruning.delete_runs(db, [run_id for run_id, _, _ in runs], before)
        pruning.delete_ranges(db, [range_id for range_id, _ in ranges])
        slots = [slot for _, slot, origin in runs if origin != "trigger"] + [last for _, last in ranges]
        if slots and (schedule := change.loaded(name)):
            change.note(schedule._replace(pruned=max(*slots, schedule.pruned or slots[0])))
    return True
