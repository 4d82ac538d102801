"""The judge's checks of `after`. They go by the ledger's order, and use none of recur's rules."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import inf

from recur.model.run import Run
from recur.model.timing import Timing
from recur.units import parse_duration
from soak.ledger import Entry


class Pipelines:
    """For a history that began with one sync, and has no `--only` and no `--rerun`."""

    def __init__(
        self, timings: Mapping[str, Timing], began: float, runs: Sequence[Run], ledger: Sequence[Entry]
    ) -> None:
        self._timings, self._began, self._runs, self._ledger = timings, began, runs, ledger
        self._by_id = {run.id: run for run in runs}
        self._in_flow = {(run.flow, run.name): run for run in runs}
        self._slotted: dict[str, list[Run]] = defaultdict(list)
        for run in sorted(runs, key=lambda run: run.slot):
            self._slotted[run.name] += [run] if run.origin != "trigger" else []

    def premature(self) -> Iterator[str]:
        succeeded_at: dict[int, int] = {}
        for line, entry in enumerate(self._ledger):
            if (entry.word, entry.detail) == ("end", "0"):
                succeeded_at.setdefault(entry.run, line)
        # A check leaves no line, so a skip counts as of any time.
        succeeded_at |= {run.id: -1 for run in self._runs if run.reason == "condition"}
        for line, entry in enumerate(self._ledger):
            if entry.word == "start" and (run := self._by_id.get(entry.run)):
                for name, standing in self._needs(run):
                    if all(succeeded_at.get(each.id, inf) > line for each in standing):
                        yield f"premature: run {run.id} of {run.name} started before {name} had succeeded"

    def left_behind(self) -> Iterator[str]:
        """Once no runner has anything left to do."""
        followers = defaultdict(list)
        for name, timing in self._timings.items():
            followers[timing.leader].append(name)
        for run in self._runs:
            for name in followers[run.name] if run.reason != "overlap" else ():
                if (run.flow, name) not in self._in_flow:
                    yield f"left behind: run {run.id} of {run.name} has no follower in {name}"
            if (run.state == "blocked" or run.lock_state == "upstream") and not self.unmet(run):
                yield f"left behind: run {run.id} of {run.name} is {run.state}, and its upstreams succeeded"

    def unmet(self, run: Run) -> set[str]:
        """The upstreams that lack a success which it needs, as the records stand."""
        return {
            name
            for name, standing in self._needs(run)
            if not any(each.state == "succeeded" or each.is_condition_skip for each in standing)
        }

    def _needs(self, run: Run) -> Iterator[tuple[str, list[Run]]]:
        """For each upstream slot that it needs, the runs that would stand for that."""
        timing = self._timings[run.name]
        for name in timing.after:
            if same_flow := self._in_flow.get((run.flow, name)):
                yield name, [same_flow]
            elif name == timing.leader and run.head:
                yield name, []
            elif run.origin != "trigger":
                period = self._period(name)
                latest = run.slot // period * period
                window = range(latest, run.slot if run.since is None else run.since, -period) or [latest]
                for slot in (each for each in window if each > self._began):
                    yield name, self._standing_for(name, slot)

    def _standing_for(self, name: str, slot: int) -> list[Run]:
        """Its own run, and a later one whose window has it."""
        return [
            run for run in self._slotted[name] if run.slot == slot or (run.since or inf) < slot < run.slot
        ]

    def _period(self, name: str) -> int:
        while leader := self._timings[name].leader:
            name = leader
        return int(parse_duration(self._timings[name].every or ""))
