"""Reading upstreams' records for `rules/dependencies.py`.

It locks nothing. Whatever changes them meanwhile leaves a note, and the run is judged again.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec

from recur.model.run import Origin, Run, RunState
from recur.model.schedule import AnySchedule
from recur.model.timing import Slot, Timing
from recur.rules import dependencies, overlap
from recur.rules.dependencies import Progress, Standing, UpstreamHistory
from recur.store import attempts, dependents, missed_slots, runs
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.structs import replace


def to_be_covered(db: Database, schedule: AnySchedule) -> list[Run]:
    """The runs, skipped for overlap, that its next run will stand for."""
    latest = schedule.cursor.accounted_through
    if not (schedule.cursor.has_skipped and latest) or (schedule.next_run or schedule.ask_after) is None:
        return []
    return overlap.covered(latest, runs.skipped_before(db, schedule.name, schedule.series.number, latest + 1))


def window_start(snapshot: Snapshot, schedule: AnySchedule, since: Slot | None, slot: Slot) -> Slot | None:
    """`since`, if there is one. Without a window, a first slot would need only the latest upstream slot."""
    timing = schedule.timing
    if since is not None or not timing:
        return since
    others = (snapshot.peek(name) for name in timing.after if name != timing.leader)
    if all(each and (each.root or each.name) == schedule.root for each in others):
        return None  # they all have its slots
    root = snapshot.peek(schedule.root) or schedule
    return dependencies.before_first_slot(root.timing, slot) if root.timing else None


class Upstreams:
    """It keeps what it has read, since many runs ask the same."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._db = snapshot.db
        self._schedules: dict[str, AnySchedule | None] = {}
        self._in_flows: dict[tuple[int, str], Run | None] = {}
        self._results: dict[int, str | None] = {}
        self._windows: dict[tuple[str, Slot | None, Slot], Standing] = {}

    def holdup(self, run: Run, timing: Timing, *, is_thorough: bool = True) -> Standing | None:
        """`timing` is that of the run's schedule."""
        # Going on from the one that it awaited, a fan-in reads each upstream twice, however many there are.
        after = timing.after
        start = after.index(run.awaits) if run.awaits in after and not is_thorough else 0
        names = chain(after[start:], after[:start])
        return dependencies.holdup(self._standings(run, timing, names), is_thorough=is_thorough)

    def results(self, run: Run) -> str | None:
        """A JSON object with each upstream's result for its latest slot. None if the run has no upstream."""
        schedule = self._snapshot.loaded(run.schedule)
        if not (schedule and schedule.timing and schedule.timing.after):
            return None
        latest = {
            name: self._in_flow(run, name) or self._of_window(name, None, run.slot).run
            for name in schedule.timing.after
        }
        names = {each.id: name for name, each in latest.items() if each and each.state is RunState.SUCCEEDED}
        self._results |= attempts.results(self._db, names.keys() - self._results.keys())
        results = {name: msgspec.Raw(self._results.get(run_id) or "null") for run_id, name in names.items()}
        return msgspec.json.encode(dict.fromkeys(latest) | results).decode()

    def remember(self, known: Iterable[Run]) -> None:
        """Runs that the caller has read, so that a wide fan-in need not read each again."""
        self._in_flows |= {(run.head, run.name): run for run in known if run.head}

    def unmet(self, run: Run, timing: Timing) -> list[Standing]:
        """All of its upstreams' slots that it needs, and that will have no success until a repair."""
        standings = []
        for name in timing.after:
            if upstream_run := self._in_flow(run, name):
                standings.append(dependencies.standing_in_flow(upstream_run, is_leader=False))
            elif run.origin is not Origin.TRIGGER and (upstream := self.schedule(name)):
                root = self.schedule(upstream.root or name) or upstream
                history = self._history(upstream, root, run.since or run.slot, run.slot)
                standings += dependencies.that_count(history, run.since, run.slot)
        return [each for each in standings if each.progress is Progress.UNMET]

    def schedule(self, name: str) -> AnySchedule | None:
        if name not in self._schedules:
            self._schedules[name] = self._snapshot.peek(name)
        return self._schedules[name]

    def _standings(self, run: Run, timing: Timing, names: Iterable[str]) -> Iterator[Standing]:
        for name in names:
            if upstream_run := self._in_flow(run, name):
                yield dependencies.standing_in_flow(upstream_run, is_leader=name == timing.leader)
            elif run.origin is not Origin.TRIGGER:  # a trigger stands for no slot, and so has no window
                yield self._of_window(name, run.since, run.slot)

    def _in_flow(self, run: Run, name: str) -> Run | None:
        if run.head is None:
            return None
        if (run.head, name) not in self._in_flows:
            self._in_flows[run.head, name] = dependents.in_flow(self._db, run.head, name)
        return self._in_flows[run.head, name]

    def _of_window(self, name: str, since: Slot | None, slot: Slot) -> Standing:
        upstream = self.schedule(name)
        root = self.schedule(upstream.root) if upstream and upstream.root else upstream
        if not (upstream and root):
            return Standing(progress=Progress.UNMET, upstream=name)
        if (name, since, slot) not in self._windows:
            self._windows[name, since, slot] = dependencies.standing_ahead(
                upstream, root, slot
            ) or dependencies.standing(self._history(upstream, root, since or slot, slot), since, slot)
        return self._windows[name, since, slot]

    def _history(self, upstream: AnySchedule, root: AnySchedule, since: Slot, last: Slot) -> UpstreamHistory:
        db = self._db
        root_runs = self._runs_of(root, since, last)
        missed = missed_slots.touching(db, root.name, None, since, last)
        missed += filter(None, [missed_slots.ended_before(db, root.name, since)])
        covers = runs.by_id(db, (record.run for record in missed if record.run))
        skipped = (*root_runs.values(), *covers.values())
        covers |= runs.by_id(db, (run.covered_by for run in skipped if run.covered_by))
        history = UpstreamHistory(
            upstream=upstream,
            root=root,
            runs={run.slot: run for run in covers.values()} | root_runs,
            root_runs=root_runs,
            missed=missed,
            covers=covers,
            to_be_covered=frozenset(run.id for run in to_be_covered(db, root)),
        )
        if upstream is root:
            return history
        own = self._runs_of(upstream, since, last)
        for slot in {run.slot for run in covers.values()} - own.keys():
            own |= self._runs_of(upstream, slot, slot)
        return replace(history, runs=own)

    def _runs_of(self, schedule: AnySchedule, since: Slot, last: Slot) -> dict[Slot, Run]:
        """Those of a window, and the latest before it."""
        db, name, series = self._db, schedule.name, schedule.series.number
        earlier = filter(None, (runs.at_or_before(db, name, each, since) for each in range(1, series + 1)))
        inside = dependents.in_window(db, schedule, since, last) if since < last else []
        return {run.slot: run for run in (*earlier, *inside)}
