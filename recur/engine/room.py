"""Which runs get the places that a runner, and each queue, has free.

Fresh slots go before backlogs. A schedule that holds a place does not take the last one, so that one which
hangs, or has a long backlog, can't keep all others out.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from msgspec import Struct

from recur.model.definition import Settings
from recur.model.run import Run
from recur.model.runner import Runner
from recur.store import runs
from recur.store.unit_of_work import Snapshot


class Room(Struct, frozen=True, kw_only=True):
    places: int  # to fill in this step
    includes_last: bool  # the runner has no other free


class RunPicker:
    """For one step. With `lock`, it picks only runs under that lock."""

    def __init__(self, snapshot: Snapshot, runner: Runner, settings: Settings, lock: str | None) -> None:
        self._db = snapshot.db
        self._now = snapshot.now
        self._runner = runner
        self._limits = settings.queues
        self._lock = lock
        self.is_contended = False  # another runner had a queue locked

    def pick(self, queues: Sequence[str], room: Room) -> list[Run]:
        picked = _in_turn(run for queue in queues for run in self._of_queue(queue, room.places))
        picked = picked[: room.places]
        if len(picked) < room.places or not room.includes_last:
            return picked

        def instead(others: Sequence[Run], holders: Collection[str]) -> list[Run]:
            return [run for queue in queues for run in self._next_of_queue(queue, others, holders)]

        return _sparing_last(picked, partial(runs.schedules_running_on, self._db, self._runner.id), instead)

    def _of_queue(self, queue: str, places: int) -> list[Run]:
        startable = self._startable(queue, places)
        free = self._free_in(queue) if startable else None
        if free is None or len(startable) < free:
            return startable
        if not free:
            return []

        def instead(others: Sequence[Run], holders: Collection[str]) -> list[Run]:
            # A queue that is all one schedule's is there to say how many of its runs go at once.
            is_shared = runs.is_shared(self._db, queue)
            return self._next(queue, others, holders) if is_shared else [startable[free - 1]]

        return _sparing_last(startable[:free], partial(runs.schedules_running_in, self._db, queue), instead)

    def _next_of_queue(self, queue: str, picked: Sequence[Run], holders: Collection[str]) -> list[Run]:
        free = self._free_in(queue)
        is_full = free is not None and free <= sum(run.queue == queue for run in picked)
        return [] if is_full else self._next(queue, picked, holders)

    def _next(self, queue: str, picked: Sequence[Run], holders: Collection[str]) -> list[Run]:
        """Startable runs that are not picked yet, and not of the schedules that hold a place."""
        unscheduled = {run.id for run in picked if not run.schedule}
        startable = self._startable(queue, len(unscheduled) + 1, holders)
        return [run for run in startable if run.id not in unscheduled]

    def _startable(self, queue: str, limit: int, not_of: Collection[str] = ()) -> list[Run]:
        search = self._db, queue, self._runner.host, self._now, limit, self._lock
        oldest = runs.take_startable(*search, not_of=not_of)
        if len(oldest) == limit and (backlog := [run for run in oldest if run.in_backlog]):
            oldest = runs.take_startable(*search, only_fresh=True, not_of=not_of) + backlog
        return _in_turn(oldest)[:limit]

    def _free_in(self, queue: str) -> int | None:
        """None if it has no limit."""
        if queue not in self._limits:
            return None
        if not self._db.try_advisory_lock([f"queue {queue}"]):
            self.is_contended = True
            return 0
        return max(self._limits[queue] - runs.running_in(self._db, queue), 0)


def _in_turn(startable: Iterable[Run]) -> list[Run]:
    return sorted(startable, key=lambda run: (run.in_backlog, run.ready_at, run.id))


def _sparing_last(
    picked: list[Run],
    running: Callable[[], set[str]],
    instead: Callable[[Sequence[Run], Collection[str]], list[Run]],
) -> list[Run]:
    """`picked` would fill every place. `instead` finds other runs for the last."""
    *others, last = picked
    if not last.schedule:
        return picked
    holders = running() | {run.schedule for run in others if run.schedule}
    return others + _in_turn(instead(others, holders))[:1] if last.schedule in holders else picked
