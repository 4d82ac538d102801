"""Long chains and wide fans, at one size and at ten times that.

The first step fails, the views are timed while all the rest is blocked, and then it is repaired.
"""

from collections.abc import Callable, Iterator

from benchmarks import history
from benchmarks.bench import Bench
from benchmarks.contenders.recur import Recur
from benchmarks.report import Row, Target
from benchmarks.scratch import Scratch
from recur import api
from recur.store import schedules
from recur.units import DAY

Entries = dict[str, dict[str, object]]

_LINEAR = 10 * 1.25
_WEEKLY = {"every": "week"}
_WEEK = int(7 * DAY)


def _chain(steps: list[str]) -> Entries:
    return {name: {"after": last} for name, last in zip([*steps, "last"], ["first", *steps], strict=True)}


def _fan(steps: list[str]) -> Entries:
    return {name: {"after": "first"} for name in steps} | {"last": {"after": steps}}


def _fan_in(steps: list[str]) -> Entries:
    others = steps[1:]  # with the first, they are as many as `after` may name
    return {name: dict(_WEEKLY) for name in others} | {"last": {**_WEEKLY, "after": [*others, "first"]}}


def growth(_: Bench) -> Iterator[Row]:
    yield from _grown("a chain", _chain, 100)
    yield from _grown("a fan out and in", _fan, 1000)
    yield from _grown("a fan-in of timed schedules", _fan_in, 1000)


def _grown(what: str, shape: Callable[[list[str]], Entries], size: int) -> Iterator[Row]:
    small, large = f"{size:,}:", f"{10 * size:,}:"
    of_small, of_large = (_measure(shape([f"step-{n}" for n in range(count)])) for count in (size, 10 * size))
    for work, seconds in of_small.items():
        target = Target("growth", _LINEAR, [small], of=large)
        yield Row(f"{work} {what}, by its steps", "s", {small: seconds, large: of_large[work]}, [target])


def _measure(steps: Entries) -> dict[str, float]:
    recur, first = Recur(), {**_WEEKLY, "command": "test -e repaired"}
    with Scratch() as scratch:
        recur.write(
            scratch, {"first": first} | {name: {**keys, "command": "true"} for name, keys in steps.items()}
        )
        times = {"`sync` of": recur.timed(scratch, "sync")}
        with history.opened(scratch) as db, db.writing():
            earlier = (history.backdated(each, _WEEK) for each in schedules.every(db))
            schedules.save(
                db, [each.moved_to(each.next_run - _WEEK) if each.next_run else each for each in earlier]
            )
        times["a failure that blocks"] = recur.timed(scratch, "run", "--once")
        for view in (["status"], ["why", "last"], ["gaps"], ["show", "last"]):
            times[f"`{view[0]}` of"] = recur.timed(scratch, *view)

        (scratch.folder / "repaired").touch()
        took = recur.timed(scratch, "requeue", "--failed") + recur.timed(scratch, "run", "--once")
        with api.Recur(scratch.env["RECUR_DB"]) as state:
            if (count := len(state.history(state="succeeded", limit=None))) != len(steps) + 1:
                raise RuntimeError(f"{count:,} of {len(steps) + 1:,} steps succeeded")
        return times | {"repairing and running": took}
