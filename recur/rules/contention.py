"""Which of the runs to come would wait for each other, if each took its usual time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from heapq import heappop, heappush

from msgspec import Struct

from recur.model.job import Job, Overlap
from recur.model.timing import Instant
from recur.rules.overlap import Ahead, Verdict, judge


class Effect(StrEnum):
    WAITS = "waits"
    SKIPPED = "skipped"
    REPLACES = "replaces"


class ExpectedRun(Struct, frozen=True, kw_only=True):
    schedule: str
    job: Job
    lock: str
    start: Instant
    seconds: float
    always_queue: bool = False


class Conflict(Struct, frozen=True, kw_only=True):
    effect: Effect
    other: str  # the schedule whose run is in the way
    seconds: float = 0  # of waiting


class _End(Struct, frozen=True, order=True):
    time: Instant
    schedule: str


class _Lock:
    """Its runs go one after another, so only the last of each schedule matters."""

    def __init__(self) -> None:
        self.last = _End(0, "")
        self.ends: dict[str, Instant] = {}

    def ahead_of(self, run: ExpectedRun) -> Ahead | None:
        has_own = self.ends.get(run.schedule, 0) > run.start
        return Ahead(has_own=has_own) if self.last.time > run.start else None

    def take(self, end: _End) -> None:
        self.last, self.ends[end.schedule] = end, end.time


def conflicts(expected: Iterable[ExpectedRun], queue_limits: Mapping[str, int]) -> Iterator[Conflict | None]:
    """For each run, what it meets on its lock or in its queue. The runs are in order of their starts."""
    locks: dict[str, _Lock] = defaultdict(_Lock)
    queues: dict[str, list[_End]] = defaultdict(list)  # each a heap of the runs that have its places
    for run in expected:
        lock, places = locks[run.lock], queues[run.job.queue]
        verdict = judge(run.job, lock.ahead_of(run), always_queue=run.always_queue)
        if verdict is Verdict.SKIP:
            is_own = run.job.overlap_policy is Overlap.SKIP_OWN
            yield Conflict(effect=Effect.SKIPPED, other=run.schedule if is_own else lock.last.schedule)
            continue
        conflict, free = None, _End(run.start, "")
        if verdict is Verdict.REPLACE:
            conflict = Conflict(effect=Effect.REPLACES, other=lock.last.schedule)
            places[:] = sorted(end for end in places if end != lock.last)
            lock.ends.clear()
        elif verdict is not Verdict.START:
            free = lock.last
        if (limit := queue_limits.get(run.job.queue)) is not None and len(places) >= limit:
            free = max(free, heappop(places))
        if free.time > run.start:
            conflict = Conflict(effect=Effect.WAITS, other=free.schedule, seconds=free.time - run.start)
        end = _End(free.time + run.seconds, run.schedule)
        lock.take(max(end, lock.last))
        if limit is not None:
            heappush(places, end)
        yield conflict
